//! A Helm release, and the marks by which Helm knows its objects.

use std::{collections::BTreeSet, fmt, str::FromStr};

use k8s_openapi::jiff::Timestamp;

use super::{Definition, Manifest, check_namespace, is_dns_subdomain};

pub(crate) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(crate) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(crate) const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
const MAX_NAME: usize = 53;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HelmRelease {
    pub namespace: String,
    pub name: String,
}

/// What Helm's record says of a release, without its values.
#[derive(Clone, Debug)]
pub(crate) struct DeployedChart {
    pub release: HelmRelease,
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub description: String,
    /// By the clock of the machine that ran helm.
    pub installed_at: Option<Timestamp>,
    pub has_values: bool,
    pub has_subcharts: bool,
    /// Those in its own `crds/`. Helm does not record a subchart's.
    pub crds: Vec<Manifest>,
    /// The CRDs that an uninstall would delete.
    pub deletes: BTreeSet<String>,
    /// The cluster's API groups that its manifest names.
    pub groups: BTreeSet<String>,
}

impl DeployedChart {
    pub fn crd(&self, name: &str) -> Option<&Manifest> {
        self.crds.iter().find(|it| it.name() == name)
    }
}

/// Whether a field manager is helm, or a tool that is built on it.
pub(crate) fn is_helm(manager: &str) -> bool {
    manager.to_lowercase().contains("helm")
}

impl HelmRelease {
    pub fn new(namespace: &str, name: &str) -> Result<Self, String> {
        check_namespace(namespace).map_err(|advice| format!("{namespace:?} is no namespace; {advice}"))?;
        if name.len() > MAX_NAME || !is_dns_subdomain(name) {
            return Err(format!(
                "{name:?} is no release; use at most {MAX_NAME} lower-case letters, digits, '-' and '.'"
            ));
        }
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    /// Without these, Helm refuses to take over an object that it has not created.
    pub fn mark(&self, crd: &mut Definition) {
        crd.labels.insert(MANAGED_BY.into(), "Helm".into());
        crd.annotations.insert(RELEASE_NAME.into(), self.name.clone());
        crd.annotations.insert(RELEASE_NAMESPACE.into(), self.namespace.clone());
    }
}

impl FromStr for HelmRelease {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME, as `helm list -A` shows them")?;
        Self::new(namespace, name)
    }
}

impl fmt::Display for HelmRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
