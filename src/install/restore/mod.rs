//! `restore`: goes over a backup with dry runs and then, if nothing refuses, with writes.

mod dependents;
pub(super) mod editor;
mod listing;
mod object;
mod order;
mod owners;
mod sources;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::OnceLock,
};

use futures::StreamExt;

use self::{
    editor::Editor,
    listing::{Found, Listing},
    object::Restorer,
    order::Order,
    owners::Owners,
    sources::Source,
};
use super::{Error, Installer, error::Failure, relaxed::Relaxed};
use crate::{
    backup::{self, Backup, BackupError, Location},
    change::{probe::Relaxation, write},
    cluster::{Cluster, ClusterError, Collection, WriteMode},
    model::{Allowance, BundleId, Object, Policy, Rule, Selection, Spec},
    render::Report,
    run::{
        Permit,
        restore::{Ledger, receipt},
    },
};

/// How [`Installer::restore`] goes about it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RestoreOptions {
    /// Also bring back the objects that are gone, and their CRD if that is gone too.
    pub recreate: bool,
    /// Only report what would be restored.
    pub dry_run: bool,
    /// Restore what can be, and take the rest for no failure.
    pub partial: bool,
    /// Take a backup of another cluster, and find its objects here by name.
    pub other_cluster: bool,
    /// Put a saved value also in place of a default that its owner may have chosen since.
    pub replace_defaults: bool,
    /// For recreated objects that were cluster-scoped, if their CRD no longer is.
    pub namespace: Option<String>,
    /// Globs that choose CRDs, as [`BundleBuilder::include`](crate::BundleBuilder::include) does.
    pub include: Vec<String>,
    /// Globs that leave CRDs out.
    pub exclude: Vec<String>,
}

/// Of the saved objects that are held in memory at once.
const BATCH_BYTES: usize = 4 << 20;

type Ledgers<'a> = BTreeMap<&'a str, Ledger<'a>>;

struct Restore<'a> {
    installer: &'a Installer,
    cluster: Cluster,
    sources: &'a [Source<'a>],
    order: Order,
}

pub(super) async fn run(installer: &Installer, from: &Path, options: &RestoreOptions) -> Result<Report, Error> {
    let (cluster, voice) = (installer.cluster_for_a_call(), &installer.options.voice);
    let backups = open(&cluster, from).await?;
    let selection =
        Selection { include: options.include.clone(), exclude: options.exclude.clone(), ..Selection::default() };
    let (sources, lives) = sources::find(&cluster, &backups, &selection, options, voice).await?;
    // That the installer may lose a value is no reason to leave it lost.
    let allowed = [Rule::DataLoss, Rule::UnwritableObjects, Rule::Unverified].into_iter().filter(|_| options.partial);
    let allowances = allowed.map(|rule| Allowance::new(rule, None, None)).collect();
    let policy = &Policy { allowances, strict: false, ..installer.options.policy.clone() };
    let restore = Restore { installer, cluster, order: Order::of(&sources)?, sources: &sources };

    let mut ledgers = Ledgers::new();
    for source in &sources {
        let ledger = ledgers.entry(source.crd()).or_insert_with(|| Ledger::new(source.crd(), policy, options.partial));
        let finding = source.finding(&sources).filter(|finding| !ledger.notes.contains(finding));
        ledger.notes.extend(finding);
        ledger.is_whole |= source.part.is_whole;
    }
    // A run that was killed has left these so.
    let relaxed = lives.iter().filter(|(_, live)| live.as_ref().is_some_and(|it| it.is_relaxed())).map(|(crd, _)| *crd);
    let is_held = restore.carry_out(&mut ledgers, relaxed.collect(), options.dry_run).await?;
    let crds = ledgers.values().map(|ledger| voice.restoration(ledger, is_held, policy));
    let index = sources.first().map(|source| source.backup).or(backups.first()).map(|backup| &backup.index);
    let version = index.and_then(|index| index.bundle_version.as_ref()?.parse().ok());
    let bundle = BundleId { name: index.map(|index| index.bundle.clone()).unwrap_or_default(), version };
    Ok(Report::new(bundle, crds.collect()))
}

async fn open(cluster: &Cluster, from: &Path) -> Result<Vec<Backup>, Error> {
    Ok(match Location::parse(from)? {
        Location::Folder(folder) => Backup::in_folder(&folder)?,
        Location::Secrets { namespace, backup } => {
            let secrets = cluster.secrets(&namespace, &backup::selector(backup.as_deref())).await?;
            let place = Location::Secrets { namespace, backup: backup.filter(|_| secrets.is_empty()) };
            Backup::in_secrets(&place.to_path(), secrets)?
        }
    })
}

