//! What clients could ask for before a change, and cannot after it.

use serde_json::Value;

use super::Finding;
use crate::model::{ApiVersion, Rule, Spec, Version};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ClientChange {
    /// From this field of `spec.names`.
    NameDropped {
        field: &'static str,
        name: String,
    },
    StatusAdded(ApiVersion),
    SubresourceDropped(ApiVersion, &'static str),
    SubresourceMoved(ApiVersion, &'static str),
    SelectableFieldDropped(ApiVersion),
}

pub(crate) fn findings(old: &Spec, new: &Spec) -> Vec<Finding> {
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
    for field in ["shortNames", "categories", "singular"] {
        for name in listed(old, field).iter().filter(|name| !known.contains(name)).filter_map(Value::as_str) {
            findings.push(Finding::new(Rule::SchemaNarrowed, ClientChange::NameDropped { field, name: name.into() }));
        }
    }
    findings
}

fn subresources<'a>(old: &'a Version, new: &'a Version) -> impl Iterator<Item = Finding> + 'a {
    let [before, after] = [old, new].map(|it| it.fields.get("subresources").unwrap_or(&Value::Null));
    ["status", "scale"].into_iter().filter_map(move |name| {
        let cause = match (&before[name], &after[name]) {
            (Value::Null, Value::Object(_)) if name == "status" => ClientChange::StatusAdded(old.name.clone()),
            (Value::Object(_), Value::Null) => ClientChange::SubresourceDropped(old.name.clone(), name),
            (Value::Object(was), Value::Object(is)) if was.iter().any(|(key, path)| is.get(key) != Some(path)) => {
                ClientChange::SubresourceMoved(old.name.clone(), name)
            }
            _ => return None,
        };
        let finding = Finding::new(Rule::SchemaNarrowed, cause);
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
    paths(old)
        .filter(move |path| !paths(new).any(|kept| kept == *path))
        .map(|path| Finding::new(Rule::SchemaNarrowed, ClientChange::SelectableFieldDropped(old.name.clone())).at(path))
}
