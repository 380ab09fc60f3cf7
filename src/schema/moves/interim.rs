//! Schemas for the time in which some objects have moved and some have not.

use serde_json::{Value, json};

use super::{Carrier, Route, root};
use crate::{
    model::Version,
    schema::{Segment, types::Type},
};

const RULES: &str = "x-kubernetes-validations";
const SEAL: &str = "this field is being moved by crd-bootstrap";

impl Carrier {
    /// `version`, taking objects in both forms. It must have the fields of both already. Only what speaks of a field
    /// that moves is switched off.
    pub fn open(&self, version: &Version) -> Version {
        let mut schema = self.sealed(version, false).open_api_schema();
        for route in &self.routes {
            for path in [&route.from, route.destination()] {
                loosen_around(&mut schema, path.segments(), route);
            }
            let is_retyped = route.to.is_none() && root(&self.schema).at(&route.from).is_some();
            match place(&mut schema, route.from.segments()) {
                Some(place) if is_retyped => *place = json!({"x-kubernetes-preserve-unknown-fields": true}),
                // It would come back as soon as it had gone.
                Some(Value::Object(keywords)) => drop(keywords.remove("default")),
                _ => {}
            }
        }
        version.clone().with_schema(schema)
    }

    /// `version`, rejecting new values that the target cannot hold, or not. Once that has drained, a last pass finds
    /// every value, and none is acknowledged and then pruned.
    pub fn sealed(&self, version: &Version, is_sealed: bool) -> Version {
        let mut schema = version.open_api_schema();
        for route in &self.routes {
            let kept = root(&self.schema).at(&route.from).map(Type::of);
            let Some(field) =
                place(&mut schema, route.from.segments()).filter(|_| kept.is_none() || route.to.is_none())
            else {
                continue;
            };
            // The server takes no rule on a field without a type, such as one that changes its type in place.
            if kept.is_some() || !field["type"].is_string() {
                let seal = rejecting_all_but(kept);
                let mut parts = field["allOf"].as_array().cloned().unwrap_or_default();
                parts.retain(|part| *part != seal);
                parts.extend(Some(seal).filter(|it| is_sealed && *it != json!({})));
                set_or_remove(field, "allOf", parts);
                continue;
            }
            let message = route.to.iter().fold(SEAL.to_owned(), |text, to| format!("{text}: set {to}"));
            let mut rules = field[RULES].as_array().cloned().unwrap_or_default();
            rules.retain(|rule| !rule["message"].as_str().is_some_and(|it| it.starts_with(SEAL)));
            rules.extend(is_sealed.then(|| json!({"rule": "false", "message": message})));
            set_or_remove(field, RULES, rules);
        }
        version.clone().with_schema(schema)
    }
}

/// Bounds that no value meets. Each applies to one type, and `type` itself would make the server fail on stored values.
fn rejecting_all_but(kept: Option<Type>) -> Value {
    let bounds = [
        (Type::Integer, json!({"minimum": 2, "maximum": 1})),
        (Type::Number, json!({"multipleOf": 1})),
        (Type::String, json!({"minLength": 2, "maxLength": 1})),
        (Type::Array, json!({"minItems": 2, "maxItems": 1})),
        (Type::Object, json!({"minProperties": 2, "maxProperties": 1})),
        (Type::Boolean, json!({"not": {"enum": [true, false]}})),
    ];
    let rejected = bounds.into_iter().filter(|(it, _)| !kept.is_some_and(|kept| kept.includes(*it)));
    Value::Object(rejected.flat_map(|(_, keywords)| keywords.as_object().cloned().unwrap_or_default()).collect())
}

fn loosen_around(schema: &mut Value, path: &[Segment], route: &Route) {
    let (Some((segment, rest)), true) = (path.split_first(), schema.is_object()) else { return };
    let names = own_names(route);
    let speaks_of_it = |text: &str| {
        // CEL spells other names with escapes.
        let is_plain = names.iter().all(|name| name.chars().all(char::is_alphanumeric));
        !is_plain || text.split(|it: char| !it.is_alphanumeric()).any(|word| names.contains(&word))
    };
    let mut rules = schema[RULES].as_array().cloned().unwrap_or_default();
    rules.retain(|it| it["rule"].as_str().is_some_and(|rule| !speaks_of_it(rule) && !compares_whole(rule, path)));
    set_or_remove(schema, RULES, rules);
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    required.retain(|it| !it.as_str().is_some_and(|name| segment.covers(name) && names.contains(&name)));
    set_or_remove(schema, "required", required);
    schema.as_object_mut().into_iter().for_each(|keywords| {
        keywords.retain(|keyword, value| match keyword.as_str() {
            "allOf" | "anyOf" | "oneOf" | "not" => !speaks_of_it(&value.to_string()),
            other => !["minProperties", "maxProperties"].contains(&other),
        });
    });
    place(schema, std::slice::from_ref(segment)).into_iter().for_each(|inside| loosen_around(inside, rest, route));
}

/// The names in its paths from where they part. In place, the last.
fn own_names(route: &Route) -> Vec<&str> {
    let name = |segment: &'_ Segment| matches!(segment, Segment::Field(_));
    let last = route.from.segments().iter().rposition(name).unwrap_or(0);
    let shared = if route.to.is_some() { route.shared_depth() } else { last };
    let segments = [&route.from, route.destination()].into_iter().flat_map(|path| &path.segments()[shared..]);
    segments.filter_map(|it| if let Segment::Field(name) = it { Some(name.as_str()) } else { None }).collect()
}

/// Whether it may hold something around the field unchanged, as `self == oldSelf` and `self.look == oldSelf.look` do.
fn compares_whole(rule: &str, path: &[Segment]) -> bool {
    let is_on_path = |after: &str| match (after.strip_prefix('.'), path.first()) {
        (Some(field), Some(Segment::Field(name))) => field.trim_start_matches('?').starts_with(name.as_str()),
        _ => true,
    };
    rule.split("oldSelf").skip(1).any(is_on_path)
}

/// `None` in a free-form field.
fn place<'a>(schema: &'a mut Value, path: &[Segment]) -> Option<&'a mut Value> {
    let step = |schema: &'a mut Value, segment: &Segment| match segment {
        Segment::Field(name) => schema.get_mut("properties")?.get_mut(name),
        Segment::OtherKeys { .. } => schema.get_mut("additionalProperties"),
        Segment::Items => schema.get_mut("items"),
    };
    path.iter().try_fold(schema, step).filter(|it| it.is_object())
}

fn set_or_remove(schema: &mut Value, keyword: &str, items: Vec<Value>) {
    match schema.as_object_mut() {
        Some(keywords) if items.is_empty() => drop(keywords.remove(keyword)),
        Some(keywords) => drop(keywords.insert(keyword.to_owned(), items.into())),
        None => {}
    }
}
