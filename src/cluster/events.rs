//! Kubernetes Events on CRDs.

use http::Method;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    Cluster, ClusterError,
    request::{JSON, Request},
};
use crate::{
    model::{EVENT_NAMESPACE, FIELD_MANAGER, hex, to_json},
    text::shorten,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Event {
    pub crd: String,
    pub uid: String,
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Cluster {
    pub async fn record(&self, event: &Event, replica: &str) -> Result<(), ClusterError> {
        self.record_in(EVENT_NAMESPACE, event, replica).await
    }

    /// An Event is named for its content, so no replica, restarted or not, can repeat one that the cluster still has.
    pub async fn record_in(&self, namespace: &str, event: &Event, replica: &str) -> Result<(), ClusterError> {
        let content = Sha256::digest(to_json(&(&event.crd, &event.uid, event.reason, &event.message)));
        let plural = event.crd.split('.').next().unwrap_or_default();
        let now = Time(Timestamp::now());
        let body = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{plural}.{}", hex(&content[..8]))},
            "involvedObject": {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "name": event.crd,
                "uid": event.uid,
                // Anywhere else, the server rejects an Event whose object names no namespace.
                "namespace": if namespace == EVENT_NAMESPACE { "" } else { namespace },
            },
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": shorten(&event.message, 1000),
            "source": {"component": FIELD_MANAGER, "host": replica},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let path = format!("/api/v1/namespaces/{namespace}/events");
        match self.send(&Request::with_body(Method::POST, path, JSON, to_json(&body))).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}
