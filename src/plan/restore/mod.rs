//! What to write so that a backup's values, or its objects, are in the cluster again.

mod ledger;

use serde_json::{Value, json};

pub(crate) use self::ledger::{Event, Ledger};
pub(crate) use super::schema::LostPath;
use super::{
    Object, ObjectName, managed_fields,
    migration::{Damage, Harm},
    schema::{self, Merged},
};
use crate::bundle::{ApiVersion, Spec, to_json};

/// What the server gives an object that is new, or takes from one that has gone.
const SERVERS_METADATA: [&str; 7] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields", "ownerReferences"];

/// The version of the cluster's CRD through which saved objects go back.
pub(crate) struct Destination {
    pub spec: Spec,
    pub version: ApiVersion,
    schema: Value,
    lost: Vec<LostPath>,
    /// For objects that were cluster-scoped, and no longer are.
    namespace: Option<String>,
}

/// An object with values put back.
pub(crate) struct Repair {
    pub wanted: Value,
    pub unplaced: Vec<String>,
    /// The top-level fields that differ from the cluster's.
    changed: Vec<String>,
}

impl Destination {
    /// `None` if only a webhook could turn objects saved as `saved` into a version that is served.
    pub fn new(
        spec: &Spec,
        saved: &ApiVersion,
        had_webhook: bool,
        lost: &[LostPath],
        namespace: Option<&str>,
    ) -> Option<Self> {
        // With no webhook, fields mean the same in every version.
        let others =
            spec.access_version().into_iter().chain(spec.served()).filter(|_| !had_webhook && !spec.has_webhook());
        let candidates =
            Some(saved).filter(|it| spec.serves(it)).into_iter().chain(others).filter_map(|it| spec.version(it));
        let (version, schema) = candidates
            .map(|it| (it.name.clone(), it.open_api_schema()))
            .min_by_key(|(_, it)| !schema::holds(it, lost))?;
        Some(Self { spec: spec.clone(), version, schema, lost: lost.to_vec(), namespace: namespace.map(str::to_owned) })
    }

    pub fn has_lost_paths(&self) -> bool {
        !self.lost.is_empty()
    }

    /// What the object is called under the CRD's present scope. `None` if it needs a namespace and has none.
    pub fn name_of(&self, saved: &Object) -> Option<ObjectName> {
        let ObjectName { namespace, name } = saved.name();
        let namespace = match self.spec.field("scope") == "Namespaced" {
            true if namespace.is_empty() => self.namespace.clone()?,
            true => namespace,
            false => String::new(),
        };
        Some(ObjectName { namespace, name })
    }

    pub fn repair(&self, saved: &Object, live: &Object) -> Repair {
        let (before, mut wanted) = (live.to_value(), live.to_value());
        let Merged { unplaced, .. } = schema::merge(&saved.to_value(), &mut wanted, &self.schema, &self.lost);
        let changed = wanted.as_object().into_iter().flatten().filter(|(key, it)| before.get(key) != Some(it));
        Repair {
            changed: changed.map(|(key, _)| key.clone()).collect(),
            unplaced: unplaced.into_iter().collect(),
            wanted,
        }
    }

    /// The fields of `repair` that one write sets: to the object, or to its status.
    pub fn fields_of(&self, repair: &Repair, is_status: bool) -> Value {
        let keys = repair.changed.iter().filter(|key| (*key == "status" && self.has_status_subresource()) == is_status);
        keys.map(|key| (key, repair.wanted[key].clone())).collect()
    }

    /// The paths of `sent`, some top-level fields, that the server's `answer` lacks.
    pub fn not_held(&self, sent: &Value, answer: &Object) -> Vec<String> {
        let Merged { restored, .. } = schema::merge(sent, &mut answer.to_value(), &self.schema, &self.lost);
        if !restored.is_empty() {
            return restored.into_iter().collect();
        }
        let mut sent = sent.clone();
        sent["metadata"] = json!({});
        let harms = Object::of(&sent).map(|sent| Damage::between(&sent, answer).harms()).unwrap_or_default();
        harms
            .into_iter()
            .filter_map(|harm| if let Harm::Lost { path, .. } = harm { Some(path) } else { None })
            .collect()
    }

    pub fn has_status_subresource(&self) -> bool {
        let subresources = self.spec.version(&self.version).and_then(|version| version.fields.get("subresources"));
        subresources.is_some_and(|it| it.get("status").is_some())
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.spec.group(), self.version)
    }

    /// `saved` as a new object called `name`. A status that has its own subresource is left for a second write.
    pub fn creation(&self, saved: &Object, name: &ObjectName, owners: Vec<Value>) -> Value {
        let mut object = saved.to_value();
        (object["apiVersion"], object["kind"]) = (self.api_version().into(), self.spec.kind().into());
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|key, _| !SERVERS_METADATA.contains(&key.as_str()));
            metadata.insert("namespace".into(), name.namespace.as_str().into());
            metadata.insert("ownerReferences".into(), owners.into());
        }
        if let Some(fields) = object.as_object_mut().filter(|_| self.has_status_subresource()) {
            fields.remove("status");
        }
        object
    }

    /// The managedFields in which the owners from `before` our write own their fields again, and we own none.
    pub fn owners(&self, before: &Object, now: &Object) -> Value {
        let is_stale = |version: &ApiVersion| !self.spec.serves(version);
        let entries = managed_fields::restored(before.managed_fields(), now.managed_fields());
        managed_fields::relabelled(entries, is_stale, &self.api_version())
    }
}

/// A JSON patch that sets each of `fields`, by its path, if the object is still `read`.
pub(crate) fn patch(read: &Object, fields: impl IntoIterator<Item = (String, Value)>) -> Vec<u8> {
    let operation = |op: &str, path: &str, value: Value| json!({"op": op, "path": path, "value": value});
    let sets = fields.into_iter().map(|(path, value)| operation("add", &path, value));
    to_json(
        &sets
            .chain([operation("replace", "/metadata/resourceVersion", read.resource_version().into())])
            .collect::<Vec<_>>(),
    )
}
