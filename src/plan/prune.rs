//! Whether a CRD may be deleted.

use super::{Action, Change, Decision, Finding, Live, Rule, Stamps, Tally};
use crate::bundle::Bundle;

/// Annotating a CRD with this key, and its own name as the value, lets it past the guard policy.
pub(crate) const CONFIRM_DELETE_ANNOTATION: &str = "crd-bootstrap/confirm-delete";

pub(super) fn decide(bundle: &Bundle, name: &str, live: Option<&Live>) -> Decision {
    let decision = match live {
        // An earlier run may have been killed after deleting it.
        None => Decision::nothing(Action::Unchanged).because("not in the cluster"),
        Some(_) => Decision::to(Change::Delete),
    };
    Decision { findings: objection(bundle, name, live).into_iter().collect(), ..decision }
}

/// Why `live` is not a leftover of an earlier release of `bundle`, if it is not.
fn objection(bundle: &Bundle, name: &str, live: Option<&Live>) -> Option<Finding> {
    let id = bundle.id();
    if bundle.manifest(name).is_some() {
        return Some(refuse("it is in this bundle, which would create it again. Drop it from the bundle first."));
    }
    if !bundle.has_dropped(name) {
        return Some(refuse("the globs leave it out or mark it as someone else's, so it is not this run's to delete."));
    }
    let stamps = Stamps::of(&live?.definition);
    if stamps.bundle != Some(&id.name) {
        return Some(refuse(&format!("it does not carry the label of the bundle {}. Check the name.", id.name)));
    }
    match (stamps.release(), &id.version) {
        (Some(theirs), Some(ours)) if theirs < *ours => None,
        (Some(theirs), Some(ours)) => Some(refuse(&format!(
            "it is stamped {theirs} and this bundle is {ours}, so it may belong to a release that still needs it. \
             Prune with a later release."
        ))),
        _ => Some(refuse(
            "it or this bundle has no version, so it may belong to a newer release. \
             If it does not, delete it with kubectl.",
        )),
    }
}

pub(crate) fn has_objects(name: &str, objects: &Tally) -> Option<Finding> {
    let message = format!("deleting it would delete {objects}. Look at them with: kubectl get {name} -A");
    (!objects.is_empty()).then(|| objects.finding(Rule::NotPrunable, message))
}

pub(crate) fn cannot_count(why: &str) -> Finding {
    refuse(&format!("its objects cannot be counted: {why}"))
}

fn refuse(message: &str) -> Finding {
    Finding::new(Rule::NotPrunable, message)
}
