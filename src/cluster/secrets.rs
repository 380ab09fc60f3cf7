//! Requests about the Secrets that hold backups.

use http::Method;
use k8s_openapi::{List, api::core::v1::Secret};

use super::{
    Cluster, ClusterError, WriteMode,
    request::{JSON, Request, escape},
};
use crate::model::to_json;

/// Each can be 1 MiB.
const PAGE: &str = "8";

impl Cluster {
    /// "Already exists" counts as success, because it means that an attempt whose answer was lost has created it.
    pub async fn create_secret(&self, secret: &Secret) -> Result<(), ClusterError> {
        self.is_taken(creation(secret)).await.map(drop)
    }

    /// By a dry run, which needs only the right to create. So an error also says that it could not be created.
    pub async fn has_secret(&self, secret: &Secret) -> Result<bool, ClusterError> {
        self.is_taken(creation(secret).mode(WriteMode::DryRun)).await
    }

    pub async fn secrets(&self, namespace: &str, selector: &str) -> Result<Vec<Secret>, ClusterError> {
        let (mut secrets, mut token) = (Vec::new(), String::new());
        loop {
            let request = Request::get(path(namespace)).query("labelSelector", selector).query("limit", PAGE);
            let page: List<Secret> = self.fetch(&request.query("continue", &token)).await?;
            secrets.extend(page.items);
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(secrets);
            }
        }
    }

    async fn is_taken(&self, creation: Request) -> Result<bool, ClusterError> {
        match self.send(&creation).await {
            Err(error) if error.status_code() == Some(409) && error.to_string().contains("already exists") => Ok(true),
            other => other.map(|_| false),
        }
    }
}

fn creation(secret: &Secret) -> Request {
    let namespace = secret.metadata.namespace.as_deref().unwrap_or_default();
    Request::managed(Method::POST, path(namespace), JSON, to_json(secret))
}

fn path(namespace: &str) -> String {
    format!("/api/v1/namespaces/{}/secrets", escape(namespace))
}
