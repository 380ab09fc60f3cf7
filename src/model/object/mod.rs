//! A user's object, kept as text: as values it would take many times its size.

pub(crate) mod handover;
pub(crate) mod managed_fields;
mod manifest;
mod tally;
pub(crate) mod trace;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value, value::RawValue};

pub use self::manifest::FileLine;
pub(crate) use self::{
    managed_fields::is_twin,
    manifest::{ObjectManifest, ObjectManifests, OfKind, Skipped, Unfinished},
    tally::{Objects, Tally},
};
use super::{ApiVersion, FIELD_MANAGER};

#[derive(Clone)]
pub(crate) struct Object {
    json: Box<RawValue>,
    metadata: Box<Metadata>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectName {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl ObjectName {
    /// For a message that names objects of several kinds: `default/pods/a`.
    pub fn qualified(&self, resource: &str) -> Self {
        Self { name: format!("{resource}/{}", self.name), ..self.clone() }
    }
}

/// How much of the objects is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Depth {
    /// Only whether there is one.
    Existence,
    Metadata,
    Content,
}

#[derive(Deserialize)]
struct Envelope<T> {
    metadata: T,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    generate_name: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
    owner_references: Vec<Value>,
    managed_fields: Vec<Manager>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    manager: String,
    operation: String,
    subresource: String,
    api_version: String,
    time: String,
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Envelope { metadata } = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        Ok(Self { json, metadata })
    }
}

impl Object {
    pub fn of(value: &Value) -> Option<Self> {
        serde_json::from_str(&value.to_string()).ok()
    }

    pub fn name(&self) -> ObjectName {
        ObjectName { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone() }
    }

    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    pub fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }

    /// `None` if the two cannot be compared. Those of custom resources are etcd's revisions, so they are numbers.
    pub fn is_written_after(&self, resource_version: &str) -> Option<bool> {
        Some(self.resource_version().parse::<u128>().ok()? > resource_version.parse().ok()?)
    }

    pub fn text(&self) -> &str {
        self.json.get()
    }

    pub fn raw(&self) -> &RawValue {
        &self.json
    }

    /// `None` if it nests deeper than the parser goes.
    pub fn try_value(&self) -> Option<Value> {
        serde_json::from_str(self.text()).ok()
    }

    pub fn to_value(&self) -> Value {
        self.try_value().unwrap_or_default()
    }

    /// As `try_value`, with only the metadata that a schema can speak of. The rest is often most of an object.
    pub fn try_content(&self) -> Option<Value> {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(self.text()).ok()?;
        let parse = |(key, text): (String, &RawValue)| {
            if key != "metadata" {
                return Some((key, serde_json::from_str(text.get()).ok()?));
            }
            let names = [("name", &self.metadata.name), ("generateName", &self.metadata.generate_name)];
            Some((
                key,
                names.into_iter().filter(|(_, it)| !it.is_empty()).map(|(key, it)| (key, it.as_str())).collect(),
            ))
        };
        fields.into_iter().map(parse).collect::<Option<Map<String, Value>>>().map(Value::Object)
    }

    pub fn finalizers(&self) -> &[String] {
        &self.metadata.finalizers
    }

    pub fn managed_fields(&self) -> Vec<Value> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entries {
            managed_fields: Vec<Value>,
        }
        serde_json::from_str::<Envelope<Entries>>(self.text()).map(|it| it.metadata.managed_fields).unwrap_or_default()
    }

    pub fn owner_references(&self) -> &[Value] {
        &self.metadata.owner_references
    }

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// The versions that its managedFields name.
    pub fn managed_versions(&self) -> impl Iterator<Item = ApiVersion> {
        self.writes().map(|(_, version, _)| version.into())
    }

    /// Each entry of its managedFields: the manager, the version that it wrote through, and when.
    pub fn writes(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let entries = self.metadata.managed_fields.iter();
        entries.filter_map(|it| Some((it.manager.as_str(), it.api_version.rsplit_once('/')?.1, it.time.as_str())))
    }

    /// The field managers that have written it by other means than server-side apply, or have written its status.
    pub fn updaters(&self) -> impl Iterator<Item = &str> {
        let entries = self.metadata.managed_fields.iter();
        entries
            .filter(|it| it.subresource == "status" || it.operation == "Update" && it.subresource.is_empty())
            .map(|it| &*it.manager)
    }

    pub fn has_status_manager(&self) -> bool {
        self.metadata.managed_fields.iter().any(|entry| entry.subresource == "status")
    }

    pub fn has_managers(&self) -> bool {
        !self.metadata.managed_fields.is_empty()
    }

    pub fn is_managed_by_us(&self) -> bool {
        self.our_subresources().next().is_some()
    }

    /// Whether a migration that has not ended has moved its values.
    pub fn has_trace(&self) -> bool {
        self.our_subresources().any(|it| it == trace::SUBRESOURCE)
    }

    /// As `is_managed_by_us`, but a trace owns no field.
    pub fn has_fields_of_ours(&self) -> bool {
        self.our_subresources().any(|it| it != trace::SUBRESOURCE)
    }

    fn our_subresources(&self) -> impl Iterator<Item = &str> {
        self.metadata.managed_fields.iter().filter(|it| it.manager == FIELD_MANAGER).map(|it| &*it.subresource)
    }

    /// Whether every field manager of `other` but us is one of this object's, in whichever version.
    pub fn has_managers_of(&self, other: &Self) -> bool {
        let identity = |it: &Manager| [it.manager.clone(), it.operation.clone(), it.subresource.clone()];
        let ours: Vec<_> = self.metadata.managed_fields.iter().map(identity).collect();
        other.metadata.managed_fields.iter().all(|it| it.manager == FIELD_MANAGER || ours.contains(&identity(it)))
    }

    /// Whether its managedFields record a write that those of `earlier` do not.
    pub fn shows_edit_since(&self, earlier: &Self) -> bool {
        let is_known = |entry: &Manager| {
            earlier.metadata.managed_fields.iter().any(|it| (&it.manager, &it.time) == (&entry.manager, &entry.time))
        };
        !self.metadata.managed_fields.iter().all(is_known)
    }
}

/// `namespace/name`, or the name alone.
impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}
