//! What clients are told that the server serves.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::{join_all, try_join, try_join_all, try_join3};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList as Index, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Cluster, ClusterError, Collection, request::Request};
use crate::model::{ResourceNames, Spec};

/// The aggregated document describes the whole cluster, so a few separate lists cost less.
const MAX_SEPARATE_LISTS: usize = 8;
/// How long to retry one group's list, since an aggregated API's server may be down.
const GROUP_LIMIT: Duration = Duration::from_secs(5);
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// The resources of each group and version that clients can find.
pub(crate) struct Discovery(Lists);

type Lists = HashMap<String, Vec<Resource>>;

#[derive(Deserialize)]
struct Aggregated {
    items: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    metadata: ObjectMeta,
    #[serde(default)]
    versions: Vec<List>,
}

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    version: String,
    resources: Option<Vec<Resource>>,
    /// Only in the aggregated form.
    freshness: Option<String>,
}

/// In either form of discovery.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    #[serde(alias = "resource")]
    name: String,
    #[serde(alias = "responseKind")]
    kind: Value,
    #[serde(alias = "singularResource")]
    singular_name: String,
    short_names: Value,
    categories: Value,
    verbs: Vec<String>,
    /// The aggregated form has none.
    storage_version_hash: Option<String>,
}

impl Cluster {
    /// Reads as much of discovery as concerns `specs`.
    pub async fn discover(&self, specs: &[&Spec]) -> Result<Discovery, ClusterError> {
        let wanted: BTreeSet<String> = specs.iter().flat_map(|spec| group_versions(spec)).collect();
        if wanted.is_empty() {
            return Ok(Discovery(HashMap::new()));
        }
        // A migration asks about one CRD, and needs the storage version that only the separate lists show.
        let lists = self.lists(&wanted, specs.len() > 1 && wanted.len() > MAX_SEPARATE_LISTS);
        let (index, mut lists): (Index, _) = try_join(self.fetch(&Request::get("/apis")), lists).await?;
        // A new group answers at its own path a moment before the index, where clients start, lists it.
        let versions = index.groups.iter().flat_map(|group| &group.versions);
        let indexed: BTreeSet<&str> = versions.map(|version| version.group_version.as_str()).collect();
        lists.retain(|name, _| indexed.contains(name.as_str()));
        Ok(Discovery(lists))
    }

