//! Requests about CustomResourceDefinitions.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Cluster, ClusterError, Mode,
    request::{JSON, MERGE_PATCH, Request, escape},
};
use crate::{
    bundle::{ApiVersion, to_json},
    plan::{BUNDLE_LABEL, FIELD_MANAGER, Live},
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
        match self.live(Request::get(path(name))).await {
            Err(error) if error.says_absent(name) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The names of all CRDs. A table is the smallest form that the server offers.
    pub async fn crd_names(&self) -> Result<Vec<String>, ClusterError> {
        self.names(|request| request.query("limit", "500")).await
    }

    /// From the server's cache, which spares it decoding every schema in etcd. Good enough for a report.
    pub async fn crd_names_in_bundle(&self, bundle: &str) -> Result<Vec<String>, ClusterError> {
        let selector = format!("{BUNDLE_LABEL}={bundle}");
        self.names(|request| request.query("labelSelector", &selector).query("resourceVersion", "0")).await
    }

    /// Server-side apply, with force.
    pub async fn apply_crd(&self, name: &str, body: Vec<u8>, mode: Mode) -> Result<Live, ClusterError> {
        self.live(patch(path(name), "application/apply-patch+yaml", body, mode).query("force", "true")).await
    }

    pub async fn rehearse_json_patch(&self, name: &str, body: Vec<u8>) -> Result<Live, ClusterError> {
        self.live(patch(path(name), "application/json-patch+json", body, Mode::DryRun)).await
    }

    pub async fn merge_into_crd(&self, name: &str, body: Vec<u8>) -> Result<Live, ClusterError> {
        self.live(patch(path(name), MERGE_PATCH, body, Mode::Write)).await
    }

    pub async fn set_stored_version(&self, live: &Live, version: &ApiVersion) -> Result<Live, ClusterError> {
        let body = to_json(&json!({"metadata": live.precondition(), "status": {"storedVersions": [version]}}));
        self.live(patch(path(live.name()) + "/status", MERGE_PATCH, body, Mode::Write)).await
    }

    pub async fn delete_crd(&self, live: &Live) -> Result<(), ClusterError> {
        let options =
            to_json(&json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": live.precondition()}));
        self.send(&Request::new(Method::DELETE, path(live.name())).body(JSON, options)).await.map(drop)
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

fn patch(path: String, content_type: &'static str, body: Vec<u8>, mode: Mode) -> Request {
    let mut request = Request::new(Method::PATCH, path).body(content_type, body).query("fieldManager", FIELD_MANAGER);
    // An apply rejects unknown fields anyway, and strict validation would make the server parse it twice.
    if content_type.contains("json-patch") {
        request = request.query("fieldValidation", "Strict");
    }
    request.mode(mode)
}
