//! What a `scale` subresource demands of every write to an object, whatever the schema says.

use serde_json::Value;

use super::{Constraint, Effect, Path, SchemaChange};
use crate::model::Version;

/// Each demand of `version`, as the change that would add it.
pub(super) fn demands(version: &Version) -> Vec<SchemaChange> {
    let scale = version.fields.get("subresources").map_or(&Value::Null, |it| &it["scale"]);
    let demand = |(key, constraint, role): (&str, Constraint, &str)| {
        let names: Vec<String> = scale[key].as_str()?.split('.').skip(1).map(str::to_owned).collect();
        let path = Path::of_fields(&names);
        let summary = format!("takes the {role} of its scale subresource from {path}");
        Some(SchemaChange { path, summary, effect: Effect::Rejects(constraint) })
    };
    let demands = [
        ("specReplicasPath", Constraint::Replicas, "replicas (an integer from 0 up)"),
        ("statusReplicasPath", Constraint::Replicas, "replicas (an integer from 0 up)"),
        ("labelSelectorPath", Constraint::Selector, "selector (a string)"),
    ];
    demands.into_iter().filter_map(demand).collect()
}

pub(super) fn is_replica_count(value: &Value) -> bool {
    value.as_u64().is_some_and(|count| i32::try_from(count).is_ok())
}
