//! Saves the objects that a change takes values from: before anything is written, and those written up to the change.

use std::{collections::BTreeSet, pin::pin, time::Duration};

use futures::future::try_join_all;
use tokio::time::timeout;

use super::Job;
use crate::{
    bundle::ApiVersion,
    cluster::{Event, Watch, Watched},
    install::{Operation, error::Failure, saver::Saver, teardown::MAX_TEARDOWN},
    plan::{
        FIELD_MANAGER, Losses, Rule, Update,
        restore::LostPath,
        run::{Approved, Fact, Notes, Outcome, Phase},
    },
};

const MAX_EVENT_TIME: Duration = Duration::from_secs(5);

impl Job<'_> {
    pub(super) async fn back_up(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (live, policy) = (&self.crd.live, self.operation.policy);
        let (losses, is_whole) = (Losses::new(live, update, policy), update.needs_whole_backup(policy));
        let mut versions: BTreeSet<&ApiVersion> = losses.versions().collect();
        versions.extend(live.spec().access_version().filter(|_| is_whole));
        let mut backed_up_at = None;
        for version in versions {
            let mut saver = Saver::new(self.operation, live, version, Some(&losses), is_whole);
            let listed_at = saver.list(None).await?;
            backed_up_at.get_or_insert(listed_at);
            saver.finish()?;
        }
        Ok(Outcome::noted(Notes { backed_up_at, ..Notes::default() }))
    }

    /// Runs `phase`, which writes the target, and saves what clients write until the old definition has drained.
    pub(super) async fn run_saving_late_writes(&mut self, phase: Phase, update: &Update) -> Result<Outcome, Failure> {
        let (operation, live) = (self.operation, self.crd.live.clone());
        let losses = Losses::new(&live, &Update::to(update.target.clone(), &live), operation.policy);
        let mut savers = Vec::new();
        for version in losses.versions() {
            let mut saver = Saver::new(operation, &live, version, Some(&losses), false);
            let listed_at = saver.list(self.notes.backed_up_at.as_deref()).await?;
            let watch = operation.cluster.watch_objects(&saver.collection, &listed_at).await;
            let warn = |error: &_| tracing::warn!("what clients write during the change will not be saved: {error}");
            let watch = watch.inspect_err(warn).ok();
            saver.finish()?;
            savers.push((Saver::new(operation, &live, version, Some(&losses), false), watch));
        }
        operation.backup.commit()?;
        let (result, saved) = {
            let mut work = pin!(self.run(phase, Some(update)));
            let mut saving = pin!(try_join_all(savers.iter_mut().map(|(saver, watch)| save_watched(saver, watch))));
            tokio::select! {
                saved = &mut saving => (work.await, saved),
                result = &mut work => match result {
                    Ok(_) => (result, timeout(MAX_TEARDOWN, saving).await.unwrap_or(Ok(Vec::new()))),
                    Err(_) => (result, Ok(Vec::new())),
                },
            }
        };
        saved?;
        savers.into_iter().try_for_each(|(saver, _)| saver.finish().map(drop))?;
        operation.backup.commit()?;
        result
    }

    /// Adds what dry runs have shown a webhook to drop.
    pub(super) fn record_lost_paths(&self, outcome: Outcome) -> Result<Outcome, Failure> {
        let Outcome::Done(done) = &outcome else { return Ok(outcome) };
        let losses = done.findings.iter().filter(|it| matches!(it.rule, Rule::DataLoss | Rule::StatusLoss));
        let paths: Vec<LostPath> = losses.filter_map(|it| LostPath::parse(it.path.as_deref()?)).collect();
        if let Some(mut writer) = self.operation.backup.writer().filter(|_| !paths.is_empty()) {
            writer.add_lost_paths(self.planned.name(), &paths);
            writer.commit()?;
        }
        Ok(outcome)
    }
}

async fn save_watched(saver: &mut Saver<'_>, watch: &mut Option<Watch>) -> Result<(), Failure> {
    while let Some(watch) = watch
        && let Watched::Written(object) = watch.next().await
    {
        saver.offer(&object).await?;
    }
    Ok(())
}

impl Operation<'_> {
    /// The backup is complete once every CRD has had its turn. If one has failed, none is written.
    pub(super) async fn complete_backup(&self, changes: &[Approved<'_>], facts: &mut [Fact]) {
        if facts.len() < changes.len() || facts.iter().any(|fact| matches!(fact.outcome, Outcome::Failed(_))) {
            return;
        }
        if let Err(error) = self.backup.commit() {
            return facts.iter_mut().for_each(|fact| fact.outcome = Outcome::Failed(error.to_string()));
        }
        let Some(folder) = self.backup.folder() else { return };
        // The report says so too, but a run that is killed prints none.
        tracing::info!("backed up to {folder}");
        for (live, update) in changes.iter().filter_map(|it| it.live.zip(it.change.update())) {
            let (is_warning, bundle) = (update.objects.has_losses, self.bundle.id());
            let what = if is_warning { "the objects that lose values" } else { "the objects" };
            let message = format!("saved {what} to {folder}, before applying {bundle}");
            let event =
                Event { crd: live.name().to_owned(), uid: live.uid.clone(), is_warning, reason: "BackedUp", message };
            if let Err(error) = self.cluster.within(MAX_EVENT_TIME).record(&event, FIELD_MANAGER).await {
                tracing::debug!("could not record an Event: {error}");
            }
        }
    }
}
