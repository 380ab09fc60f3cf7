//! One call's work on one bundle: does a batch, and turns its failures into facts.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, stream};
use tokio::sync::{OnceCell, Semaphore};

use super::{Error, Installer, Options, Progress, error::Failure, saving::LazyBackup};
use crate::{
    cluster::{Cluster, ClusterErrorKind, OpenWatches, TimeLimit},
    model::{Bundle, LeaseName, Permission, Policy},
    run::{Batch, Fact, Outcome, Run},
};

/// In place of a number of tasks at once: as many as there may be requests in flight.
pub(super) const PACED: usize = Semaphore::MAX_PERMITS;
/// Each holds a page of objects in memory.
const SCANS_AT_ONCE: usize = 3;

/// One call's work on one bundle. Its clock starts when it is made.
pub(super) struct Operation<'a> {
    pub cluster: Cluster,
    pub bundle: &'a Bundle,
    pub options: &'a Options,
    pub policy: &'a Policy,
    pub progress: &'a dyn Progress,
    /// In a round of the controller, a 403 about one CRD stops only the work on that CRD.
    pub is_round: bool,
    pub scans: Semaphore,
    pub has_one_server: OnceCell<bool>,
    pub open_watches: OnceCell<OpenWatches>,
    minor_version: OnceCell<Option<u32>>,
    cluster_id: OnceCell<Option<String>>,
    pub backup: Arc<LazyBackup>,
    /// An error that would stop the work on any CRD.
    fatal: Mutex<Option<Error>>,
}

impl<'a> Operation<'a> {
    pub fn new(installer: &'a Installer, bundle: &'a Bundle) -> Self {
        let options = &installer.options;
        Self {
            cluster: installer.cluster_for_a_call(),
            bundle,
            options,
            policy: &options.policy,
            progress: &*installer.progress,
            is_round: false,
            scans: Semaphore::new(SCANS_AT_ONCE),
            has_one_server: OnceCell::new(),
            open_watches: OnceCell::new(),
            minor_version: OnceCell::new(),
            cluster_id: OnceCell::new(),
            backup: Arc::default(),
            fatal: Mutex::default(),
        }
    }

    pub fn for_round(installer: &'a Installer, bundle: &'a Bundle, limit_per_step: Duration) -> Self {
        let operation = Self::new(installer, bundle);
        Self { cluster: operation.cluster.with_limit(TimeLimit::PerStep(limit_per_step)), is_round: true, ..operation }
    }

    /// After a 403, the error names all that is missing of `needed`, so that the user is not told one at a time.
    pub async fn with_missing_permissions(&self, error: Error, needed: impl FnOnce() -> Vec<Permission>) -> Error {
        match error {
            Error::Cluster(denial) if denial.kind() == ClusterErrorKind::Forbidden => {
                let cluster = self.cluster.with_limit(TimeLimit::PerStep(Duration::from_secs(5)));
                match cluster.missing_permissions(&needed()).await {
                    Ok(missing) if !missing.is_empty() => Error::forbidden(&missing),
                    _ => Error::Forbidden { missing: vec![denial.to_string()] },
                }
            }
            error => error,
        }
    }

    /// `runs` are those of the call: the one that asked for `batch`, and any that go in step with it.
    pub async fn perform(&self, batch: Batch<'_>, runs: &[Run<'_>]) -> Vec<Fact> {
        match batch {
            Batch::Read { crds, with_orphans, attempt } => {
                self.read(&crds, with_orphans, attempt, runs[0].mode()).await
            }
            Batch::Check(check, proposals) => self.check(check, &proposals, runs).await,
            Batch::Write(phase, changes) => self.write(phase, &changes, runs[0].mode().holds_all()).await,
            Batch::Rollback(reversals) => self.roll_back_all(&reversals).await,
            Batch::End(ending, subjects) => self.find_states(ending, &subjects).await,
        }
    }

    /// Runs `at_once` of `tasks` at a time. After a fatal error no more are started, and those under way finish.
    pub async fn each<T>(&self, at_once: usize, tasks: Vec<impl Future<Output = T>>) -> Vec<T> {
        let tasks = tasks.into_iter().take_while(|_| !self.is_aborted());
        match at_once {
            PACED => self.cluster.side_by_side(tasks).collect().await,
            _ => stream::iter(tasks).buffer_unordered(at_once).collect().await,
        }
    }

    pub fn outcome(&self, crd: &str, result: Result<Outcome, Failure>) -> Outcome {
        match result.map_err(|failure| self.unless_unsaved(failure)) {
            Ok(outcome) => outcome,
            Err(Failure::Stale) => Outcome::Stale,
            Err(Failure::Refused(findings)) => Outcome::found(findings),
            Err(Failure::Alarm(_) | Failure::Impossible) => Outcome::Impossible,
            Err(failure) => Outcome::Failed(self.report_failure(crd, failure)),
        }
    }

    /// For work that is done for all of `crds` at once.
    pub fn fail_all<'c>(&self, crds: impl Iterator<Item = &'c str>, failure: Failure) -> Vec<Fact> {
        let mut crds = crds.peekable();
        let outcome = self.outcome(crds.peek().copied().unwrap_or_default(), Err(failure));
        crds.map(|crd| Fact::new(crd, outcome.clone())).collect()
    }

    /// Says why the work has failed. If that would stop any other CRD too, it also ends the run.
    pub fn report_failure(&self, crd: &str, failure: Failure) -> String {
        let Failure::Cluster(error) = failure else { return self.describe(crd, &failure) };
        let is_local =
            error.kind() == ClusterErrorKind::Other || error.kind() == ClusterErrorKind::Forbidden && self.is_round;
        let error = Error::Cluster(error);
        let why = self.explain(&error);
        if !is_local {
            self.abort(error);
        }
        why
    }

    /// Ends the run after this batch.
    pub fn abort(&self, error: impl Into<Error>) {
        let mut fatal = self.fatal();
        // A request that failed says more than one that was still waiting for its turn.
        fatal.take_if(|known| matches!(known, Error::Cluster(known) if known.is_out_of_time()));
        fatal.get_or_insert(error.into());
    }

    pub fn describe(&self, crd: &str, failure: &Failure) -> String {
        failure.describe(crd, self.options)
    }

    pub async fn minor_version(&self) -> Option<u32> {
        if self.policy.kubernetes_minor.is_some() {
            return self.policy.kubernetes_minor;
        }
        *self.minor_version.get_or_init(|| self.cluster.minor_version()).await
    }

    pub async fn cluster_id(&self) -> Option<String> {
        self.cluster_id.get_or_init(|| self.cluster.id()).await.clone()
    }

    pub fn lease(&self) -> LeaseName {
        self.options.lease.clone().unwrap_or_else(|| LeaseName::default_for(self.bundle))
    }

    pub fn is_aborted(&self) -> bool {
        self.fatal().is_some()
    }

    pub fn take_fatal(&self) -> Option<Error> {
        self.fatal().take()
    }

    pub fn explain(&self, error: &Error) -> String {
        error.with_advice(self.options).replace("\n  ", " ").replace('\n', ". ")
    }

    fn fatal(&self) -> MutexGuard<'_, Option<Error>> {
        self.fatal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
