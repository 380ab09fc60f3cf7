//! Files in, a validated [`Bundle`] out.

mod api_version;
mod builder;
mod ca;
mod contents;
mod definition;
mod encoding;
mod error;
mod identity;
mod kustomize;
mod manifest;
mod normalise;
mod scalars;
mod source;
mod spec;
mod tokens;
mod tree;

pub(crate) use api_version::ApiVersion;
pub use builder::BundleBuilder;
#[cfg(feature = "cli")]
pub(crate) use definition::hex;
pub(crate) use definition::{Definition, KEY_PREFIX, to_json};
pub use error::BundleError;
pub use identity::{BundleId, BundleVersion};
#[cfg(feature = "cli")]
pub(crate) use identity::{is_dns_label, is_dns_subdomain};
pub(crate) use manifest::Manifest;
pub(crate) use spec::{Spec, Version};

/// A named, versioned set of CRDs.
#[derive(Clone, Debug)]
pub struct Bundle {
    id: BundleId,
    /// Sorted by name, and never empty.
    manifests: Vec<Manifest>,
    notes: Vec<String>,
}

impl Bundle {
    /// Starts a bundle with no CRDs, called `default`, with no version.
    pub fn builder() -> BundleBuilder {
        BundleBuilder::default()
    }

    /// The name and version.
    pub fn id(&self) -> &BundleId {
        &self.id
    }

    /// The names of the CRDs, in order.
    pub fn crd_names(&self) -> impl Iterator<Item = &str> {
        self.manifests.iter().map(Manifest::name)
    }

    /// What was skipped while loading, for showing to the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    #[cfg(feature = "cli")]
    pub(crate) fn with_version(mut self, version: Option<BundleVersion>) -> Self {
        self.id.version = version;
        self
    }

    #[cfg(any(test, feature = "cli"))]
    pub(crate) fn manifests(&self) -> &[Manifest] {
        &self.manifests
    }

    pub(crate) fn manifest(&self, name: &str) -> Option<&Manifest> {
        let index = self.manifests.binary_search_by(|manifest| manifest.name().cmp(name)).ok()?;
        self.manifests.get(index)
    }
}
