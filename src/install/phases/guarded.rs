//! Writes a definition that could hurt objects. Kubernetes cannot make that conditional on the objects, so they are
//! checked just before, watched until the old definition has drained, and listed under the new one.

use std::time::Duration;

use futures::future::{join, select_all};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Job, way_back};
use crate::{
    bundle::ApiVersion,
    cluster::{ClusterError, ClusterErrorKind, Collection, Watch, Watched},
    install::{
        error::Failure,
        revert::WayBack,
        teardown::{MAX_TEARDOWN, MIN_TEARDOWN, is_drained},
        undo::UNDO_LIMIT,
    },
    plan::{
        Depth, Inspection, Object, Rule, Update,
        migration::{Checkpoint, Milestone, serving_outgoing},
        run::{Notes, Outcome},
    },
};

/// A watch that is silent for this long has caught up with the writes since the check.
const QUIET: Duration = Duration::from_millis(20);
/// A watch from before the server's cache was filled fails, and then the objects are checked again.
const MAX_CHECKS: usize = 3;

/// The objects, from the check onwards.
struct Follower {
    inspection: Inspection,
    /// Each version that was read, with the latest resourceVersion seen there and its watch while that is open.
    lists: Vec<(ApiVersion, String, Option<Watch>)>,
    is_broken: bool,
}

