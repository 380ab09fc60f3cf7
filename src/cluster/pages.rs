//! Lists a CRD's objects in pages whose size follows the objects' size and the server's pace.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use super::{
    Cluster, ClusterError, Collection,
    request::{JSON, METADATA_LIST, Request},
};
use crate::model::{Depth, Object};

/// A page is sized to about this. One that turns out larger than twice this is dropped, and asked for again smaller.
const PAGE_BYTES: usize = 2 << 20;
/// Likewise, the time to fetch a page and work through it. A conversion webhook is called once for each object.
const PAGE_TIME: Duration = Duration::from_secs(1);
const MAX_FETCH_TIME: Duration = Duration::from_secs(10);
const FIRST_PAGE: usize = 20;
const LARGEST_PAGE: usize = 500;
const LARGEST_PAGE_AT_A_DISTANCE: usize = 2000;
/// Between two pages nothing is in flight for about three round trips, so a page should last for many.
const ROUND_TRIPS_A_PAGE: u32 = 40;

/// At a distance: the size of page that a resource has borne in this call. Its next list begins with that.
pub(super) type PageSizes = Mutex<HashMap<(String, Depth), usize>>;

pub(crate) struct Pages {
    cluster: Cluster,
    collection: Collection,
    depth: Depth,
    limit: usize,
    /// Whether its page sizes hold for the next list too.
    is_typical: bool,
    /// `None` after the last page.
    token: Option<String>,
    last: Option<LastPage>,
    /// The resourceVersion at which to list, if not the latest.
    revision: Option<String>,
    /// The resourceVersion of the first page, once that has come.
    pub listed_at: String,
}

struct LastPage {
    token: String,
    objects: usize,
    bytes: usize,
    asked_at: Instant,
    fetch_time: Duration,
}

#[derive(Deserialize)]
pub(crate) struct Page {
    pub(super) metadata: ListMeta,
    #[serde(default, deserialize_with = "or_empty")]
    pub items: Vec<Object>,
}

impl Cluster {
    pub fn objects(&self, collection: &Collection, depth: Depth) -> Pages {
        // What a webhook takes depends on the versions in which objects are stored, and a migration changes those.
        let is_typical = collection.is_unconverted && depth != Depth::Existence;
        let known = self.page_sizes.lock().ok().and_then(|it| it.get(&(collection.resource(), depth)).copied());
        let limit = if depth == Depth::Existence { 1 } else { known.filter(|_| is_typical).unwrap_or(FIRST_PAGE) };
        Pages {
            cluster: self.clone(),
            collection: collection.clone(),
            depth,
            limit,
            is_typical,
            token: Some(String::new()),
            last: None,
            revision: None,
            listed_at: String::new(),
        }
    }

    /// Returns the resourceVersion of the first page.
    pub async fn for_each_object(
        &self,
        collection: &Collection,
        depth: Depth,
        mut visit: impl FnMut(&Object),
    ) -> Result<String, ClusterError> {
        let mut pages = self.objects(collection, depth);
        while let Some(page) = pages.next().await? {
            page.items.iter().for_each(&mut visit);
        }
        Ok(pages.listed_at)
    }
}

impl Pages {
    /// Goes on from where an earlier list had come, with a first page of `limit` objects.
    pub fn starting_at(self, token: String, limit: usize) -> Self {
        Self { token: Some(token), limit, is_typical: false, ..self }
    }

    /// Lists at `revision`, unless that has been compacted.
    pub fn at_revision(self, revision: Option<&str>) -> Self {
        Self { revision: revision.map(str::to_owned), ..self }
    }

    /// The token of the next page, if there is one.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// After an expired token an object may come twice, but none that existed throughout is missed.
    pub async fn next(&mut self) -> Result<Option<Page>, ClusterError> {
        // The token stays until a page has come, so that a call after an error does not look like the end of the list.
        let Some(mut token) = self.token.clone() else { return Ok(None) };
        if let Some(last) = self.last.take() {
            self.resize_after(&last);
        }
        let (cluster, mut asked_at) = (self.cluster.clone(), Instant::now());
        let mut poll = cluster.poll();
        let page = loop {
            match self.fetch(&self.collection, &token).await {
                Ok(Some(page)) => break page,
                Ok(None) => (self.limit, asked_at) = (self.limit.div_ceil(8), Instant::now()),
                Err(error) if error.is_bad_token() && !token.is_empty() && poll.again().await? => {
                    token = error.continue_token().unwrap_or_default();
                }
                Err(error) if error.is_bad_token() && self.revision.is_some() => self.revision = None,
                Err(error) => return Err(error),
            }
        };
        if self.listed_at.is_empty() {
            page.resource_version().clone_into(&mut self.listed_at);
        }
        let has_enough = self.depth == Depth::Existence && !page.items.is_empty();
        self.token = page.metadata.continue_.clone().filter(|token| !token.is_empty() && !has_enough);
        let bytes = page.items.iter().map(|it| it.text().len()).sum();
        self.last =
            Some(LastPage { token, objects: page.items.len(), bytes, asked_at, fetch_time: asked_at.elapsed() });
        Ok(Some(page))
    }

