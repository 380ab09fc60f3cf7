//! Which failures the API server excuses in a write that leaves the value as it is.
//!
//! It pairs each value with the stored one by the schema, and excuses a failure if the two are equal. What the schema
//! does not describe cannot be paired, so it never counts as equal, and neither does anything around it.

use std::collections::HashMap;

use serde_json::Value;

use super::{Path, Segment};

/// A value in an object that is written back unchanged.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub schema: &'a Value,
    pub value: &'a Value,
    /// The stored value that the server pairs it with: CEL's `oldSelf`.
    pub old: Option<&'a Value>,
}

/// A place, with the nearest one around it that is paired.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub place: Place<'a>,
    nearest_paired: Place<'a>,
}

/// Every value that `object` has at `path`.
pub(super) fn find<'a>(path: &Path, schema: &'a Value, object: &'a Value) -> Vec<Found<'a>> {
    path.segments().iter().fold(vec![Found::root(schema, object)], |found, segment| {
        let children = |parent: Found<'a>| {
            let places = match segment {
                Segment::Field(name) => parent.place.field(name).into_iter().collect(),
                Segment::OtherKeys { declared } => parent.place.fields(|key| !declared.contains(key)),
                Segment::Items => parent.place.items(),
            };
            places.into_iter().map(move |place| parent.child(place))
        };
        found.into_iter().flat_map(children).collect()
    })
}

impl<'a> Found<'a> {
    pub fn root(schema: &'a Value, object: &'a Value) -> Self {
        let root = Place { schema, value: object, old: Some(object) };
        Self { place: root, nearest_paired: root }
    }

    /// For a create, which pairs nothing.
    pub fn new_object(schema: &'a Value, object: &'a Value) -> Self {
        let root = Place { schema, value: object, old: None };
        Self { place: root, nearest_paired: root }
    }

    pub fn field(self, name: &str) -> Option<Self> {
        Some(self.child(self.place.field(name)?))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.place.items().into_iter().map(move |place| self.child(place))
    }

    pub fn is_excused(&self) -> bool {
        self.nearest_paired.is_unchanged()
    }

    fn child(self, place: Place<'a>) -> Self {
        Self { place, nearest_paired: if place.old.is_some() { place } else { self.nearest_paired } }
    }
}

impl<'a> Place<'a> {
    fn field(self, name: &str) -> Option<Self> {
        let schema = self.schema["properties"].get(name).unwrap_or(&self.schema["additionalProperties"]);
        let old = self.old.and_then(|old| old.get(name)).filter(|_| schema.is_object());
        Some(Self { schema, value: self.value.get(name)?, old })
    }

    fn fields(self, is_wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let keys = self.value.as_object().into_iter().flat_map(|fields| fields.keys());
        keys.filter(|key| is_wanted(key)).filter_map(|key| self.field(key)).collect()
    }

    /// Only those of a map list are paired, each with the first that has its keys.
    fn items(self) -> Vec<Self> {
        let mut by_key = HashMap::new();
        for old in self.old.and_then(Value::as_array).into_iter().flatten() {
            if let Some(key) = self.key_of(old) {
                by_key.entry(key).or_insert(old);
            }
        }
        let old = |value| by_key.get(&self.key_of(value)?).copied();
        let items = self.value.as_array().into_iter().flatten();
        items.map(|value| Self { schema: &self.schema["items"], value, old: old(value) }).collect()
    }

    fn key_of(self, item: &'a Value) -> Option<Vec<&'a Value>> {
        let names = self.schema["x-kubernetes-list-map-keys"].as_array()?;
        names.iter().map(|name| item.get(name.as_str()?)).collect()
    }

    fn is_unchanged(self) -> bool {
        let children = match (self.value, self.old) {
            (Value::Object(new), Some(Value::Object(old))) if new.len() == old.len() => self.fields(|_| true),
            (Value::Array(new), Some(Value::Array(old)))
                if new.len() == old.len() && self.schema["x-kubernetes-list-type"] == "map" =>
            {
                self.items()
            }
            (new, old) => return Some(new) == old,
        };
        children.into_iter().all(Self::is_unchanged)
    }
}
