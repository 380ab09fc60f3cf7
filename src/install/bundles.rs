//! `plan`, `apply` and `status`, for one bundle or several.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use futures::future::try_join_all;

use super::{
    Error, Installer, Operation, Options, all,
    driver::drive,
    progress::{Silent, Summed},
};
use crate::{
    model::{Action, Bundle, group, permissions},
    render::Report,
    run::Mode,
};

impl Installer {
    /// `plan` or `apply`, with a report for each of `bundles`. This installer's time limit and concurrency are for them
    /// all.
    pub(crate) async fn upgrade(&self, mode: Mode, bundles: &[(&Bundle, &Options)]) -> Result<Vec<Report>, Error> {
        let (cluster, progress) = (self.cluster_for_a_call(), Summed::new(&*self.progress));
        // Manifests are judged before any check that could ask.
        let has_manifests = bundles.iter().any(|(_, options)| options.policy.manifests.is_some());
        let minor = if has_manifests { cluster.minor_version().await } else { None };
        let policies: Vec<_> = bundles.iter().map(|(_, options)| options.policy.on_release(minor)).collect();
        let (mut operations, mut needed) = (Vec::new(), Vec::new());
        for (&(bundle, options), policy) in bundles.iter().zip(&policies) {
            let mut operation = Operation::new(self, bundle);
            (operation.cluster, operation.progress) = (cluster.clone(), &progress);
            (operation.options, operation.policy) = (options, policy);
            let own = permissions::to_upgrade(bundle, &options.policy, &operation.lease());
            needed.extend(own.into_iter().filter(|it| !needed.contains(it)).collect::<Vec<_>>());
            operations.push((operation, all(bundle)));
        }
        let work: Vec<_> = operations.iter().map(|(operation, crds)| (operation, &crds[..])).collect();
        let Some((first, _)) = work.first() else { return Ok(Vec::new()) };
        let mut reports = first.conclude(drive(&work, &mode, Some(&progress)).await, || needed).await?;
        let bundles: Vec<&Bundle> = bundles.iter().map(|(bundle, _)| *bundle).collect();
        let may_take_over = |report: &Report| report.crds.iter().any(|crd| crd.action == Action::Update);
        self.add_unmanaged(&mut reports, &bundles, may_take_over).await;
        Ok(reports)
    }

    pub(crate) async fn statuses(&self, bundles: &[&Bundle]) -> Result<Vec<Report>, Error> {
        let (installer, mut looks) = (self.for_each_of(bundles), Vec::new());
        for bundle in bundles {
            looks.push(async {
                Operation::new(&installer, bundle).report(Mode::Status, &all(bundle), permissions::to_read).await
            });
        }
        let mut reports = try_join_all(looks).await?;
        self.add_unmanaged(&mut reports, bundles, |_| true).await;
        Ok(reports)
    }

    /// As `statuses`, once every CRD is ready or the time is up.
    pub(crate) async fn await_statuses(&self, bundles: &[&Bundle], current: bool) -> Result<Vec<Report>, Error> {
        let installer = self.for_each_of(bundles);
        try_join_all(bundles.iter().map(|bundle| installer.await_status(bundle, current))).await
    }

    async fn await_status(&self, bundle: &Bundle, current: bool) -> Result<Report, Error> {
        let operation = Operation::new(self, bundle);
        let mut report = operation.report(Mode::Status, &all(bundle), permissions::to_read).await?;
        let mut poll = operation.cluster.poll_with(Duration::from_millis(50), Duration::from_millis(500));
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

    /// Calls that run side by side, and not in step, cannot share a progress bar.
    fn for_each_of(&self, bundles: &[&Bundle]) -> Self {
        if bundles.len() > 1 { self.clone().progress(Silent) } else { self.clone() }
    }

    /// Adds the CRDs that a takeover may have left behind. They only inform, so an error adds none.
    async fn add_unmanaged(&self, reports: &mut [Report], bundles: &[&Bundle], is_due: fn(&Report) -> bool) {
        if !reports.iter().any(is_due) {
            return;
        }
        let cluster = self.cluster_for_a_call().within(Duration::from_secs(5));
        let unstamped = cluster.cached_crd_names_in_no_bundle().await.unwrap_or_default();
        // Bundles can share a group, and a CRD that one of them has was not left behind by another.
        let claimed: HashSet<&str> = bundles.iter().flat_map(|bundle| bundle.all_crd_names()).collect();
        for (report, bundle) in reports.iter_mut().zip(bundles).filter(|(report, _)| is_due(report)) {
            let groups: BTreeSet<&str> = bundle.own_crd_names().map(group).collect();
            let is_left = |name: &&String| {
                groups.contains(group(name)) && bundle.has_dropped(name) && !claimed.contains(&***name)
            };
            report.unmanaged = unstamped.iter().filter(is_left).cloned().collect();
            report.shell = self.options.voice.shell.clone();
        }
    }
}
