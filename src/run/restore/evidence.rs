//! What shows that an object has lost a value, and was not edited on purpose.

use serde_json::Value;

use crate::{
    change::migration::Harm,
    model::{ApiVersion, FIELD_MANAGER, Object, Spec, is_twin, pointer, setting_patch},
    schema::{LostPath, absent, holds, owned_paths},
};

/// What the managedFields say of a path since an object was saved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// Nobody owns it.
    None,
    /// Its owners have written nothing since.
    Old,
    /// An owner has written since, and perhaps only other fields.
    Possible,
    /// Someone has set this very field since.
    Certain,
}

/// `before` are the managedFields of the saved object, and `entries` those of the live one.
pub(super) fn claim(path: &LostPath, before: &[Value], entries: &[Value]) -> Claim {
    let claim_of = |entry: &Value| {
        let is_same_manager = |it: &&Value| is_twin(it, entry) || it["manager"] == entry["manager"];
        let earlier: Vec<&Value> =
            before.iter().filter(is_same_manager).filter(|it| path.may_be_owned(&it["fieldsV1"])).collect();
        match earlier.iter().any(|it| it["time"] == entry["time"]) {
            true => Claim::Old,
            // An apply names only what it sets, while other writes go on owning what was pruned.
            false if path.is_owned(&entry["fieldsV1"]) && (earlier.is_empty() || entry["operation"] == "Apply") => {
                Claim::Certain
            }
            false => Claim::Possible,
        }
    };
    let owners = entries.iter().filter(|it| it["manager"] != FIELD_MANAGER && path.may_be_owned(&it["fieldsV1"]));
    owners.map(claim_of).max().unwrap_or(Claim::None)
}

/// Removing a field ends its ownership. Pruning it does not.
pub(super) fn is_still_owned(path: &LostPath, entries: &[Value]) -> bool {
    entries.iter().any(|entry| entry["manager"] != FIELD_MANAGER && path.is_owned(&entry["fieldsV1"]))
}

/// The values that have gone from `then` and still have an owner.
pub(crate) fn pruned_since(then: &Object, now: &Object) -> Vec<Harm> {
    let entries = now.managed_fields();
    lost(absent(&then.to_value(), &now.to_value()).into_iter().filter(|path| is_still_owned(path, &entries)))
}

/// For want of an earlier copy: the fields that were written through `version`, fit its schema, and are absent.
pub(crate) fn owned_and_absent(object: &Object, spec: &Spec, version: &ApiVersion) -> Vec<Harm> {
    let schema = spec.version(version).map(|it| it.open_api_schema()).unwrap_or_default();
    let (content, api_version) = (object.to_value(), format!("{}/{version}", spec.group()));
    let entries = object.managed_fields().into_iter().filter(|entry| entry["apiVersion"] == api_version);
    let is_absent = |path: &LostPath| path.pointer().is_some_and(|it| it.resolve(&content).is_err());
    let paths = entries.flat_map(|entry| owned_paths(&entry["fieldsV1"]));
    lost(paths.filter(|path| is_absent(path) && holds(&schema, std::slice::from_ref(path))))
}

/// A JSON patch that writes all of `object` again but its metadata and status.
pub(crate) fn content_patch(object: &Object) -> Vec<u8> {
    let content = object.to_value();
    let fields = content.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, _)| !["apiVersion", "kind", "metadata", "status"].contains(&key.as_str()));
    setting_patch(None, fields.map(|(key, value)| (pointer(&[key]), value.clone())))
}

/// The losses among `harms` that `content_patch` could show.
pub(crate) fn in_content(mut harms: Vec<Harm>) -> Vec<Harm> {
    harms.retain(|harm| matches!(harm, Harm::Lost { path, is_status: false } if !path.starts_with(".metadata.")));
    harms
}

fn lost(paths: impl Iterator<Item = LostPath>) -> Vec<Harm> {
    let harm =
        |LostPath { path, .. }| Harm::Lost { is_status: path == ".status" || path.starts_with(".status."), path };
    in_content(paths.map(harm).collect())
}
