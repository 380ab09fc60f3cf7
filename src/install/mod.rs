//! Does the work that a `Run` asks for, and tells it the facts. `Installer` is the way in.

mod bundles;
mod checks;
mod crd;
mod doctor;
mod driver;
mod error;
mod follower;
mod inventory;
mod kinds;
mod lookout;
mod marks;
mod migrate_all;
mod operation;
mod options;
mod pass;
mod phases;
mod progress;
mod read;
mod references;
mod relaxed;
mod removal;
mod restore;
mod rewriter;
mod rollback;
mod saving;
mod scan;
mod surroundings;
mod teardown;
mod usable;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use error::Error;
pub(crate) use options::Options;
pub(crate) use options::{DEFAULT_DRAIN_TIME, DEFAULT_SETTLE_TIME};
pub use progress::Progress;
pub use restore::RestoreOptions;
pub(crate) use saving::LazyBackup;
pub(crate) use saving::Wanted;
use tokio::time::Instant;

use crate::{
    change::Deletion,
    cluster::{Cluster, DEFAULT_TIMEOUT, Stop, TimeLimit},
    model::{Bundle, Selection, permissions},
    render::{Diagnosis, Report},
    run::Mode,
};
use operation::Operation;
use progress::Silent;

/// Installs bundles in one cluster, with the checks of the `crd-bootstrap` command.
#[derive(Clone)]
#[must_use]
pub struct Installer {
    cluster: Cluster,
    options: Options,
    progress: Arc<dyn Progress>,
    stop: Option<Stop>,
}

impl Installer {
    /// Uses `client` for every request.
    pub fn new(client: kube::Client) -> Self {
        Self::with_options(Cluster::new(client), Options::default())
    }

    pub(crate) fn with_options(cluster: Cluster, options: Options) -> Self {
        Self { cluster, options, progress: Arc::new(Silent), stop: None }
    }

    /// Checks every CRD, then writes those that need it, then waits until all are usable.
    ///
    /// # Errors
    /// [`Error::Refused`] if a rule refuses any CRD. A cluster with a newer release is no error.
    pub async fn apply(&self, bundle: &Bundle) -> Result<Report, Error> {
        Error::unless_complete(self.upgrade(Mode::Apply, &[(bundle, &self.options)]).await?.remove(0))
    }

    /// What [`apply`](Self::apply) would do. It writes nothing.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked. For refusals, see [`Report::is_refused`].
    pub async fn plan(&self, bundle: &Bundle) -> Result<Report, Error> {
        Ok(self.upgrade(Mode::Plan, &[(bundle, &self.options)]).await?.remove(0))
    }

    /// As [`plan`](Self::plan), with no dry run, so that permission to get and list is enough.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked.
    pub async fn plan_read_only(&self, bundle: &Bundle) -> Result<Report, Error> {
        let mut installer = self.clone();
        installer.options.policy.is_read_only = true;
        installer.plan(bundle).await
    }

    /// The [`State`](crate::State) of each CRD now.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked.
    pub async fn status(&self, bundle: &Bundle) -> Result<Report, Error> {
        Ok(self.statuses(&[bundle]).await?.remove(0))
    }

    /// The health of every CRD in the cluster whose name matches one of `globs`, or of all. It only gets and lists.
    ///
    /// # Errors
    /// If the CRDs cannot be listed, or a glob matches none. For what it finds, see [`Diagnosis::has_errors`].
    pub async fn doctor(&self, globs: &[&str]) -> Result<Diagnosis, Error> {
        doctor::run(self, globs).await
    }

    /// Rewrites the objects of `crds` in their storage version, and trims `storedVersions`. That includes objects that
    /// are stranded in a removed version. The definitions end as they were, and need not be in the bundle. With no
    /// names, it takes the bundle's CRDs.
    ///
    /// # Errors
    /// As for [`apply`](Self::apply).
    pub async fn migrate_objects(&self, bundle: &Bundle, crds: &[&str]) -> Result<Report, Error> {
        let crds = if crds.is_empty() { all(bundle) } else { crds.to_vec() };
        Error::unless_complete(self.migrate_in(Mode::Migrate, bundle, &crds).await?)
    }

    /// Deletes `crds`, which must be leftovers of an earlier release of `bundle` and have no objects.
    ///
    /// # Errors
    /// [`Error::Refused`] if any is not. No CRD is deleted after a refusal.
    pub async fn prune(&self, bundle: &Bundle, crds: &[&str]) -> Result<Report, Error> {
        let operation = Operation::new(self, bundle);
        Error::unless_complete(
            operation.report(Mode::Prune(Deletion::Orphan), crds, || permissions::to_prune(crds)).await?,
        )
    }

    /// Saves `crds` and all their objects in a new backup inside `to`: a folder, or `secrets://NAMESPACE`. A name may be
    /// a glob, and `*` takes every CRD in the cluster. With no names, it takes the bundle's.
    ///
    /// # Errors
    /// If any could not be saved. No backup is left then.
    pub async fn backup(&self, bundle: &Bundle, crds: &[&str], to: impl Into<PathBuf>) -> Result<Report, Error> {
        let (id, selection) = (bundle.id().clone(), Selection::default());
        self.back_up(bundle, Wanted { id, named: crds, otherwise: all(bundle), selection }, to.into()).await
    }

    /// Puts back the values that were lost after the backup `from`, or after each of those in that folder or
    /// `secrets://NAMESPACE`. Every write is tried as a dry run before any is made.
    ///
    /// # Errors
    /// [`Error::Backup`] if one is damaged or from another cluster. [`Error::Refused`] if a CRD could not hold the
    /// values, and [`Error::Unfinished`] if some were left out.
    pub async fn restore(&self, from: impl AsRef<Path>, options: &RestoreOptions) -> Result<Report, Error> {
        Error::unless_complete(restore::run(self, from.as_ref(), options).await?)
    }

    /// Its clock starts now.
    fn cluster_for_a_call(&self) -> Cluster {
        // A timeout too long to add to the clock is none.
        let deadline = self.options.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let step = DEFAULT_TIMEOUT.max(self.cluster.request_timeout().unwrap_or_default());
        let limit = deadline.map_or(TimeLimit::PerStep(step), TimeLimit::Until);
        self.cluster.with_limit(limit).for_a_call(self.options.concurrency).with_stop(self.stop.clone())
    }

    pub(crate) async fn migrate_in(&self, mode: Mode, bundle: &Bundle, crds: &[&str]) -> Result<Report, Error> {
        let installer = self.clone().migrate(true);
        Operation::new(&installer, bundle).report(mode, crds, || permissions::to_migrate(crds)).await
    }
}

/// For the command line and the controller.
impl Installer {
    /// Once `stop` turns true, a call checks the writes that are on their way, ends its probes and returns.
    pub(crate) fn stopping_on(self, stop: Stop) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// One round of the controller, with `limit` on each step. If an error cuts it short, the report still shows what
    /// was written.
    pub(crate) async fn reconcile(
        &self,
        bundle: &Bundle,
        crds: &[&str],
        mode: Mode,
        limit: Duration,
        backup: Arc<LazyBackup>,
    ) -> (Report, Option<Error>) {
        let mut operation = Operation::for_round(self, bundle, limit);
        operation.backup = backup;
        let mut ended = operation.run(mode, crds).await;
        (ended.reports.remove(0), ended.abort)
    }
}

impl fmt::Debug for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Installer").field("options", &self.options).finish_non_exhaustive()
    }
}

fn all(bundle: &Bundle) -> Vec<&str> {
    bundle.crd_names().collect()
}
