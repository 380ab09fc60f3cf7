//! Writes a definition that could hurt objects. Kubernetes cannot make that conditional on the objects, so they are
//! checked just before, watched until the old definition has drained, and listed under the new one.

use futures::{
    FutureExt,
    future::{pending, try_join},
};
use tokio::time::{Instant, sleep_until};

use super::Job;
use crate::{
    change::Update,
    cluster::{ClusterError, ClusterErrorKind, Collection},
    install::{
        error::Failure,
        follower::Follower,
        lookout::Lookout,
        rollback::ROLLBACK_LIMIT,
        teardown::{MIN_TEARDOWN, is_drained},
    },
    model::{ApiVersion, Checkpoint, Milestone, Rule},
    rules::{Finding, Unverified},
    run::{Alarm, Notes, Outcome},
};

impl Job<'_> {
    pub(super) async fn write_guarded(&mut self, update: &Update) -> Result<Outcome, Failure> {
        if update.migrates() { self.finish(update).await } else { self.update_guarded(update).await }
    }

    async fn update_guarded(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (operation, before) = (self.operation, self.crd.live.clone());
        let read_at = self.read_before_move(update).await?;
        let follower = if update.objects.needs_watch { operation.follow(&before, update).await? } else { None };
        if let Some(refusals) = follower.as_ref().and_then(Follower::refusals) {
            return Err(Failure::Refused(refusals));
        }
        let teardown = if update.moves_storage(&before) { operation.watch_teardown(&self.crd).await } else { None };
        let written = Instant::now();
        self.write_final(update, follower.is_some(), read_at).await?;
        let written_at = self.crd.live.resource_version.clone();
        // Whatever else goes wrong here, the guard must run.
        if let Err(alarm @ Failure::Alarm(_)) = self.try_suspects(1).await {
            return Err(alarm);
        }
        let is_drained = is_drained(teardown, operation.brief_teardown()).map(Ok);
        let ((), is_seen) = try_join(self.guard(update, follower), is_drained).await?;
        // A later migration then need not wait for this move to drain. It only saves time, so it may fail.
        let is_proven = is_seen && !self.notes.is_undrained && operation.time_left_before(self.planned).is_zero();
        if is_proven && self.can_trust_teardown(&before, &written_at).await.unwrap_or(false) {
            let blank = Checkpoint { uid: before.uid, generation: self.crd.live.generation, ..Checkpoint::default() };
            if let Ok(drained) = self.drained_now(self.crd.live.checkpoint().cloned().unwrap_or(blank)).await {
                drop(self.crd.save(Some(&drained)).await);
            }
        } else if update.objects.needs_probe {
            // The round trip that follows shows nothing until the server has adopted the move.
            sleep_until(written + MIN_TEARDOWN).await;
        }
        Ok(Outcome::noted(Notes { written_at: Some(written_at), ..Notes::default() }))
    }

    async fn finish(&mut self, migration: &Update) -> Result<Outcome, Failure> {
        self.crd.refresh().await?;
        let update = migration.last_step(&self.crd.live);
        let follower = self.operation.follow(&self.crd.live, &update).await?;
        if let Some(refusals) = follower.as_ref().and_then(Follower::refusals) {
            // Stale managedFields and unmoved values are this migration's to repair, which the next attempt does.
            let is_mendable =
                refusals.iter().all(|it| it.rule == Rule::StaleManagedFields || is_unmoved(it, migration));
            return Err(if is_mendable { Failure::Stale } else { Alarm::Hurt(refusals).into() });
        }
        self.write_final(&update, follower.is_some(), None).await?;
        self.guard(migration, follower).await?;
        self.crd.save(None).await.map(|()| Outcome::passed())
    }

    /// The CRD records the checks that are owed after this write, until they are made.
    async fn write_final(
        &mut self,
        update: &Update,
        is_followed: bool,
        read_at: Option<String>,
    ) -> Result<(), Failure> {
        let (live, mut target) = (&self.crd.live, update.target.clone());
        let removed: Vec<ApiVersion> = update.outgoing(live).cloned().collect();
        let unverified = update.needs_round_trip(self.operation.policy);
        let mut owed = Checkpoint { unverified, read_at: read_at.filter(|_| unverified), ..Checkpoint::default() };
        if is_followed && !removed.is_empty() {
            let conversion = Some(live.spec().field("conversion").clone()).filter(|_| live.spec().has_webhook());
            owed = Checkpoint { reached: Milestone::Removed, removed, conversion, ..owed };
        }
        if owed != Checkpoint::default() {
            target = owed.onto(target, live);
        }
        self.crd.replace(&target, &update.stated).await?;
        (self.written, self.written_at) = (Some(Instant::now()), Some(self.crd.live.resource_version.clone()));
        Ok(())
    }

    /// The end of the run does not cut this short: it is what makes the write safe.
    async fn guard(&mut self, update: &Update, follower: Option<Follower>) -> Result<(), Failure> {
        let Some(mut follower) = follower else { return Ok(()) };
        self.crd.cluster = self.operation.cluster.regardless(ROLLBACK_LIMIT);
        let warm_up = self.crd.warm_up().then(|()| pending());
        let refusals = tokio::select! {
            refusals = follower.watch_until_drained() => refusals,
            never = warm_up => never,
        };
        if let Some(refusals) = refusals {
            let is_mendable = refusals.iter().all(|finding| is_unmoved(finding, update));
            return Err(if is_mendable { Alarm::Suspicion } else { Alarm::Hurt(refusals) }.into());
        }
        let until = match follower.guards_values() {
            true => self.end_of_drain(update, follower.is_whole()).await,
            false => Instant::now(),
        };
        // Busy clients would never let a mere suspicion pass, so one that has proved false is not raised again.
        match self.look_out(follower.into_lookout(!self.notes.was_taken_back), until).await {
            Ok(false) => {}
            Ok(true) => return Err(Alarm::Suspicion.into()),
            Err(error) if error.is_undefined_version() => return Err(self.stranded().into()),
            Err(error) if error.kind() != ClusterErrorKind::Other => return Err(error.into()),
            Err(error) if update.migrates() => {
                let why = format!("its objects cannot be listed under the final definition: {error}");
                return Err(Alarm::Unchecked(why).into());
            }
            Err(error) => self.unlisted(update, &error)?,
        }
        self.note_listed().await
    }

    /// The objects could be listed just before the write. A repair stays, since they have lived under its schema.
    fn unlisted(&self, update: &Update, error: &ClusterError) -> Result<(), Alarm> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let findings = vec![Unverified::Unlisted { version: None, error: error.to_string() }.finding()];
        let is_accepted = error.is_conversion_failure() && policy.allows(Rule::WebhookUnreachable, name);
        if !update.is_repair && !is_accepted && policy.refuses(&findings, name) {
            return Err(Alarm::Hurt(findings));
        }
        tracing::warn!("{name}: its objects cannot be listed now: {error}");
        Ok(())
    }

    /// When the last write can end that began under an earlier definition. `is_watched` is whether a watch has lasted
    /// until its server had finished with the one just replaced.
    pub(super) async fn end_of_drain(&self, update: &Update, is_watched: bool) -> Instant {
        let (operation, written) = (self.operation, self.written.unwrap_or_else(Instant::now));
        // A migration has waited for its probe already.
        if !is_watched || !operation.has_one_server().await || self.notes.is_undrained && !update.migrates() {
            written + operation.options.drain_time
        } else if update.is_repair {
            // What clients wrote before the drift fits the target.
            written
        } else {
            Instant::now() + operation.time_left_before(self.planned)
        }
    }

    /// Whether an object that no watch has shown may be hurt, by `until`.
    pub(super) async fn look_out(&mut self, lookout: Lookout<'_>, until: Instant) -> Result<bool, ClusterError> {
        let spec = self.crd.live.spec();
        // The version from before a move needs no webhook for most objects.
        let earlier = self.planned.spec().storage().filter(|it| self.crd.live.stored_versions.contains(it));
        let Some(version) = earlier.filter(|it| spec.serves(it)).or(spec.access_version()) else { return Ok(false) };
        let cluster = self.crd.cluster.awaiting_conversion(self.operation.options.settle_time).expecting_access();
        let seconds = until.duration_since(Instant::now()).as_secs();
        if seconds > 0 {
            tracing::info!("{}: waiting {seconds}s for writes that began before the change", self.planned.name());
        }
        // The next CRDs need not wait for this one, so that a run waits once for all.
        self.turn = None;
        lookout.finds_suspect(self.operation, (&cluster, &Collection::new(spec, version)), until).await
    }
}

fn is_unmoved(refusal: &Finding, migration: &Update) -> bool {
    migration.moves().zip(refusal.path.as_ref()).is_some_and(|(moves, path)| moves.may_carry(path))
}
