//! Compares an object as it was read with the server's answer to its rewrite.
//!
//! The comparison works on JSON text and parses only the parts that differ, which keeps it fast and small.

use std::{collections::BTreeMap, fmt};

use serde_json::{Value, json, value::RawValue};

use super::Harm;
use crate::{
    bundle::to_json,
    plan::{Object, managed_fields, schema::Path, units::is_same_amount},
    text::{first_few, pointer_key},
};

/// The server owns the rest of the metadata.
const USERS_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];
/// Below this depth, any difference counts as a loss.
const MAX_DEPTH: usize = 100;

type Fields<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Debug, Default)]
pub(crate) struct Damage {
    /// The keys that lead to each value that is missing or replaced. A list counts as one value.
    lost: Vec<Vec<String>>,
    /// Whether a field manager is missing.
    pub is_wiped: bool,
}

impl Damage {
    pub fn between(read: &Object, answer: &Object) -> Self {
        let mut damage = Self { lost: Vec::new(), is_wiped: !answer.has_managers_of(read) };
        let (read, answer) = (fields(read.raw()), fields(answer.raw()));
        for (key, value) in read.iter().filter(|(key, _)| !["apiVersion", "kind"].contains(&key.as_str())) {
            find_lost(value, answer.get(key).copied(), &mut vec![key.clone()], &mut damage.lost);
        }
        damage
    }

    pub fn harms(&self) -> Vec<Harm> {
        let lost = self.lost.iter().map(|keys| Harm::Lost { path: path(keys), is_status: keys[0] == "status" });
        lost.chain(self.is_wiped.then_some(Harm::Wiped)).collect()
    }

    /// Whether a value outside `.status` is lost.
    pub fn has_lost_values(&self) -> bool {
        self.lost.iter().any(|keys| keys[0] != "status")
    }

    /// Forgets the lost values whose paths `is_accepted` takes.
    pub fn accept_lost_values(&mut self, is_accepted: impl Fn(&str) -> bool) {
        self.lost.retain(|keys| !is_accepted(&path(keys)));
    }

    /// A JSON patch that gives `now` back what `read` had and `answer` lacked. It leaves alone whatever a client has
    /// set since. `None` if nothing is left to put back.
    pub fn repair(&self, read: &Object, answer: &Object, now: &Object) -> Option<Vec<u8>> {
        let [was, answered, is] = [read, answer, now].map(Object::to_value);
        let pointers = self.lost.iter().filter(|keys| keys[0] != "status").map(|keys| pointer(keys));
        let still_lost = pointers.filter(|it| is.pointer(it) == answered.pointer(it));
        let mut operations: Vec<Value> =
            still_lost.map(|it| json!({"op": "add", "value": was.pointer(&it), "path": it})).collect();
        // A write of values makes us their owner, so the owners go back in a write of their own.
        if operations.is_empty() && (!now.has_managers_of(read) || now.is_managed_by_us() && !read.is_managed_by_us()) {
            let entries = managed_fields::restored(read.managed_fields(), now.managed_fields());
            operations.push(json!({"op": "add", "path": "/metadata/managedFields", "value": entries}));
        }
        let condition = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": now.resource_version()});
        (!operations.is_empty()).then(|| to_json(&[vec![condition], operations].concat()))
    }
}

/// ".spec.size and its managedFields".
impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let owners = self.is_wiped.then(|| "its managedFields".to_owned());
        let parts: Vec<String> = self.lost.iter().map(|keys| path(keys)).chain(owners).collect();
        f.write_str(&first_few(&parts, parts.len()))
    }
}

/// Whether some value of `old` appears nowhere in `converted`. A webhook that loses values shows itself here first.
pub(crate) fn has_untraced_value(old: &Object, converted: &Object) -> bool {
    fn is_untraced(value: &RawValue, converted: &str, depth: usize) -> bool {
        let inside = |value: &RawValue| depth < MAX_DEPTH && is_untraced(value, converted, depth + 1);
        match value.get().as_bytes().first() {
            Some(b'{') => fields(value).into_values().any(inside),
            Some(b'[') => items(value).into_iter().any(inside),
            _ => !is_empty(value, depth) && !converted.contains(value.get()),
        }
    }
    let content = |object| {
        let mut all = fields(Object::raw(object));
        all.retain(|key, _| !["apiVersion", "kind", "metadata", "status"].contains(&key.as_str()));
        all.into_values()
    };
    let converted: String = content(converted).map(RawValue::get).collect();
    content(old).any(|value| is_untraced(value, &converted, 0))
}

