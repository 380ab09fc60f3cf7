//! Makes a schema keep every value that other schemas keep.

use std::{collections::BTreeSet, sync::Arc};

use jsonptr::Token;
use serde_json::{Value, json};

use super::{Path, Side};
use crate::model::Version;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// `base`, with its own rules, pruning nothing that any of `others` keeps. Where types differ, `base` wins.
pub fn widened<'a>(base: &Version, others: impl IntoIterator<Item = &'a Version>) -> Version {
    let mut others = others.into_iter().filter(|other| other.schema != base.schema).peekable();
    if others.peek().is_none() {
        return base.clone();
    }
    let mut schema = base.open_api_schema();
    others.for_each(|other| widen(&mut schema, &other.open_api_schema(), true));
    base.clone().with_schema(schema)
}

/// `base`, keeping what clients have written under `other`. The fields that this adds take any value, because etcd may
/// hold older ones of another type there.
pub fn keeping_values(base: &Version, other: &Version) -> Version {
    fn loosen(wide: &mut Value, base: &Value) {
        for (name, field) in wide.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            match base["properties"].get(name) {
                Some(known) => loosen(field, known),
                None => *field = json!({PRESERVE: true, "nullable": true}),
            }
        }
        for keyword in ["items", "additionalProperties"] {
            wide.get_mut(keyword).into_iter().for_each(|inside| loosen(inside, &base[keyword]));
        }
    }
    let wide = widened(base, [other]);
    if wide == *base {
        return wide;
    }
    let mut schema = wide.open_api_schema();
    loosen(&mut schema, &base.open_api_schema());
    wide.with_schema(schema)
}

/// `version` with no default at any of `paths`, and no need for a value there. A list's key keeps its default, because
/// the server insists.
pub fn without_defaults_at<'a>(version: &Version, paths: impl Iterator<Item = &'a Path>) -> Version {
    let mut schema = version.open_api_schema();
    for pointer in paths.filter_map(Path::schema_pointer) {
        let Some((parent, name)) = pointer.rsplit_once("/properties/") else { continue };
        let is_field = |it: &Value| it.as_str().is_some_and(|it| Token::new(it).encoded() == name);
        let list = parent.strip_suffix("/items").and_then(|list| schema.pointer(list));
        if list.and_then(|it| it["x-kubernetes-list-map-keys"].as_array()).is_some_and(|it| it.iter().any(is_field)) {
            continue;
        }
        schema.pointer_mut(&pointer).and_then(Value::as_object_mut).map(|keywords| keywords.remove("default"));
        if let Some(Value::Array(required)) = schema.pointer_mut(&format!("{parent}/required")) {
            required.retain(|it| !is_field(it));
        }
    }
    version.clone().with_schema(schema)
}

/// Removes `keyword` from `schema` and from every schema inside it.
pub fn strip(schema: &mut Value, keyword: &str) {
    schema.as_object_mut().map(|keywords| keywords.remove(keyword));
    children(schema).for_each(|child| strip(child, keyword));
}

/// `version` with only the defaults that the server insists on: those of a list's keys.
pub fn without_defaults(version: &Version) -> Version {
    fn clear(schema: &mut Value) {
        let keys = key_pointers(schema).into_iter();
        let kept: Vec<(String, Value)> =
            keys.filter_map(|it| Some((it.clone(), schema.pointer(&it)?.clone()))).collect();
        schema.as_object_mut().map(|keywords| keywords.remove("default"));
        children(schema).for_each(clear);
        for (pointer, key) in kept {
            schema.pointer_mut(&pointer).into_iter().for_each(|place| *place = key.clone());
        }
    }
    let mut schema = version.open_api_schema();
    clear(&mut schema);
    version.clone().with_schema(schema)
}

/// `version`, taking any value of the right type. The server insists that a list's keys are required.
pub fn without_validation(version: &Version) -> Version {
    const KEYWORDS: &str = "allOf anyOf enum exclusiveMaximum exclusiveMinimum format maxItems maxLength maxProperties \
        maximum minItems minLength minProperties minimum multipleOf not oneOf pattern required x-kubernetes-validations";
    fn require_keys(schema: &mut Value) {
        if let Some(keys) = schema.get("x-kubernetes-list-map-keys").cloned() {
            schema["items"]["required"] = keys;
        }
        children(schema).for_each(require_keys);
    }
    let mut schema = version.open_api_schema();
    KEYWORDS.split_whitespace().for_each(|keyword| strip(&mut schema, keyword));
    require_keys(&mut schema);
    version.clone().with_schema(schema)
}

/// The places in the schema of `version` that keep unknown fields, as JSON pointers.
pub fn preserving_places(version: &Version) -> BTreeSet<String> {
    fn find(schema: &Value, pointer: String, found: &mut BTreeSet<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            find(field, format!("{pointer}/properties/{}", Token::new(name).encoded()), found);
        }
        for keyword in ["items", "additionalProperties"].into_iter().filter(|it| schema[it].is_object()) {
            find(&schema[keyword], format!("{pointer}/{keyword}"), found);
        }
        found.extend((schema[PRESERVE] == true).then_some(pointer));
    }
    let mut found = BTreeSet::new();
    find(&version.open_api_schema(), String::new(), &mut found);
    found
}

/// `version`, keeping unknown fields at none but `places`.
pub fn preserving_only(version: &Version, places: &BTreeSet<String>) -> Version {
    let (mut schema, others) = (version.open_api_schema(), &preserving_places(version) - places);
    for pointer in &others {
        schema.pointer_mut(pointer).and_then(Value::as_object_mut).map(|keywords| keywords.remove(PRESERVE));
    }
    if others.is_empty() { version.clone() } else { version.clone().with_schema(schema) }
}

