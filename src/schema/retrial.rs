//! Finds the validation that has not changed, and that will meet other values: defaulted, pruned or newly typed.

use std::collections::BTreeSet;

use super::{Constraint, Effect, Node, Path, SchemaChange, Schemas, keywords};

/// `schemas` is called only if some change alters values.
pub fn retrials<'a>(changes: &[SchemaChange], schemas: impl Fn() -> &'a Schemas) -> Vec<SchemaChange> {
    let altered: BTreeSet<&Path> = changes.iter().filter(|it| alters_values(it)).map(|it| &it.path).collect();
    let places: BTreeSet<Path> = altered.iter().flat_map(|path| path.with_ancestors()).collect();
    let mut found = Vec::new();
    for path in &places {
        let [Some(old), Some(new)] = schemas().roots().map(|root| root.at(path)) else { continue };
        let [old, new] = [old, new].map(|node| keywords::compare(path, Node::ANYTHING, node));
        for change in new.into_iter().filter(|it| old.iter().any(|old| old.effect == it.effect)) {
            let what = match &change.effect {
                Effect::Rejects(Constraint::Cel { rule, .. }) => {
                    format!("the CEL rule `{}`", crate::text::shorten(rule, usize::MAX))
                }
                Effect::Rejects(Constraint::Required(name)) if altered.contains(&change.field()) => {
                    format!("the need for {name}")
                }
                Effect::Rejects(Constraint::Schema(it)) => match ON_FIELDS.iter().find(|name| it.get(name).is_some()) {
                    Some(keyword) => format!("its {keyword}"),
                    None => continue,
                },
                _ => continue,
            };
            found.push(SchemaChange { summary: format!("changes what {path} holds, and keeps {what}"), ..change });
        }
    }
    found
}

/// The keywords that look at the fields inside a value.
const ON_FIELDS: [&str; 7] = ["minProperties", "maxProperties", "enum", "allOf", "anyOf", "oneOf", "not"];

fn alters_values(change: &SchemaChange) -> bool {
    match &change.effect {
        Effect::AddsDefault | Effect::ChangesDefault { .. } => true,
        // CEL reads a string by its format.
        Effect::Rejects(Constraint::Schema(keywords)) => keywords.get("format").is_some(),
        _ => change.is_pruning(),
    }
}
