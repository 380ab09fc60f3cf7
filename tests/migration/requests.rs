//! Tells the binary's requests apart, for the proxy.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::support::Request;

/// A real write of an object.
pub fn is_rewrite(request: &Request) -> bool {
    request.is_write() && request.path.contains("/namespaces/default/") && !request.path.contains("/events")
}

pub fn is_list(request: &Request) -> bool {
    request.method == "GET" && request.path.contains("/widgets?") && !request.is_watch()
}

pub fn moves_storage(request: &Request) -> bool {
    versions_written(request).iter().any(|version| version["name"] == "v1" && version["storage"] == true)
}

/// Whether it writes a definition in which no version has `.spec.<field>`.
pub fn drops(request: &Request, field: &str) -> bool {
    let (versions, schema) = (versions_written(request), "/schema/openAPIV3Schema/properties/spec/properties");
    !versions.is_empty() && versions.iter().all(|version| version.pointer(&format!("{schema}/{field}")).is_none())
}

/// Picks the request that `matches` after `earlier` others have.
pub fn after(earlier: usize, matches: fn(&Request) -> bool) -> impl Fn(&Request) -> bool + Send + Sync + 'static {
    let seen = AtomicUsize::new(0);
    move |request| matches(request) && seen.fetch_add(1, Ordering::SeqCst) == earlier
}

/// A query parameter that is not empty.
pub fn parameter<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let mut pairs = request.path.split(['?', '&']).filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, value)| *key == name && !value.is_empty()).map(|(_, value)| value)
}

/// What RBAC answers.
pub fn forbidden() -> String {
    let message = r#"widgets "w" is forbidden: User "admin" cannot patch resource "widgets" in API group "example.com" in the namespace "default""#;
    serde_json::json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403, "message": message})
        .to_string()
}

fn versions_written(request: &Request) -> Vec<Value> {
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    body["spec"]["versions"].as_array().filter(|_| request.is_crd_write()).cloned().unwrap_or_default()
}
