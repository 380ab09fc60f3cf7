//! Walks two schemas side by side, and finds the values that the new one would prune or mistype.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Constraint, Effect, Loss, Node, Path, SchemaChange, Segment, keywords, types::Type};

/// The fields of `ObjectMeta`.
pub const OBJECT_META: &[&str] = &[
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(super) fn changes(old: Node<'_>, new: Node<'_>) -> Vec<SchemaChange> {
    changes_at(&Path::default(), old, new)
}

pub(super) fn changes_at(path: &Path, old: Node<'_>, new: Node<'_>) -> Vec<SchemaChange> {
    let mut walk = Walk { changes: Vec::new() };
    walk.compare(path, old, new);
    walk.changes
}

struct Walk {
    changes: Vec<SchemaChange>,
}

impl Walk {
    fn compare(&mut self, path: &Path, old: Node<'_>, new: Node<'_>) {
        if new.takes_anything() {
            return;
        }
        if !old.has_schema() && !new.has_schema() {
            // Under `additionalProperties: true` scalars and lists are kept, and maps emptied.
            if old.takes_anything() {
                self.add(path, format!("drops the fields inside {path}"), Effect::Loses(Loss::Emptied));
            }
            return;
        }
        let (old_type, new_type) = (Type::of(old), Type::of(new));
        if !new_type.includes(old_type) {
            let summary = format!("changes {path} from {old_type} to {new_type}");
            self.add(path, summary, Effect::Loses(Loss::NotOfType(new_type)));
        }
        if old.keeps_null() && !new.keeps_null() && *path != Path::default() {
            // In a list a null is not pruned: it is defaulted, or invalid.
            let stays = path.ends_in_items() && new.get("default").is_null();
            let effect = if stays { Effect::Rejects(Constraint::NotNull) } else { Effect::Loses(Loss::Null) };
            self.add(path, format!("stops accepting null in {path}"), effect);
        }
        self.changes.extend(keywords::compare(path, old, new));
        let both_hold = |kind: Type| old_type.includes(kind) && new_type.includes(kind);
        if both_hold(Type::Object) {
            self.fields(path, old, new);
        }
        if both_hold(Type::Array) {
            self.compare(&path.join(Segment::Items), old.items(), new.items());
        }
    }

    fn fields(&mut self, path: &Path, old: Node<'_>, new: Node<'_>) {
        let declared: BTreeSet<String> = old.field_names().chain(new.field_names()).cloned().collect();
        let pruned = |old: Node<'_>| Effect::Loses(Loss::Pruned { default: old.default_value() });
        for name in &declared {
            let path = path.join(Segment::Field(name.clone()));
            match (old.field(name), new.field(name)) {
                // Whatever a schema says of the top-level metadata, the server owns its shape.
                (Some(old), Some(new)) if path.to_string() == ".metadata" => self.object_name(&path, old, new),
                (Some(old), Some(new)) => self.compare(&path, old, new),
                (Some(old), None) => self.add(&path, format!("drops {path}"), pruned(old)),
                (None, Some(new)) if !new.get("default").is_null() => {
                    let summary = format!("adds {path} with the default {}", new.get("default"));
                    self.add(&path, summary, Effect::AddsDefault);
                }
                (None, _) => {}
            }
        }
        let others = path.join(Segment::OtherKeys { declared });
        match (old.other_keys(), new.other_keys()) {
            (Some(old), Some(new)) => self.compare(&others, old, new),
            (Some(old), None) => self.add(&others, format!("drops the undeclared fields of {path}"), pruned(old)),
            (None, _) => {}
        }
        if new.is_resource && !old.is_resource {
            self.embedded(path, old);
        }
    }

    /// Only `name` and `generateName` can be constrained.
    fn object_name(&mut self, path: &Path, old: Node<'_>, new: Node<'_>) {
        for name in ["name", "generateName"] {
            if let (Some(old), Some(new)) = (old.field(name), new.field(name)) {
                self.changes.extend(keywords::compare(&path.join(Segment::Field(name.into())), old, new));
            }
        }
    }

    fn embedded(&mut self, path: &Path, old: Node<'_>) {
        self.add(path, format!("makes {path} an embedded resource"), Effect::Rejects(Constraint::EmbeddedResource));
        if old.field("metadata").is_some() {
            let metadata = path.join(Segment::Field("metadata".into()));
            let others =
                metadata.join(Segment::OtherKeys { declared: OBJECT_META.iter().map(|&it| it.into()).collect() });
            let summary = format!("drops the fields of {metadata} that are not Kubernetes metadata");
            self.add(&others, summary, Effect::Loses(Loss::Pruned { default: None }));
        }
    }

    fn add(&mut self, path: &Path, summary: String, effect: Effect) {
        self.changes.push(SchemaChange { path: path.clone(), summary, effect });
    }
}

/// `value` with the defaults inside it filled in, as the server would return it.
pub fn defaulted(value: Value, schema: &Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| defaulted(item, &schema["items"])).collect(),
        Value::Object(mut fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            let fill = |(name, value): (String, Value)| {
                let value =
                    defaulted(value, schema["properties"].get(&name).unwrap_or(&schema["additionalProperties"]));
                (name, value)
            };
            fields.into_iter().map(fill).collect()
        }
        scalar => scalar,
    }
}
