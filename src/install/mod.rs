//! Does the work that a `Run` asks for, and tells it the facts. `Installer` is the way in.

mod checks;
mod crd;
mod doctor;
mod error;
mod follower;
mod lookout;
mod marks;
#[cfg(feature = "cli")]
mod migrate_all;
mod operation;
mod options;
mod pass;
mod phases;
mod progress;
mod read;
mod relaxed;
mod restore;
mod revert;
mod rewriter;
mod saving;
mod scan;
mod teardown;
#[cfg(feature = "cli")]
mod together;
mod undo;
mod usable;

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use error::Error;
use operation::Operation;
pub(crate) use options::Options;
#[cfg(feature = "cli")]
pub(crate) use options::{DEFAULT_DRAIN_TIME, DEFAULT_SETTLE_TIME};
pub use progress::Progress;
use progress::Silent;
pub use restore::RestoreOptions;
#[cfg(feature = "cli")]
pub(crate) use saving::LazyBackup;
pub(crate) use saving::Wanted;
use tokio::time::Instant;

use crate::{
    bundle::{Bundle, Selection},
    cluster::{Cluster, DEFAULT_TIMEOUT, Stop, TimeLimit},
    plan::{Action, Report, Rule, doctor::Diagnosis, names::group, permissions, run::Mode},
};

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
        Error::unless_complete(self.upgrade(Mode::Apply, bundle).await?)
    }

    /// What [`apply`](Self::apply) would do. It writes nothing.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked. For refusals, see [`Report::is_refused`].
    pub async fn plan(&self, bundle: &Bundle) -> Result<Report, Error> {
        self.upgrade(Mode::Plan, bundle).await
    }

    /// As [`plan`](Self::plan), with no dry run, so that permission to get and list is enough.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked.
    pub async fn plan_read_only(&self, bundle: &Bundle) -> Result<Report, Error> {
        let mut installer = self.clone();
        let policy = &mut installer.options.policy;
        (policy.is_read_only, policy.wording.is_read_only) = (true, true);
        Operation::new(&installer, bundle).report(Mode::Plan, &all(bundle), || permissions::to_review(bundle)).await
    }

    /// The [`State`](crate::State) of each CRD now.
    ///
    /// # Errors
    /// Only if the cluster cannot be asked.
    pub async fn status(&self, bundle: &Bundle) -> Result<Report, Error> {
        let report = Operation::new(self, bundle).report(Mode::Status, &all(bundle), permissions::to_read).await?;
        Ok(self.with_unmanaged(report, bundle).await)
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
        Error::unless_complete(operation.report(Mode::Prune, crds, || permissions::to_prune(crds)).await?)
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
        self.cluster.with_limit(limit).with_concurrency(self.options.concurrency).with_stop(self.stop.clone())
    }

    pub(crate) async fn migrate_in(&self, mode: Mode, bundle: &Bundle, crds: &[&str]) -> Result<Report, Error> {
        let installer = self.clone().migrate(true);
        Operation::new(&installer, bundle).report(mode, crds, || permissions::to_migrate(crds)).await
    }

    /// Adds the CRDs that a takeover may have left behind. They only inform, so an error adds none.
    async fn with_unmanaged(&self, report: Report, bundle: &Bundle) -> Report {
        let groups: BTreeSet<&str> = bundle.own_crd_names().map(group).collect();
        let cluster = self.cluster_for_a_call().within(Duration::from_secs(5));
        let mut unmanaged = cluster.crd_names_in_no_bundle().await.unwrap_or_default();
        unmanaged.retain(|name| groups.contains(group(name)) && bundle.has_dropped(name));
        Report { unmanaged, shell: self.options.policy.shell.clone(), ..report }
    }

    async fn upgrade(&self, mode: Mode, bundle: &Bundle) -> Result<Report, Error> {
        let (operation, policy) = (Operation::new(self, bundle), &self.options.policy);
        let needed = || {
            let rolls_back = bundle.crd_names().any(|name| policy.allows(Rule::Downgrade, name));
            let mut needed = permissions::to_apply(bundle, policy.migrate);
            needed.extend(rolls_back.then(|| permissions::to_roll_back(&operation.lease())));
            needed
        };
        Ok(self.after_takeover(operation.report(mode, &all(bundle), needed).await?, bundle).await)
    }

    async fn after_takeover(&self, report: Report, bundle: &Bundle) -> Report {
        let may_take_over = report.crds.iter().any(|crd| crd.action == Action::Update);
        if may_take_over { self.with_unmanaged(report, bundle).await } else { report }
    }
}

/// For the command line and the controller.
#[cfg(feature = "cli")]
impl Installer {
    /// Once `stop` turns true, a call checks the writes that are on their way, undoes its probes and returns.
    pub(crate) fn stopping_on(self, stop: Stop) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// As `status`, once every CRD is ready or the time is up.
    pub(crate) async fn await_status(&self, bundle: &Bundle, current: bool) -> Result<Report, Error> {
        let operation = Operation::new(self, bundle);
        let mut report = operation.report(Mode::Status, &all(bundle), permissions::to_read).await?;
        let backoff = crate::cluster::Backoff::new(Duration::from_millis(50), Duration::from_millis(500));
        let mut poll = operation.cluster.poll_with(backoff);
        loop {
            let awaited = report.crds.iter().filter(|it| !it.is_ready(current));
            let awaited: Vec<&str> = awaited.map(|crd| crd.name.as_str()).collect();
            if awaited.is_empty() || !poll.again().await? {
                return Ok(report);
            }
            let fresh = match operation.report(Mode::Look, &awaited, permissions::to_read).await {
                Err(Error::Cluster(error)) => operation.cluster.unless_late(Err(error))?,
                other => Some(other?),
            };
            for fresh in fresh.into_iter().flat_map(|fresh| fresh.crds) {
                if fresh.is_ready(current) {
                    poll.note_progress();
                }
                report.crds.iter_mut().filter(|crd| crd.name == fresh.name).for_each(|crd| crd.clone_from(&fresh));
            }
        }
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
        let ended = operation.run(mode, crds).await;
        (ended.report, ended.abort)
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
