//! A bundle and its manifests.

mod error;
mod identity;
mod moves;
mod release;
mod selection;

use k8s_openapi::jiff::civil::Date;

pub use self::{
    error::BundleError,
    identity::{BundleId, BundleVersion},
    moves::Move,
};
pub(crate) use self::{
    identity::{check_bundle_name, check_namespace, is_dns_label, is_dns_subdomain, is_short_dns_label},
    release::Release,
    selection::Selection,
};
use super::{Definition, Spec};

/// A named, versioned set of CRDs.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub(crate) id: BundleId,
    /// Sorted by name. Empty only in a bundle that is known `by_name`.
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) selection: Selection,
    /// The CRDs of the sources that `selection` leaves out.
    pub(crate) left_out: Vec<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) source_digest: Option<String>,
    /// Whether helm or kubectl was run to load it.
    pub(crate) is_rendered: bool,
}

impl Bundle {
    /// One whose CRDs are whatever the cluster has under its label.
    pub(crate) fn by_name(name: &str, version: Option<&str>, selection: Selection) -> Result<Self, BundleError> {
        let id = BundleId { name: check_bundle_name(name)?, version: version.map(str::parse).transpose()? };
        Ok(Self {
            id,
            manifests: Vec::new(),
            selection,
            left_out: Vec::new(),
            notes: Vec::new(),
            source_digest: None,
            is_rendered: false,
        })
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
    pub(crate) fn source_digest(&self) -> Option<&str> {
        self.source_digest.as_deref()
    }

    pub(crate) fn with_version(mut self, version: Option<BundleVersion>) -> Self {
        self.id.version = version;
        self
    }

    pub(crate) fn manifests(&self) -> &[Manifest] {
        &self.manifests
    }

    pub(crate) fn manifest(&self, name: &str) -> Option<&Manifest> {
        let index = self.manifests.binary_search_by(|manifest| manifest.name().cmp(name)).ok()?;
        self.manifests.get(index)
    }
}

/// A CRD of a bundle.
#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub definition: Definition,
    pub digest: String,
    /// They are no part of the digest, since they say nothing of the definition.
    pub moves: Vec<Move>,
    /// Set if every certificate in the webhook's CA bundle had expired when the manifest was loaded.
    pub ca_expired_on: Option<Date>,
    pub file: String,
    pub line: usize,
}

impl Manifest {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn spec(&self) -> &Spec {
        &self.definition.spec
    }
}
