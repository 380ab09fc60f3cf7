//! One difference between two schemas, and how to tell whether an object is hit by it.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    Path,
    types::Type,
    validation::{Check, compile},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub path: Path,
    /// Follows a version's name: "drops .spec.tint".
    pub summary: String,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Loses(Loss),
    Rejects(Constraint),
    ChangesDefault,
    /// It may matter, and no look at an object here can say.
    Unknown,
}

/// Which values would be lost.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Loss {
    /// All but the old default, which nobody chose.
    Pruned {
        default: Option<Value>,
    },
    /// Maps with any key, directly or inside lists.
    Emptied,
    Null,
    NotOfType(Type),
}

/// What values must now satisfy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constraint {
    /// A JSON Schema with only the tightened keyword.
    Schema(Value),
    /// With no keys, by the whole item.
    UniqueBy(Vec<String>),
    NotNull,
}

/// A change, made ready to be tried on many objects.
pub(crate) struct Detector {
    pub change: Change,
    validator: Option<Check>,
}

impl Change {
    pub fn is_loss(&self) -> bool {
        matches!(self.effect, Effect::Loses(_))
    }

    /// Whether values vanish from reads, unlike those that only have the wrong type.
    pub fn is_pruning(&self) -> bool {
        matches!(self.effect, Effect::Loses(Loss::Pruned { .. } | Loss::Emptied | Loss::Null))
    }
}

impl Detector {
    pub fn new(mut change: Change) -> Self {
        let mut validator = None;
        if let Effect::Rejects(Constraint::Schema(schema)) = &change.effect {
            validator = compile(schema);
            if validator.is_none() {
                change.effect = Effect::Unknown;
            }
        }
        Self { change, validator }
    }

    /// Whether a look at the objects can tell anything.
    pub fn is_decidable(&self) -> bool {
        matches!(self.change.effect, Effect::Loses(_) | Effect::Rejects(_))
    }

    pub fn hits(&self, object: &Value) -> bool {
        self.change.path.any(object, |value| match &self.change.effect {
            Effect::Loses(Loss::Pruned { default }) => default.as_ref() != Some(value),
            Effect::Loses(Loss::Emptied) => has_keys(value),
            Effect::Loses(Loss::Null) | Effect::Rejects(Constraint::NotNull) => value.is_null(),
            Effect::Loses(Loss::NotOfType(wanted)) => !wanted.accepts(value),
            Effect::Rejects(Constraint::UniqueBy(keys)) => has_duplicates(value, keys),
            Effect::Rejects(Constraint::Schema(_)) => self.validator.as_ref().is_some_and(|is_valid| !is_valid(value)),
            Effect::ChangesDefault | Effect::Unknown => false,
        })
    }
}

fn has_keys(value: &Value) -> bool {
    match value {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => items.iter().any(has_keys),
        _ => false,
    }
}

fn has_duplicates(list: &Value, keys: &[String]) -> bool {
    let mut seen = HashSet::new();
    let mut items = list.as_array().into_iter().flatten();
    !items
        .all(|item| seen.insert(if keys.is_empty() { vec![item] } else { keys.iter().map(|key| &item[key]).collect() }))
}
