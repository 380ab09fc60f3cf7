//! Several bundles in one call: all are checked before any is written.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering},
};

use futures::future::{join_all, try_join_all};

use super::{Error, Installer, Operation, Options, Progress, all, progress::Silent};
use crate::{
    bundle::Bundle,
    plan::{
        Report, Rule,
        permissions::{self, Permission},
        run::{Mode, Run, Runs},
    },
};

impl Installer {
    /// As `plan` or `apply`, with a report for each of `bundles`. This installer's time limit and concurrency are for
    /// them all.
    pub(crate) async fn together(&self, mode: Mode, bundles: &[(Bundle, Options)]) -> Result<Vec<Report>, Error> {
        let installers: Vec<Self> = bundles.iter().map(|(_, options)| self.with(options)).collect();
        let (cluster, progress) = (self.cluster_for_a_call(), Summed::new(&*self.progress));
        let mut operations = Vec::new();
        for (installer, (bundle, _)) in installers.iter().zip(bundles) {
            let mut operation = Operation::new(installer, bundle);
            (operation.cluster, operation.progress) = (cluster.clone(), &progress);
            operations.push(operation);
        }
        let Some(first) = operations.first() else { return Ok(Vec::new()) };

        let mut runs =
            Runs::new(operations.iter().map(|it| Run::new(it.bundle, it.policy, mode.clone(), &all(it.bundle))));
        let mut abort = None;
        while let Some((topic, batches)) = runs.next() {
            progress.reset();
            let work = operations.iter().zip(batches).map(async |(operation, batch)| match batch {
                Some(batch) => Box::pin(operation.perform(batch, runs.all())).await,
                None => Vec::new(),
            });
            let facts = join_all(work).await;
            operations.iter().filter_map(Operation::take_fatal).for_each(|error| first.abort(error));
            let fatal = first.take_fatal();
            runs.record(topic, facts, fatal.as_ref().map(|error| first.explain(error)).as_deref());
            abort = abort.or(fatal);
        }
        if let Some(error) = abort.filter(|_| !runs.all().iter().any(Run::has_changed_cluster)) {
            return Err(first.with_missing_permissions(error, || needed(&operations)).await);
        }
        let reports =
            operations.iter().zip(runs.all()).map(|(it, run)| self.after_takeover(it.report_of(run), it.bundle));
        let mut reports = join_all(reports).await;
        drop_claimed(&mut reports, bundles.iter().map(|(bundle, _)| bundle));
        Ok(reports)
    }

    /// As `status` for each of `bundles`, or as `await_status` with `wait`.
    pub(crate) async fn statuses(
        &self,
        bundles: impl Iterator<Item = &Bundle> + Clone,
        wait: bool,
        current: bool,
    ) -> Result<Vec<Report>, Error> {
        let installer = &self.clone().progress(Silent);
        let look = async |bundle| match wait {
            true => installer.await_status(bundle, current).await,
            false => installer.status(bundle).await,
        };
        let mut reports = try_join_all(bundles.clone().map(look)).await?;
        drop_claimed(&mut reports, bundles);
        Ok(reports)
    }

    fn with(&self, options: &Options) -> Self {
        Self { options: options.clone(), ..self.clone() }
    }
}

/// Bundles can share a group, and a CRD that one of them has was not left behind by another.
fn drop_claimed<'a>(reports: &mut [Report], bundles: impl Iterator<Item = &'a Bundle>) {
    let claimed: HashSet<&str> = bundles.flat_map(Bundle::all_crd_names).collect();
    reports.iter_mut().for_each(|report| report.unmanaged.retain(|crd| !claimed.contains(crd.as_str())));
}

fn needed(operations: &[Operation<'_>]) -> Vec<Permission> {
    let mut needed = Vec::new();
    for operation @ Operation { bundle, policy, .. } in operations {
        let mut own = match policy.is_read_only {
            true => permissions::to_review(bundle),
            false => permissions::to_apply(bundle, policy.migrate),
        };
        let rolls_back = !policy.is_read_only && bundle.crd_names().any(|name| policy.allows(Rule::Downgrade, name));
        own.extend(rolls_back.then(|| permissions::to_roll_back(&operation.lease())));
        own.retain(|permission| !needed.contains(permission));
        needed.extend(own);
    }
    needed
}

/// Shows the bundles' shares of a stage as one.
struct Summed<'a> {
    display: &'a dyn Progress,
    has_begun: AtomicBool,
}

impl<'a> Summed<'a> {
    fn new(display: &'a dyn Progress) -> Self {
        Self { display, has_begun: AtomicBool::new(false) }
    }

    fn reset(&self) {
        self.has_begun.store(false, Ordering::Relaxed);
    }
}

impl Progress for Summed<'_> {
    fn begin(&self, stage: &'static str, total: usize) {
        match self.has_begun.swap(true, Ordering::Relaxed) {
            true => self.display.extend(total),
            false => self.display.begin(stage, total),
        }
    }

    fn extend(&self, units: usize) {
        self.display.extend(units);
    }

    fn advance(&self, units: usize) {
        self.display.advance(units);
    }
}
