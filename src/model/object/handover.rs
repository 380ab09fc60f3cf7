//! Gives the fields that a write of ours has changed back to their field managers.
//!
//! The server makes the writer the owner of whatever it changes, so that takes a second write. The first leaves a claim
//! in each owner's entry, under a key that no object has. So a run that is killed between the two forgets nothing.

use serde_json::{Map, Value};

use super::{
    Object,
    managed_fields::{or_cleared, unite},
};
use crate::model::FIELD_MANAGER;

const CLAIM: &str = "f:crd-bootstrap/handover";

/// `entries`, each claiming the fields that `due` makes of its `fieldsV1`.
pub(crate) fn with_claims(mut entries: Vec<Value>, due: impl Fn(&Value) -> Option<Value>) -> Vec<Value> {
    for entry in entries.iter_mut().filter(|entry| !is_our_write(entry)) {
        if let Some(fields) = due(&entry["fieldsV1"]) {
            unite(&mut entry["fieldsV1"][CLAIM], fields);
        }
    }
    entries
}

pub(crate) fn is_pending(object: &Object) -> bool {
    has_claim(object, |_| true)
}

/// Only a server-side apply minds who owns a field, and only it replaces its manager's entry, claim and all.
pub(crate) fn is_urgent(object: &Object) -> bool {
    has_claim(object, |entry| entry["operation"] == "Apply")
}

fn has_claim(object: &Object, is_meant: impl Fn(&Value) -> bool) -> bool {
    let claims = |entry: &Value| entry["fieldsV1"].get(CLAIM).is_some() && is_meant(entry);
    object.text().contains(CLAIM) && object.managed_fields().iter().any(claims)
}

/// `entries`, with what we own under the keys of `scope` given to those who claim it, or else to nobody.
pub(crate) fn settled(mut entries: Vec<Value>, scope: &[&str]) -> Vec<Value> {
    let mut ours = Value::Null;
    for entry in entries.iter_mut().filter(|entry| is_our_write(entry)) {
        take(&mut entry["fieldsV1"], scope).into_iter().for_each(|fields| unite(&mut ours, fields));
    }
    for entry in &mut entries {
        let claim = take(&mut entry["fieldsV1"], &[&[CLAIM], scope].concat());
        if let Some(fields) = claim.and_then(|claim| share(&claim[CLAIM], &ours)) {
            unite(&mut entry["fieldsV1"], fields);
        }
    }
    entries.retain(|entry| !entry["fieldsV1"].is_null());
    or_cleared(entries)
}

/// Whether `answer` has every manager that settling `read` leaves. One whose only value a move has removed has no entry
/// afterwards.
pub(crate) fn is_settled_in(read: &Object, answer: &Object) -> bool {
    let now = answer.managed_fields();
    let is_kept = |entry: &Value| {
        now.iter().any(|it| ["manager", "operation", "subresource"].iter().all(|key| it[key] == entry[key]))
    };
    let is_theirs = |entry: &&Value| entry["manager"].as_str().is_some_and(|name| name != FIELD_MANAGER);
    is_pending(read) && settled(read.managed_fields(), &[]).iter().filter(is_theirs).all(is_kept)
}

fn is_our_write(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Update" && entry["subresource"].is_null()
}

/// Takes out the part of `fields` under `keys`, with the way to it. An empty map would own itself, so null is left.
fn take(fields: &mut Value, keys: &[&str]) -> Option<Value> {
    let Some((key, rest)) = keys.split_first() else { return Some(fields.take()) };
    let children = fields.as_object_mut()?;
    let taken = take(children.get_mut(*key)?, rest)?;
    children.retain(|_, child| !child.is_null());
    if children.is_empty() {
        *fields = Value::Null;
    }
    Some(Map::from_iter([((*key).to_owned(), taken)]).into())
}

/// The part of `ours` that `claim` covers. A claim on a value covers all that is in it.
fn share(claim: &Value, ours: &Value) -> Option<Value> {
    let (claimed, owned) = (claim.as_object()?, ours.as_object()?);
    if claimed.is_empty() || owned.is_empty() {
        return Some(ours.clone());
    }
    let shared = claimed.iter().filter_map(|(key, claim)| Some((key.clone(), share(claim, owned.get(key)?)?)));
    Some(shared.collect::<Map<_, _>>()).filter(|it| !it.is_empty()).map(Value::Object)
}
