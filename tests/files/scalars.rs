//! An unquoted scalar is typed as kubectl types it, except where only text can be meant.

use serde_json::{Value, json};

use super::helpers::*;
use crate::support::*;

const PROPERTIES: &str = "/spec/versions/1/schema/openAPIV3Schema/properties";

fn with_schema(schema: &str) -> String {
    edited("            size:", &format!("            probe: {schema}\n            size:"))
}

#[track_caller]
fn schema(yaml: &str) -> Value {
    with_schema(yaml).exported()[0].pointer(PROPERTIES).unwrap()["probe"].clone()
}

#[test]
fn the_cluster_gets_keys_and_choices_as_they_were_written() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "yaml-scalars/after.yaml").exits(0).does("create");

    let expected = json!({
        "x": {"type": "integer"},
        "y": {"type": "integer"},
        "n": {"type": "integer"},
        "op": {"type": "string", "enum": ["=", "!="]},
        "mode": {"type": "string", "enum": ["On", "Off"]},
        "perm": {"type": "integer", "default": 420},
    });
    let live = &scene.live()["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    assert_eq!(live["properties"]["spec"]["properties"], expected);
}

#[test]
fn keys_stay_text() {
    let read = schema("{properties: {on: {}, 1.10: {}, null: {}}, required: [on, 1.10]}");
    assert_eq!(read, json!({"properties": {"on": {}, "1.10": {}, "null": {}}, "required": ["on", "1.10"]}));
}

#[test]
fn labels_and_descriptions_stay_text() {
    assert_eq!(edited("core", "1.10").exported()[0]["metadata"]["labels"], json!({"tier": "1.10"}));
    assert_eq!(schema("{description: No, pattern: 007}"), json!({"description": "No", "pattern": "007"}));
}

#[test]
fn a_default_follows_its_schema_at_any_depth() {
    let properties = "{a: {type: string}, b: {type: boolean}, c: {items: {type: string}}}";
    let read = schema(&format!("{{properties: {properties}, default: {{a: no, b: no, c: [010]}}}}"));
    assert_eq!(read["default"], json!({"a": "no", "b": false, "c": ["010"]}));
    assert_eq!(schema("{additionalProperties: {type: string}, default: {a: on}}")["default"], json!({"a": "on"}));
}

#[test]
fn choices_under_any_of_take_their_type_from_outside() {
    let read = schema("{properties: {a: {type: string}}, anyOf: [{properties: {a: {enum: [On]}}}]}");
    assert_eq!(read["anyOf"], json!([{"properties": {"a": {"enum": ["On"]}}}]));
}

#[test]
fn int_or_string_is_never_a_boolean() {
    assert_eq!(schema("{x-kubernetes-int-or-string: true, enum: [1, off]}")["enum"], json!([1, "off"]));
    assert_eq!(schema("{x-kubernetes-int-or-string: false, type: boolean, default: off}")["default"], false);
}

#[test]
fn untyped_values_are_read_as_kubectl_reads_them() {
    let manifest = with_schema(
        "{default: [y, No, OFF, oN, ~, 'yes', !!str 1, !!int '1', 0644, 089, 0x1f, 0X1F, 0b11, 0o17, -0x1, 1_000, \
         1e3, .5, -1.5, +1, 1.2.3, 1:30, 2001-01-01, 9007199254740993, =, 0x, 1e, .]}",
    );
    let default = |crds: Vec<Value>| crds[0].pointer(PROPERTIES).unwrap()["probe"]["default"].clone();
    assert_eq!(default(manifest.exported()), default(read_by_kubectl(&manifest)));
}