/// Each CEL rule of a version, with its fixed message if it has one.
pub fn validation_rules(side: Side<'_>) -> Vec<(String, Option<String>)> {
    fn collect(schema: &mut Value, found: &mut Vec<(String, Option<String>)>) {
        for entry in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
            let [rule, message] = ["rule", "message"].map(|key| entry[key].as_str().map(|it| it.trim().to_owned()));
            found.extend(rule.map(|rule| (rule, message)));
        }
        children(schema).for_each(|child| collect(child, found));
    }
    let mut found = Vec::new();
    collect(Arc::make_mut(&mut side.schema()), &mut found);
    found
}

fn widen(base: &mut Value, other: &Value, is_root: bool) {
    if !base.is_object() || !other.is_object() {
        return;
    }
    if other["nullable"] == true {
        base["nullable"] = true.into();
    }
    if base["type"] == "array" && base["items"].is_object() {
        widen(&mut base["items"], &other["items"], false);
        if other[PRESERVE] == true {
            keep_all(&mut base["items"]);
        }
        forbid_null_keys(base);
    } else if base["type"] == "object" {
        let is_resource = is_root || base["x-kubernetes-embedded-resource"] == true;
        widen_fields(base, other, is_resource);
    }
}

fn widen_fields(base: &mut Value, other: &Value, is_resource: bool) {
    let is_free = |name: &str| !(is_resource && ["apiVersion", "kind", "metadata"].contains(&name));
    let declared = other["properties"].as_object().into_iter().flatten().filter(|(name, _)| is_free(name));
    let undeclared = &other["additionalProperties"];
    let keeps_undeclared = other[PRESERVE] == true || *undeclared == true;
    let widen_undeclared =
        |field: &mut Value| if other[PRESERVE] == true { keep_all(field) } else { widen(field, undeclared, false) };

    if let Some(values) = base.get_mut("additionalProperties").filter(|it| it.is_object()) {
        declared.for_each(|(_, field)| widen(values, field, false));
        return widen_undeclared(values);
    }
    let ours = base.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (name, field) in ours.filter(|(name, _)| is_free(name)) {
        match other["properties"].get(name) {
            Some(theirs) => widen(field, theirs, false),
            None => widen_undeclared(field),
        }
    }
    if base[PRESERVE] == true {
        return;
    }
    for (name, field) in declared {
        if base["properties"].get(name).is_none() {
            // A rule's cost depends on its new parents, and the server would reject one that costs too much.
            let mut copy = field.clone();
            ["x-kubernetes-validations", "description"].iter().for_each(|keyword| strip(&mut copy, keyword));
            base["properties"][name] = copy;
        }
    }
    if keeps_undeclared || undeclared.is_object() {
        base[PRESERVE] = true.into();
    }
}

fn keep_all(schema: &mut Value) {
    if schema["type"] == "object" && schema["additionalProperties"].is_null() {
        schema[PRESERVE] = true.into();
    }
    children(schema).for_each(keep_all);
}

/// The server accepts no nullable item or key in a set or a map.
fn forbid_null_keys(list: &mut Value) {
    if list["x-kubernetes-list-type"] != "set" && list["x-kubernetes-list-type"] != "map" {
        return;
    }
    for pointer in key_pointers(list).into_iter().chain(["/items".to_owned()]) {
        list.pointer_mut(&pointer).and_then(Value::as_object_mut).map(|keywords| keywords.remove("nullable"));
    }
}

/// The JSON pointers, from a map list, of the schemas of its keys.
fn key_pointers(list: &Value) -> Vec<String> {
    let keys: Vec<String> = serde_json::from_value(list["x-kubernetes-list-map-keys"].clone()).unwrap_or_default();
    keys.iter().map(|key| format!("/items/properties/{key}")).collect()
}

fn children(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    schema.as_object_mut().into_iter().flatten().flat_map(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties", Value::Object(fields)) => fields.values_mut().collect(),
        ("items" | "additionalProperties", child @ Value::Object(_)) => vec![child],
        _ => Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Node, structure};

    #[test]
    fn widened_schema_prunes_nothing_that_either_schema_keeps() {
        let text = json!({"type": "string"});
        let object = |fields: Value| json!({"type": "object", "properties": fields});
        let shapes = [
            object(json!({})),
            object(json!({"a": object(json!({"b": text}))})),
            object(json!({"a": object(json!({"c": {"type": "string", "nullable": true}})), "d": object(json!({}))})),
            json!({"type": "object", "additionalProperties": object(json!({"e": text}))}),
            json!({"type": "object", PRESERVE: true}),
        ];
        let root = |shape: &Value| object(json!({"spec": shape, "list": {"type": "array", "items": shape}}));
        for (base, other) in shapes.iter().flat_map(|base| shapes.iter().map(move |other| (root(base), root(other)))) {
            let mut wide = base.clone();
            widen(&mut wide, &other, true);
            for narrow in [&base, &other] {
                let mut changes = structure::changes(Node::root(narrow, true), Node::root(&wide, true));
                // A null in a declared field, where the other schema declared nothing, is an empty value.
                changes.retain(|change| change.summary.starts_with("drops"));
                assert_eq!(changes, [], "{base}\nand {other}\ngave {wide}");
            }
        }
    }

    #[test]
    fn copied_field_keeps_its_default_and_loses_its_rules() {
        let field = json!({"type": "string", "default": "a", "x-kubernetes-validations": [{"rule": "self != ''"}]});
        let mut base = json!({"type": "object"});

        widen(&mut base, &json!({"type": "object", "properties": {"f": field}}), true);

        assert_eq!(base["properties"]["f"], json!({"type": "string", "default": "a"}));
    }
}
