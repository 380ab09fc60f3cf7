//! `restore`: goes over a backup with dry runs and then, if nothing refuses, with writes.

mod object;
mod order;
mod sources;

use std::{collections::BTreeMap, path::Path};

use futures::{StreamExt, stream};

use self::{
    object::{Owners, Restorer},
    order::Order,
    sources::Source,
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

    let (ledgers, is_held) = restore.carry_out(options.dry_run).await?;
    let crds = ledgers.values().map(|ledger| ledger.report(is_held));
    let index = sources.first().map(|source| source.backup).or(backups.first()).map(|backup| &backup.index);
    let version = index.and_then(|index| index.bundle_version.as_ref()?.parse().ok());
    let bundle = BundleId { name: index.map(|index| index.bundle.clone()).unwrap_or_default(), version };
    Ok(Report::new(bundle, crds.collect()))
}

impl<'a> Restore<'a> {
    /// Also returns whether a dry run has refused.
    async fn carry_out(&self, is_dry_run: bool) -> Result<(Ledgers<'a>, bool), Error> {
        let mut ledgers = Ledgers::new();
        for source in self.sources {
            let ledger = ledgers.entry(source.crd()).or_insert_with(|| Ledger::new(source.crd(), self.policy));
            ledger.is_whole |= source.part.is_whole;
        }
        self.create_crds(Mode::DryRun, &mut ledgers).await?;
        self.pass(Mode::DryRun, &mut ledgers).await?;
        let mut permit = Ledger::approve(ledgers.values());
        if let Some(to_create) = permit.filter(|_| !is_dry_run && ledgers.values().any(|it| it.creates_crd)) {
            // Only now can the server try their objects.
            self.create_crds(Mode::Write(to_create), &mut ledgers).await?;
            self.pass(Mode::DryRun, &mut ledgers).await?;
            permit = Ledger::approve(ledgers.values());
        }
        if let Some(permit) = permit.filter(|_| !is_dry_run) {
            self.pass(Mode::Write(permit), &mut ledgers).await?;
        }
        Ok((ledgers, permit.is_none()))
    }

    async fn create_crds(&self, mode: Mode, ledgers: &mut Ledgers<'a>) -> Result<(), Error> {
        for (crd, ledger) in ledgers {
            let mut sources = self.sources.iter().filter(|it| it.crd() == *crd && it.destination.is_ok());
            let Some(definition) = sources.find_map(|it| it.missing_crd.as_ref()) else { continue };
            let create = async {
                let created = self.cluster.apply_crd(crd, write::creation(definition), mode).await?;
                (ledger.creates_crd, ledger.has_created_crd) = (true, matches!(mode, Mode::Write(_)));
                if ledger.has_created_crd {
                    self.await_served(created.spec()).await?;
                }
                Ok(())
            };
            let result = create.await;
            self.settle(result, matches!(mode, Mode::Write(_)), ledger)?;
        }
        Ok(())
    }

    async fn pass(&self, mode: Mode, ledgers: &mut Ledgers<'a>) -> Result<(), Error> {
        let writes = matches!(mode, Mode::Write(_));
        let has_written = writes || ledgers.values().any(|it| it.has_created_crd);
        ledgers.values_mut().for_each(|ledger| ledger.restart(writes));
        let stage = if writes { "restoring" } else { "checking" };
        self.installer.progress.begin(stage, self.sources.iter().map(|it| it.part.object_count).sum());
        let owners = Owners::default();
        // Owners come first, so that their new uids are known.
        for depth in 0..=self.order.deepest() {
            for (index, source) in self.sources.iter().enumerate() {
                let Some(ledger) = ledgers.get_mut(source.crd()).filter(|it| it.error.is_none()) else { continue };
                let result = self.restore(index, depth, mode, &owners, ledger).await;
                self.settle(result, has_written, ledger)?;
            }
        }
        Ok(())
    }

    /// Once something has been written, the report matters more than the error.
    fn settle(&self, result: Result<(), Error>, has_written: bool, ledger: &mut Ledger<'_>) -> Result<(), Error> {
        match result {
            Err(error) if has_written => ledger.error = Some(error.with_advice(self.policy)),
            other => other?,
        }
        Ok(())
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
        let is_imagined = ledger.creates_crd && !ledger.has_created_crd;
        let restorer = Restorer::new(&self.cluster, source, destination, mode, owners, is_imagined);
        let objects = source.backup.objects(source.part)?.enumerate();
        let due = objects
            .filter(|(line, object)| object.as_ref().map_or(true, |it| self.order.is_due(index, *line, it, depth)));
        let visits = stream::iter(due)
            .map(|(line, object)| restorer.visit(object, self.order.is_superseded(index, line), &self.order));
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
