//! Whether a CRD may be deleted.

use super::{Action, Change, Decision, Finding, Live, Policy, Rule, Shell, Stamps, Tally, names::group};
use crate::bundle::Bundle;

/// Annotating a CRD with this key, and its own name as the value, lets it past the guard policy.
pub(crate) const CONFIRM_DELETE_ANNOTATION: &str = "crd-bootstrap/confirm-delete";

/// The name of the admission policy that guards one CRD. No bundle's has a dot in it.
pub(crate) fn guard_name(crd: &str) -> String {
    format!("crd-bootstrap.{crd}")
}

/// For a CRD that no bundle has stamped, which is therefore not ours to delete.
pub(crate) fn deleting_by_hand(crd: &str, shell: &Shell) -> String {
    shell.after_backup(crd, &shell.kubectl(&format!("delete crd {crd}")))
}

pub(super) fn decide(bundle: &Bundle, name: &str, live: Option<&Live>, policy: &Policy) -> Decision {
    let decision = match live {
        // An earlier run may have been killed after deleting it.
        None => Decision::nothing(Action::Unchanged).because("not in the cluster"),
        Some(_) => Decision::to(Change::Delete),
    };
    Decision { findings: objection(bundle, name, live, policy).into_iter().collect(), ..decision }
}

/// Why `live` is not a leftover of an earlier release of `bundle`, if it is not.
fn objection(bundle: &Bundle, name: &str, live: Option<&Live>, policy: &Policy) -> Option<Finding> {
    let id = bundle.id();
    if bundle.manifest(name).is_some() {
        return Some(refuse("it is in this bundle, which would create it again. Drop it from the bundle first."));
    }
    if !bundle.has_dropped(name) {
        return Some(refuse("the globs leave it out or mark it as someone else's, so it is not this run's to delete."));
    }
    let stamps = Stamps::of(&live?.definition);
    if stamps.bundle.is_none() && bundle.crd_names().any(|ours| group(ours) == group(name)) {
        return Some(refuse(&format!(
            "no bundle has stamped it, so it is not ours to delete. If it is left from before the takeover and nothing \
             needs it, save its objects and delete it along with them: {}",
            deleting_by_hand(name, &policy.shell)
        )));
    }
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

pub(crate) fn has_objects(name: &str, objects: &Tally, shell: &Shell) -> Option<Finding> {
    let get = shell.kubectl(&format!("get {name} -A"));
    let message = format!("deleting it would delete {objects}. Look at them with: {get}");
    (!objects.is_empty()).then(|| objects.finding(Rule::NotPrunable, message))
}

pub(crate) fn cannot_count(why: &str) -> Finding {
    refuse(&format!("its objects cannot be counted: {why}"))
}

fn refuse(message: &str) -> Finding {
    Finding::new(Rule::NotPrunable, message)
}