impl Job<'_> {
    pub(super) async fn update_guarded(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let follower = if update.objects.needs_watch { self.follow(update).await? } else { None };
        if let Some(refusals) = follower.as_ref().and_then(Follower::refusals) {
            return Err(Failure::Refused(refusals));
        }
        let (operation, before) = (self.operation, self.crd.live.clone());
        let teardown = if update.moves_storage(&before) { operation.watch_teardown(&self.crd).await } else { None };
        let written = Instant::now();
        self.write_final(update, follower.is_some()).await?;
        let moved_at = self.crd.live.resource_version.clone();
        let way = way_back(self.planned, update, Some(moved_at.clone()));
        let (guard, is_seen) =
            join(self.guard(update, follower, way), is_drained(teardown, operation.brief_teardown())).await;
        if let Some(reverted) = guard? {
            return Ok(reverted);
        }
        // A later migration then need not wait for this move to drain. It only saves time, so it may fail.
        let is_proven = is_seen && !self.notes.is_undrained && !operation.may_be_undrained(self.planned);
        if is_proven && self.can_trust_teardown(&before, &moved_at).await.unwrap_or(false) {
            let blank = Checkpoint { uid: before.uid, generation: self.crd.live.generation, ..Checkpoint::default() };
            if let Ok(drained) = self.drained_now(blank).await {
                drop(self.crd.save(Some(&drained)).await);
            }
        } else if update.objects.needs_probe {
            // The round trip that follows shows nothing until the server has adopted the move.
            sleep_until(written + MIN_TEARDOWN).await;
        }
        Ok(Outcome::noted(Notes { moved_at: Some(moved_at), ..Notes::default() }))
    }

    pub(super) async fn finish(&mut self, migration: &Update) -> Result<Outcome, Failure> {
        self.crd.refresh().await?;
        let live = &self.crd.live;
        let update = Update { stated: migration.stated.clone(), ..Update::to(migration.target.clone(), live) };
        let way = WayBack {
            definition: serving_outgoing(live, migration, true),
            stored_versions: live.stored_versions.clone(),
            written_at: None,
            checkpoint: Some(self.checkpoint(migration).at(Milestone::Moved)),
        };
        let follower = self.follow(&update).await?;
        if let Some(mut refusals) = follower.as_ref().and_then(Follower::refusals) {
            // Stale managedFields are this migration's to repair, which the next attempt does.
            refusals.retain(|finding| finding.rule != Rule::StaleManagedFields);
            return if refusals.is_empty() {
                Err(Failure::Stale)
            } else {
                self.refuse_and_revert(refusals, &way).await
            };
        }
        self.write_final(&update, follower.is_some()).await?;
        match self.guard(&update, follower, way).await? {
            Some(reverted) => Ok(reverted),
            None => self.crd.save(None).await.map(|()| Outcome::passed()),
        }
    }

    /// Checks the objects, and watches from there. `None` if none can be hurt.
    async fn follow(&self, update: &Update) -> Result<Option<Follower>, Failure> {
        let (operation, live) = (self.operation, &self.crd.live);
        let cluster = self.crd.cluster.awaiting_conversion(operation.options.settle_time);
        let mut checks = 0;
        loop {
            let mut inspection = Inspection::of_losses(live, update, operation.policy);
            let mut lists = Vec::new();
            for (version, depth) in inspection.reads().into_iter().filter(|(_, depth)| *depth > Depth::Existence) {
                let collection = Collection::new(live.spec(), &version);
                let seen = match operation.scan(&cluster, &collection, depth, &mut inspection).await {
                    Err(_) if operation.policy.allows(Rule::Unverified, live.name()) => return Ok(None),
                    other => other?,
                };
                let watch = cluster.watch_objects(&collection, &seen).await.ok();
                lists.push((version, seen, watch));
            }
            let was_open = lists.iter().all(|(.., watch)| watch.is_some());
            let mut follower = Follower { inspection, lists, is_broken: !was_open };
            let catch_up = async { while timeout(QUIET, follower.next()).await == Ok(true) {} };
            let _ = timeout(MIN_TEARDOWN, catch_up).await;
            follower.is_broken |= follower.lists.iter().any(|(.., watch)| watch.is_none());
            checks += 1;
            if !(was_open && follower.is_broken) || checks == MAX_CHECKS {
                return Ok(Some(follower).filter(|follower| !follower.lists.is_empty()));
            }
        }
    }

    /// If versions go, the CRD says so until the objects have been listed without them.
    async fn write_final(&mut self, update: &Update, is_followed: bool) -> Result<(), Failure> {
        let (live, mut target) = (&self.crd.live, update.target.clone());
        let removed: Vec<ApiVersion> = update.outgoing(live).cloned().collect();
        if is_followed && !removed.is_empty() {
            let conversion = Some(live.spec().field("conversion").clone()).filter(|_| live.spec().has_webhook());
            target = Checkpoint { reached: Milestone::Removed, removed, conversion, ..Checkpoint::default() }
                .onto(target, live);
        }
        self.crd.replace(&target, &update.stated).await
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
        let written = Instant::now();
        let _ =
            timeout(MAX_TEARDOWN, async { while follower.next().await && !follower.inspection.has_hits() {} }).await;
        let mut refusals = follower.refusals();
        if refusals.is_none() {
            follower.is_broken |= written.elapsed() < MIN_TEARDOWN / 2;
            if follower.is_broken {
                sleep_until(written + MIN_TEARDOWN).await;
            }
            match self.list_unseen(update, follower).await {
                Ok(may_be_hurt) => refusals = may_be_hurt.then(Vec::new),
                Err(error) if error.is_undefined_version() => return self.restore_removed(way).await.map(Some),
                Err(error) if error.kind() == ClusterErrorKind::Other && way.checkpoint.is_none() => {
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
            let is_marked = self.crd.live.checkpoint().is_some_and(|it| it.reached == Milestone::Removed);
            return if is_marked { self.crd.save(None).await.map(|()| None) } else { Ok(None) };
        };
        refusals.retain(|finding| finding.rule != Rule::StaleManagedFields || way.checkpoint.is_none());
        self.refuse_and_revert(refusals, &way).await.map(Some)
    }

    /// Whether an object that no watch has shown may be hurt. A watch's last event can be lost as it ends.
    async fn list_unseen(&self, update: &Update, follower: Follower) -> Result<bool, ClusterError> {
        let spec = &update.target.spec;
        // The version from before a move needs no webhook for most objects.
        let version = self
            .planned
            .spec()
            .storage()
            .filter(|it| spec.serves(it) && self.crd.live.stored_versions.contains(it))
            .or(spec.access_version());
        let Some(collection) = version.map(|version| Collection::new(spec, version)) else { return Ok(false) };
        let Follower { inspection, lists, is_broken } = follower;
        let seen: Vec<String> = lists.into_iter().map(|(_, seen, _)| seen).collect();
        let mut may_be_hurt = false;
        let look = |object: &Object| {
            let is_unseen = seen.iter().any(|seen| object.is_written_after(seen) != Some(false));
            // After a broken watch many are unseen, and busy clients would never let a mere suspicion pass.
            may_be_hurt |= is_unseen && inspection.may_be_hurt(object, !is_broken);
        };
        let _slot = self.operation.scans.acquire().await;
        let cluster = self.crd.cluster.awaiting_conversion(self.operation.options.settle_time).expecting_access();
        cluster.for_each_object(&collection, inspection.depth_to_suspect(), look).await?;
        Ok(may_be_hurt)
    }
}

impl Follower {
    /// Takes in one event. False once every watch has ended.
    async fn next(&mut self) -> bool {
        let open = self.lists.iter_mut().enumerate().filter_map(|(index, (.., watch))| Some((index, watch.as_mut()?)));
        let events: Vec<_> = open.map(|(index, watch)| Box::pin(async move { (index, watch.next().await) })).collect();
        if events.is_empty() {
            return false;
        }
        let ((index, event), ..) = select_all(events).await;
        let (version, seen, watch) = &mut self.lists[index];
        match event {
            Watched::Written(object) => {
                object.resource_version().clone_into(seen);
                self.inspection.observe(version, &object);
            }
            Watched::End => *watch = None,
            Watched::Broken => (*watch, self.is_broken) = (None, true),
        }
        true
    }

    fn refusals(&self) -> Option<Vec<crate::plan::Finding>> {
        Some(self.inspection.late_refusals()).filter(|refusals| !refusals.is_empty())
    }
}
