//! What the user has asked for and accepted.

mod allowance;
mod rule;

use std::sync::Arc;

pub use self::rule::{Rule, UnknownRule};
pub(crate) use self::{allowance::Allowance, rule::RuleKind};
use super::{Bundle, ObjectManifests, Release};

/// Etcd's default `--max-request-bytes`.
pub(crate) const DEFAULT_MAX_CRD_BYTES: usize = 3 << 19;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub allowances: Vec<Allowance>,
    /// That of the bundle in hand. Without it, no allowance that names a release is in force.
    pub release: Option<Release>,
    /// Whether the user keeps allowances in a file, so that a refusal gives the line for it.
    pub has_allow_file: bool,
    pub strict: bool,
    pub migrate: bool,
    pub max_crd_bytes: usize,
    /// Whether findings name every object, and not only the first few.
    pub names_all_objects: bool,
    /// Whether a plan leaves out its dry runs.
    pub is_read_only: bool,
    /// Whether objects are saved before they lose values, are rewritten or move behind a webhook.
    pub backs_up: bool,
    /// Those that must still apply afterwards, if any were asked about.
    pub manifests: Option<Arc<ObjectManifests>>,
    /// The release of Kubernetes by which values are judged, once that is known.
    pub kubernetes_minor: Option<u32>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            allowances: Vec::new(),
            release: None,
            has_allow_file: false,
            strict: false,
            migrate: false,
            max_crd_bytes: DEFAULT_MAX_CRD_BYTES,
            names_all_objects: false,
            is_read_only: false,
            backs_up: true,
            manifests: None,
            kubernetes_minor: None,
        }
    }
}

impl Policy {
    pub fn for_bundle(self, bundle: &Bundle) -> Self {
        Self { release: Some(Release::of(bundle)), ..self }
    }

    pub fn on_release(&self, kubernetes_minor: Option<u32>) -> Self {
        Self { kubernetes_minor, ..self.clone() }
    }

    /// For every field of `crd`.
    pub fn allows(&self, rule: Rule, crd: &str) -> bool {
        self.allows_at(rule, crd, None)
    }

    pub fn allows_at(&self, rule: Rule, crd: &str, path: Option<&str>) -> bool {
        rule.can_be_allowed() && self.in_force(rule).any(|allowance| allowance.covers(rule, crd, path))
    }

    fn in_force(&self, rule: Rule) -> impl Iterator<Item = &Allowance> {
        self.allowances.iter().filter(move |allowance| allowance.is_in_force(rule, self.release.as_ref()))
    }
}
