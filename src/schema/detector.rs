//! Tells what one change does to one object.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::{
    Constraint, Effect, Loss, NumberFormat, Path, SchemaChange, Schemas,
    ratchet::{self, Found, Place},
    scale, validation,
};

/// A change, made ready to be tried on many objects.
pub(crate) struct Detector {
    pub change: SchemaChange,
    pub schemas: Arc<Schemas>,
    /// Compiled when the first value is met, which most changes never do.
    check: OnceLock<Check>,
    /// The same check under the installed schema. An object that already fails it is not counted against the change.
    before: Option<Box<Detector>>,
}

/// Takes a value and the object's remaining CEL budget. `Hit` is a failure that ratcheting may excuse.
type Check = Box<dyn Fn(Place<'_>, &mut u64) -> Option<Impact> + Send + Sync>;

/// From mild to grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Impact {
    NotEvaluated,
    /// A value is lost, becomes invalid or has another default.
    Hit,
    /// Server-side apply fails, and any other write wipes managedFields.
    BreaksApply,
    /// Even a write that changes nothing is rejected.
    TakesNoWrite,
}

/// A stored object, with a cache of how it reads under each new schema.
pub(crate) struct Candidate {
    stored: Value,
    as_read: Vec<(Arc<Schemas>, Value)>,
}

/// The server's limit on all the CEL rules of one object, given here to each.
pub(super) const MAX_COST_OF_AN_OBJECT: u64 = 10_000_000;

impl Candidate {
    pub fn new(stored: Value) -> Self {
        Self { stored, as_read: Vec::new() }
    }

    fn under(&mut self, schemas: &Arc<Schemas>) -> &Value {
        let index = self.as_read.iter().position(|(known, _)| Arc::ptr_eq(known, schemas)).unwrap_or_else(|| {
            self.as_read.push((schemas.clone(), schemas.read(&self.stored)));
            self.as_read.len() - 1
        });
        &self.as_read[index].1
    }
}

impl Detector {
    pub fn new(change: SchemaChange, schemas: Arc<Schemas>) -> Self {
        Self { change, schemas, check: OnceLock::new(), before: None }
    }

    pub fn unless_so_under(self, installed: Arc<Schemas>) -> Self {
        Self { before: Some(Box::new(Self::new(self.change.clone(), installed))), ..self }
    }

    /// Whether the stored objects can show if the change hurts them.
    pub fn is_decidable(&self) -> bool {
        !matches!(self.change.effect, Effect::AddsDefault | Effect::Unknown)
    }

    /// Whether the schemas alone show that it may end in `Impact::BreaksApply`.
    pub fn could_break_apply(&self) -> bool {
        match &self.change.effect {
            Effect::Loses(Loss::NotOfType(_)) => true,
            Effect::Rejects(Constraint::UniqueBy(keys)) if keys.is_empty() => {
                let items = self.schemas.new_node(&self.change.path).map(|list| list.items());
                items.is_some_and(|items| items.get("type") == "object" || items.get("type") == "array")
            }
            _ => false,
        }
    }

    /// Whether the schemas alone show that any object which fails it would take no write.
    pub fn is_never_ratcheted(&self) -> bool {
        match &self.change.effect {
            Effect::Rejects(Constraint::Cel { rule, .. }) if rule.contains("oldSelf") => true,
            Effect::Rejects(Constraint::EmbeddedResource | Constraint::Replicas | Constraint::Selector) => true,
            Effect::Rejects(_) => self.is_at_top(),
            _ => false,
        }
    }

    pub fn impact(&self, object: &mut Candidate) -> Option<Impact> {
        let (path, stored) = (&self.change.path, &object.stored);
        let is_hit = match &self.change.effect {
            Effect::Loses(Loss::Pruned { default }) => path.any(stored, |value| default.as_ref() != Some(value)),
            Effect::Loses(Loss::Emptied) => path.any(stored, has_keys),
            Effect::Loses(Loss::Null) => path.any(stored, Value::is_null),
            Effect::Loses(Loss::NotOfType(wanted)) => {
                return path.any(stored, |value| !wanted.accepts(value)).then_some(Impact::BreaksApply);
            }
            Effect::Rejects(constraint) => {
                let found = ratchet::find(path, &self.schemas.new, object.under(&self.schemas));
                let mut budget = MAX_COST_OF_AN_OBJECT;
                let impact = found.iter().filter_map(|found| self.judge(constraint, found, &mut budget)).max();
                return impact.filter(|it| self.before.as_ref().and_then(|before| before.impact(object)) < Some(*it));
            }
            Effect::ChangesDefault { old } => leaves_to_default(stored, path, old),
            Effect::AddsDefault | Effect::Unknown => false,
        };
        is_hit.then_some(Impact::Hit)
    }

