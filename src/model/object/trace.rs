//! What a move has left in an object's new fields, kept in a managedFields entry of ours until the last pass.
//!
//! If a client sets an old field again, this shows whether anyone has also changed the new one. The times in
//! managedFields cannot: there is one for all that a manager owns, and it counts in seconds.

use serde_json::{Map, Value, json};

use super::Object;
use crate::model::FIELD_MANAGER;

/// It keeps the entry apart from those that the server makes for our writes.
pub(super) const SUBRESOURCE: &str = "move";
const KEY: &str = "f:crd-bootstrap/moved";

/// Replaces any earlier trace in `object`.
pub(crate) fn leave(object: &mut Value, fingerprints: impl Iterator<Item = String>) {
    let fields: Map<String, Value> = fingerprints.map(|it| (format!("f:{it}"), json!({}))).collect();
    // The server merges the oldest of many updates into one entry, and never applies.
    let trace = json!({
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "subresource": SUBRESOURCE,
        "apiVersion": object["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": {KEY: fields},
    });
    let entries = &mut object["metadata"]["managedFields"];
    *entries = entries.as_array().into_iter().flatten().filter(|it| !is_trace(it)).cloned().chain([trace]).collect();
}

pub(crate) fn has(object: &Object, fingerprint: &str) -> bool {
    let entries = object.managed_fields();
    entries.iter().any(|it| is_trace(it) && it["fieldsV1"][KEY].get(format!("f:{fingerprint}")).is_some())
}

pub(crate) fn is_trace(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["subresource"] == SUBRESOURCE
}
