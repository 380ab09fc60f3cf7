//! Deletes what belongs to a bundle besides its CRDs.

use http::Method;
use serde_json::json;

use super::{
    Cluster, ClusterError, lease,
    request::{JSON, METADATA_LIST, Request, escape},
};
use crate::model::{BUNDLE_LABEL, LeaseName, permissions::ADMISSION_GROUP, to_json};

impl Cluster {
    /// The objects of `resource` that `manifests guard` has printed for `bundle`, or that have one of `names`. Returns
    /// the names of those that it has deleted.
    pub async fn delete_guards(
        &self,
        resource: &str,
        bundle: &str,
        names: &[String],
    ) -> Result<Vec<String>, ClusterError> {
        let (path, mut deleted) = (format!("/apis/{ADMISSION_GROUP}/v1/{resource}"), Vec::new());
        if !self.serves(&format!("{ADMISSION_GROUP}/v1"), resource).await? {
            return Ok(deleted);
        }
        let ours = Request::get(&path).query("labelSelector", "app.kubernetes.io/name=crd-bootstrap");
        for guard in self.items(&ours.accept(METADATA_LIST)).await? {
            let name = guard["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            let is_due = guard["metadata"]["labels"][BUNDLE_LABEL] == bundle || names.contains(&name);
            if is_due && self.delete(format!("{path}/{}", escape(&name)), &name).await? {
                deleted.push(name);
            }
        }
        Ok(deleted)
    }

    /// Returns whether there was one.
    pub async fn delete_lease(&self, name: &LeaseName) -> Result<bool, ClusterError> {
        Ok(self.lease(name).await?.is_some() && self.delete(lease::path(name), &name.name).await?)
    }

    async fn delete(&self, path: String, name: &str) -> Result<bool, ClusterError> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions"});
        match self.send(&Request::with_body(Method::DELETE, path, JSON, to_json(&options))).await {
            Err(error) if error.says_absent(name) => Ok(false),
            other => other.map(|_| true),
        }
    }
}
