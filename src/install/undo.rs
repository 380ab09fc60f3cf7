//! Puts a CRD back as it was before a webhook probe: ours that failed, or one whose process died.

use std::time::Duration;

use tokio::time::Instant;

use super::{Operation, error::Setback, write::replace};
use crate::{
    bundle::{ApiVersion, Definition, Spec},
    cluster::{Backoff, Cluster, ClusterError, Collection, Patience},
    plan::{Depth, Live, Step, managed_fields, probe},
};

const UNDO_LIMIT: Duration = Duration::from_secs(30);

impl Operation<'_> {
    /// For an operation that is being cut short. Whatever this cannot undo, the next run will.
    pub async fn abandon(&self) {
        let probed = std::mem::take(&mut *self.probed());
        for name in probed {
            if undo(&self.cluster, &name).await.is_err() {
                tracing::warn!("{name} is still set up for a webhook probe, which the next run will end");
            }
        }
    }

    /// Ends the probes that `steps` found on their CRDs and will not carry on from, and returns those CRDs.
    pub(super) async fn end_leftover_probes(&self, steps: Vec<&mut Step>) -> Result<Vec<String>, ClusterError> {
        let leftovers: Vec<&mut Step> = steps.into_iter().filter(|step| step.leaves_probe_behind()).collect();
        let names = leftovers.iter().map(|step| step.name.clone()).collect();
        self.end_probes(leftovers).await?;
        Ok(names)
    }

    pub(super) async fn end_probes(&self, steps: Vec<&mut Step>) -> Result<(), ClusterError> {
        for step in steps {
            match undo(&self.cluster, &step.name).await {
                Ok(restored) => step.live = restored.or(step.live.take()),
                Err(setback) => self.note_setback(step, setback)?,
            }
        }
        Ok(())
    }
}

/// `None` if there was no probe to end.
async fn undo(cluster: &Cluster, name: &str) -> Result<Option<Live>, Setback> {
    // The time that the user gave us may be up, and this must still be done.
    let (cluster, mut backoff) =
        (cluster.with_patience(Patience::Until(Instant::now() + UNDO_LIMIT)), Backoff::polling());
    loop {
        let Some(live) = cluster.crd(name).await?.filter(|live| live.probing.is_some()) else { return Ok(None) };
        match restore(&cluster, live).await {
            Err(Setback::Stale) if backoff.pause_before(cluster.deadline()).await => {}
            restored => return restored.map(Some),
        }
    }
}

/// A client may have written through a version that the probe added. Removing it would then break server-side apply
/// of that object, so it first stops being served, and goes only if no object names it.
async fn restore(cluster: &Cluster, live: Live) -> Result<Live, Setback> {
    let mut restored = probe::as_it_was(&live);
    let Some((winding_down, added)) = probe::winding_down(&live) else { return put(cluster, &live, &restored).await };
    let live = put(cluster, &live, &winding_down).await?;
    if is_named(cluster, &live, &added).await.unwrap_or(true) {
        tracing::warn!("{}: an object may name {added}, which therefore stays defined and unserved", live.name());
        restored.spec = winding_down.spec;
    }
    put(cluster, &live, &restored).await
}

async fn is_named(cluster: &Cluster, live: &Live, added: &ApiVersion) -> Option<bool> {
    let (spec, mut backoff, mut is_named) = (live.spec(), Backoff::polling(), false);
    while cluster.is_discoverable(spec, added).await.ok()? {
        backoff.pause_before(cluster.deadline()).await.then_some(())?;
    }
    let look = |object: &serde_json::Value| is_named |= managed_fields::versions(object).any(|named| named == *added);
    cluster.for_each_object(&Collection::new(spec, spec.access_version()?), Depth::Metadata, look).await.ok()?;
    Some(is_named)
}

async fn put(cluster: &Cluster, live: &Live, definition: &Definition) -> Result<Live, Setback> {
    let states_nothing = Spec { fields: serde_json::Map::new(), versions: Vec::new() };
    replace(cluster, live, definition, &states_nothing).await
}
