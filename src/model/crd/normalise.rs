//! Writes a CRD's spec as the API server would return it, so that equal meaning is equal JSON.
//!
//! Only known fields are touched. An unknown one reaches the server, which rejects it by name.

use serde_json::{Map, Value};

type Object = Map<String, Value>;

pub(super) fn spec(spec: &mut Object) {
    drop_empty(spec, &["conversion", "preserveUnknownFields"]);
    if let Some(Value::Object(names)) = spec.get_mut("names") {
        drop_empty(names, &["singular", "listKind", "shortNames", "categories"]);
        if let Some(kind) = names.get("kind").and_then(Value::as_str).map(str::to_owned) {
            names.entry("singular").or_insert_with(|| kind.to_lowercase().into());
            names.entry("listKind").or_insert_with(|| format!("{kind}List").into());
        }
    }
    if let Some(conversion) = spec.get_mut("conversion") {
        drop_nulls(conversion);
    }
    objects(spec.get_mut("versions")).for_each(version);
}

fn version(version: &mut Object) {
    drop_empty(version, &["deprecated", "additionalPrinterColumns", "selectableFields"]);
    version.retain(|_, value| !value.is_null());
    for column in objects(version.get_mut("additionalPrinterColumns")) {
        drop_empty(column, &["priority", "format", "description"]);
    }
    if let Some(subresources) = version.get_mut("subresources") {
        drop_nulls(subresources);
    }
    objects(version.get_mut("schema").and_then(|it| it.get_mut("openAPIV3Schema"))).for_each(schema);
}

fn schema(node: &mut Object) {
    node.retain(|keyword, value| match keyword.as_str() {
        "allOf"
        | "anyOf"
        | "oneOf"
        | "description"
        | "title"
        | "type"
        | "format"
        | "pattern"
        | "enum"
        | "required"
        | "properties"
        | "nullable"
        | "uniqueItems"
        | "exclusiveMinimum"
        | "exclusiveMaximum"
        | "x-kubernetes-validations"
        | "x-kubernetes-list-map-keys"
        | "x-kubernetes-embedded-resource"
        | "x-kubernetes-int-or-string" => !is_empty(value),
        _ => !value.is_null(),
    });
    for (keyword, value) in node {
        match keyword.as_str() {
            "properties" => {
                value
                    .as_object_mut()
                    .into_iter()
                    .flat_map(Map::values_mut)
                    .flat_map(Value::as_object_mut)
                    .for_each(schema);
            }
            "items" | "additionalProperties" | "allOf" | "anyOf" | "oneOf" | "not" => {
                objects(Some(value)).for_each(schema);
            }
            "x-kubernetes-validations" => {
                for rule in objects(Some(value)) {
                    rule.retain(|_, value| !value.is_null());
                    drop_empty(rule, &["message", "messageExpression", "fieldPath"]);
                }
            }
            _ => whole_numbers(value),
        }
    }
}

/// The server keeps bounds as 64-bit floats, so one above 2^53 comes back rounded. For comparing, never for sending.
pub(super) fn round_bounds(value: &mut Value) {
    match value {
        Value::Object(node) => {
            for (keyword, value) in node {
                match (keyword.as_str(), value.as_f64()) {
                    ("minimum" | "maximum" | "multipleOf", Some(bound)) => *value = bound.into(),
                    _ => round_bounds(value),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(round_bounds),
        _ => {}
    }
}

/// `2.0` comes back as `2`.
fn whole_numbers(value: &mut Value) {
    const EXACT_UP_TO: f64 = (1u64 << 53) as f64;
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() <= EXACT_UP_TO) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(fields) => fields.values_mut().for_each(whole_numbers),
        _ => {}
    }
}

/// The object itself, or the objects in a list.
fn objects(value: Option<&mut Value>) -> impl Iterator<Item = &mut Object> {
    let values = match value {
        Some(Value::Array(items)) => items.as_mut_slice(),
        Some(value) => std::slice::from_mut(value),
        None => &mut [],
    };
    values.iter_mut().filter_map(Value::as_object_mut)
}

fn drop_empty(object: &mut Object, keys: &[&str]) {
    object.retain(|key, value| !(keys.contains(&key.as_str()) && is_empty(value)));
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(object) = value {
        object.retain(|_, value| !value.is_null());
        object.values_mut().for_each(drop_nulls);
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}
