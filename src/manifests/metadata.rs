//! Names and labels that are valid, and distinct, for every bundle name and version.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::model::{BUNDLE_LABEL, BundleId, hex, is_short_dns_label, to_json};

/// Workloads' names end up in host names and label values.
const MAX_NAME: usize = 63;
const MAX_VERSION_IN_NAME: usize = 24;

/// One of the things that `manifests` prints for a bundle. Its objects share their labels.
#[derive(Clone, Copy)]
pub(super) struct Component<'a> {
    /// The name of the bundle, or of a file of them.
    pub owner: &'a str,
    pub name: &'static str,
}

impl Component<'_> {
    /// They are also selectors, which cannot change, so they leave the version out.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let labels = [
            ("app.kubernetes.io/name", "crd-bootstrap"),
            ("app.kubernetes.io/component", self.name),
            (BUNDLE_LABEL, self.owner),
        ];
        labels.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    pub fn selector(&self) -> LabelSelector {
        LabelSelector { match_labels: Some(self.labels()), ..Default::default() }
    }

    pub fn metadata(&self, name: &str, namespace: Option<&str>) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.to_owned()),
            namespace: namespace.map(str::to_owned),
            labels: Some(self.labels()),
            ..Default::default()
        }
    }

    /// The same for every release.
    pub fn object_name(&self) -> String {
        dns_label(&format!("crd-bootstrap-{}", self.owner))
    }

    /// The component comes first, so that no bundle's name can pass for another component's.
    pub fn account_name(&self) -> String {
        dns_label(&format!("crd-bootstrap-{}-{}", self.name, self.owner))
    }

    /// Shows the version, and changes whenever `content` does.
    pub fn release_name(&self, id: &BundleId, content: &impl Serialize) -> String {
        let version = id.version.as_ref().map_or_else(|| "unversioned".into(), ToString::to_string);
        let suffix = format!("{}-{}", slug(&version, MAX_VERSION_IN_NAME), fingerprint(&(id, content)));
        with_suffix(&format!("crd-bootstrap-{}", id.name), &suffix)
    }

    /// Changes whenever `content` does.
    pub fn content_name(&self, content: &impl Serialize) -> String {
        let hash = Sha256::digest(to_json(&(self.owner, content)));
        with_suffix(&format!("crd-bootstrap-{}-{}", self.name, self.owner), &hex(&hash[..8]))
    }
}

/// `text` if it is a valid label. Otherwise it is changed or cut, and a fingerprint keeps it distinct.
pub(super) fn dns_label(text: &str) -> String {
    if is_short_dns_label(text) { text.to_owned() } else { with_suffix(text, &fingerprint(&text)) }
}

fn with_suffix(text: &str, suffix: &str) -> String {
    let name = format!("{}-{suffix}", slug(text, MAX_NAME - suffix.len() - 1));
    name.trim_start_matches('-').to_owned()
}

fn slug(text: &str, limit: usize) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' };
    text.chars().map(plain).take(limit).collect::<String>().trim_matches('-').to_owned()
}

pub(super) fn fingerprint(content: &impl Serialize) -> String {
    hex(&Sha256::digest(to_json(content))[..4])
}
