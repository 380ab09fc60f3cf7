//! Lists every kind that the garbage collector does, so that one which is broken holds up nothing else.

use std::time::Duration;

use futures::{StreamExt, stream};

use crate::cluster::{Cluster, ClusterError, Collection};

/// For a kind whose webhook or server is down. The garbage collector cannot list that either.
const LIST_LIMIT: Duration = Duration::from_secs(10);
/// A broken kind must not hold up those behind it. Requests are bounded all the same.
const LISTS_AT_ONCE: usize = 32;

/// The handle with which to list. A request that hangs does not use up `--timeout`.
pub(super) fn impatient(cluster: &Cluster) -> Cluster {
    cluster.quiet().with_request_timeout(LIST_LIMIT)
}

/// What `list` makes of each of `collections`, by resource. It fails only if the run has ended.
pub(super) async fn list_each<T, F: Future<Output = Result<T, ClusterError>>>(
    cluster: &Cluster,
    collections: Vec<Collection>,
    list: impl Fn(Collection) -> F,
) -> Result<Vec<(String, Result<T, ClusterError>)>, ClusterError> {
    let named = |collection: Collection| {
        let (resource, list) = (collection.resource(), list(collection));
        async move { (resource, list.await) }
    };
    let lists: Vec<_> = collections.into_iter().map(named).collect();
    let (mut lists, mut results) = (stream::iter(lists).buffer_unordered(LISTS_AT_ONCE), Vec::new());
    while let Some((resource, result)) = lists.next().await {
        results.push((resource, unless_ended(cluster, result)?));
    }
    Ok(results)
}

/// The outer error is the end of the run, and the inner one that of a single list.
pub(super) fn unless_ended<T>(
    cluster: &Cluster,
    result: Result<T, ClusterError>,
) -> Result<Result<T, ClusterError>, ClusterError> {
    match result {
        Err(error) if cluster.is_stopped() || !cluster.can_wait(Duration::ZERO) => Err(error),
        result => Ok(result),
    }
}
