//! Saves the objects before a change takes values from them, rewrites them, or moves them behind a webhook.

use std::time::Duration;

use super::Job;
use crate::{
    change::{Resume, Update},
    cluster::{ClusterErrorKind, Event},
    install::{
        Operation,
        error::Failure,
        saving::{Coverage, Saver},
    },
    model::{ApiVersion, FIELD_MANAGER, Object},
    rules::{Hidden, Losses, NoBackup, Unverified},
    run::{Approved, Fact, Outcome},
};

const MAX_EVENT_TIME: Duration = Duration::from_secs(5);

impl Job<'_> {
    pub(super) async fn back_up(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (operation, live) = (self.operation, self.planned);
        let (losses, mut hidden) = (Losses::new(live, update, operation.policy), Hidden::new(live));
        update.moves().into_iter().for_each(|carrier| operation.backup.note_moves(live.name(), carrier));
        let (mut saved, mut is_suspected) = (Vec::new(), !hidden.unserved_versions().is_empty());
        if update.saves_all(live, operation.policy) {
            let choose = |version: &ApiVersion, object: &Object| {
                is_suspected = is_suspected || update.rewrites() && hidden.is_suspected_in(object);
                Some(losses.of(version, object))
            };
            operation.save_whole(live, false, choose).await.map_err(unless_unreadable)?;
            saved = Hidden::versions_to_read(live);
        }
        for version in losses.versions().filter(|version| !saved.contains(version)) {
            let mut saver = Saver::new(operation, live, version, Coverage::Losses);
            let lost = |object: &Object| Some(losses.of(version, object)).filter(|paths| !paths.is_empty());
            saver.list(None, lost).await.map_err(unless_unreadable)?;
            saver.finish().await?;
        }
        // A rescue prunes nothing, and an earlier attempt has looked before its first write.
        let is_first = update.resume() == Resume::No && !update.is_rescue() && live.probing.is_none();
        if is_suspected && is_first && !saved.is_empty() {
            match operation.save_hidden(live, &mut hidden, true).await {
                Ok(now) => self.crd.live = now,
                Err(failure) => return self.unrevealed(failure),
            }
        }
        Ok(Outcome::found(if update.is_in_place() { hidden.findings() } else { Vec::new() }))
    }

    /// Adds the objects that clients have written since the backup, if they are `due`.
    pub(super) async fn top_up_backup(&self, update: &Update, is_due: impl Fn(&Object) -> bool) -> Result<(), Failure> {
        let (operation, live) = (self.operation, self.planned);
        if update.saves_all(live, operation.policy) {
            let is_served = Hidden::versions_to_read(live).iter().all(|it| self.crd.live.actual_spec().serves(it));
            let live = if is_served && live.spec().access_version().is_some() { live } else { &self.crd.live };
            operation.save_whole(live, false, |_, object| is_due(object).then(Vec::new)).await?;
            operation.commit_backup().await?;
        }
        Ok(())
    }

    fn unrevealed(&self, failure: Failure) -> Result<Outcome, Failure> {
        match &failure {
            Failure::Refused(_) => {}
            Failure::Cluster(error) if error.kind() == ClusterErrorKind::Forbidden => {}
            _ => return Err(failure),
        }
        Ok(Outcome::found([Unverified::Unrevealed(self.operation.describe(self.planned.name(), &failure)).finding()]))
    }
}

impl Operation<'_> {
    /// The backup is complete once every CRD has had its turn. If one is stopped, the others are held, and then none is
    /// written. A leader's repairs and `migrate --all` go on.
    pub(super) async fn complete_backup(&self, changes: &[Approved<'_>], facts: &mut [Fact], holds_all: bool) {
        let is_stopped = |fact: &Fact| match &fact.outcome {
            Outcome::Done(done) => self.policy.refuses(&done.findings, &fact.crd),
            outcome => matches!(outcome, Outcome::Failed(_)),
        };
        let is_over = if holds_all { facts.iter().any(is_stopped) } else { facts.iter().all(is_stopped) };
        if is_over || facts.len() < changes.len() {
            return;
        }
        match self.commit_backup().await {
            Ok(true) => self.announce_backup(changes).await,
            Ok(false) => {}
            Err(failure) => {
                let outcome = self.outcome(changes.first().map_or("", |it| it.crd), Err(failure));
                facts.iter_mut().for_each(|fact| fact.outcome = outcome.clone());
            }
        }
    }

    async fn announce_backup(&self, changes: &[Approved<'_>]) {
        let location = self.backup.location().unwrap_or_default();
        // The report says so too, but a run that is killed prints none.
        tracing::info!("backed up to {location}");
        for (live, update) in changes.iter().filter_map(|it| it.live.zip(it.change.update())) {
            let (is_warning, bundle) = (update.objects.has_losses, self.bundle.id());
            let what = if is_warning { "the objects that lose values" } else { "the objects" };
            let message = format!("saved {what} to {location}, before applying {bundle}");
            let event =
                Event { crd: live.name().to_owned(), uid: live.uid.clone(), is_warning, reason: "BackedUp", message };
            if let Err(error) = self.cluster.within(MAX_EVENT_TIME).record(&event, FIELD_MANAGER).await {
                tracing::debug!("could not record an Event: {error}");
            }
        }
    }
}

fn unless_unreadable(failure: Failure) -> Failure {
    match failure {
        Failure::Cluster(error) if matches!(error.kind(), ClusterErrorKind::Forbidden | ClusterErrorKind::Other) => {
            NoBackup::UnreadableObjects(error.to_string()).into()
        }
        other => other,
    }
}
