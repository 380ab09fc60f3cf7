//! Repairs the managedFields of a user's object that name a version which is going away.
//!
//! Once that version is gone, every server-side apply of the object fails with a 500.

use serde_json::Value;

use super::trace::is_trace;
use crate::model::{ApiVersion, FIELD_MANAGER, Spec};

/// Whether entries for `version` can move to the storage version as `live` becomes `target`. Those for a version that
/// goes must. Without a webhook, fields mean the same in every version, so all can, which leaves the next release free
/// to drop the others.
pub(crate) fn can_move(version: &ApiVersion, live: &Spec, target: &Spec) -> bool {
    let must_move = !live.serves(version) || target.version(version).is_none();
    live.access_version() != Some(version) && (must_move || !live.has_webhook())
}

/// The entries from before a damaging write of ours, and those of the clients that have written since.
pub(crate) fn restored(mut before: Vec<Value>, now: Vec<Value>) -> Vec<Value> {
    let is_new = |entry: &Value| entry["manager"] != FIELD_MANAGER && !before.iter().any(|it| is_twin(it, entry));
    let added: Vec<Value> = now.into_iter().filter(is_new).collect();
    before.extend(added);
    or_cleared(before)
}

/// `now`, with each field of ours given to the manager that had it in `saved`.
pub(crate) fn returned(saved: Vec<Value>, now: Vec<Value>) -> Vec<Value> {
    let (ours, mut entries): (Vec<Value>, Vec<Value>) = now.into_iter().partition(|it| it["manager"] == FIELD_MANAGER);
    let mut taken = Value::Null;
    ours.into_iter().for_each(|mut entry| unite(&mut taken, entry["fieldsV1"].take()));
    for mut entry in saved.into_iter().filter(|it| it["manager"] != FIELD_MANAGER) {
        if let Some(fields) = common(&entry["fieldsV1"], &taken) {
            entry["fieldsV1"] = fields;
            entries.push(entry);
        }
    }
    entries
}

/// `entries`, naming each owner by its new uid.
pub(crate) fn with_uids(entries: Vec<Value>, old_and_new: &[(String, String)]) -> Vec<Value> {
    let replace = |text: String, (old, new): &(String, String)| text.replace(old, new);
    let text = old_and_new.iter().filter(|(old, _)| !old.is_empty()).fold(Value::from(&*entries).to_string(), replace);
    serde_json::from_str(&text).unwrap_or(entries)
}

fn common(theirs: &Value, ours: &Value) -> Option<Value> {
    if ours.as_object()?.is_empty() {
        return Some(theirs.clone());
    }
    let shared = theirs.as_object()?.iter().filter_map(|(key, it)| Some((key.clone(), common(it, ours.get(key)?)?)));
    Some(shared.collect::<serde_json::Map<_, _>>()).filter(|it| !it.is_empty()).map(Value::Object)
}

/// A field of ours would make its user's next server-side apply conflict.
pub(crate) fn without_ours(mut entries: Vec<Value>, keeps_trace: bool) -> Vec<Value> {
    entries.retain(|entry| entry["manager"] != FIELD_MANAGER || keeps_trace && is_trace(entry));
    or_cleared(entries)
}

/// An empty list would leave managedFields as they are. One empty entry clears them.
pub(super) fn or_cleared(entries: Vec<Value>) -> Vec<Value> {
    if entries.is_empty() { vec![serde_json::json!({})] } else { entries }
}

/// The entries with every stale version replaced by `api_version`. Each manager keeps its fields.
pub(crate) fn relabelled(all: Vec<Value>, is_stale: impl Fn(&ApiVersion) -> bool, api_version: &str) -> Value {
    let mut entries: Vec<Value> = Vec::new();
    for mut entry in all {
        if version_of(&entry).is_some_and(|version| is_stale(&version)) {
            entry["apiVersion"] = api_version.into();
        }
        // The server keeps only the last of two entries that now have the same identity.
        match entries.iter_mut().find(|other| is_twin(other, &entry)) {
            Some(twin) => unite(&mut twin["fieldsV1"], entry["fieldsV1"].take()),
            None => entries.push(entry),
        }
    }
    entries.into()
}

/// An apply has one entry whichever version it went through. Other writes have one for each version.
pub(crate) fn is_twin(one: &Value, other: &Value) -> bool {
    ["manager", "operation", "subresource"].iter().all(|key| one[key] == other[key])
        && (one["operation"] == "Apply" || one["apiVersion"] == other["apiVersion"])
}

fn version_of(entry: &Value) -> Option<ApiVersion> {
    Some(entry["apiVersion"].as_str()?.rsplit_once('/')?.1.into())
}

pub(crate) fn unite(fields: &mut Value, more: Value) {
    match (fields, more) {
        (Value::Object(fields), Value::Object(more)) => {
            // An empty map owns the field itself, which beside children is written ".".
            if fields.is_empty() != more.is_empty() {
                fields.insert(".".into(), serde_json::Map::new().into());
            }
            for (key, child) in more {
                unite(fields.entry(key).or_insert(Value::Null), child);
            }
        }
        (fields @ Value::Null, more) => *fields = more,
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(manager: &str, version: &str, field: &str) -> Value {
        json!({"manager": manager, "operation": "Update", "apiVersion": format!("x.io/{version}"), "fieldsV1": {"f:spec": {field: {}}}})
    }

    #[test]
    fn one_managers_entries_for_two_versions_become_one_with_all_their_fields() {
        let entries = [entry("a", "v1alpha1", "f:size"), entry("a", "v1", "f:colour"), entry("b", "v1beta1", "f:mode")];

        let repaired = relabelled(entries.to_vec(), |version| version.as_str() == "v1alpha1", "x.io/v1");

        let mut united = entry("a", "v1", "f:colour");
        united["fieldsV1"]["f:spec"]["f:size"] = json!({});
        assert_eq!(repaired, json!([united, entries[2]]));
    }
}
