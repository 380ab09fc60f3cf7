//! Compares what one stored object shows under two schemas.

use std::collections::HashMap;

use serde_json::Value;

use super::{Impact, Node, Path, Schemas, Segment, Side, Validator, Violation, schemas::pruned};
use crate::model::hash;

pub(crate) struct Readings {
    forward: Schemas,
    backward: Schemas,
    validator: Validator,
    places: Places,
}

/// One scalar of an object, small enough to keep for every object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fingerprint {
    /// An index into `Places`.
    pub place: u32,
    hash: u32,
}

/// The places in the schema at which values have been seen, each with those inside it. The first is the root.
struct Places(Vec<(Path, HashMap<String, u32>)>);

impl Readings {
    pub fn new(old: Side<'_>, new: Side<'_>) -> Self {
        let (forward, backward) = (Schemas::of(old, new), Schemas::of(new, old));
        Self { forward, backward, validator: Validator::new(new, None), places: Places(vec![<_>::default()]) }
    }

    /// The scalars outside metadata and status that the new schema has a place for, in order.
    pub fn fingerprints(&mut self, object: &Value) -> Vec<Fingerprint> {
        let (root, mut found) = (self.forward.roots()[1], Vec::new());
        let mut kept = pruned(object, root);
        if let Some(fields) = kept.as_object_mut() {
            fields.retain(|name, _| !["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()));
        }
        self.places.walk(&kept, root, (0, 0), &mut found);
        found.sort_unstable();
        found
    }

    pub fn path_of(&self, value: Fingerprint) -> &Path {
        &self.places.0[value.place as usize].0
    }

    /// The violations that block writes and that a read under the old schema could not predict: that schema hid a
    /// stored value, or showed a default that was never stored.
    pub fn surprises(&self, object: &Value) -> Vec<Violation> {
        let (shown, foreseen) = (self.forward.read(object), self.forward.read(&self.backward.read(object)));
        if shown == foreseen {
            return Vec::new();
        }
        let (mut violations, known) = (self.validator.violations(&shown), self.validator.violations(&foreseen));
        violations.retain(|it| it.impact >= Impact::BreaksApply && !known.contains(it));
        violations
    }
}

impl Places {
    /// `trail` is a hash of the keys and indices that lead to `value`.
    fn walk(&mut self, value: &Value, node: Node<'_>, (place, trail): (u32, u64), found: &mut Vec<Fingerprint>) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                for (name, value) in fields {
                    let is_declared = node.get("properties").get(name).is_some();
                    let place = match is_declared {
                        true => self.inside(place, name, || Segment::Field(name.clone())),
                        false if node.has_schema() => self.inside(place, "*", || Segment::OtherKeys {
                            declared: node.field_names().cloned().collect(),
                        }),
                        false => place,
                    };
                    if let Some(node) = node.field(name) {
                        self.walk(value, node, (place, hash((trail, name))), found);
                    }
                }
            }
            Value::Array(items) => {
                let place = if node.has_schema() { self.inside(place, "[*]", || Segment::Items) } else { place };
                for (index, item) in items.iter().enumerate() {
                    self.walk(item, node.items(), (place, hash((trail, index))), found);
                }
            }
            scalar => found.push(Fingerprint { place, hash: hash((trail, scalar)) as u32 }),
        }
    }

    fn inside(&mut self, place: u32, key: &str, segment: impl FnOnce() -> Segment) -> u32 {
        let next = self.0.len() as u32;
        let (path, inside) = &mut self.0[place as usize];
        if let Some(known) = inside.get(key) {
            return *known;
        }
        inside.insert(key.to_owned(), next);
        let path = path.join(segment());
        self.0.push((path, HashMap::new()));
        next
    }
}
