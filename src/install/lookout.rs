//! Looks, under a new definition, for the writes that no watch has shown under the old one. A value that is pruned no
//! longer shows, but its owner does.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::Operation;
use crate::{
    cluster::{Cluster, ClusterError, Collection, Watched},
    model::{Depth, Object},
};

/// How often the objects are listed where they cannot be watched.
const LIST_PERIOD: Duration = Duration::from_secs(2);

pub(super) struct Lookout<'a> {
    pub may_be_hurt: Box<dyn Fn(&Object) -> bool + Send + Sync + 'a>,
    /// How much of an object that needs.
    pub depth: Depth,
    /// For each watch, the resourceVersion up to which it has shown every write.
    pub seen: Vec<String>,
}

impl Lookout<'_> {
    /// Whether an object may be hurt, now or by a write that ends before `until`. It returns at the first, because the
    /// next write to that object would destroy the value.
    pub async fn finds_suspect(
        &self,
        operation: &Operation<'_>,
        (cluster, collection): (&Cluster, &Collection),
        until: Instant,
    ) -> Result<bool, ClusterError> {
        loop {
            let (slot, is_last, mut is_found) = (operation.scans.acquire().await, Instant::now() >= until, false);
            let look = |object: &Object| is_found |= self.suspects(object);
            let listed_at = cluster.for_each_object(collection, self.depth, look).await?;
            drop(slot);
            if is_found || is_last {
                return Ok(is_found);
            }
            let next_list = until.min(Instant::now() + LIST_PERIOD);
            if timeout_at(until, self.sees_suspect(cluster, collection, &listed_at)).await == Ok(true) {
                return Ok(true);
            }
            sleep_until(next_list).await;
        }
    }

    /// False if the watch ends, or cannot be opened.
    async fn sees_suspect(&self, cluster: &Cluster, collection: &Collection, from: &str) -> bool {
        let Ok(mut watch) = cluster.watch_objects(collection, from).await else { return false };
        while let Watched::Written(object) = watch.next().await {
            if self.suspects(&object) {
                return true;
            }
        }
        false
    }

    fn suspects(&self, object: &Object) -> bool {
        self.seen.iter().any(|seen| object.is_written_after(seen) != Some(false)) && (self.may_be_hurt)(object)
    }
}
