//! One CRD document to a checked `Manifest`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::yaml::{Node, scalars};
use crate::{
    model::{BundleError, Definition, KEY_PREFIX, Manifest, Spec, ca, is_dns_label, is_dns_subdomain},
    schema::OBJECT_META,
};

const API_VERSION: &str = "apiextensions.k8s.io/v1";

impl Manifest {
    pub(super) fn from_yaml(crd: &Node<'_>, file: &str) -> Result<Self, BundleError> {
        let invalid = |path: &[&str], message: String| BundleError::at(crd.line_of(path), message);
        // The items of a CustomResourceDefinitionList state neither their kind nor their apiVersion.
        if crd.get("kind").or(crd.get("apiVersion")).is_some() {
            check_api_version(crd)?;
        }
        check_fields(crd)?;
        let mut json = scalars::to_json(crd)?;
        let spec = json.get_mut("spec").map(Value::take).unwrap_or_default();
        let mut spec = Spec::from_json(spec).map_err(|message| invalid(&["spec", "versions"], message))?;
        ca::drop_placeholder(&mut spec);
        let ca_expired_on = ca::expired_on(&spec);
        let metadata = &json["metadata"];
        let entries = |field: &str| own_entries(metadata, field).map_err(|it| invalid(&["metadata", field], it));
        let definition = Definition {
            name: metadata["name"].as_str().unwrap_or_default().to_owned(),
            labels: entries("labels")?,
            annotations: entries("annotations")?,
            spec,
        };
        check_name(&definition).map_err(|message| invalid(&["metadata", "name"], message))?;
        check_versions(&definition).map_err(|message| invalid(&["spec", "versions"], message))?;
        Ok(Self {
            digest: definition.digest(),
            definition,
            ca_expired_on,
            moves: Vec::new(),
            file: file.to_owned(),
            line: crd.line,
        })
    }

    /// Call it after a change to the definition.
    pub(super) fn refresh(&mut self) {
        (self.digest, self.ca_expired_on) = (self.definition.digest(), ca::expired_on(self.spec()));
    }
}

pub(super) fn check_api_version(document: &Node<'_>) -> Result<(), BundleError> {
    let message = match document.get("apiVersion").and_then(Node::text) {
        Some(API_VERSION) => return Ok(()),
        Some(old @ "apiextensions.k8s.io/v1beta1") => {
            format!("{old} has not been served since Kubernetes 1.22; use a release written for {API_VERSION}")
        }
        other => format!("a CRD's apiVersion must be {API_VERSION}, not {:?}", other.unwrap_or_default()),
    };
    Err(BundleError::at(document.line_of(&["apiVersion"]), message))
}

/// Checks the fields outside `spec`. Unknown ones there are never sent, so the server could not reject them.
fn check_fields(crd: &Node<'_>) -> Result<(), BundleError> {
    let is_top_field = |key: &str| ["apiVersion", "kind", "metadata", "spec", "status"].contains(&key);
    // A CRD's name is never generated. What a cluster adds to the metadata is accepted, and later ignored.
    let is_metadata = |key: &str| OBJECT_META.contains(&key) && key != "generateName";
    let metadata = crd.get("metadata").map(Node::entries).unwrap_or_default();
    let unknown = crd.entries().iter().find(|(key, _)| !is_top_field(key));
    let Some((key, node)) = unknown.or(metadata.iter().find(|(key, _)| !is_metadata(key))) else { return Ok(()) };
    Err(BundleError::at(node.line, format!("a CRD has no field {key:?} here; check its spelling and indentation")))
}

fn own_entries(metadata: &Value, field: &str) -> Result<BTreeMap<String, String>, String> {
    let entries: Option<BTreeMap<String, Option<String>>> = serde_json::from_value(metadata[field].clone())
        .map_err(|_| format!("metadata.{field} must map text to text"))?;
    let is_own = |key: &str| !key.starts_with(KEY_PREFIX) && key != "kubectl.kubernetes.io/last-applied-configuration";
    let entries = entries.into_iter().flatten().filter(|(key, _)| is_own(key));
    Ok(entries.map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

fn check_name(crd: &Definition) -> Result<(), String> {
    let (plural, group) = (crd.spec.plural(), crd.spec.group());
    if plural.is_empty() || group.is_empty() || crd.spec.kind().is_empty() {
        return Err(format!("CRD {:?} needs spec.group, spec.names.plural and spec.names.kind", crd.name));
    }
    if crd.name != format!("{plural}.{group}") {
        return Err(format!("the name {:?} must be <plural>.<group>, here \"{plural}.{group}\"", crd.name));
    }
    if !is_dns_label(plural) || !is_dns_subdomain(&crd.name) {
        return Err(format!("the name {:?} must be a DNS name: lower-case letters, digits, '-' and '.'", crd.name));
    }
    Ok(())
}

fn check_versions(crd: &Definition) -> Result<(), String> {
    let versions = &crd.spec.versions;
    let mut seen = std::collections::BTreeSet::new();
    for name in versions.iter().map(|version| version.name.as_str()) {
        if !is_dns_label(name) {
            return Err(format!("the version name {name:?} must be lower-case letters, digits and '-'"));
        }
        if !seen.insert(name) {
            return Err(format!("{} defines version {name} twice; remove one", crd.name));
        }
    }
    match versions.iter().filter(|version| version.storage).count() {
        1 => Ok(()),
        0 => Err(format!("{} has no storage version; set storage: true on exactly one", crd.name)),
        several => Err(format!("{} has {several} storage versions; set storage: true on exactly one", crd.name)),
    }
}
