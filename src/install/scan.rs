//! Reads a CRD's objects for an inspection, or to count them.

use std::sync::Arc;

use super::{Operation, error::Failure};
use crate::{
    cluster::{Cluster, ClusterError, Collection},
    model::{ApiVersion, Depth, Live, Object, Tally},
    rules::{Inspection, Unreadable},
};

impl Operation<'_> {
    /// Shows `inspection` every object of `collection`, and returns the resourceVersion at which they were listed.
    pub async fn scan(
        &self,
        cluster: &Cluster,
        collection: &Collection,
        depth: Depth,
        inspection: &mut Inspection,
    ) -> Result<String, ClusterError> {
        // The semaphore is never closed.
        let _slot = cluster.unless_ended(self.scans.acquire()).await?;
        let mut pages = cluster.objects(collection, depth);
        while let Some(page) = pages.next().await? {
            evaluate(cluster, inspection, &collection.version, page.items).await?;
        }
        Ok(pages.listed_at)
    }
}

/// One pattern can take a minute on one object, so this runs on a thread that the end of the run need not wait for.
async fn evaluate(
    cluster: &Cluster,
    inspection: &mut Inspection,
    version: &ApiVersion,
    objects: Vec<Object>,
) -> Result<(), ClusterError> {
    let Some(matcher) = inspection.matcher(version).filter(|_| !objects.is_empty()) else {
        objects.iter().for_each(|object| inspection.observe(version, object));
        return Ok(());
    };
    // The thread stops at the next object once this is dropped.
    let awaited = Arc::new(());
    let is_awaited = Arc::downgrade(&awaited);
    let evaluation = tokio::task::spawn_blocking(move || {
        let objects = objects.into_iter().take_while(|_| is_awaited.strong_count() > 0);
        objects.map(|object| (matcher.hits(&object), object)).collect::<Vec<_>>()
    });
    match cluster.unless_ended(evaluation).await? {
        Ok(results) => results.into_iter().for_each(|(hits, object)| inspection.record(&object, hits)),
        Err(error) => inspection.unreadable(Unreadable::Failed(error.to_string())),
    }
    Ok(())
}

pub(super) fn collection(live: &Live) -> Result<Collection, Failure> {
    Collection::of(live.actual_spec()).ok_or_else(|| Failure::Failed("no version is served".into()))
}

pub(super) async fn count_objects(cluster: &Cluster, live: &Live) -> Result<Tally, Failure> {
    let mut objects = Tally::default();
    if live.is_established {
        cluster.for_each_object(&collection(live)?, Depth::Metadata, |object| objects.add(&object.name())).await?;
    }
    Ok(objects)
}
