//! What clients could ask for before a change, and cannot after it.

use serde_json::Value;

use super::{Finding, Rule};
use crate::bundle::{Spec, Version};

pub(super) fn findings(old: &Spec, new: &Spec) -> Vec<Finding> {
    let mut findings = names(old, new);
    for before in old.versions.iter().filter(|version| version.served) {
        if let Some(after) = new.version(&before.name).filter(|version| version.served) {
            findings.extend(subresources(before, after).chain(selectable_fields(before, after)));
        }
    }
    findings
}

fn names(old: &Spec, new: &Spec) -> Vec<Finding> {
    let listed = |spec: &Spec, key: &str| -> Vec<Value> {
        let names = &spec.names()[key];
        names.as_array().cloned().unwrap_or_else(|| vec![names.clone()])
    };
    // kubectl also finds a resource by its kind, in any case.
    let mut known = ["shortNames", "categories", "singular"].map(|key| listed(new, key)).concat();
    known.push(new.kind().to_lowercase().into());
    let mut findings = Vec::new();
    for (key, noun) in [("shortNames", "short name"), ("categories", "category"), ("singular", "singular name")] {
        for name in listed(old, key).iter().filter(|name| !known.contains(name)).filter_map(Value::as_str) {
            let message =
                format!("the {noun} {name} is dropped. kubectl get {name} would no longer find these objects.");
            findings.push(Finding::new(Rule::SchemaNarrowed, message));
        }
    }
    findings
}

fn subresources<'a>(old: &'a Version, new: &'a Version) -> impl Iterator<Item = Finding> + 'a {
    let [before, after] = [old, new].map(|it| it.fields.get("subresources").unwrap_or(&Value::Null));
    ["status", "scale"].into_iter().filter_map(move |name| {
        let message = match (&before[name], &after[name]) {
            (Value::Null, Value::Object(_)) if name == "status" => {
                "adds the status subresource. Writes to the object would no longer set .status.".into()
            }
            (Value::Object(_), Value::Null) => format!("drops the {name} subresource. Its clients would get 404."),
            (Value::Object(old), Value::Object(new)) if old.iter().any(|(key, path)| new.get(key) != Some(path)) => {
                format!("points the {name} subresource at other fields.")
            }
            _ => return None,
        };
        let finding = Finding::new(Rule::SchemaNarrowed, format!("{} {message}", old.name));
        Some(if before[name].is_null() && !keeps_status(old) { finding.minor() } else { finding })
    })
}

fn keeps_status(version: &Version) -> bool {
    let schema = version.open_api_schema();
    schema["properties"]["status"].is_object() || schema["x-kubernetes-preserve-unknown-fields"] == true
}

fn selectable_fields<'a>(old: &'a Version, new: &'a Version) -> impl Iterator<Item = Finding> + 'a {
    let paths = |version: &'a Version| {
        let fields = version.fields.get("selectableFields").and_then(Value::as_array).into_iter().flatten();
        fields.filter_map(|field| field["jsonPath"].as_str())
    };
    paths(old).filter(move |path| !paths(new).any(|kept| kept == *path)).map(|path| {
        let message = format!(
            "{} drops the selectable field {path}. A list or watch that selects on it would get 400.",
            old.name
        );
        Finding::new(Rule::SchemaNarrowed, message).at(path)
    })
}
