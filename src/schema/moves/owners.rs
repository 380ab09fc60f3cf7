//! What a move means for the `fieldsV1` of a managedFields entry.

use serde_json::{Map, Value, json};

use super::Route;
use crate::{model::managed_fields::unite, schema::Segment};

impl Route {
    /// What the owner of `fields` must get back after the move: its own at both ends, and `to` where it had `from`.
    pub fn claim(&self, fields: &Value) -> Option<Value> {
        let mut claim = Value::Null;
        let parts =
            [along(fields, self.from.segments()), along(fields, self.destination().segments()), self.moved(fields, 0)];
        parts.into_iter().flatten().for_each(|part| unite(&mut claim, part));
        Some(claim).filter(|it| !it.is_null())
    }

    /// The part of `fields` that names `from`.
    pub(super) fn source_in(&self, fields: &Value) -> Option<Value> {
        along(fields, self.from.segments())
    }

    fn moved(&self, fields: &Value, depth: usize) -> Option<Value> {
        let (from, to) = (self.from.segments(), self.destination().segments());
        if depth < self.shared_depth() && !is_leaf(fields) {
            return children(fields, &from[depth], |child| self.moved(child, depth + 1));
        }
        // Its owner has all of a list or a map that is atomic, and so `to` as well.
        along(fields, &from[depth..]).filter(|_| depth == self.shared_depth())?;
        let inside = |fields: &Value, segment: &Segment| fields.get(format!("f:{}", name(segment)?)).cloned();
        // A value that stays as it is keeps the owners of its parts.
        let parts = from[depth..].iter().try_fold(fields.clone(), |it, segment| inside(&it, segment));
        let parts = parts.filter(|_| self.declared.value.is_none()).unwrap_or(json!({}));
        to[depth..].iter().try_rfold(parts, |inside, segment| Some(json!({format!("f:{}", name(segment)?): inside})))
    }
}

/// The part of `fields` that is on or under `path`, or holds it as a whole.
fn along(fields: &Value, path: &[Segment]) -> Option<Value> {
    match path.split_first() {
        Some((segment, rest)) if !is_leaf(fields) => children(fields, segment, |child| along(child, rest)),
        _ => Some(fields.clone()),
    }
}

fn children(fields: &Value, segment: &Segment, map: impl Fn(&Value) -> Option<Value>) -> Option<Value> {
    let is_on_path =
        |key: &str| key.strip_prefix("f:").map_or(*segment == Segment::Items && key != ".", |it| segment.covers(it));
    let on_path = fields.as_object()?.iter().filter(|(key, _)| is_on_path(key));
    let mapped: Map<String, Value> = on_path.filter_map(|(key, child)| Some((key.clone(), map(child)?))).collect();
    (!mapped.is_empty()).then(|| mapped.into())
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_some_and(Map::is_empty)
}

fn name(segment: &Segment) -> Option<&str> {
    if let Segment::Field(name) = segment { Some(name) } else { None }
}
