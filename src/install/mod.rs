//! Gathers facts for the planner, and carries its plans out.

mod apply;
mod error;
mod migrate;
mod probe;
mod progress;
mod prune;
mod reconcile;
mod retire;
mod rewrite;
mod rollback;
mod status;
mod survey;
mod undo;
mod usable;
mod write;

use std::{
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use error::Error;
use futures::{StreamExt, TryStreamExt, stream};
pub(crate) use progress::Progress;
use progress::Silent;
pub(crate) use reconcile::Duty;
use tokio::time::Instant;

use crate::{
    bundle::Bundle,
    cluster::{Cluster, DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, Patience},
    plan::{Allowance, Policy, Report, Rule, permissions::LeaseName},
};

pub(crate) const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(5);

/// Installs bundles in one cluster, with the checks of the `crd-bootstrap` command.
#[derive(Clone)]
#[must_use]
pub struct Installer {
    cluster: Cluster,
    options: Options,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub policy: Policy,
    /// A limit on a whole operation. Without one, only a step that stalls times out.
    pub timeout: Option<Duration>,
    pub concurrency: usize,
    /// How long other API servers get to notice a change.
    pub settle_time: Duration,
    /// `None` for the bundle's default.
    pub lease: Option<LeaseName>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            timeout: None,
            concurrency: DEFAULT_CONCURRENCY,
            settle_time: DEFAULT_SETTLE_TIME,
            lease: None,
        }
    }
}

impl Installer {
    /// Uses `client` for every request.
    pub fn new(client: kube::Client) -> Self {
        Self { cluster: Cluster::new(client), options: Options::default() }
    }

    /// Accepts what `rule` finds, in every CRD. It has no effect on a rule that cannot be allowed.
    pub fn allow(mut self, rule: Rule) -> Self {
        self.options.policy.allowances.push(Allowance { rule, crd: None });
        self
    }

    /// As [`allow`](Self::allow), for one CRD.
    pub fn allow_for(mut self, rule: Rule, crd: impl Into<String>) -> Self {
        self.options.policy.allowances.push(Allowance { rule, crd: Some(crd.into()) });
        self
    }

    /// Makes warnings refuse.
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.policy.strict = strict;
        self
    }

    /// Lets `apply` rewrite objects, so that old versions can be retired.
    pub fn migrate(mut self, migrate: bool) -> Self {
        self.options.policy.migrate = migrate;
        self
    }

    /// Limits each call as a whole. By default a call gives up only after 90 s without progress.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Checks every CRD, then writes those that need it, then waits until all are usable.
    ///
    /// # Errors
    /// [`Error::Refused`] if a rule refuses any CRD. A cluster with a newer release is no error.
    pub async fn apply(&self, bundle: &Bundle) -> Result<Report, Error> {
        Operation::new(&self.cluster, bundle, &self.options, &Silent).apply().await
    }

    /// What [`apply`](Self::apply) would do. It writes nothing.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked. For refusals, see [`Report::is_refused`].
    pub async fn plan(&self, bundle: &Bundle) -> Result<Report, Error> {
        Ok(Operation::new(&self.cluster, bundle, &self.options, &Silent).plan().await?.report())
    }

    /// The [`State`](crate::State) of each CRD now.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked.
    pub async fn status(&self, bundle: &Bundle) -> Result<Report, Error> {
        Operation::new(&self.cluster, bundle, &self.options, &Silent).status(false).await
    }
}

impl fmt::Debug for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Installer").field("options", &self.options).finish_non_exhaustive()
    }
}

/// One command's work on one bundle. Its clock starts when it is made.
pub(crate) struct Operation<'a> {
    cluster: Cluster,
    bundle: &'a Bundle,
    options: &'a Options,
    policy: &'a Policy,
    progress: &'a dyn Progress,
    /// Whether a 403 about one CRD stops only the work on that CRD.
    outlives_denials: bool,
    /// The CRDs that this operation has set up for a probe.
    probed: Mutex<Vec<String>>,
}

impl<'a> Operation<'a> {
    pub fn new(cluster: &Cluster, bundle: &'a Bundle, options: &'a Options, progress: &'a dyn Progress) -> Self {
        // A timeout too long to add to the clock is none.
        let deadline = options.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let patience = deadline.map_or(Patience::PerStep(DEFAULT_TIMEOUT), Patience::Until);
        let cluster = cluster.with_patience(patience).with_concurrency(options.concurrency);
        Self {
            cluster,
            bundle,
            options,
            policy: &options.policy,
            progress,
            outlives_denials: false,
            probed: Mutex::default(),
        }
    }

    /// For the controller, which has no end to reach in time, and must keep up what it can.
    pub fn ongoing(cluster: &Cluster, bundle: &'a Bundle, options: &'a Options, limit_per_step: Duration) -> Self {
        let operation = Self::new(cluster, bundle, options, &Silent);
        Self {
            cluster: operation.cluster.with_patience(Patience::PerStep(limit_per_step)),
            outlives_denials: true,
            ..operation
        }
    }

    fn probed(&self) -> MutexGuard<'_, Vec<String>> {
        self.probed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lease(&self) -> LeaseName {
        self.options.lease.clone().unwrap_or_else(|| LeaseName::default_for(self.bundle))
    }

    /// Runs a few of `tasks` at a time, until one fails. Results come in order of completion.
    async fn together<T, E>(&self, tasks: Vec<impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
        // More than can be in flight, so that the server is kept busy while we parse.
        stream::iter(tasks).buffer_unordered(self.options.concurrency + 2).try_collect().await
    }
}
