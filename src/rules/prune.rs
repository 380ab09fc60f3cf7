//! Whether a CRD may be deleted.

use super::Finding;
use crate::model::{Bundle, BundleVersion, Live, Rule, Stamps, group};

/// Annotating a CRD with this key, and its own name as the value, lets it past the guard policy.
pub(crate) const CONFIRM_DELETE_ANNOTATION: &str = "crd-bootstrap/confirm-delete";

/// The name of the admission policy that guards one CRD. No bundle's has a dot in it.
pub(crate) fn guard_name(crd: &str) -> String {
    format!("crd-bootstrap.{crd}")
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NotPrunable {
    InBundle,
    NotChosen,
    /// It is in a group of the bundle, and no bundle has stamped it.
    Unstamped,
    /// It lacks the label of this bundle.
    Unlabelled(String),
    NotOlder {
        theirs: BundleVersion,
        ours: BundleVersion,
    },
    Unversioned,
    HasObjects,
    Uncounted(String),
}

/// Why `live` is not a leftover of an earlier release of `bundle`, if it is not.
pub(crate) fn objection(bundle: &Bundle, name: &str, live: Option<&Live>) -> Option<Finding> {
    let id = bundle.id();
    let cause = match live.map(|live| Stamps::of(&live.definition)) {
        _ if bundle.manifest(name).is_some() => NotPrunable::InBundle,
        _ if !bundle.has_dropped(name) => NotPrunable::NotChosen,
        None => return None,
        Some(Stamps { bundle: None, .. }) if bundle.crd_names().any(|ours| group(ours) == group(name)) => {
            NotPrunable::Unstamped
        }
        Some(stamps) if stamps.bundle != Some(&id.name) => NotPrunable::Unlabelled(id.name.clone()),
        Some(stamps) => match (stamps.release(), id.version.clone()) {
            (Some(theirs), Some(ours)) if theirs < ours => return None,
            (Some(theirs), Some(ours)) => NotPrunable::NotOlder { theirs, ours },
            _ => NotPrunable::Unversioned,
        },
    };
    Some(Finding::new(Rule::NotPrunable, cause))
}
