//! Requests about single objects of a CRD.

use http::Method;
use serde_json::Value;

use super::{
    Cluster, ClusterError, Page, WriteMode,
    request::{APPLY_PATCH, JSON, JSON_PATCH, MERGE_PATCH, METADATA_LIST, Request, escape},
};
use crate::{
    change::migration::Patch,
    model::{ApiVersion, Object, ObjectName, Spec, to_json},
};

/// A CRD's objects, as one of its versions shows them.
#[derive(Clone)]
pub(crate) struct Collection {
    pub version: ApiVersion,
    group: String,
    plural: String,
    /// Whether it is known to have no conversion webhook.
    pub(super) is_unconverted: bool,
}

impl Collection {
    pub fn new(spec: &Spec, version: &ApiVersion) -> Self {
        Self { is_unconverted: !spec.has_webhook(), ..Self::named(spec.group(), version.as_str(), spec.plural()) }
    }

    /// Any resource. The core group's name is empty.
    pub(super) fn named(group: &str, version: &str, plural: &str) -> Self {
        Self { version: version.into(), group: group.to_owned(), plural: plural.to_owned(), is_unconverted: false }
    }

    pub(super) fn crds() -> Self {
        Self::named("apiextensions.k8s.io", "v1", "customresourcedefinitions")
    }

    /// `widgets.example.com`, or `pods`.
    pub fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').to_owned()
    }

    /// Through the storage version if that is served. `None` if no version is.
    pub fn of(spec: &Spec) -> Option<Self> {
        Some(Self::new(spec, spec.access_version()?))
    }

    /// The path at which etcd's history shows `object`, until that is compacted.
    pub fn historic_path(&self, object: &Object) -> String {
        self.list_at(&object.name(), object.resource_version()).uri
    }

    /// Reads one object by listing, so that no permission to get is needed. The watch cache never answers this.
    fn list_at(&self, name: &ObjectName, resource_version: &str) -> Request {
        let escaped = name.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        Request::get(self.path(&name.namespace))
            .query("fieldSelector", &format!("metadata.name={escaped}"))
            .query("resourceVersion", resource_version)
            .query("resourceVersionMatch", "Exact")
            .awaiting_route()
    }

    fn list_first(&self, namespace: &str) -> Request {
        Request::get(self.path(namespace)).query("limit", "1").accept(METADATA_LIST).awaiting_route()
    }

    fn path_of(&self, name: &ObjectName) -> String {
        format!("{}/{}", self.path(&name.namespace), escape(&name.name))
    }

    /// Across all namespaces if `namespace` is empty.
    pub(super) fn path(&self, namespace: &str) -> String {
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
        let root = if self.group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", self.group) };
        format!("{root}/{}{scope}/{}", self.version, self.plural)
    }
}

impl Cluster {
    /// At an exact revision, because a plain list by name is refused while the watch cache fills. Behind a slow webhook
    /// that takes minutes.
    pub async fn object(&self, collection: &Collection, name: &ObjectName) -> Result<Option<Object>, ClusterError> {
        let now: Page = self.fetch(&collection.list_first(&name.namespace)).await?;
        Ok(self.fetch::<Page>(&collection.list_at(name, now.resource_version())).await?.items.pop())
    }

    /// Makes the server fetch one object from etcd at each of `versions`. It is stored in only one of them, so two
    /// versions take a conversion.
    pub async fn convert_one(&self, spec: &Spec, versions: &[&ApiVersion]) -> Result<(), ClusterError> {
        for collection in versions.iter().map(|version| Collection::new(spec, version)) {
            let page: Page = self.fetch(&collection.list_first("")).await?;
            let Some(object) = page.items.first() else { continue };
            // The watch cache may have answered that with what it converted while the webhook was up.
            self.send(&collection.list_at(&object.name(), page.resource_version()).accept(METADATA_LIST)).await?;
        }
        Ok(())
    }

    /// Makes the server store an object again, and returns what it stored.
    pub async fn rewrite(
        &self,
        collection: &Collection,
        name: &ObjectName,
        patch: Patch,
        mode: WriteMode,
    ) -> Result<Object, ClusterError> {
        let (content_type, body) = match patch {
            Patch::Merge(body) => (MERGE_PATCH, body),
            Patch::Json(body) => (JSON_PATCH, body),
            Patch::Apply(body) => (APPLY_PATCH, body),
        };
        self.fetch(&write(Method::PATCH, collection.path_of(name), content_type, body, mode)).await
    }

    pub async fn get_object(&self, collection: &Collection, name: &ObjectName) -> Result<Option<Object>, ClusterError> {
        match self.fetch(&Request::get(collection.path_of(name)).awaiting_route()).await {
            Err(error) if error.says_absent(&name.name) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn create_object(
        &self,
        collection: &Collection,
        name: &ObjectName,
        object: &Value,
        mode: WriteMode,
    ) -> Result<Object, ClusterError> {
        self.fetch(&write(Method::POST, collection.path(&name.namespace), JSON, to_json(object), mode)).await
    }

    /// A JSON patch of the object, or of its status subresource.
    pub async fn edit_object(
        &self,
        collection: &Collection,
        name: &ObjectName,
        (patch, is_status): (Vec<u8>, bool),
        mode: WriteMode,
    ) -> Result<Object, ClusterError> {
        let path = collection.path_of(name) + if is_status { "/status" } else { "" };
        self.fetch(&write(Method::PATCH, path, JSON_PATCH, patch, mode)).await
    }
}

fn write(method: Method, path: String, content_type: &'static str, body: Vec<u8>, mode: WriteMode) -> Request {
    // The answer shows what was dropped, and looking for unknown fields costs the server time.
    let request = Request::managed(method, path, content_type, body).query("fieldValidation", "Ignore");
    request.mode(mode).about_users_object().awaiting_route()
}