    fn resize_after(&mut self, LastPage { objects, bytes, asked_at, fetch_time, .. }: &LastPage) {
        let distance = self.cluster.queue.pace().distance();
        // Caution is not worth a round trip while the server spends less than that on a page.
        let is_far = *fetch_time < 2 * distance;
        let most = if is_far { LARGEST_PAGE_AT_A_DISTANCE } else { (2 * self.limit).min(LARGEST_PAGE.max(self.limit)) };
        let work_time = asked_at.elapsed().saturating_sub(*fetch_time);
        let time = fetch_time.saturating_sub(distance) + work_time.saturating_sub(distance);
        let share = time.div_duration_f64((distance * ROUND_TRIPS_A_PAGE).clamp(PAGE_TIME, MAX_FETCH_TIME / 3));
        let at_once = self.cluster.concurrency_after(0);
        // Requests that were left unused would have taken no longer. A webhook converts objects one by one.
        let used = if self.collection.is_unconverted { (*objects as f64 / at_once as f64).min(1.0) } else { 1.0 };
        self.limit = next_limit(most, *objects, *bytes, share * used, at_once);
        if let (true, Ok(mut sizes)) = (self.is_typical, self.cluster.page_sizes.lock()) {
            let size = sizes.entry((self.collection.resource(), self.depth));
            let size = size.and_modify(|size| *size = self.limit.min(*size));
            if is_far {
                size.or_insert(self.limit);
            }
        }
    }

    /// The objects of the last page as another version shows them, if they are not too large.
    pub async fn last_page_at(&self, collection: &Collection) -> Result<Vec<Object>, ClusterError> {
        let Some(LastPage { token, .. }) = &self.last else { return Ok(Vec::new()) };
        Ok(self.fetch(collection, token).await?.map(|page| page.items).unwrap_or_default())
    }

    /// `None` if the page is too large or too slow, and could be smaller.
    async fn fetch(&self, collection: &Collection, token: &str) -> Result<Option<Page>, ClusterError> {
        let accept = if self.depth == Depth::Content { JSON } else { METADATA_LIST };
        let request =
            Request::get(collection.path("")).query("limit", &self.limit.to_string()).query("continue", token);
        let mut request = request.accept(accept).awaiting_route();
        if let Some(revision) = self.revision.as_ref().filter(|_| token.is_empty()) {
            request = request.query("resourceVersion", revision).query("resourceVersionMatch", "Exact");
        }
        if self.limit == 1 {
            return self.cluster.fetch(&request).await.map(Some);
        }
        match timeout(MAX_FETCH_TIME, self.cluster.fetch(&request.answer_at_most(2 * PAGE_BYTES))).await {
            Ok(Err(error)) if error.is_oversized_answer() => Ok(None),
            Ok(result) => result.map(Some),
            Err(_) => Ok(None),
        }
    }
}

impl Page {
    pub fn resource_version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }

    /// The server's estimate of how many objects follow.
    pub fn remaining(&self) -> usize {
        self.metadata.remaining_item_count.and_then(|count| count.try_into().ok()).unwrap_or(0)
    }
}

/// The last page has taken `share` of the time that one may take.
fn next_limit(most: usize, objects: usize, bytes: usize, share: f64, concurrency: usize) -> usize {
    let by_size = PAGE_BYTES * objects / bytes.max(1);
    // A smaller page would take as long, and leave requests unused.
    let by_time = concurrency.max((objects as f64 / share) as usize);
    by_size.min(by_time).min(most).max(1)
}

fn or_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Object>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn page_grows_as_far_as_it_may_and_shrinks_with_large_objects_or_slow_conversion() {
        let quick = 0.005;
        assert_eq!(next_limit(40, 20, 20_000, quick, 4), 40);
        assert_eq!(next_limit(2000, 400, 800_000, quick, 4), 1048);
        assert_eq!(next_limit(40, 4, 4 << 20, quick, 4), 2);
        assert_eq!(next_limit(40, 20, 20_000, 3.0, 4), 6);
        assert_eq!(next_limit(4, 2, 2_000, 3.0, 4), 4);
        assert_eq!(next_limit(2, 1, 3 << 20, 9.0, 4), 1);
    }
}
