//! A bundle's name and version.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::Serialize;

use super::BundleError;

/// Which release of which bundle this is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BundleId {
    /// The name, `default` unless one was given.
    pub name: String,
    /// The release, if one was given.
    pub version: Option<BundleVersion>,
}

impl fmt::Display for BundleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} {version}", self.name),
            None => write!(f, "{} (unversioned)", self.name),
        }
    }
}

/// A semantic version, parsed with or without a leading `v`. Build metadata takes no part in comparisons.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct BundleVersion(semver::Version);

impl FromStr for BundleVersion {
    type Err = BundleError;

    fn from_str(text: &str) -> Result<Self, BundleError> {
        text.strip_prefix('v').unwrap_or(text).parse().map(Self).map_err(|_| {
            BundleError::new(format!("the bundle version {text:?} is not a semantic version; write it as 1.2.0"))
        })
    }
}

impl fmt::Display for BundleVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<BundleVersion> for String {
    fn from(version: BundleVersion) -> Self {
        version.to_string()
    }
}

impl Ord for BundleVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp_precedence(&other.0)
    }
}

impl PartialOrd for BundleVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for BundleVersion {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for BundleVersion {}

/// The name becomes a label value and part of the names of a Lease, a Job and RBAC objects.
pub(super) fn check_name(name: &str) -> Result<String, BundleError> {
    if name.len() <= 63 && is_dns_subdomain(name) {
        return Ok(name.to_owned());
    }
    Err(BundleError::new(format!(
        "the bundle name {name:?} is not valid; use at most 63 lower-case letters, digits, '-' and '.', \
         with a letter or digit at each end"
    )))
}

/// Whether Kubernetes takes `name` as an object's name. Such a name needs no escaping in a URL.
pub(crate) fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

pub(crate) fn is_dns_label(label: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !label.is_empty() && label.bytes().all(allowed) && !label.starts_with('-') && !label.ends_with('-')
}
