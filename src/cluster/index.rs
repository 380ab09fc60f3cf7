//! Reads many CRDs from the server's cache, which spares it decoding their schemas, and yet as etcd has them.

use std::collections::{BTreeMap, HashMap};

use super::{Cluster, ClusterError, Collection};
use crate::model::{Depth, Live, Object};

const FIRST_PAGE: usize = 500;

#[derive(Default)]
pub(crate) struct CrdIndex {
    /// Of each CRD in the cluster, from a consistent list.
    resource_versions: BTreeMap<String, String>,
    /// Of some, from the cache.
    copies: HashMap<String, Object>,
}

impl CrdIndex {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.resource_versions.keys().map(String::as_str)
    }

    pub fn with_copies(self, copies: Vec<Object>) -> Self {
        Self { copies: copies.into_iter().map(|crd| (crd.name().name, crd)).collect(), ..self }
    }
}

impl Cluster {
    /// `None` if the cluster has more than `at_most` CRDs.
    pub async fn crd_index(&self, at_most: usize) -> Result<Option<CrdIndex>, ClusterError> {
        let mut resource_versions = BTreeMap::new();
        let pages = self.objects(&Collection::crds(), Depth::Metadata);
        let mut pages = pages.starting_at(String::new(), FIRST_PAGE.min(at_most));
        while let Some(page) = pages.next().await? {
            resource_versions.extend(page.items.iter().map(|it| (it.name().name, it.resource_version().to_owned())));
            if resource_versions.len().saturating_add(page.remaining()) > at_most {
                return Ok(None);
            }
        }
        Ok(Some(CrdIndex { resource_versions, copies: HashMap::new() }))
    }

    /// The cache may be behind, so its copy counts only if it is the one that `index` names.
    pub async fn indexed_crd(&self, name: &str, index: &CrdIndex) -> Result<Option<Live>, ClusterError> {
        let Some(listed) = index.resource_versions.get(name) else { return Ok(None) };
        let cached = match index.copies.get(name) {
            Some(copy) => Live::parse(copy.text().as_bytes()).ok(),
            None => self.cached_crd(name).await?,
        };
        match cached.filter(|it| it.resource_version == *listed) {
            Some(cached) => Ok(Some(cached)),
            None => self.crd(name).await,
        }
    }
}
