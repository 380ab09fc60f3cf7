//! Puts a CRD back as it was before a probe: ours, or one whose process died.

use std::time::Duration;

use super::ROLLBACK_LIMIT;
use crate::{
    change::probe,
    cluster::{ClusterErrorKind, Collection},
    install::{Operation, crd::Crd, error::Failure, scan::collection, teardown::MIN_TEARDOWN},
    model::{ApiVersion, Checkpoint, Definition, Depth, Milestone, Object},
    rules::Inspection,
};

/// How long objects may stay unreadable after a dead webhook has been taken away.
const RECOVERY_LIMIT: Duration = Duration::from_secs(10);

impl Operation<'_> {
    pub(super) async fn end_probe(&self, crd: &mut Crd, forgets_rehearsal: bool) -> Result<(), Failure> {
        let cluster = self.cluster.regardless(ROLLBACK_LIMIT);
        let mut poll = cluster.poll();
        crd.cluster = cluster.clone();
        while let Some(live) = cluster.crd(crd.live.name()).await? {
            crd.live = live;
            match self.try_ending_probe(crd, forgets_rehearsal).await {
                Err(Failure::Stale) if poll.again().await? => {}
                result => return result,
            }
        }
        Ok(())
    }

    async fn try_ending_probe(&self, crd: &mut Crd, forgets_rehearsal: bool) -> Result<(), Failure> {
        let is_rehearsal = |it: &Checkpoint| {
            it.position.is_some() && it.reached == Milestone::Begun || it.reached == Milestone::Rehearsed
        };
        if forgets_rehearsal && crd.live.last_checkpoint.as_ref().is_some_and(is_rehearsal) {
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
        let mut earlier = crd.live.without_probe();
        if let Some(wide) = probe::keeping_new_fields(&crd.live)
            && self.would_lose(crd, &earlier).await
        {
            tracing::warn!("{}: a client may have set a field of the new release, so those stay", crd.live.name());
            earlier = wide;
        }
        earlier.spec.versions.extend(named);
        crd.put_back(&earlier).await
    }

    async fn would_lose(&self, crd: &Crd, earlier: &Definition) -> bool {
        let probed = crd.live.as_probed();
        let mut inspection = Inspection::of_going_back(&probed, earlier);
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
