//! Requests about CustomResourceDefinitions.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Cluster, ClusterError, Page, WriteMode,
    request::{APPLY_PATCH, JSON, JSON_PATCH, MERGE_PATCH, Request, escape},
};
use crate::{
    model::{ApiVersion, BUNDLE_LABEL, Live, Object, to_json},
    run::Permit,
};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

#[derive(Deserialize)]
struct Table {
    metadata: Value,
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
}

impl Cluster {
    pub async fn crd(&self, name: &str) -> Result<Option<Live>, ClusterError> {
        self.find_crd(name, Request::get(path(name))).await
    }

    /// From the server's cache, which spares it decoding the schemas. It may be a moment behind.
    pub(super) async fn cached_crd(&self, name: &str) -> Result<Option<Live>, ClusterError> {
        self.find_crd(name, Request::get(path(name)).query("resourceVersion", "0")).await
    }

    /// A bundle's CRDs in one answer from the server's cache. It fails if that is larger than `max_bytes`.
    pub async fn cached_crds_in_bundle(&self, bundle: &str, max_bytes: usize) -> Result<Vec<Object>, ClusterError> {
        let request = Request::get(CRDS).query("labelSelector", &format!("{BUNDLE_LABEL}={bundle}"));
        Ok(self.fetch::<Page>(&request.query("resourceVersion", "0").answer_at_most(max_bytes)).await?.items)
    }

    /// The names of all CRDs. A table is the smallest form that the server offers.
    pub async fn crd_names(&self) -> Result<Vec<String>, ClusterError> {
        self.names(|request| request.query("limit", "500")).await
    }

    pub async fn crd_names_in_bundle(&self, bundle: &str) -> Result<Vec<String>, ClusterError> {
        let selector = format!("{BUNDLE_LABEL}={bundle}");
        self.names(|request| request.query("labelSelector", &selector).query("limit", "500")).await
    }

    pub async fn cached_crd_names_in_bundle(&self, bundle: &str) -> Result<Vec<String>, ClusterError> {
        self.cached_crd_names(&format!("{BUNDLE_LABEL}={bundle}")).await
    }

    pub async fn cached_crd_names_in_no_bundle(&self) -> Result<Vec<String>, ClusterError> {
        self.cached_crd_names(&format!("!{BUNDLE_LABEL}")).await
    }

    /// From the server's cache, which spares an older one decoding every schema in etcd. Good enough for a hint.
    async fn cached_crd_names(&self, selector: &str) -> Result<Vec<String>, ClusterError> {
        self.names(|request| request.query("labelSelector", selector).query("resourceVersion", "0")).await
    }

    /// Server-side apply, with force. It rejects unknown fields without strict validation, which would make the server
    /// parse it twice.
    pub async fn apply_crd(&self, name: &str, body: Vec<u8>, mode: WriteMode) -> Result<Live, ClusterError> {
        self.live(patch(path(name), APPLY_PATCH, body).mode(mode).query("force", "true")).await
    }

    pub async fn dry_run_json_patch(&self, name: &str, body: Vec<u8>) -> Result<Live, ClusterError> {
        self.live(patch(path(name), JSON_PATCH, body).query("fieldValidation", "Strict").mode(WriteMode::DryRun)).await
    }

    pub async fn merge_into_crd(&self, name: &str, body: Vec<u8>, permit: Permit) -> Result<Live, ClusterError> {
        self.live(patch(path(name), MERGE_PATCH, body).mode(WriteMode::Write(permit))).await
    }

    /// Sets or removes one annotation, if the CRD has the `precondition` in its metadata.
    pub async fn annotate_crd(
        &self,
        name: &str,
        mut precondition: Value,
        (key, value): (&str, Option<&str>),
        permit: Permit,
    ) -> Result<Live, ClusterError> {
        precondition["annotations"] = json!({key: value});
        self.merge_into_crd(name, to_json(&json!({"metadata": precondition})), permit).await
    }

    /// An apply, which makes us an owner of the list even if someone else has given it this value already.
    pub async fn set_stored_versions(
        &self,
        live: &Live,
        versions: &[ApiVersion],
        permit: Permit,
    ) -> Result<Live, ClusterError> {
        let mut body = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": live.precondition(),
            "status": {"storedVersions": versions},
        });
        body["metadata"]["name"] = live.name().into();
        let request = patch(path(live.name()) + "/status", APPLY_PATCH, to_json(&body)).query("force", "true");
        self.live(request.mode(WriteMode::Write(permit))).await
    }

    pub async fn delete_crd(&self, live: &Live, permit: Permit) -> Result<(), ClusterError> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": live.precondition()});
        let request = Request::with_body(Method::DELETE, path(live.name()), JSON, to_json(&options));
        self.send(&request.mode(WriteMode::Write(permit))).await.map(drop)
    }

    async fn find_crd(&self, name: &str, request: Request) -> Result<Option<Live>, ClusterError> {
        match self.live(request).await {
            Err(error) if error.says_absent(name) => Ok(None),
            other => other.map(Some),
        }
    }

    async fn live(&self, request: Request) -> Result<Live, ClusterError> {
        Live::parse(&self.send(&request).await?).map_err(ClusterError::unreadable_answer)
    }

    async fn names(&self, narrow: impl Fn(Request) -> Request) -> Result<Vec<String>, ClusterError> {
        let (mut names, mut token) = (Vec::new(), String::new());
        loop {
            let request = narrow(Request::get(CRDS).query("includeObject", "None").query("continue", &token));
            let table: Table = self.fetch(&request.accept("application/json;as=Table;v=v1;g=meta.k8s.io")).await?;
            names.extend(table.rows.iter().flatten().filter_map(|row| Some(row.cells.first()?.as_str()?.to_owned())));
            token = table.metadata["continue"].as_str().unwrap_or_default().to_owned();
            if token.is_empty() {
                return Ok(names);
            }
        }
    }
}

fn path(name: &str) -> String {
    format!("{CRDS}/{}", escape(name))
}

fn patch(path: String, content_type: &'static str, body: Vec<u8>) -> Request {
    Request::managed(Method::PATCH, path, content_type, body)
}