    /// Each `group/version` that is served.
    pub async fn group_versions(&self) -> Result<BTreeSet<String>, ClusterError> {
        let index: Index = self.fetch(&Request::get("/apis")).await?;
        Ok(index.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version).collect())
    }

    /// Each resource that the garbage collector can collect, at one version. Like it, this skips a group whose server
    /// has never answered.
    pub async fn collectable(&self) -> Result<Vec<Collection>, ClusterError> {
        let (index, core) = (Request::get("/apis"), Request::get("/api/v1"));
        let (index, core, known): (Index, List, _) =
            try_join3(self.fetch(&index), self.fetch(&core), self.aggregated_lists()).await?;
        let (cluster, mut known) = (&self.quiet().with_request_timeout(GROUP_LIMIT), known.unwrap_or_default());
        let mut of_groups = Vec::new();
        for (group, version) in index.groups.iter().flat_map(|it| it.versions.iter().map(move |version| (it, version)))
        {
            // The aggregated form remembers the resources of a server that is down, and lacks those of a new one.
            let known = known.remove(&version.group_version).filter(|it| !it.is_empty());
            of_groups.push(async move {
                let resources = match known {
                    Some(known) => known,
                    None => cluster.own_resources(&version.group_version).await.unwrap_or_default(),
                };
                (&*group.name, &*version.version, resources)
            });
        }
        let lists = join_all(of_groups).await.into_iter().chain([("", "v1", core.resources.unwrap_or_default())]);
        let mut found = BTreeMap::new();
        for (group, version, resources) in lists {
            let has_verbs = |it: &Resource| ["list", "delete"].iter().all(|verb| it.verbs.iter().any(|it| it == verb));
            for resource in resources.into_iter().filter(|it| has_verbs(it) && it.name != "events") {
                let collection = Collection::named(group, version, &resource.name);
                found.entry(collection.resource()).or_insert(collection);
            }
        }
        Ok(found.into_values().collect())
    }

    /// Those of every resource, in the order in which kubectl tries them.
    pub async fn resource_names(&self) -> Result<Vec<ResourceNames>, ClusterError> {
        let (core, others) = try_join(self.groups("/api"), self.groups("/apis")).await?;
        let mut all = Vec::new();
        for Group { metadata, versions } in core.into_iter().chain(others).flatten() {
            let (group, resources) =
                (metadata.name.unwrap_or_default(), versions.into_iter().flat_map(|it| it.resources));
            all.extend(
                resources.flatten().map(|it| ResourceNames::new(&group, &it.name, &it.singular_name, &it.short_names)),
            );
        }
        Ok(all)
    }

    /// Each group and version whose resources the server has failed to fetch.
    pub(super) async fn stale_versions(&self) -> Result<Vec<(String, String)>, ClusterError> {
        let stale_in = |Group { metadata, versions }| {
            let stale = versions.into_iter().filter(|it| it.freshness.as_deref() == Some("Stale"));
            stale.map(move |it| (metadata.name.clone().unwrap_or_default(), it.version))
        };
        Ok(self.groups("/apis").await?.into_iter().flatten().flat_map(stale_in).collect())
    }

    pub(super) async fn serves(&self, group_version: &str, resource: &str) -> Result<bool, ClusterError> {
        Ok(self.served_in(group_version).await?.contains(resource))
    }

    pub(super) async fn served_in(&self, group_version: &str) -> Result<BTreeSet<String>, ClusterError> {
        Ok(self.resources(group_version).await?.into_iter().map(|it| it.name).collect())
    }

    async fn lists(&self, wanted: &BTreeSet<String>, aggregates: bool) -> Result<Lists, ClusterError> {
        if aggregates && let Some(lists) = self.aggregated_lists().await? {
            return Ok(lists);
        }
        let lists = try_join_all(wanted.iter().map(|group_version| self.own_resources(group_version))).await?;
        Ok(wanted.iter().cloned().zip(lists).collect())
    }

    /// Every group's resources in one request. `None` if the server does not offer that.
    async fn aggregated_lists(&self) -> Result<Option<Lists>, ClusterError> {
        let items = self.groups("/apis").await?;
        let lists_of = |Group { metadata, versions }| {
            let group = metadata.name.unwrap_or_default();
            versions.into_iter().map(move |it| (format!("{group}/{}", it.version), it.resources.unwrap_or_default()))
        };
        Ok(items.map(|groups| groups.into_iter().flat_map(lists_of).collect()))
    }

    async fn groups(&self, root: &str) -> Result<Option<Vec<Group>>, ClusterError> {
        Ok(self.fetch::<Aggregated>(&Request::get(root).accept(AGGREGATED)).await?.items)
    }

    /// As `resources`, for a CRD's group. An APIService that is down lists none, and is no fault of the API server.
    async fn own_resources(&self, group_version: &str) -> Result<Vec<Resource>, ClusterError> {
        match self.fetch::<List>(&Request::get(format!("/apis/{group_version}")).not_awaiting_api_service()).await {
            Err(error) if error.status_code() == Some(404) || error.is_api_service_outage() => Ok(Vec::new()),
            other => Ok(other?.resources.unwrap_or_default()),
        }
    }

    async fn resources(&self, group_version: &str) -> Result<Vec<Resource>, ClusterError> {
        let list = self.find::<List>(format!("/apis/{group_version}")).await?;
        Ok(list.and_then(|list| list.resources).unwrap_or_default())
    }
}

impl Discovery {
    /// Whether every served version is listed, with this spec's names and storage version.
    pub fn shows(&self, spec: &Spec) -> bool {
        let storage = spec.storage().map(|version| format!("{}/{version}/{}", spec.group(), spec.kind()));
        let hash = storage.map(|name| STANDARD.encode(&Sha256::digest(name)[..8]));
        let describes_spec = |resource: &Resource| {
            resource.name == spec.plural()
                && resource.kind.get("kind").unwrap_or(&resource.kind) == spec.kind()
                && resource.short_names == spec.names()["shortNames"]
                && resource.categories == spec.names()["categories"]
                && resource.storage_version_hash.as_ref().is_none_or(|shown| Some(shown) == hash.as_ref())
        };
        group_versions(spec).all(|name| self.0.get(&name).is_some_and(|resources| resources.iter().any(describes_spec)))
    }
}

fn group_versions(spec: &Spec) -> impl Iterator<Item = String> {
    spec.served().map(|version| format!("{}/{version}", spec.group()))
}
