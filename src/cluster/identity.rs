//! The uids of things outside a bundle: the cluster itself, and objects' owners.

use std::time::Duration;

use serde_json::Value;

use super::{
    Cluster, ClusterError,
    request::{Request, escape},
};

const TIME_LIMIT: Duration = Duration::from_secs(5);

impl Cluster {
    /// The uid of `kube-system`, which is how clusters are told apart. `None` if it cannot be read.
    pub async fn id(&self) -> Option<String> {
        let namespace = self.send_once(&Request::get("/api/v1/namespaces/kube-system"), TIME_LIMIT).await?;
        uid(&serde_json::from_slice(&namespace).ok()?)
    }

    /// The uid of the object that an ownerReference in `namespace` names now, if there is one.
    pub async fn owner_uid(&self, reference: &Value, namespace: &str) -> Result<Option<String>, ClusterError> {
        let [api_version, name] = ["apiVersion", "name"].map(|key| reference[key].as_str().unwrap_or_default());
        let root = match api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
            None => format!("/api/{}", escape(api_version)),
        };
        let resources = self.find(root.clone()).await?.unwrap_or_default();
        let is_kind = |it: &&Value| {
            it["kind"] == reference["kind"] && it["name"].as_str().is_some_and(|name| !name.contains('/'))
        };
        let Some(resource) = resources["resources"].as_array().into_iter().flatten().find(is_kind) else {
            return Ok(None);
        };
        let scope = match resource["namespaced"] == true {
            true if namespace.is_empty() => return Ok(None),
            true => format!("/namespaces/{}", escape(namespace)),
            false => String::new(),
        };
        let plural = escape(resource["name"].as_str().unwrap_or_default());
        Ok(self.find(format!("{root}{scope}/{plural}/{}", escape(name))).await?.as_ref().and_then(uid))
    }

    /// The 34 of Kubernetes 1.34. Some providers put a `+` after it.
    pub async fn minor_version(&self) -> Option<u32> {
        self.find("/version".into()).await.ok()??["minor"].as_str()?.trim_end_matches('+').parse().ok()
    }

    pub(super) async fn find(&self, path: String) -> Result<Option<Value>, ClusterError> {
        match self.fetch(&Request::get(path)).await {
            Err(error) if error.status_code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }
}

fn uid(object: &Value) -> Option<String> {
    object["metadata"]["uid"].as_str().map(str::to_owned)
}
