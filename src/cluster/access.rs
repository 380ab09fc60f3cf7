//! Asks the server which permissions we lack.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use http::Method;
use k8s_openapi::api::authorization::v1::{ResourceRule, SelfSubjectRulesReview};
use serde_json::{Value, json};

use super::{
    Cluster, ClusterError,
    request::{JSON, Request},
};
use crate::model::{Permission, to_json};

/// A rules review must name a namespace. In one that cannot exist, only cluster-wide rules apply.
const NO_NAMESPACE: &str = "crd-bootstrap.cluster-wide";

impl Cluster {
    /// What is not granted of `wanted`, one verb and resource at a time.
    pub async fn missing_permissions(&self, wanted: &[Permission]) -> Result<Vec<Permission>, ClusterError> {
        let namespaces: BTreeSet<Option<&str>> = wanted.iter().map(|it| it.namespace.as_deref()).collect();
        let mut missing = Vec::new();
        for namespace in namespaces {
            // One review lists all that RBAC grants. Only the rest is asked about one by one.
            let rules = self.rules(namespace.unwrap_or(NO_NAMESPACE)).await?;
            let here = wanted.iter().filter(|it| it.namespace.as_deref() == namespace);
            let doubtful: Vec<_> = here.flat_map(singly).filter_map(|it| not_covered(it, &rules)).collect();
            missing.extend(try_join_all(doubtful.into_iter().map(|it| self.denied(it))).await?.into_iter().flatten());
        }
        Ok(missing)
    }

    async fn rules(&self, namespace: &str) -> Result<Vec<ResourceRule>, ClusterError> {
        let request = review("SelfSubjectRulesReview", json!({"namespace": namespace}));
        let review: SelfSubjectRulesReview = self.fetch(&request).await?;
        Ok(review.status.map(|status| status.resource_rules).unwrap_or_default())
    }

    async fn denied(&self, mut permission: Permission) -> Result<Option<Permission>, ClusterError> {
        if self.allows(&permission, "").await? {
            return Ok(None);
        }
        let names = std::mem::take(&mut permission.names);
        let allowed = try_join_all(names.iter().map(|name| self.allows(&permission, name))).await?;
        permission.names =
            names.iter().zip(allowed).filter(|(_, allowed)| !allowed).map(|(name, _)| name.clone()).collect();
        Ok((names.is_empty() || !permission.names.is_empty()).then_some(permission))
    }

    async fn allows(&self, permission: &Permission, name: &str) -> Result<bool, ClusterError> {
        let resource = permission.resources.concat();
        let (resource, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
        let attributes = json!({
            "verb": permission.verbs.concat(),
            "group": permission.group,
            "resource": resource,
            "subresource": subresource,
            "namespace": permission.namespace,
            "name": name,
        });
        let request = review("SelfSubjectAccessReview", json!({"resourceAttributes": attributes}));
        Ok(self.fetch::<Value>(&request).await?["status"]["allowed"] == true)
    }
}

fn review(kind: &str, spec: Value) -> Request {
    let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_ascii_lowercase());
    let body = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
    Request::with_body(Method::POST, path, JSON, to_json(&body))
}

fn singly(permission: &Permission) -> impl Iterator<Item = Permission> {
    permission.resources.iter().flat_map(move |resource| {
        let one =
            move |&verb| Permission { verbs: vec![verb], resources: vec![resource.clone()], ..permission.clone() };
        permission.verbs.iter().map(one)
    })
}

fn not_covered(mut permission: Permission, rules: &[ResourceRule]) -> Option<Permission> {
    let lists = |granted: &[String], wanted: &str| granted.iter().any(|it| it == wanted || it == "*");
    let is_named = !permission.names.is_empty();
    for rule in rules {
        if lists(&rule.verbs, &permission.verbs.concat())
            && lists(rule.api_groups.as_deref().unwrap_or_default(), &permission.group)
            && lists(rule.resources.as_deref().unwrap_or_default(), &permission.resources.concat())
        {
            let names = rule.resource_names.as_ref().filter(|names| !names.is_empty())?;
            permission.names.retain(|name| !names.contains(name));
        }
    }
    (!is_named || !permission.names.is_empty()).then_some(permission)
}