fn find_lost(read: &RawValue, answer: Option<&RawValue>, keys: &mut Vec<String>, lost: &mut Vec<Vec<String>>) {
    if answer.is_some_and(|answer| answer.get() == read.get()) || is_empty(read, keys.len()) {
        return;
    }
    let Some(answer) = answer.filter(|_| keys.len() < MAX_DEPTH) else { return lost.push(keys.clone()) };
    let is_kept = match (read.get().as_bytes().first(), answer.get().as_bytes().first()) {
        (Some(b'{'), Some(b'{')) => {
            let answer = fields(answer);
            for (key, value) in fields(read) {
                let is_exempt = match keys.as_slice() {
                    [top] if top == "metadata" => !USERS_METADATA.contains(&key.as_str()),
                    // Webhooks record each write in annotations, with the time or the user.
                    [top, field] if top == "metadata" && field == "annotations" => answer.contains_key(&key),
                    _ => false,
                };
                if !is_exempt {
                    let answer = answer.get(&key).copied();
                    keys.push(key);
                    find_lost(value, answer, keys, lost);
                    keys.pop();
                }
            }
            true
        }
        (Some(b'['), Some(b'[')) => keeps_items(items(read), items(answer), keys),
        _ => is_same_scalar(read, answer),
    };
    if !is_kept {
        lost.push(keys.clone());
    }
}

/// Whether each item has one of its own in `answer`, in any order.
fn keeps_items(read: Vec<&RawValue>, answer: Vec<&RawValue>, keys: &mut Vec<String>) -> bool {
    let mut unmatched: BTreeMap<&str, usize> = BTreeMap::new();
    answer.iter().for_each(|item| *unmatched.entry(item.get()).or_default() += 1);
    let mut take = |item: &RawValue| unmatched.get_mut(item.get()).filter(|left| **left > 0).map(|left| *left -= 1);
    // Equal items pair up first, so that a smaller item cannot take the partner of a larger one.
    let changed: Vec<&RawValue> = read.into_iter().filter(|item| take(item).is_none()).collect();
    let mut candidates: Vec<&RawValue> = answer.into_iter().filter(|item| take(item).is_some()).collect();
    keys.push(String::new());
    let is_kept = changed.into_iter().filter(|item| !is_empty(item, 0)).all(|item| {
        let partner = candidates.iter().position(|candidate| {
            let mut lost = Vec::new();
            find_lost(item, Some(candidate), keys, &mut lost);
            lost.is_empty()
        });
        partner.map(|index| candidates.remove(index)).is_some()
    });
    keys.pop();
    is_kept
}

/// Zero and false are values, not empty ones.
fn is_empty(value: &RawValue, depth: usize) -> bool {
    let inside = |value: &RawValue| depth < MAX_DEPTH && is_empty(value, depth + 1);
    match value.get().as_bytes().first() {
        Some(b'{') => fields(value).into_values().all(inside),
        Some(b'[') => items(value).into_iter().all(inside),
        _ => ["null", r#""""#].contains(&value.get()),
    }
}

fn is_same_scalar(read: &RawValue, answer: &RawValue) -> bool {
    let [read, answer] = [read, answer].map(|it| serde_json::from_str(it.get()).unwrap_or(Value::Null));
    is_same_amount(&read, &answer)
}

fn fields(value: &RawValue) -> Fields<'_> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn items(value: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn path(keys: &[String]) -> String {
    Path::of_fields(keys).to_string()
}

fn pointer(keys: &[String]) -> String {
    keys.iter().map(|key| format!("/{}", pointer_key(key))).collect()
}

#[cfg(test)]
mod tests;
