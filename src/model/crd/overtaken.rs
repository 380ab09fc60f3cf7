//! Tells a probe from a release that someone has applied over it. Our annotation survives their write.

use serde_json::Value;

use super::{ApiVersion, Definition, LAST_APPLIED, Ownership, ProbeRecord, is_spare, leaves, lookup};

/// The probe's write took `spec.versions` from all its owners, so any that it has now came later.
pub(super) fn has_other_versions(
    crd: &Definition,
    before: &ProbeRecord,
    probed: &ApiVersion,
    ownership: &Ownership,
) -> bool {
    let has_changed_versions = before.served != Some(true) || !before.replaced.is_empty();
    has_changed_versions
        && !crd.spec.versions.iter().any(is_spare)
        && (ownership.others(&["spec", "versions"]).next().is_some() || was_applied_too(crd, probed, ownership))
}

/// A client-side apply of the very versions that the probe has changes none of them, and so owns none.
fn was_applied_too(crd: &Definition, probed: &ApiVersion, ownership: &Ownership) -> bool {
    let applied: Value =
        crd.annotations.get(LAST_APPLIED).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let mut versions = applied["spec"]["versions"].as_array().into_iter().flatten();
    versions.any(|version| version["name"] == probed.as_str() && version["served"] == true)
        && ownership.changed_at(&["metadata", "annotations", LAST_APPLIED])
            >= ownership.changed_at(&["spec", "versions"])
}

/// Injectors fill in the CA and the path of the probe's own webhook, and the address of one that is new.
pub(super) fn has_other_conversion(crd: &Definition, before: &ProbeRecord, ownership: &Ownership) -> bool {
    let (Some(old), Some(now)) = (before.conversion.as_object(), crd.spec.field("conversion").as_object()) else {
        return false;
    };
    let is_chosen = |field: &str| match field {
        "strategy" => true,
        "caBundle" | "path" => false,
        _ => before.conversion["strategy"] == "Webhook",
    };
    leaves(now, &[]).into_iter().any(|(path, value)| {
        let in_crd = [&["spec".to_owned(), "conversion".to_owned()], &path[..]].concat();
        path.last().is_some_and(|field| is_chosen(field))
            && lookup(old, &path) != Some(value)
            && ownership.others(&in_crd).next().is_some()
    })
}
