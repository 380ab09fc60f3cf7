//! The one loop: ask the runs for a batch, do it, and record the facts.

use futures::future::join_all;

use super::{Error, Operation, progress::Summed};
use crate::{
    model::Permission,
    render::Report,
    run::{Batch, Fact, Mode, Run, Runs},
};

pub(super) struct Ended {
    /// One for each operation.
    pub reports: Vec<Report>,
    /// What cut the runs short.
    pub abort: Option<Error>,
    has_changed_cluster: bool,
}

/// Runs each operation on its CRDs. All are checked before any is written, and `progress` is theirs.
pub(super) async fn drive(work: &[(&Operation<'_>, &[&str])], mode: &Mode, progress: Option<&Summed<'_>>) -> Ended {
    let mut runs = Runs::new(work.iter().map(|(it, crds)| Run::new(it.bundle, it.policy, mode.clone(), crds)));
    let mut abort = None;
    while let (Some((topic, batches)), Some((first, _))) = (runs.next(), work.first()) {
        progress.inspect(|it| it.reset());
        let mut shares = Vec::new();
        for ((operation, _), batch) in work.iter().zip(batches) {
            shares.push(share(operation, batch, runs.all()));
        }
        let facts = join_all(shares).await;
        work.iter().filter_map(|(it, _)| it.take_fatal()).for_each(|error| first.abort(error));
        let fatal = first.take_fatal();
        runs.record(topic, facts, fatal.as_ref().map(|error| first.explain(error)).as_deref());
        abort = abort.or(fatal);
    }
    let report = |((it, _), summary): (&(&Operation<'_>, _), _)| Report {
        backup: it.backup.location(),
        ..it.options.voice.report(summary, it.policy)
    };
    let reports = work.iter().zip(runs.summaries()).map(report).collect();
    Ended { reports, abort, has_changed_cluster: runs.all().iter().any(Run::has_changed_cluster) }
}

async fn share(operation: &Operation<'_>, batch: Option<Batch<'_>>, runs: &[Run<'_>]) -> Vec<Fact> {
    match batch {
        Some(batch) => Box::pin(operation.perform(batch, runs)).await,
        None => Vec::new(),
    }
}

impl Operation<'_> {
    pub async fn run(&self, mode: Mode, crds: &[&str]) -> Ended {
        drive(&[(self, crds)], &mode, None).await
    }

    pub async fn report(
        &self,
        mode: Mode,
        crds: &[&str],
        needed: impl FnOnce() -> Vec<Permission>,
    ) -> Result<Report, Error> {
        Ok(self.conclude(self.run(mode, crds).await, needed).await?.remove(0))
    }

    /// Once something has been written, the reports matter more than the error that cut the runs short.
    pub async fn conclude(&self, ended: Ended, needed: impl FnOnce() -> Vec<Permission>) -> Result<Vec<Report>, Error> {
        match ended.abort.filter(|_| !ended.has_changed_cluster) {
            None => Ok(ended.reports),
            Some(error) => Err(self.with_missing_permissions(error, needed).await),
        }
    }
}
