//! The fields that an established CRD cannot change.

use super::{Finding, Live, Policy, Rule, Tally};
use crate::bundle::Spec;

pub(crate) fn is_changed(live: &Live, target: &Spec) -> bool {
    changes(live, target).next().is_some()
}

fn changes(live: &Live, new: &Spec) -> impl Iterator<Item = String> {
    let old = live.spec();
    let fields =
        [("scope", old.field("scope"), new.field("scope")), ("names.kind", &old.names()["kind"], &new.names()["kind"])];
    let changed = fields.into_iter().filter(|(_, old, new)| old != new && live.is_established);
    changed.map(|(field, old, new)| format!("spec.{field} would change from {old} to {new}"))
}

/// `objects` is `None` if they were not counted.
pub(super) fn findings(live: &Live, target: &Spec, objects: Option<&Tally>, policy: &Policy) -> Vec<Finding> {
    let Policy { wording, shell, .. } = policy;
    let (name, all) = (live.name(), objects.map_or_else(|| "all its objects".to_owned(), Tally::to_string));
    let way = match objects {
        _ if wording.is_for_author => "Ship a new CRD instead.".to_owned(),
        Some(objects) if objects.is_empty() => {
            format!("It has no objects, so run this again after: {}", shell.kubectl(&format!("delete crd {name}")))
        }
        _ if !wording.has_flags => format!(
            "The only way is to delete the CRD, and with it {all}. Back them up first, and restore them with {}.",
            wording.restore_option("recreate")
        ),
        _ => format!(
            "The only way is to delete the CRD, and with it {all}. Stop their controller, and back them up: \
             {} (then delete the CRD, and apply this release). Last, run: {}",
            shell.backup(name),
            shell.ours("restore backups --recreate"),
        ),
    };
    let objects = objects.cloned().unwrap_or_default();
    let finding =
        |change| objects.finding(Rule::ServerRejected, format!("{change}, and the field is immutable. {way}"));
    changes(live, target).map(finding).collect()
}