impl<'a> Restore<'a> {
    /// Returns whether a dry run has refused.
    async fn carry_out(
        &self,
        ledgers: &mut Ledgers<'a>,
        mut relaxed: BTreeSet<&'a str>,
        is_dry_run: bool,
    ) -> Result<bool, Error> {
        self.create_crds(WriteMode::DryRun, ledgers).await?;
        let gone = self.rehearse(ledgers).await?;
        let dependents = self.find_dependents(&gone, ledgers).await?;
        self.park(&dependents, &gone, WriteMode::DryRun, ledgers).await;
        let permit = Ledger::approve(ledgers.values());
        let Some(permit) = permit.filter(|_| !is_dry_run) else { return Ok(permit.is_none()) };
        self.park(&dependents, &gone, WriteMode::Write(permit), ledgers).await;
        if Ledger::approve(ledgers.values()).is_some() && ledgers.values().any(|it| it.creates_crd) {
            // Only now can the server try their objects.
            self.create_crds(WriteMode::Write(permit), ledgers).await?;
            self.rehearse(ledgers).await?;
        }
        let Some(permit) = Ledger::approve(ledgers.values()) else {
            if !dependents.is_empty() {
                tracing::warn!("the dependents of these objects have no owner until this is run again");
            }
            return Ok(true);
        };
        relaxed.extend(take_excused(ledgers));
        ledgers.values_mut().for_each(|ledger| ledger.restart(true));
        let back = Owners::default();
        self.write(permit, &relaxed, &back, ledgers).await?;
        // A status can be tried only once its object is back.
        let late = take_excused(ledgers);
        if !late.is_empty() {
            self.write(permit, &late, &back, ledgers).await?;
        }
        self.unpark(&dependents, &back, WriteMode::Write(permit), ledgers).await;
        self.leave_receipts(permit, ledgers).await;
        Ok(false)
    }

    async fn rehearse(&self, ledgers: &mut Ledgers<'a>) -> Result<Owners, Error> {
        let owners = Owners::default();
        ledgers.values_mut().for_each(|ledger| ledger.restart(false));
        self.pass(WriteMode::DryRun, &BTreeSet::new(), &owners, ledgers).await.map(|()| owners)
    }

    /// One pass, with the CRDs in `relaxed` taking any object meanwhile.
    async fn write(
        &self,
        permit: Permit,
        relaxed: &BTreeSet<&str>,
        owners: &Owners,
        ledgers: &mut Ledgers<'a>,
    ) -> Result<(), Error> {
        let mut open = Vec::new();
        for (crd, ledger) in ledgers.iter_mut().filter(|(crd, _)| relaxed.contains(**crd)) {
            match self.relax(crd).await {
                Ok(relaxed) => open.push((*crd, relaxed)),
                Err(failure) => {
                    let why = failure.describe(crd, &self.installer.options);
                    ledger.error = Some(format!("it cannot be made to take the saved objects: {why}"));
                }
            }
        }
        let result = self.pass(WriteMode::Write(permit), relaxed, owners, ledgers).await;
        for (crd, relaxed) in open {
            if let (Err(failure), Some(ledger)) = (relaxed.end().await, ledgers.get_mut(crd)) {
                let why = failure.describe(crd, &self.installer.options);
                ledger.error = Some(format!("its validation is still off: {why}. Run this again"));
            }
        }
        result
    }

    async fn relax(&self, crd: &str) -> Result<Relaxed, Failure> {
        tracing::info!("{crd}: turning off its validation and pruning, until its objects are back as they were");
        let live = self.cluster.crd(crd).await?.ok_or(Failure::Stale)?;
        Relaxed::begin(&self.cluster, &live, Relaxation::ToWrite, &self.installer.options).await
    }

    async fn leave_receipts(&self, permit: Permit, ledgers: &Ledgers<'a>) {
        for (crd, ledger) in ledgers {
            let sources = self.sources.iter().filter(|source| source.crd() == *crd);
            let paths =
                sources.flat_map(|it| it.destination.iter().flat_map(|to| &to.lost).map(|path| (it.part, path)));
            let restored = paths.filter(|(_, path)| ledger.has_restored(&path.path));
            let receipts: Vec<String> = restored.map(|(part, path)| receipt::of(&part.objects_sha256, path)).collect();
            if !receipts.is_empty()
                && let Err(error) = self.annotate(crd, &receipts, permit).await
            {
                tracing::warn!("{crd}: another restore would bring back a value that you remove, since {error}");
            }
        }
    }

    async fn annotate(&self, crd: &str, receipts: &[String], permit: Permit) -> Result<(), ClusterError> {
        let Some(live) = self.cluster.crd(crd).await? else { return Ok(()) };
        let (value, precondition) = (receipt::adding(&live, receipts), serde_json::json!({"uid": live.uid}));
        self.cluster.annotate_crd(crd, precondition, (receipt::ANNOTATION, Some(&value)), permit).await.map(drop)
    }

