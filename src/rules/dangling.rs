//! Subresources, printer columns and selectable fields that point at a field which the schema prunes.

use std::cell::LazyCell;

use serde_json::Value;

use super::Finding;
use crate::{
    model::{ApiVersion, Rule, Spec, Version},
    schema::points_at_nothing,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dangling {
    pub pointer: Pointer,
    pub versions: Vec<ApiVersion>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Pointer {
    Status,
    SpecReplicas,
    StatusReplicas,
    Selector,
    Column(String),
    SelectableField,
}

/// Warnings, one for all the served versions that share a fault.
pub(crate) fn findings(spec: &Spec) -> Vec<Finding> {
    let mut found: Vec<(&str, Dangling)> = Vec::new();
    for version in spec.versions.iter().filter(|it| it.served && !spec.preserves_unknown_fields()) {
        let schema = LazyCell::new(|| version.open_api_schema());
        for (pointer, path) in pointers(version).into_iter().filter(|(_, path)| points_at_nothing(&schema, path)) {
            match found.iter_mut().find(|(at, it)| *at == path && it.pointer == pointer) {
                Some((_, known)) => known.versions.push(version.name.clone()),
                None => found.push((path, Dangling { pointer, versions: vec![version.name.clone()] })),
            }
        }
    }
    found.into_iter().map(|(path, cause)| Finding::new(Rule::DanglingPath, cause).at(path)).collect()
}

pub(super) fn is_about(finding: &Finding, pointer: &Pointer) -> bool {
    matches!(&*finding.cause, super::Cause::Dangling(it) if it.pointer == *pointer)
}

fn pointers(version: &Version) -> Vec<(Pointer, &str)> {
    let field = |name: &str| version.fields.get(name).unwrap_or(&Value::Null);
    let items = |name: &str| field(name).as_array().into_iter().flatten();
    let scale = &field("subresources")["scale"];
    let of_scale = [
        (Pointer::SpecReplicas, &scale["specReplicasPath"]),
        (Pointer::StatusReplicas, &scale["statusReplicasPath"]),
        (Pointer::Selector, &scale["labelSelectorPath"]),
    ];
    let columns = items("additionalPrinterColumns")
        .map(|it| (Pointer::Column(it["name"].as_str().unwrap_or_default().to_owned()), &it["jsonPath"]));
    let selectable = items("selectableFields").map(|it| (Pointer::SelectableField, &it["jsonPath"]));
    let named = of_scale.into_iter().chain(columns).chain(selectable);
    let status = version.has_subresource("status").then_some((Pointer::Status, ".status"));
    status.into_iter().chain(named.filter_map(|(pointer, path)| Some((pointer, path.as_str()?)))).collect()
}
