//! Compares an object as it was read with the server's answer to its rewrite.
//!
//! The comparison works on JSON text and parses only the parts that differ, which keeps it fast and small.

mod compare;
mod marks;

use std::{collections::BTreeMap, fmt};

use serde_json::{json, value::RawValue};

use self::compare::Comparison;
pub(crate) use self::marks::{Echoes, Replacement};
use super::Harm;
use crate::{
    model::{Object, handover, managed_fields, pointer, setting_patch},
    schema::Path,
    text::first_few,
};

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
    /// With no schema to say which lists have an order, none is taken to.
    pub fn between(read: &Object, answer: &Object) -> Self {
        Self::under(&|_| false, read, answer)
    }

    /// `is_ordered` takes the keys that lead to a list, with an empty one for each list around it.
    pub(super) fn under(is_ordered: &dyn Fn(&[String]) -> bool, read: &Object, answer: &Object) -> Self {
        let lost = Comparison::new(is_ordered).lost(read.raw(), answer.raw());
        Self { lost, is_wiped: !answer.has_managers_of(read) && !handover::is_settled_in(read, answer) }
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
        let still_lost = pointers.filter(|it| it.resolve(&is).ok() == it.resolve(&answered).ok());
        let mut fields: Vec<_> = still_lost.map(|it| (it.clone(), json!(it.resolve(&was).ok()))).collect();
        // A write of values makes us their owner, so the owners go back in a write of their own.
        if fields.is_empty() && (!now.has_managers_of(read) || now.is_managed_by_us() && !read.is_managed_by_us()) {
            let entries = managed_fields::restored(read.managed_fields(), now.managed_fields());
            fields.push((pointer(&["metadata", "managedFields"]), entries.into()));
        }
        (!fields.is_empty()).then(|| setting_patch(Some(now.resource_version()), fields))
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

/// Whether some value of `old` appears nowhere in `converted`, or a list's items only in another order. A webhook that
/// loses values shows itself here first.
pub(crate) fn has_untraced_value(old: &Object, converted: &Object) -> bool {
    fn is_untraced(value: &RawValue, converted: &str, depth: usize) -> bool {
        let inside = |value: &RawValue| depth < MAX_DEPTH && is_untraced(value, converted, depth + 1);
        let is_there = |value: &RawValue| converted.contains(value.get());
        match value.get().as_bytes() {
            [b'{', b'"', ..] => fields(value).into_values().any(inside),
            [b'[', next, ..] if *next != b']' => {
                let items = items(value);
                let is_reordered = || items.len() > 1 && items.iter().all(|it| is_there(it)) && !is_there(value);
                items.iter().any(|it| inside(it)) || is_reordered()
            }
            text => text != b"null" && !is_there(value),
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

fn fields(value: &RawValue) -> Fields<'_> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn items(value: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn path(keys: &[String]) -> String {
    Path::of_fields(keys).to_string()
}

#[cfg(test)]
mod tests;