    async fn create_crds(&self, mode: WriteMode, ledgers: &mut Ledgers<'a>) -> Result<(), Error> {
        for (crd, ledger) in ledgers {
            let mut sources = self.sources.iter().filter(|it| it.crd() == *crd && it.destination.is_ok());
            let Some(definition) = sources.find_map(|it| it.missing_crd.as_ref()) else { continue };
            let create = async {
                let created = self.cluster.apply_crd(crd, write::creation(definition), mode).await?;
                (ledger.creates_crd, ledger.has_created_crd) = (true, matches!(mode, WriteMode::Write(_)));
                if ledger.has_created_crd {
                    self.await_served(created.spec()).await?;
                }
                Ok(())
            };
            let result = create.await;
            self.settle(result, matches!(mode, WriteMode::Write(_)), ledger)?;
        }
        Ok(())
    }

    async fn pass(
        &self,
        mode: WriteMode,
        relaxed: &BTreeSet<&str>,
        owners: &Owners,
        ledgers: &mut Ledgers<'a>,
    ) -> Result<(), Error> {
        let writes = matches!(mode, WriteMode::Write(_));
        let has_written = writes || ledgers.values().any(|it| it.has_created_crd);
        let stage = if writes { "restoring" } else { "checking" };
        self.installer.progress.begin(stage, self.sources.iter().map(|it| it.part.object_count).sum());
        // Owners come first, so that their new uids are known.
        for depth in 0..=self.order.deepest() {
            for (index, source) in self.sources.iter().enumerate() {
                let Some(ledger) = ledgers.get_mut(source.crd()).filter(|it| it.error.is_none()) else { continue };
                let Ok(destination) = &source.destination else { continue };
                let restorer = Restorer {
                    editor: Editor::new(&self.cluster, Collection::new(&destination.spec, &destination.version), mode),
                    source,
                    destination,
                    order: &self.order,
                    owners,
                    is_imagined: ledger.creates_crd && !ledger.has_created_crd,
                    is_relaxed: relaxed.contains(source.crd()),
                };
                let result = self.restore(&restorer, index, depth, ledger).await;
                self.settle(result, has_written, ledger)?;
            }
        }
        Ok(())
    }

    /// Once something has been written, the report matters more than the error.
    fn settle(&self, result: Result<(), Error>, has_written: bool, ledger: &mut Ledger<'_>) -> Result<(), Error> {
        match result {
            Err(error) if has_written => ledger.error = Some(error.with_advice(&self.installer.options)),
            other => other?,
        }
        Ok(())
    }

    async fn restore(
        &self,
        restorer: &Restorer<'_>,
        index: usize,
        depth: usize,
        ledger: &mut Ledger<'_>,
    ) -> Result<(), Error> {
        let source = restorer.source;
        let objects = source.backup.objects(source.part)?.enumerate();
        let mut due = objects
            .filter(|(line, object)| object.as_ref().map_or(true, |it| self.order.is_due(index, *line, it, depth)));
        let mut listing = Listing::new(&self.cluster, &restorer.editor.collection, source.part.object_count);
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && let Some((line, object)) = due.next()
            {
                bytes += object.as_ref().map_or(BATCH_BYTES, |it| it.text().len());
                batch.push((object, self.order.is_superseded(index, line)));
            }
            if batch.is_empty() {
                return Ok(());
            }
            let names = batch.iter().filter_map(|(saved, _)| restorer.name_to_read(saved.as_ref().ok()?));
            let listed = listing.find(names.collect()).await;
            self.restore_batch(restorer, batch, listed, ledger).await?;
        }
    }

    /// After an error no more objects are begun. Those under way are finished, since each takes several writes.
    async fn restore_batch(
        &self,
        restorer: &Restorer<'_>,
        batch: Vec<(Result<Object, BackupError>, bool)>,
        mut listed: Found,
        ledger: &mut Ledger<'_>,
    ) -> Result<(), Error> {
        let (failure, mut batch) = (OnceLock::new(), batch.into_iter());
        let next = || {
            let (saved, is_superseded) = batch.next().filter(|_| failure.get().is_none())?;
            let live = saved.as_ref().ok().and_then(|saved| listed.remove(&restorer.name_to_read(saved)?));
            Some(restorer.visit(saved, live, is_superseded))
        };
        let mut visits = self.cluster.side_by_side(std::iter::from_fn(next));
        while let Some(visit) = visits.next().await {
            match visit {
                Ok((name, events)) => ledger.add(&name, events),
                Err(error) => drop(failure.set(error)),
            }
            self.installer.progress.advance(1);
        }
        drop(visits);
        failure.into_inner().map_or(Ok(()), Err)
    }

    async fn await_served(&self, spec: &Spec) -> Result<(), ClusterError> {
        let mut poll = self.cluster.poll();
        while !self.cluster.discover(&[spec]).await?.shows(spec) && poll.again().await? {}
        Ok(())
    }
}

fn take_excused<'a>(ledgers: &mut Ledgers<'a>) -> BTreeSet<&'a str> {
    ledgers.iter_mut().filter_map(|(crd, ledger)| ledger.take_excused().then_some(*crd)).collect()
}