    pub(super) fn judge(&self, constraint: &Constraint, found: &Found<'_>, budget: &mut u64) -> Option<Impact> {
        let value = found.place.value;
        let lacks = |name: &str| value.is_object() && value.get(name).is_none();
        let fails = match constraint {
            Constraint::UniqueBy(keys) => return list_impact(value, keys),
            Constraint::EmbeddedResource => {
                let metadata = has_keys(&value["metadata"]).then_some(Impact::NotEvaluated);
                return (lacks("apiVersion") || lacks("kind")).then_some(Impact::TakesNoWrite).or(metadata);
            }
            Constraint::Range(format) => match self.schemas.minor {
                Some(minor) => minor >= NumberFormat::ENFORCED_FROM && format.excludes(value),
                None => return format.excludes(value).then_some(Impact::NotEvaluated),
            },
            Constraint::Replicas => return (!scale::is_replica_count(value)).then_some(Impact::TakesNoWrite),
            Constraint::Selector => return (!value.is_string()).then_some(Impact::TakesNoWrite),
            Constraint::Required(name) => lacks(name),
            Constraint::NotNull => value.is_null(),
            Constraint::Schema(_) | Constraint::Cel { .. } => {
                match self.check.get_or_init(|| compile(constraint, found.place.schema, self.schemas.minor))(
                    found.place,
                    budget,
                ) {
                    Some(Impact::Hit) => true,
                    other => return other,
                }
            }
        };
        fails.then(|| if found.is_excused() && !self.is_at_top() { Impact::Hit } else { Impact::TakesNoWrite })
    }

    /// The server never ratchets a failure at these paths.
    fn is_at_top(&self) -> bool {
        [".", ".apiVersion", ".kind"].contains(&self.change.path.text().as_str())
    }
}

#[cfg_attr(not(feature = "cel"), expect(unused_variables, reason = "only CEL is typed by the schema"))]
fn compile(constraint: &Constraint, schema: &Value, minor: Option<u32>) -> Check {
    let check: Option<Check> = match constraint {
        Constraint::Schema(keywords) => validation::compile(keywords, minor).map(|is_valid| -> Check {
            Box::new(move |place, _| {
                is_valid(place.value).map_or(Some(Impact::NotEvaluated), |it| (!it).then_some(Impact::Hit))
            })
        }),
        #[cfg(feature = "cel")]
        Constraint::Cel { rule, is_old_self_optional } => {
            super::cel::Program::compile(rule, *is_old_self_optional, schema)
                .map(|program| -> Check { Box::new(move |place, budget| program.evaluate(place, budget)) })
        }
        _ => None,
    };
    check.unwrap_or_else(|| Box::new(|_, _| Some(Impact::NotEvaluated)))
}

fn has_keys(value: &Value) -> bool {
    match value {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => items.iter().any(has_keys),
        _ => false,
    }
}

/// Duplicates are always ratcheted. Field management takes only scalars for the items of a set.
fn list_impact(list: &Value, keys: &[String]) -> Option<Impact> {
    let (items, mut seen) = (list.as_array()?, HashSet::new());
    if keys.is_empty() && items.iter().any(|item| item.is_object() || item.is_array()) {
        return Some(Impact::BreaksApply);
    }
    let is_new = |item| seen.insert(identity(item, keys));
    (!items.iter().all(is_new)).then_some(Impact::Hit)
}

fn identity<'a>(item: &'a Value, keys: &[String]) -> Vec<&'a Value> {
    if keys.is_empty() { vec![item] } else { keys.iter().map(|key| &item[key]).collect() }
}

/// A read shows the old default as if it were stored. A field manager proves that it is stored, except in a list or a
/// map, where the manager may own another item.
fn leaves_to_default(object: &Value, path: &Path, old: &Value) -> bool {
    if old.is_null() {
        return path.split_field().is_some_and(|(parent, name)| parent.any(object, |it| it.get(name).is_none()));
    }
    let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    path.any(object, |value| value == old)
        && !(path.is_single() && entries.any(|entry| path.is_owned(&entry["fieldsV1"], false)))
}
