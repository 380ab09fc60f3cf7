//! An object that the startup gate waits for, and what can be told of its resource with no cluster.

use std::{fmt, str::FromStr};

use super::{Spec, is_dns_label, is_dns_subdomain};

/// Besides those with no dot in their name.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration certificates coordination discovery \
    events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage storagemigration";
const BUILT_IN_CLUSTER_KINDS: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole \
    ClusterRoleBinding ClusterTrustBundle CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress \
    IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node \
    PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass \
    StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration \
    VolumeAttachment VolumeAttributesClass";

/// It has no version, because an object exists in all. It prints and parses as `Kind[.group]/[namespace/]name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Required {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// How a kind is addressed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resource {
    pub plural: String,
    pub is_namespaced: bool,
}

impl Required {
    /// Where kubectl puts an object whose manifest names no namespace.
    pub const DEFAULT_NAMESPACE: &str = "default";

    /// Each part ends up in a URL, a role and a pod's arguments. In a role, no name would mean every name.
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Result<Self, String> {
        let is_unfilled = ["{{", "${", "$("].iter().any(|it| name.contains(it));
        if !group.is_empty() && !is_dns_subdomain(group) {
            return Err(format!("the API group {group:?} is not a DNS name"));
        } else if !is_dns_label(&kind.to_ascii_lowercase()) {
            return Err(format!("the kind {kind:?} is not valid"));
        } else if let Some(namespace) = namespace.filter(|it| !is_dns_label(it)) {
            return Err(format!("the namespace {namespace:?} is not valid"));
        } else if is_unfilled || ["", ".", ".."].contains(&name) || name.contains(['/', '%']) {
            return Err(format!("the name {name:?} is not valid"));
        }
        Ok(Self { group: group.into(), kind: kind.into(), namespace: namespace.map(Into::into), name: name.into() })
    }

    /// `None` for a cluster-scoped object, on which the server ignores the namespace that Helm and kustomize may put.
    pub fn namespace_in(&self, resource: &Resource) -> Option<&str> {
        resource.is_namespaced.then(|| self.namespace.as_deref().unwrap_or(Self::DEFAULT_NAMESPACE))
    }

    /// `None` unless it is built in, or one of `crds` defines it.
    pub fn known_resource<'a>(&self, mut crds: impl Iterator<Item = &'a Spec>) -> Option<Resource> {
        let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
        let is_built_in = self.group.strip_suffix(".k8s.io").is_some_and(|it| is_in(BUILT_IN_GROUPS, it));
        if is_built_in || !self.group.contains('.') {
            let is_namespaced = !is_in(BUILT_IN_CLUSTER_KINDS, &self.kind);
            return Some(Resource { is_namespaced, ..self.guessed_resource() });
        }
        let crd = crds.find(|it| it.group() == self.group && it.kind() == self.kind)?;
        Some(Resource { plural: crd.plural().into(), is_namespaced: crd.field("scope") != "Cluster" })
    }

    pub fn guessed_resource(&self) -> Resource {
        let kind = self.kind.to_ascii_lowercase();
        let plural = match kind.strip_suffix('y') {
            // Gatekeeper makes these CRDs itself, so nobody has their manifests.
            _ if self.group == "constraints.gatekeeper.sh" => kind,
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if ["ss", "us", "x", "ch", "sh"].iter().any(|it| kind.ends_with(it)) => kind + "es",
            _ if kind.ends_with('s') => kind,
            _ => kind + "s",
        };
        Resource { plural, is_namespaced: self.namespace.is_some() }
    }
}

impl fmt::Display for Required {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, kind, namespace, name } = self;
        let dot = if group.is_empty() { "" } else { "." };
        let namespace = namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        write!(f, "{kind}{dot}{group}/{namespace}{name}")
    }
}

impl FromStr for Required {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "expected KIND[.GROUP]/[NAMESPACE/]NAME, such as ResourceQuota/shop/pods";
        let (kind, rest) = text.split_once('/').ok_or(expected)?;
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        let (namespace, name) = rest.split_once('/').map_or((None, rest), |(it, name)| (Some(it), name));
        Self::new(group, kind, namespace, name).map_err(|why| format!("{why}; {expected}"))
    }
}
