//! Repairs the managedFields of a user's object that name a version which is going away.
//!
//! Once that version is gone, every server-side apply of the object fails with a 500.

use serde_json::Value;

use crate::bundle::{ApiVersion, Spec};

/// Whether entries for `version` must move before `live` can become `target`.
pub(crate) fn must_move(version: &ApiVersion, live: &Spec, target: &Spec) -> bool {
    !live.serves(version) || target.version(version).is_none()
}

/// Without a webhook, fields mean the same in every version. Then any entry can move to the storage version, which
/// leaves the next release free to drop the others.
pub(crate) fn can_move(version: &ApiVersion, live: &Spec, target: &Spec) -> bool {
    must_move(version, live, target) || !live.has_webhook() && live.access_version() != Some(version)
}

/// The versions that an object's managedFields name.
pub(crate) fn versions(object: &Value) -> impl Iterator<Item = ApiVersion> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten().filter_map(version_of)
}

/// The entries with every stale version replaced by `api_version`, or `None` if none is stale. Each manager keeps its
/// fields, and the list is never emptied.
pub(crate) fn repaired(object: &Value, is_stale: impl Fn(&ApiVersion) -> bool, api_version: &str) -> Option<Value> {
    versions(object).find(&is_stale)?;
    let mut entries: Vec<Value> = Vec::new();
    for mut entry in object["metadata"]["managedFields"].as_array()?.iter().cloned() {
        if version_of(&entry).is_some_and(|version| is_stale(&version)) {
            entry["apiVersion"] = api_version.into();
        }
        // The server keeps only the last of two entries that now have the same identity.
        let identity = ["manager", "operation", "apiVersion", "subresource"];
        match entries.iter_mut().find(|other| identity.iter().all(|key| other[key] == entry[key])) {
            Some(twin) => unite(&mut twin["fieldsV1"], entry["fieldsV1"].take()),
            None => entries.push(entry),
        }
    }
    Some(entries.into())
}

fn version_of(entry: &Value) -> Option<ApiVersion> {
    Some(entry["apiVersion"].as_str()?.rsplit_once('/')?.1.into())
}

fn unite(fields: &mut Value, more: Value) {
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
        let object = json!({"metadata": {"managedFields": entries}});

        let repaired = repaired(&object, |version| version.as_str() == "v1alpha1", "x.io/v1").unwrap();

        let mut united = entry("a", "v1", "f:colour");
        united["fieldsV1"]["f:spec"]["f:size"] = json!({});
        assert_eq!(repaired, json!([united, entries[2]]));
    }
}
