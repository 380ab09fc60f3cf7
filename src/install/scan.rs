//! Reads a CRD's objects for an inspection or an examination, or to count them.

use std::sync::Arc;

use futures::future::try_join_all;
use tokio::{sync::OnceCell, task::spawn_blocking};

use super::{Operation, error::Failure};
use crate::{
    cluster::{Cluster, ClusterError, Collection, OpenWatches},
    model::{Depth, Live, Object, Tally},
    rules::{Census, Inspection, Unreadable},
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
            let Some(matcher) = inspection.matcher(&collection.version) else {
                page.items.iter().for_each(|object| inspection.observe(&collection.version, object));
                continue;
            };
            match evaluate(cluster, page.items, 1, move |object| matcher.hits(object)).await? {
                Ok(results) => results.into_iter().for_each(|(hits, object)| inspection.record(&object, hits)),
                Err(panic) => inspection.unreadable(Unreadable::Failed(panic)),
            }
        }
        Ok(pages.listed_at)
    }
}

/// Pairs each object with what `judge` makes of it. One pattern can take a minute on one object, so this runs on
/// `threads` that the end of the run need not wait for. The inner error is a panic's message.
pub(super) async fn evaluate<T: Send + 'static>(
    cluster: &Cluster,
    mut objects: Vec<Object>,
    threads: usize,
    judge: impl Fn(&Object) -> T + Send + Sync + 'static,
) -> Result<Result<Vec<(T, Object)>, String>, ClusterError> {
    let (judge, share, mut tasks) = (Arc::new(judge), objects.len().div_ceil(threads), Vec::new());
    // The threads stop at the next object once this is dropped.
    let awaited = Arc::new(());
    while !objects.is_empty() {
        let some: Vec<Object> = objects.drain(..share.min(objects.len())).collect();
        let (judge, is_awaited) = (judge.clone(), Arc::downgrade(&awaited));
        let due = some.into_iter().take_while(move |_| is_awaited.strong_count() > 0);
        tasks.push(spawn_blocking(move || due.map(|object| (judge(&object), object)).collect::<Vec<_>>()));
    }
    let results = cluster.unless_ended(try_join_all(tasks)).await?;
    Ok(results.map(|all| all.into_iter().flatten().collect()).map_err(|error| error.to_string()))
}

/// `watches` keeps the API server's count for the other CRDs.
pub(super) async fn record_watches(
    cluster: &Cluster,
    watches: &OnceCell<OpenWatches>,
    live: &Live,
    census: &mut Census,
) {
    if !census.usage.is_empty() {
        let watches = watches.get_or_init(|| cluster.open_watches()).await;
        census.record_watches(live.spec(), |version| watches.of(live.spec(), version));
    }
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
