//! Puts a CRD back as it was before a probe: ours, or one whose process died.

use std::time::Duration;

use super::{Operation, crd::Crd, error::Failure, phases::way_back, scan::collection, teardown::MIN_TEARDOWN};
use crate::{
    bundle::{ApiVersion, Definition},
    cluster::{ClusterErrorKind, Collection},
    plan::{
        Depth, Inspection, Live, Object, Policy, Update,
        migration::{Checkpoint, Milestone},
        probe,
        run::{Approved, Fact, Outcome, Permit, Undo},
    },
};

/// The limit on each step of an undo, which is made even if the run's time is up.
pub(super) const UNDO_LIMIT: Duration = Duration::from_secs(30);
/// How long objects may stay unreadable after a dead webhook has been taken away.
const RECOVERY_LIMIT: Duration = Duration::from_secs(10);

impl Operation<'_> {
    pub async fn undo(&self, undos: &[Undo<'_>]) -> Vec<Fact> {
        self.each(super::phases::WAITING_AT_ONCE, undos.iter().map(|undo| self.undo_one(undo)).collect()).await
    }

    async fn undo_one(&self, undo: &Undo<'_>) -> Fact {
        let (name, result) = match undo {
            Undo::Probe { permit, crd, forgets } => (*crd, self.end_probe(crd, *permit, *forgets).await),
            Undo::Widening(approved) => (approved.crd, self.undo_widening(approved).await),
        };
        match result {
            Ok((live, stays)) => Fact::new(name, Outcome::Reverted { findings: Vec::new(), stays }).with(live),
            Err(failure) => {
                tracing::warn!("{name} could not be put back as it was, which the next run will try: {failure}");
                Fact::new(name, Outcome::Failed(failure.to_string()))
            }
        }
    }

    async fn undo_widening(&self, approved: &Approved<'_>) -> Result<(Option<Live>, Option<String>), Failure> {
        let (Some(live), Some(update)) = (approved.live, approved.change.update()) else { return Ok((None, None)) };
        let mut crd = Crd { cluster: self.cluster.clone(), permit: approved.permit, live: live.clone() };
        let way = way_back(approved.planned.unwrap_or(live), update, approved.notes.written_at.clone());
        let stays = self.revert(&mut crd, &way).await?;
        Ok((Some(crd.live), stays))
    }

    async fn end_probe(
        &self,
        name: &str,
        permit: Permit,
        forgets: bool,
    ) -> Result<(Option<Live>, Option<String>), Failure> {
        let cluster = self.cluster.regardless(UNDO_LIMIT);
        let mut poll = cluster.poll();
        loop {
            let Some(live) = cluster.crd(name).await? else { return Ok((None, None)) };
            let mut crd = Crd { cluster: cluster.clone(), permit, live };
            match self.restore(&mut crd, forgets).await {
                Err(Failure::Stale) if poll.again().await? => {}
                result => return result.map(|()| (Some(crd.live), None)),
            }
        }
    }

    async fn restore(&self, crd: &mut Crd, forgets: bool) -> Result<(), Failure> {
        let is_rehearsal = |it: &Checkpoint| {
            it.position.is_some() && it.reached == Milestone::Begun || it.reached == Milestone::Rehearsed
        };
        if forgets && crd.live.last_checkpoint.as_ref().is_some_and(is_rehearsal) {
            crd.save(None).await?;
        }
        if crd.live.probing.is_none() {
            return Ok(());
        }
        if crd.live.is_relaxed() {
            return crd.end_relaxation().await;
        }
        let mut named = None;
        if let Some((winding_down, added)) = probe::winding_down(&crd.live) {
            // A client may have written through the added version, and removing it would break server-side apply of
            // that object. So it first stops being served, and goes only if no object names it.
            if !self.replace_and_drain(crd, &winding_down, None, self.brief_teardown()).await? {
                crd.cluster.sleep(MIN_TEARDOWN).await?;
            }
            if is_named(crd, &added.name).await? {
                let (name, version) = (crd.live.name(), &added.name);
                tracing::warn!("{name}: an object may name {version}, which therefore stays defined and unserved");
                named = Some(added);
            }
        }
        let mut restored = probe::as_it_was(&crd.live);
        if let Some(wide) = probe::keeping_new_fields(&crd.live)
            && self.would_lose(crd, &restored).await
        {
            tracing::warn!("{}: a client may have set a field of the new release, so those stay", crd.live.name());
            restored = wide;
        }
        restored.spec.versions.extend(named);
        crd.put_back(&restored).await
    }

    async fn would_lose(&self, crd: &Crd, restored: &Definition) -> bool {
        let probed = crd.live.as_probed();
        let mut inspection = Inspection::of_losses(&probed, &Update::to(restored.clone(), &probed), &Policy::default());
        for (version, depth) in inspection.reads() {
            let collection = Collection::new(probed.spec(), &version);
            if self.scan(&crd.cluster, &collection, depth, &mut inspection).await.is_err() {
                return true;
            }
        }
        !inspection.lost_values().is_empty()
    }
}

/// True also if the objects cannot be read.
async fn is_named(crd: &Crd, version: &ApiVersion) -> Result<bool, Failure> {
    let Ok(collection) = collection(&crd.live) else { return Ok(true) };
    let mut poll = crd.cluster.poll().at_most(RECOVERY_LIMIT);
    loop {
        let mut is_named = false;
        let look = |object: &Object| is_named |= object.managed_versions().any(|named| named == *version);
        match crd.cluster.for_each_object(&collection, Depth::Metadata, look).await {
            Ok(_) => return Ok(is_named),
            // The server may still be calling the probe's webhook.
            Err(error) if error.kind() == ClusterErrorKind::Other && poll.again().await? => {}
            Err(error) if matches!(error.kind(), ClusterErrorKind::Other | ClusterErrorKind::Forbidden) => {
                return Ok(true);
            }
            Err(error) => return Err(error.into()),
        }
    }
}
