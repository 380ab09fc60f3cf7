//! A Helm release, and the marks by which Helm knows its objects.

use std::{fmt, str::FromStr};

use super::{Definition, is_dns_label, is_dns_subdomain};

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

impl HelmRelease {
    pub fn new(namespace: &str, name: &str) -> Result<Self, String> {
        if namespace.len() > 63 || !is_dns_label(namespace) {
            return Err(format!("{namespace:?} is no namespace; use at most 63 lower-case letters, digits and '-'"));
        }
        if name.len() > MAX_NAME || !is_dns_subdomain(name) {
            return Err(format!(
                "{name:?} is no release; use at most {MAX_NAME} lower-case letters, digits, '-' and '.'"
            ));
        }
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    /// The release whose marks `crd` has.
    pub fn of(crd: &Definition) -> Option<Self> {
        let [namespace, name] = [RELEASE_NAMESPACE, RELEASE_NAME].map(|key| crd.annotations.get(key).cloned());
        Some(Self { namespace: namespace?, name: name? })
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
