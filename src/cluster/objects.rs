//! Requests about the objects of a CRD.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    Cluster, ClusterError, Mode,
    request::{JSON, MERGE_PATCH, Request, escape},
};
use crate::{
    bundle::{ApiVersion, Spec, to_json},
    plan::{Depth, FIELD_MANAGER},
};

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Pages are sized to about this, so that memory depends on neither the number nor the size of the objects.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE: usize = 20;
const LARGEST_PAGE: usize = 500;

/// A CRD's objects, as one of its versions shows them.
#[derive(Clone)]
pub(crate) struct Collection {
    /// `group/version`.
    pub api_version: String,
    group: String,
    plural: String,
}

/// What became of a rewrite.
pub(crate) enum Rewrite {
    Changed,
    /// Etcd held these very bytes already.
    Same,
    /// Someone else has written it since it was listed.
    Edited,
    Deleted,
}

pub(crate) struct Pages<'a> {
    cluster: &'a Cluster,
    collection: &'a Collection,
    depth: Depth,
    limit: usize,
    /// `None` after the last page.
    token: Option<String>,
}

/// An object, still as text: as values, a page would take many times its size.
#[derive(Deserialize)]
pub(crate) struct Item(Box<RawValue>);

pub(crate) struct Page {
    pub items: Vec<Item>,
    /// The server's estimate of how many objects follow.
    pub remaining: usize,
}

#[derive(Deserialize)]
struct List {
    metadata: Value,
    items: Option<Vec<Item>>,
}

impl Collection {
    pub fn new(spec: &Spec, version: &ApiVersion) -> Self {
        Self {
            api_version: format!("{}/{version}", spec.group()),
            group: spec.group().to_owned(),
            plural: spec.plural().to_owned(),
        }
    }

    /// Reads one object's metadata by listing, so that no permission to get is needed.
    fn list_only(&self, object: &Value) -> Request {
        let (namespace, name) = identity(object);
        let selector = format!("metadata.name={}", name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="));
        Request::get(self.path(namespace)).query("fieldSelector", &selector).accept(METADATA_LIST).awaiting_route()
    }

    fn path(&self, namespace: Option<&str>) -> String {
        let scope = namespace.map(|namespace| format!("/namespaces/{}", escape(namespace))).unwrap_or_default();
        format!("/apis/{}{scope}/{}", self.api_version, self.plural)
    }
}

impl Cluster {
    pub fn objects<'a>(&'a self, collection: &'a Collection, depth: Depth) -> Pages<'a> {
        let limit = if depth == Depth::Existence { 1 } else { FIRST_PAGE };
        Pages { cluster: self, collection, depth, limit, token: Some(String::new()) }
    }

    pub async fn for_each_object(
        &self,
        collection: &Collection,
        depth: Depth,
        mut visit: impl FnMut(&Value),
    ) -> Result<(), ClusterError> {
        let mut pages = self.objects(collection, depth);
        while let Some(page) = pages.next().await? {
            page.items.iter().try_for_each(|item| item.parse().map(|object| visit(&object)))?;
        }
        Ok(())
    }

    /// The present metadata of `object`.
    pub async fn reread(&self, collection: &Collection, object: &Value) -> Result<Option<Value>, ClusterError> {
        let list: List = self.fetch(&collection.list_only(object)).await?;
        list.items.iter().flatten().next().map(Item::parse).transpose()
    }

    /// Makes the server fetch one object from etcd at each of `versions`. It is stored in only one of them, so two
    /// versions take a conversion.
    pub async fn convert_one(&self, spec: &Spec, versions: &[&ApiVersion]) -> Result<(), ClusterError> {
        for collection in versions.iter().map(|version| Collection::new(spec, version)) {
            let first = Request::get(collection.path(None)).query("limit", "1");
            let list: List = self.fetch(&first.accept(METADATA_LIST).awaiting_route()).await?;
            let Some(item) = list.items.iter().flatten().next() else { continue };
            // The watch cache may have answered that with what it converted while the webhook was up. It never answers
            // for one name at an exact revision.
            let revision = list.metadata["resourceVersion"].as_str().unwrap_or_default();
            let exact = collection.list_only(&item.parse()?).query("resourceVersion", revision);
            self.send(&exact.query("resourceVersionMatch", "Exact")).await?;
        }
        Ok(())
    }

    /// Makes the server store `object` again, changing nothing but, if given, its managedFields. A merge patch,
    /// because an apply would bring back an object that has been deleted since.
    pub async fn rewrite(
        &self,
        collection: &Collection,
        object: &Value,
        managed_fields: Option<&Value>,
        mode: Mode,
    ) -> Result<Rewrite, ClusterError> {
        let (namespace, name) = identity(object);
        let listed = &object["metadata"]["resourceVersion"];
        let mut patch = json!({"metadata": {"resourceVersion": listed}});
        if let Some(managed_fields) = managed_fields {
            patch["metadata"]["managedFields"] = managed_fields.clone();
        }
        let request = Request::new(Method::PATCH, format!("{}/{}", collection.path(namespace), escape(name)))
            .query("fieldManager", FIELD_MANAGER)
            .body(MERGE_PATCH, to_json(&patch))
            .mode(mode)
            .about_users_object();
        match self.fetch::<Value>(&request.accept(METADATA).awaiting_route()).await {
            Ok(written) if written["metadata"]["resourceVersion"] == *listed => Ok(Rewrite::Same),
            Ok(_) => Ok(Rewrite::Changed),
            Err(error) if error.is_conflict() => Ok(Rewrite::Edited),
            Err(error) if error.says_absent_from(&collection.group, name) => Ok(Rewrite::Deleted),
            Err(error) => Err(error),
        }
    }
}

impl Pages<'_> {
    /// After an expired token an object may come twice, but none that existed throughout is missed.
    pub async fn next(&mut self) -> Result<Option<Page>, ClusterError> {
        let Some(mut token) = self.token.take() else { return Ok(None) };
        let accept = if self.depth == Depth::Content { JSON } else { METADATA_LIST };
        let deadline = self.cluster.deadline();
        let list: List = loop {
            let request = Request::get(self.collection.path(None)).query("limit", &self.limit.to_string());
            match self.cluster.fetch(&request.query("continue", &token).accept(accept).awaiting_route()).await {
                Err(error)
                    if error.status_code() == Some(410)
                        && !token.is_empty()
                        && tokio::time::Instant::now() < deadline =>
                {
                    token = error.continue_token().unwrap_or_default();
                }
                other => break other?,
            }
        };
        let items = list.items.unwrap_or_default();
        let bytes: usize = items.iter().map(|item| item.0.get().len()).sum();
        self.limit = (PAGE_BYTES * items.len() / bytes.max(1)).clamp(1, LARGEST_PAGE);
        let has_enough = self.depth == Depth::Existence && !items.is_empty();
        self.token =
            list.metadata["continue"].as_str().filter(|token| !token.is_empty() && !has_enough).map(str::to_owned);
        let remaining = list.metadata["remainingItemCount"].as_u64().unwrap_or(0) as usize;
        Ok(Some(Page { items, remaining }))
    }
}

impl Item {
    pub fn parse(&self) -> Result<Value, ClusterError> {
        serde_json::from_str(self.0.get()).map_err(ClusterError::unreadable_answer)
    }
}

fn identity(object: &Value) -> (Option<&str>, &str) {
    let metadata = &object["metadata"];
    (metadata["namespace"].as_str().filter(|it| !it.is_empty()), metadata["name"].as_str().unwrap_or_default())
}
