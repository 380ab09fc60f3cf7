//! Plans one release after another on one connection, by reads alone.

use anyhow::{Result, anyhow};
use tokio::runtime::{Builder, Runtime};

use crate::{
    cli::{bundles::Member, commands::advise, context::Context},
    cluster::{ClusterErrorKind, ConnectError},
    install::{Error, Installer, Options},
    render::Report,
    run::Mode,
};

const WITHOUT: &str = "To go by version numbers alone, add --no-cluster";

/// Downloads block, so the runtime is entered only for each plan. Nothing is written, so a signal may end the process.
pub(super) struct Judge {
    runtime: Runtime,
    pub options: Options,
    /// Or why the cluster cannot be asked. An outage is waited out once, and not for each bundle.
    installer: Result<Installer, String>,
}

impl Judge {
    /// `None` if no cluster is configured.
    pub fn connect(mut options: Options, context: &Context) -> Result<Option<Self>> {
        options.policy.is_read_only = true;
        // Its one thread tends the connection during a download.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let installer = match runtime.block_on(async { context.target.load()?.connect().await }) {
            Err(ConnectError::NotConfigured) if context.target.flags().is_empty() => return Ok(None),
            Err(error) => Err(format!("{error}. {WITHOUT}")),
            Ok(cluster) => Ok(Installer::with_options(cluster, options.clone())),
        };
        Ok(Some(Self { runtime, options, installer }))
    }

    /// Fails if the cluster could not be asked.
    pub fn check(&self) -> Result<&Installer> {
        self.installer.as_ref().map_err(|why| anyhow!("{why}"))
    }

    /// The plan, if it is a refusal.
    pub fn refusal(&mut self, member: &Member) -> Result<Option<Report>> {
        let options = member.options(&self.options);
        let reports = self.runtime.block_on(self.check()?.upgrade(Mode::Plan, &[(&member.bundle, &options)]));
        match reports.and_then(|all| all.into_iter().try_for_each(|it| Error::unless_complete(it).map(drop))) {
            Ok(()) => Ok(None),
            Err(Error::Refused(report)) => Ok(Some(*report)),
            Err(error) => {
                let why = advise(&error, &options);
                if matches!(error, Error::Cluster(it) if it.kind() == ClusterErrorKind::Unavailable) {
                    self.installer = Err(format!("{why}. {WITHOUT}"));
                    self.check()?;
                }
                Err(why)
            }
        }
    }
}
