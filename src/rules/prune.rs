//! Whether a CRD may be deleted.

use super::{Finding, references::Unsearched};
use crate::{
    change::Deletion,
    model::{Bundle, BundleId, BundleVersion, Live, Object, Rule, Spec, Stamps, Tally, group},
};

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
    /// The rest are for the deletion of a whole bundle.
    TakesObjects,
    TakesDependents,
    /// These could not be searched for dependents.
    Unsearched(Unsearched),
    NotOurs(String),
    Newer {
        theirs: BundleVersion,
        ours: BundleVersion,
    },
    Led {
        lease: String,
        holder: String,
    },
}

pub(crate) fn objection(bundle: &Bundle, name: &str, live: Option<&Live>, what: Deletion) -> Option<Finding> {
    let cause = match what {
        Deletion::Orphan => unless_leftover(bundle, name, live),
        Deletion::Bundle => unless_own(bundle.id(), Stamps::of(&live?.definition)),
    };
    Some(Finding::new(Rule::NotPrunable, cause?))
}

/// For a CRD that has `objects`.
pub(crate) fn loss(objects: &Tally, what: Deletion) -> Option<Finding> {
    let finding = match what {
        Deletion::Orphan => Finding::new(Rule::NotPrunable, NotPrunable::HasObjects),
        Deletion::Bundle => Finding::new(Rule::DataLoss, NotPrunable::TakesObjects),
    };
    (!objects.is_empty()).then(|| finding.about(objects))
}

/// The index of each of `doomed` that owns `object`, if the garbage collector would take it. Another owner keeps it.
pub(crate) fn last_owners(object: &Object, doomed: &[&Spec]) -> Option<Vec<usize>> {
    let owner = |reference: &serde_json::Value| {
        let (group, _) = reference["apiVersion"].as_str()?.split_once('/')?;
        doomed.iter().position(|it| it.group() == group && reference["kind"] == it.kind())
    };
    let owners: Vec<usize> = object.owner_references().iter().map(owner).collect::<Option<_>>()?;
    (!owners.is_empty() && !object.is_being_deleted()).then_some(owners)
}

/// For a CRD whose objects are the last owners of `dependents`.
pub(crate) fn cascade(dependents: &Tally, unsearched: &Unsearched) -> Vec<Finding> {
    let taken = Finding::new(Rule::DependentsDeleted, NotPrunable::TakesDependents).about(dependents);
    let unknown = Finding::new(Rule::DependentsDeleted, NotPrunable::Unsearched(unsearched.clone()));
    (!dependents.is_empty()).then_some(taken).into_iter().chain((!unsearched.is_empty()).then_some(unknown)).collect()
}

fn unless_own(id: &BundleId, stamps: Stamps<'_>) -> Option<NotPrunable> {
    if stamps.bundle != Some(&id.name) {
        return Some(NotPrunable::NotOurs(id.name.clone()));
    }
    let (theirs, ours) = stamps.release().zip(id.version.clone())?;
    (theirs > ours).then_some(NotPrunable::Newer { theirs, ours })
}

/// Why `live` is not a leftover of an earlier release of `bundle`, if it is not.
fn unless_leftover(bundle: &Bundle, name: &str, live: Option<&Live>) -> Option<NotPrunable> {
    let id = bundle.id();
    Some(match live.map(|live| Stamps::of(&live.definition)) {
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
    })
}
