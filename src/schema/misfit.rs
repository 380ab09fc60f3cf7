//! Finds the fields that break server-side apply, which prunes nothing and fails on what a schema does not declare.
//! With no webhook, it reads an object by the schema of each version that its managedFields name.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Path, Schemas, Segment, Side, compare};
use crate::model::{ApiVersion, Spec};

/// The fields that objects can be stored with and one version lacks, before and after a change.
pub(crate) struct Misfit {
    before: Lack,
    after: Lack,
}

struct Lack {
    /// From the version that objects are read through, to the storage version.
    storing: Schemas,
    paths: Vec<Path>,
}

impl Misfit {
    /// `None` unless `version` comes to lack a field.
    pub fn new(old: &Spec, new: &Spec, version: &ApiVersion) -> Option<Self> {
        let read = Side(old, old.access_version()?);
        let [before, after] = [Side(old, old.storage()?), Side(new, new.storage()?)].map(|storage| {
            let changes = compare(storage, Side(storage.0, version)).into_iter();
            (storage, changes.filter(|it| it.drops_field()).map(|it| it.path).collect::<Vec<_>>())
        });
        let lack = |(storage, paths)| Lack { storing: Schemas::of(read, storage), paths };
        after.1.iter().any(|path| !before.1.contains(path)).then(|| Self { before: lack(before), after: lack(after) })
    }

    /// A field that breaks server-side apply of `object` from its next write on, unless one does today.
    pub fn field_of(&self, object: &Value) -> Option<&Path> {
        self.after.field_of(object).filter(|_| self.before.field_of(object).is_none())
    }
}

impl Lack {
    fn field_of(&self, object: &Value) -> Option<&Path> {
        let stored = self.storing.read(object);
        self.paths.iter().find(|path| path.any(&stored, |_| true))
    }
}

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
