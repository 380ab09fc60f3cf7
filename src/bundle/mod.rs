//! Files in, a validated [`Bundle`] out.

mod api_version;
#[cfg(feature = "fetch")]
mod archive;
mod builder;
mod ca;
mod chart;
mod contents;
mod definition;
#[cfg(feature = "cli")]
mod download;
mod encoding;
mod error;
mod folder;
mod gather;
mod identity;
mod kustomize;
mod manifest;
mod normalise;
mod packing;
mod pin;
mod pipe;
mod release;
mod scalars;
mod selection;
mod size;
mod source;
mod spec;
mod tokens;
mod tree;

pub(crate) use api_version::ApiVersion;
pub use builder::BundleBuilder;
pub(crate) use definition::{Definition, KEY_PREFIX, hex, to_json};
pub use error::BundleError;
#[cfg(feature = "cli")]
pub(crate) use identity::is_dns_label;
pub(crate) use identity::is_dns_subdomain;
pub use identity::{BundleId, BundleVersion};
pub(crate) use manifest::Manifest;
#[cfg(feature = "cli")]
pub(crate) use pipe::into_apply;
pub(crate) use release::Release;
pub(crate) use selection::Selection;
pub(crate) use spec::{Spec, Version};
#[cfg(feature = "cli")]
pub(crate) use {
    download::{Download, Part},
    pin::{check_pin, digest_of},
    size::{MAX_BUNDLE_BYTES, MAX_FILE_BYTES},
};

/// A named, versioned set of CRDs.
#[derive(Clone, Debug)]
pub struct Bundle {
    id: BundleId,
    /// Sorted by name, and never empty.
    manifests: Vec<Manifest>,
    selection: Selection,
    /// The CRDs of the sources that `selection` leaves out.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only flags and manifests name them"))]
    left_out: Vec<String>,
    notes: Vec<String>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command line shows it"))]
    source_digest: Option<String>,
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

    /// The CRDs that may be written.
    pub(crate) fn own_crd_names(&self) -> impl Iterator<Item = &str> {
        self.crd_names().filter(|name| !self.selection.only_verifies(name))
    }

    /// With those that are left out.
    #[cfg(feature = "cli")]
    pub(crate) fn all_crd_names(&self) -> impl Iterator<Item = &str> {
        self.crd_names().chain(self.left_out.iter().map(String::as_str))
    }

    pub(crate) fn selection(&self) -> &Selection {
        &self.selection
    }

    /// Whether a CRD with the bundle's label is a leftover. One that is left out is not ours to judge.
    pub(crate) fn has_dropped(&self, name: &str) -> bool {
        self.manifest(name).is_none() && self.selection.chooses(name) && !self.selection.only_verifies(name)
    }

    /// What was skipped while loading, for showing to the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What `--digest` must be. Known if the only source is pinned, a URL, in a registry or compressed.
    #[cfg(feature = "cli")]
    pub(crate) fn source_digest(&self) -> Option<&str> {
        self.source_digest.as_deref()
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
