//! Writes a definition that could hurt objects. Kubernetes cannot make that conditional on the objects, so they are
//! checked just before, watched until the old definition has drained, and listed under the new one.

use futures::{
    FutureExt,
    future::{join, pending},
};
use tokio::time::{Instant, sleep_until};

use super::{Job, way_back};
use crate::{
    bundle::ApiVersion,
    cluster::{ClusterError, ClusterErrorKind, Collection},
    install::{
        error::Failure,
        follower::Follower,
        lookout::Lookout,
        revert::WayBack,
        teardown::{MIN_TEARDOWN, is_drained},
        undo::UNDO_LIMIT,
    },
    plan::{
        Rule, Update,
        migration::{Checkpoint, Milestone},
        run::{Notes, Outcome},
    },
};

impl Job<'_> {
    pub(super) async fn update_guarded(&mut self, update: &Update) -> Result<Outcome, Failure> {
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
        if let Err(Failure::Refused(findings)) = self.try_suspects(update, 1).await {
            return self.move_storage_back(update, findings, Some(written_at)).await;
        }
        let way = way_back(self.planned, update, Some(written_at.clone()));
        let (guard, is_seen) =
            join(self.guard(update, follower, way), is_drained(teardown, operation.brief_teardown())).await;
        if let Some(reverted) = guard? {
            return Ok(reverted);
        }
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

    pub(super) async fn finish(&mut self, migration: &Update) -> Result<Outcome, Failure> {
        self.crd.refresh().await?;
        let live = &self.crd.live;
        let (stated, is_rescue) = (migration.stated.clone(), migration.is_rescue);
        let update = Update { stated, is_rescue, ..Update::to(migration.target.clone(), live) };
        let way = self.way_to_interim(migration);
        let follower = self.operation.follow(live, &update).await?;
        if let Some(mut refusals) = follower.as_ref().and_then(Follower::refusals) {
            // Stale managedFields are this migration's to repair, which the next attempt does.
            refusals.retain(|finding| finding.rule != Rule::StaleManagedFields);
            return if refusals.is_empty() {
                Err(Failure::Stale)
            } else {
                self.refuse_and_revert(refusals, &way).await
            };
        }
        self.write_final(&update, follower.is_some(), None).await?;
        match self.guard(migration, follower, way).await? {
            Some(reverted) => Ok(reverted),
            None => self.crd.save(None).await.map(|()| Outcome::passed()),
        }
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
        self.written = Some(Instant::now());
        Ok(())
    }

    /// `Some` if the write had to be taken back. The end of the run does not cut this short: it is what makes the
    /// write safe.
    async fn guard(
        &mut self,
        update: &Update,
        follower: Option<Follower>,
        way: WayBack,
    ) -> Result<Option<Outcome>, Failure> {
        let Some(mut follower) = follower else { return Ok(None) };
        self.crd.cluster = self.operation.cluster.regardless(UNDO_LIMIT);
        let warm_up = self.crd.warm_up().then(|()| pending());
        let mut refusals = tokio::select! {
            refusals = follower.watch_until_drained() => refusals,
            never = warm_up => never,
        };
        if refusals.is_none() {
            let until = match follower.guards_values() {
                true => self.end_of_drain(update, follower.is_whole()).await,
                false => Instant::now(),
            };
            // Busy clients would never let a mere suspicion pass, so one that has proved false is not raised again.
            let lookout = follower.into_lookout(!self.notes.was_taken_back);
            match self.look_out(lookout, until).await {
                Ok(may_be_hurt) => refusals = may_be_hurt.then(Vec::new),
                Err(error) if error.is_undefined_version() => return self.restore_removed(way).await.map(Some),
                Err(error) if error.kind() == ClusterErrorKind::Other && !way.is_migrating() => {
                    tracing::warn!("{}: its objects cannot be listed now: {error}", self.planned.name());
                }
                Err(error) if error.kind() == ClusterErrorKind::Other => {
                    self.operation.revert(&mut self.crd, &way).await?;
                    return Err(Failure::Failed(format!(
                        "its objects cannot be listed under the final definition: {error}"
                    )));
                }
                Err(error) => return Err(error.into()),
            }
        }
        let Some(mut refusals) = refusals else {
            return self.note_listed().await.map(|()| None);
        };
        refusals.retain(|finding| finding.rule != Rule::StaleManagedFields || !way.is_migrating());
        self.refuse_and_revert(refusals, &way).await.map(Some)
    }

    /// When the last write can end that began under an earlier definition. `is_watched` is whether a watch has lasted
    /// until its server had finished with the one just replaced.
    pub(super) async fn end_of_drain(&self, update: &Update, is_watched: bool) -> Instant {
        let (operation, written) = (self.operation, self.written.unwrap_or_else(Instant::now));
        // A migration has waited for its probe already.
        if !is_watched || !operation.has_one_server().await || self.notes.is_undrained && !update.migrates {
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
