//! The label and annotations that say who wrote a CRD last, and at which release.

use super::Definition;
use crate::model::BundleVersion;

pub(crate) const BUNDLE_LABEL: &str = "crd-bootstrap/bundle";
pub(crate) const VERSION_ANNOTATION: &str = "crd-bootstrap/version";
pub(crate) const DIGEST_ANNOTATION: &str = "crd-bootstrap/digest";

/// Stamps survive other writers and restores, so they never prove that a spec is right.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stamps<'a> {
    pub bundle: Option<&'a str>,
    pub version: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> Stamps<'a> {
    pub fn of(crd: &'a Definition) -> Self {
        Self {
            bundle: crd.labels.get(BUNDLE_LABEL).map(String::as_str),
            version: crd.annotations.get(VERSION_ANNOTATION).map(String::as_str),
            digest: crd.annotations.get(DIGEST_ANNOTATION).map(String::as_str),
        }
    }

    /// The stamps, unless another bundle made them: its versions say nothing about ours.
    pub fn unless_foreign(self, bundle: &str) -> Self {
        if self.bundle.is_none_or(|name| name == bundle) { self } else { Self::default() }
    }

    pub fn release(&self) -> Option<BundleVersion> {
        BundleVersion::strict(self.version?)
    }
}

pub(crate) fn stamp(mut crd: Definition, bundle: &str, version: Option<&BundleVersion>, digest: &str) -> Definition {
    crd.labels.insert(BUNDLE_LABEL.into(), bundle.into());
    crd.annotations.insert(DIGEST_ANNOTATION.into(), digest.into());
    crd.annotations.extend(version.map(|version| (VERSION_ANNOTATION.into(), version.to_string())));
    crd
}
