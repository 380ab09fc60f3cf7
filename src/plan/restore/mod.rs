//! What to write so that a backup's values, or its objects, are in the cluster again.

mod ledger;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub(crate) use self::ledger::{Event, Ledger};
pub(crate) use super::schema::LostPath;
use super::{
    FIELD_MANAGER, Object, ObjectName, managed_fields,
    migration::{Damage, Harm},
    schema::{self, Change, Merged, Side},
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
    /// If it is another version's, and prunes what is written too.
    storage_schema: Option<Value>,
    lost: Vec<LostPath>,
    /// For objects that were cluster-scoped, and no longer are.
    namespace: Option<String>,
}

/// An object with values put back.
pub(crate) struct Repair {
    pub wanted: Value,
    pub unplaced: Vec<String>,
    /// The paths of values that may have been lost, and may have been removed on purpose.
    pub doubtful: Vec<String>,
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
        let is_free = !spec.has_webhook() && (!had_webhook || spec.serves(saved));
        let others = spec.access_version().into_iter().chain(spec.served()).filter(|_| is_free);
        let storage = spec.storage().filter(|_| !spec.has_webhook());
        // A write through a version that lacks some of the stored fields would prune them.
        let is_narrower = |version: &ApiVersion| {
            storage.is_some_and(|it| schema::compare(Side(spec, it), Side(spec, version)).iter().any(Change::is_loss))
        };
        let schema_of = |version: &ApiVersion| spec.version(version).map(|it| it.open_api_schema());
        let candidates = Some(saved).filter(|it| spec.serves(it)).into_iter().chain(others);
        let (version, schema) = candidates
            .filter_map(|version| Some((version.clone(), schema_of(version)?)))
            .min_by_key(|(version, schema)| (is_narrower(version), !schema::holds(schema, lost)))?;
        Some(Self {
            storage_schema: storage.filter(|it| **it != version).and_then(schema_of),
            spec: spec.clone(),
            version,
            schema,
            lost: lost.to_vec(),
            namespace: namespace.map(str::to_owned),
        })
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
        let (was, before, mut wanted) = (saved.to_value(), live.to_value(), live.to_value());
        let (lost, doubtful) = if self.has_lost_paths() {
            // A manager that has taken the field since has chosen its value, though that may be the default.
            let is_chosen = |path: &LostPath| !owners_of(path, live).is_subset(&owners_of(path, saved));
            (self.lost.iter().filter(|path| !is_chosen(path)).cloned().collect(), Vec::new())
        } else {
            // Removing a field ends its ownership. Pruning it does not.
            schema::absent(&was, &before).into_iter().partition(|path| !owners_of(path, live).is_empty())
        };
        let Merged { unplaced, .. } = schema::merge(&was, &mut wanted, &self.schema, &lost);
        let changed = wanted.as_object().into_iter().flatten().filter(|(key, it)| before.get(key) != Some(it));
        Repair {
            changed: changed.map(|(key, _)| key.clone()).collect(),
            unplaced: unplaced.into_iter().collect(),
            doubtful: doubtful.into_iter().map(|it| it.path).collect(),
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

    /// The paths of `saved` that the schemas prune. No dry run shows that for a new object's status.
    pub fn pruned_from(&self, saved: &Object) -> Vec<String> {
        let (sent, schemas) = (saved.to_value(), [&self.schema].into_iter().chain(&self.storage_schema));
        let pruning = schemas.filter(|_| !self.spec.preserves_unknown_fields());
        let kept = pruning.fold(sent.clone(), |object, schema| schema::pruned(&object, schema));
        Object::of(&kept).map(|kept| self.not_held(&sent, &kept)).unwrap_or_default()
    }

    pub fn has_status_subresource(&self) -> bool {
        self.spec.version(&self.version).is_some_and(|version| version.has_subresource("status"))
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

fn owners_of(path: &LostPath, object: &Object) -> BTreeSet<String> {
    let entries = object.managed_fields().into_iter().filter(|entry| path.is_owned(&entry["fieldsV1"]));
    entries.filter_map(|entry| Some(entry["manager"].as_str()?.to_owned())).filter(|it| it != FIELD_MANAGER).collect()
}

/// Whether `other`, which has the name of `saved` and another uid, has all that `saved` had outside its status.
pub(crate) fn stands_in_for(saved: &Object, other: &Object) -> bool {
    let mut saved = saved.to_value();
    (saved["metadata"], saved["status"]) = (json!({}), Value::Null);
    Object::of(&saved).is_some_and(|saved| !Damage::between(&saved, other).has_lost_values())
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
