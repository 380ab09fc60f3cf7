//! Who owns which field of a CRD, by its managedFields.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::DIGEST_ANNOTATION;
use crate::model::is_twin;

pub(crate) const FIELD_MANAGER: &str = "crd-bootstrap";
/// Owned `status.storedVersions` after a migration in format 2.
const MIGRATION_MANAGER: &str = "crd-bootstrap-migration";
/// Where a client-side apply keeps its copy of what it applied.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A field, by the keys that lead to it from the top of the CRD.
pub(crate) type FieldPath = Vec<String>;

pub(crate) struct Ownership {
    entries: Vec<Value>,
}

/// Who owned `spec.versions` before we borrowed it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Owners {
    /// Their entries, without the fields.
    owners: Vec<Value>,
    /// Whether we had applied the CRD before.
    was_applied: bool,
}

impl Ownership {
    pub fn parse(managed_fields: Option<&RawValue>) -> Self {
        Self { entries: managed_fields.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default() }
    }

    pub fn is_ours(&self, path: &[impl AsRef<str>]) -> bool {
        self.entries.iter().any(|entry| is_our_entry(entry) && owns(entry, path))
    }

    /// The other managers that own `path`, or something below it.
    pub fn others<'a>(&'a self, path: &'a [impl AsRef<str>]) -> impl Iterator<Item = &'a str> {
        let owners = self.entries.iter().filter(|entry| !is_our_entry(entry) && owns(entry, path));
        owners.filter_map(|entry| entry["manager"].as_str())
    }

    /// Who has trimmed `storedVersions`, unless a migration of ours vouches for the result.
    pub fn trimmed_by(&self) -> Option<&str> {
        let is_trim = |entry: &&Value| entry["subresource"] == "status" && owns(entry, &["status", "storedVersions"]);
        let managers: Vec<&str> = self.entries.iter().filter(is_trim).filter_map(|it| it["manager"].as_str()).collect();
        let is_ours = |manager: &&str| [FIELD_MANAGER, MIGRATION_MANAGER].contains(manager);
        managers.first().copied().filter(|_| !managers.iter().any(is_ours))
    }

    /// The latest time at which `path` can have changed, by the server's clock.
    pub fn changed_at(&self, path: &[&str]) -> Option<&str> {
        self.entries.iter().filter(|entry| owns(entry, path)).map(|it| it["time"].as_str()).max()?
    }

    /// The managedFields in which `paths` are ours alone. Server-side apply removes only such fields.
    pub fn after_taking(mut self, paths: &[FieldPath]) -> Value {
        if !self.entries.iter().any(is_our_entry) {
            self.entries.push(json!({
                "manager": FIELD_MANAGER,
                "operation": "Apply",
                "apiVersion": "apiextensions.k8s.io/v1",
                "fieldsType": "FieldsV1",
            }));
        }
        for entry in &mut self.entries {
            let change = if is_our_entry(entry) { insert } else { remove };
            for path in paths {
                change(&mut entry["fieldsV1"], path);
            }
        }
        self.entries.into()
    }

    pub fn of_versions(self) -> Owners {
        let was_applied = self.entries.iter().any(is_our_entry);
        let mut owners: Vec<Value> = self.entries.into_iter().filter(|it| owns(it, &["spec", "versions"])).collect();
        owners.iter_mut().for_each(|entry| entry["fieldsV1"] = Map::new().into());
        Owners { owners, was_applied }
    }

    /// The managedFields in which `spec.versions` is theirs again. `None` if an installer has taken it meanwhile.
    pub fn after_returning(mut self, Owners { owners, was_applied }: &Owners) -> Option<Value> {
        let versions = ["spec", "versions"].map(String::from);
        self.entries.iter().find(|entry| entry["manager"] == FIELD_MANAGER && owns(entry, &versions))?;
        if !was_applied && self.is_ours(&["metadata", "annotations", DIGEST_ANNOTATION]) {
            return None;
        }
        self.entries.retain(|entry| *was_applied || !is_our_entry(entry));
        self.entries.iter_mut().for_each(|entry| remove(&mut entry["fieldsV1"], &versions));
        for owner in owners {
            let index = self.entries.iter().position(|entry| is_twin(entry, owner)).unwrap_or_else(|| {
                self.entries.push(owner.clone());
                self.entries.len() - 1
            });
            insert(&mut self.entries[index]["fieldsV1"], &versions);
        }
        Some(self.entries.into())
    }
}

/// Whether a field manager is a person at a terminal.
pub(crate) fn is_by_hand(manager: &str) -> bool {
    ["kubectl", "curl"].iter().any(|tool| manager.starts_with(tool))
}

fn is_our_entry(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

fn owns(entry: &Value, path: &[impl AsRef<str>]) -> bool {
    path.iter().try_fold(&entry["fieldsV1"], |fields, key| fields.get(format!("f:{}", key.as_ref()))).is_some()
}

fn insert(fields: &mut Value, path: &[String]) {
    if !fields.is_object() {
        *fields = Map::new().into();
    }
    if let Some((key, rest)) = path.split_first() {
        insert(&mut fields[format!("f:{key}")], rest);
    }
}

fn remove(fields: &mut Value, path: &[String]) {
    let (Some((key, rest)), Some(fields)) = (path.split_first(), fields.as_object_mut()) else { return };
    let key = format!("f:{key}");
    let Some(child) = fields.get_mut(&key) else { return };
    remove(child, rest);
    // An emptied map would read as owning the whole field, and "." keeps the parent alive after its children.
    if rest.is_empty() || child.as_object().is_some_and(|child| child.keys().all(|key| key == ".")) {
        fields.remove(&key);
    }
}

/// Every scalar and list in `fields`, which stand at `prefix`. Lists in a CRD's spec are atomic.
pub(crate) fn leaves<'a>(fields: &'a Map<String, Value>, prefix: &[String]) -> Vec<(FieldPath, &'a Value)> {
    let leaves_of = |(key, value): (&String, &'a Value)| {
        let path = [prefix, std::slice::from_ref(key)].concat();
        match value {
            Value::Object(inner) => leaves(inner, &path),
            _ => vec![(path, value)],
        }
    };
    fields.iter().flat_map(leaves_of).collect()
}

pub(crate) fn lookup<'a>(fields: &'a Map<String, Value>, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(fields.get(first)?, |value, key| value.get(key))
}
