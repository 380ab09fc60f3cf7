//! `restore`: goes over a backup twice, first with dry runs and then, if nothing refuses, with writes.

mod object;
mod sources;

use std::{collections::BTreeMap, path::Path};

use futures::{StreamExt, stream};

use self::{
    object::{Owners, Restorer},
    sources::{Order, Source},
};
use super::{Error, Installer};
use crate::{
    backup::Backup,
    bundle::{BundleId, Selection, Spec},
    cluster::{Cluster, ClusterError, Mode},
    plan::{Allowance, Finding, Policy, Report, Rule, restore::Ledger, write},
};

/// How [`Installer::restore`] goes about it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RestoreOptions {
    /// Also bring back the objects that are gone, and their CRD if that is gone too.
    pub recreate: bool,
    /// Only report what would be restored.
    pub dry_run: bool,
    /// Restore the rest where a CRD cannot hold some values, or the server rejects some objects.
    pub partial: bool,
    /// For recreated objects that were cluster-scoped, if their CRD no longer is.
    pub namespace: Option<String>,
    /// Globs that choose CRDs, as [`BundleBuilder::include`](crate::BundleBuilder::include) does.
    pub include: Vec<String>,
    /// Globs that leave CRDs out.
    pub exclude: Vec<String>,
}

type Ledgers<'a> = BTreeMap<&'a str, Ledger<'a>>;

struct Restore<'a> {
    installer: &'a Installer,
    policy: &'a Policy,
    cluster: Cluster,
    sources: &'a [Source<'a>],
    order: Order,
}

pub(super) async fn run(installer: &Installer, folder: &Path, options: &RestoreOptions) -> Result<Report, Error> {
    let (backups, cluster) = (Backup::open_all(folder)?, installer.cluster_for_a_call());
    let selection =
        Selection { include: options.include.clone(), exclude: options.exclude.clone(), ..Selection::default() };
    let sources = sources::find(&cluster, &backups, &selection, options).await?;
    // That the installer may lose a value is no reason to leave it lost.
    let allowed = [Rule::DataLoss, Rule::UnwritableObjects].into_iter().filter(|_| options.partial);
    let allowances = allowed.map(|rule| Allowance::new(rule, None, None)).collect();
    let policy = &Policy { allowances, strict: false, ..installer.options.policy.clone() };
    let restore = Restore { installer, policy, cluster, order: Order::of(&sources)?, sources: &sources };

    let mut ledgers = restore.pass(Mode::DryRun).await?;
    let permit = Ledger::approve(ledgers.values());
    if let Some(permit) = permit.filter(|_| !options.dry_run) {
        ledgers = restore.pass(Mode::Write(permit)).await?;
    }
    let crds = ledgers.values().map(|ledger| ledger.report(permit.is_some() && !options.dry_run, permit.is_none()));
    let index = backups.first().map(|backup| &backup.index);
    let version = index.and_then(|index| index.bundle_version.as_ref()?.parse().ok());
    let bundle = BundleId { name: index.map(|index| index.bundle.clone()).unwrap_or_default(), version };
    Ok(Report::new(bundle, crds.collect()))
}

impl<'a> Restore<'a> {
    async fn pass(&self, mode: Mode) -> Result<Ledgers<'a>, Error> {
        let policy = self.policy;
        let mut ledgers: Ledgers<'a> =
            self.sources.iter().map(|it| (it.crd(), Ledger::new(it.crd(), policy))).collect();
        let stage = if matches!(mode, Mode::DryRun) { "checking" } else { "restoring" };
        self.installer.progress.begin(stage, self.sources.iter().map(|it| it.part.object_count).sum());
        let owners = Owners::default();
        // Owners come first, so that their new uids are known.
        for depth in 0..=self.order.deepest() {
            for (index, source) in self.sources.iter().enumerate() {
                let Some(ledger) = ledgers.get_mut(source.crd()).filter(|it| it.error.is_none()) else { continue };
                match self.restore(index, depth, mode, &owners, ledger).await {
                    // Once something has been written, the report matters more than the error.
                    Err(error) if !matches!(mode, Mode::DryRun) => {
                        ledger.error = Some(error.with_advice(policy.wording))
                    }
                    other => other?,
                }
            }
        }
        Ok(ledgers)
    }

    async fn restore(
        &self,
        index: usize,
        depth: usize,
        mode: Mode,
        owners: &Owners,
        ledger: &mut Ledger<'_>,
    ) -> Result<(), Error> {
        let (source, wording) = (&self.sources[index], self.policy.wording);
        let destination = match &source.destination {
            Ok(destination) => destination,
            Err(obstacle) => {
                ledger.refusal = Some(Finding::new(Rule::ServerRejected, obstacle.describe(wording)));
                return Ok(());
            }
        };
        ledger.knows_losses |= destination.has_lost_paths();
        if let Some(definition) = source.missing_crd.as_ref().filter(|_| !ledger.creates_crd) {
            let created = self.cluster.apply_crd(source.crd(), write::creation(definition), mode).await?;
            ledger.creates_crd = true;
            if let Mode::Write(_) = mode {
                self.await_served(created.spec()).await?;
            }
        }
        let restorer = Restorer::new(&self.cluster, source, destination, mode, owners);
        let objects = source.backup.objects(source.part)?.enumerate();
        let due = objects
            .filter(|(line, object)| object.as_ref().map_or(true, |it| self.order.is_due(index, *line, it, depth)));
        let visits = stream::iter(due).map(|(_, object)| restorer.visit(object, &self.order));
        let mut visits = visits.buffer_unordered(self.installer.options.concurrency);
        while let Some(visit) = visits.next().await {
            let (name, events) = visit?;
            ledger.add(&name, events);
            self.installer.progress.advance(1);
        }
        Ok(())
    }

    async fn await_served(&self, spec: &Spec) -> Result<(), ClusterError> {
        let mut poll = self.cluster.poll();
        while !self.cluster.discover(&[spec]).await?.shows(spec) && poll.again().await? {}
        Ok(())
    }
}
