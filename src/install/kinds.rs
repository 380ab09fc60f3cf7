//! Lists every kind that the garbage collector does, so that one which is broken holds up nothing else.

use std::time::Duration;

use futures::{StreamExt, stream};

use super::Progress;
use crate::{
    cluster::{Cluster, ClusterError, ClusterErrorKind, Collection},
    model::{Depth, Object},
    rules::references::Unsearched,
};

/// For a kind whose webhook or server is down. The garbage collector cannot list that either.
const LIST_LIMIT: Duration = Duration::from_secs(10);
/// A broken kind must not hold up those behind it. Requests are bounded all the same.
const LISTS_AT_ONCE: usize = 64;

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

/// What `pick` takes from the metadata of all objects in `collections`, and what could not be listed.
pub(super) async fn search<T>(
    cluster: &Cluster,
    collections: Vec<Collection>,
    progress: &dyn Progress,
    pick: impl Fn(&Collection, &Object) -> Option<T>,
) -> Result<(Vec<T>, Unsearched), ClusterError> {
    progress.begin("finding dependents", collections.len());
    let (impatient, pick) = (&impatient(cluster), &pick);
    let look_in = move |collection: Collection| async move {
        let mut found = Vec::new();
        let look = |object: &Object| found.extend(pick(&collection, object));
        impatient.for_each_object(&collection, Depth::Metadata, look).await.map(|_| found)
    };
    let list = move |collection: Collection| async move {
        let mut found = look_in(collection.clone()).await;
        // Operators are stopped for this, and their webhooks with them. Most objects need none in the storage version.
        if found.as_ref().is_err_and(|error| error.kind() != ClusterErrorKind::Forbidden)
            && let Ok(Some(crd)) = impatient.crd(&collection.resource()).await
            && let Some(stored) = Collection::of(crd.actual_spec()).filter(|it| it.version != collection.version)
        {
            found = look_in(stored).await;
        }
        progress.advance(1);
        found
    };
    let (lists, mut unsearched) = (list_each(cluster, collections, list).await?, Unsearched::default());
    let found = lists.into_iter().filter_map(|(resource, list)| unless_unsearched(&resource, list, &mut unsearched));
    Ok((found.flatten().collect(), unsearched))
}

pub(super) fn unless_unsearched<T>(
    resource: &str,
    result: Result<T, ClusterError>,
    unsearched: &mut Unsearched,
) -> Option<T> {
    match result {
        Ok(found) => return Some(found),
        Err(error) if error.kind() == ClusterErrorKind::Forbidden => unsearched.denied.insert(resource.to_owned()),
        // The kind has gone since discovery listed it.
        Err(error) if error.is_unknown_route() => false,
        Err(_) => unsearched.failed.insert(resource.to_owned()),
    };
    None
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
