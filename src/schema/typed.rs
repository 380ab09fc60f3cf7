//! Reads an object as server-side apply does. That prunes nothing: it fails on what a schema does not declare.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Path, path::Segment};

/// The places at which `schema` cannot take what `object` holds.
pub fn misfits(object: &Value, schema: &Value) -> BTreeSet<Path> {
    let mut found = BTreeSet::new();
    visit(object, schema, &Path::default(), false, &mut found);
    found
}

/// Unlike in pruning, `preserves` holds for all that is below.
fn visit(value: &Value, schema: &Value, path: &Path, preserves: bool, found: &mut BTreeSet<Path>) {
    let preserves = preserves || schema["x-kubernetes-preserve-unknown-fields"] == true;
    match (value, schema["type"].as_str()) {
        (Value::Object(fields), Some("object")) => {
            let is_resource = *path == Path::default() || schema["x-kubernetes-embedded-resource"] == true;
            let (declared, others) = (&schema["properties"], &schema["additionalProperties"]);
            for (name, value) in fields {
                let inside = || path.join(Segment::Field(name.clone()));
                match declared.get(name) {
                    _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {}
                    Some(schema) => visit(value, schema, &inside(), preserves, found),
                    None if !others.is_null() => {
                        let any_key = path.join(Segment::OtherKeys { declared: BTreeSet::new() });
                        visit(value, others, &any_key, preserves, found);
                    }
                    // A map that declares no field takes any.
                    None if preserves || declared.is_null() => {}
                    None => drop(found.insert(inside())),
                }
            }
        }
        (Value::Array(items), Some("array")) => {
            let inside = path.join(Segment::Items);
            items.iter().for_each(|item| visit(item, &schema["items"], &inside, preserves, found));
        }
        (Value::Null, _)
        | (_, None)
        | (Value::String(_), Some("string"))
        | (Value::Bool(_), Some("boolean"))
        | (Value::Number(_), Some("integer" | "number")) => {}
        _ => drop(found.insert(path.clone())),
    }
}
