//! What the server would reject for its form alone. It stands in for a dry run where none can be made.

use serde_json::{Value, json};

use super::{
    Finding,
    dangling::{self, Pointer},
    range, short_names,
};
use crate::model::{Bundle, ResourceNames, Rule, Spec};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LintFault {
    NoScope,
    UnknownField { path: String, key: String, nearest: Option<&'static str> },
    Mismatch { path: String, wanted: Shape, found: Value },
}

/// What may stand at one place in a CRD's spec.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Any,
    Text,
    Flag,
    Number,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    Map(&'static Shape),
    /// Names that share a shape are separated by spaces.
    Fields(&'static [(&'static str, Shape)]),
    Schema,
}

use Shape::{Any, Fields, Flag, List, Map, Number, OneOf, Schema, Text};

const SPEC: Shape = Fields(&[
    ("group", Text),
    ("scope", OneOf(&["Namespaced", "Cluster"])),
    ("names", Fields(&[("plural singular kind listKind", Text), ("shortNames categories", List(&Text))])),
    ("preserveUnknownFields", Flag),
    ("conversion", Fields(&[("strategy", OneOf(&["None", "Webhook"])), ("webhook", WEBHOOK)])),
    ("versions", List(&VERSION)),
]);
const WEBHOOK: Shape = Fields(&[
    ("conversionReviewVersions", List(&Text)),
    (
        "clientConfig",
        Fields(&[("url caBundle", Text), ("service", Fields(&[("namespace name path", Text), ("port", Number)]))]),
    ),
]);
const VERSION: Shape = Fields(&[
    ("name deprecationWarning", Text),
    ("served storage deprecated", Flag),
    ("schema", Fields(&[("openAPIV3Schema", Schema)])),
    ("subresources", Fields(&[("status", Fields(&[])), ("scale", SCALE)])),
    (
        "additionalPrinterColumns",
        List(&Fields(&[("name type format description jsonPath", Text), ("priority", Number)])),
    ),
    ("selectableFields", List(&Fields(&[("jsonPath", Text)]))),
]);
const SCALE: Shape = Fields(&[("specReplicasPath statusReplicasPath labelSelectorPath", Text)]);
const SCHEMA: Shape = Fields(&[
    ("type", OneOf(&["object", "array", "string", "integer", "number", "boolean"])),
    ("description title format pattern", Text),
    ("default example enum externalDocs", Any),
    ("minimum maximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties", Number),
    ("nullable uniqueItems exclusiveMinimum exclusiveMaximum", Flag),
    ("x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource x-kubernetes-int-or-string", Flag),
    ("required x-kubernetes-list-map-keys", List(&Text)),
    ("properties", Map(&Schema)),
    ("items additionalProperties not", Schema),
    ("allOf anyOf oneOf", List(&Schema)),
    ("x-kubernetes-list-type", OneOf(&["atomic", "set", "map"])),
    ("x-kubernetes-map-type", OneOf(&["atomic", "granular"])),
    ("x-kubernetes-validations", List(&VALIDATION)),
]);
const VALIDATION: Shape =
    Fields(&[("rule message messageExpression reason fieldPath", Text), ("optionalOldSelf", Flag)]);

pub(crate) fn findings(spec: &Spec) -> Vec<Finding> {
    let mut faults = Vec::new();
    if spec.field("scope").is_null() {
        faults.push(LintFault::NoScope);
    }
    check(&json!(spec), SPEC, "spec", &mut faults);
    let selects = spec.versions.iter().any(|it| it.fields.contains_key("selectableFields"));
    let unselectable = selects.then(|| dangling::findings(spec)).into_iter().flatten().filter(is_rejected);
    let unselectable = unselectable.map(|it| Finding { rule: Rule::ServerRejected, ..it.with_severity(true) });
    faults.into_iter().map(|fault| Finding::new(Rule::ServerRejected, fault)).chain(unselectable).collect()
}

/// By CRD: what the server would accept, and its author cannot have meant.
pub(crate) fn warnings(bundle: &Bundle) -> impl Iterator<Item = (&str, Finding)> {
    let names: Vec<ResourceNames> = bundle.manifests().iter().map(|it| ResourceNames::of(it.spec())).collect();
    bundle.manifests().iter().filter(|it| !bundle.selection().only_verifies(it.name())).flat_map(move |manifest| {
        let dangling = dangling::findings(manifest.spec()).into_iter().filter(|it| !is_rejected(it));
        let ranges = range::findings(range::faults(manifest.spec()), None, None);
        dangling
            .chain(ranges)
            .chain(short_names::findings(manifest.spec(), None, &names))
            .map(|it| (manifest.name(), it))
    })
}

fn is_rejected(dangling: &Finding) -> bool {
    dangling::is_about(dangling, &Pointer::SelectableField)
}

fn check(value: &Value, shape: Shape, path: &str, faults: &mut Vec<LintFault>) {
    match (shape, value) {
        (Any, _)
        | (_, Value::Null)
        | (Text, Value::String(_))
        | (Flag, Value::Bool(_))
        | (Number, Value::Number(_)) => {}
        (OneOf(choices), Value::String(text)) if choices.contains(&text.as_str()) => {}
        (Schema, Value::Bool(_)) if path.ends_with(".additionalProperties") => {}
        (Schema, Value::Object(_)) => check(value, SCHEMA, path, faults),
        (List(item), Value::Array(items)) => {
            items.iter().enumerate().for_each(|(index, it)| check(it, *item, &format!("{path}[{index}]"), faults));
        }
        (Map(entry), Value::Object(entries)) => {
            entries.iter().for_each(|(key, it)| check(it, *entry, &format!("{path}.{key}"), faults));
        }
        (Fields(fields), Value::Object(entries)) => {
            let known = || fields.iter().flat_map(|(names, shape)| names.split(' ').map(move |name| (name, *shape)));
            for (key, entry) in entries {
                match known().find(|(name, _)| name == key) {
                    Some((_, shape)) => check(entry, shape, &format!("{path}.{key}"), faults),
                    None => {
                        let nearest = nearest(key, known().map(|it| it.0));
                        faults.push(LintFault::UnknownField { path: path.into(), key: key.clone(), nearest });
                    }
                }
            }
        }
        _ => faults.push(LintFault::Mismatch { path: path.into(), wanted: shape, found: value.clone() }),
    }
}

fn nearest(key: &str, known: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let distance = |name: &str| strsim::damerau_levenshtein(&key.to_lowercase(), &name.to_lowercase());
    known.min_by_key(|name| distance(name)).filter(|name| distance(name) <= 2)
}
