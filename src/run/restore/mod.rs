//! What to write so that a backup's values, or its objects, are in the cluster again.

mod dependents;
pub(crate) mod evidence;
mod ledger;
pub(crate) mod receipt;

use std::{collections::HashSet, slice};

use serde_json::{Value, json};

use self::evidence::Claim;
pub(crate) use self::{
    dependents::{Edit, owner_uids, park, unpark},
    ledger::{Event, Ledger},
};
use crate::{
    change::migration::{Damage, Harm},
    model::{ApiVersion, FIELD_MANAGER, LAST_APPLIED, Object, ObjectName, Spec, managed_fields, pointer},
    schema::{LostPath, Merged, SchemaChange, Side, absent, compare, holds, merge, moves::Undo, pruned},
};

/// What the server gives an object that is new, or takes from one that has gone.
const SERVERS_METADATA: [&str; 9] = [
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "selfLink",
    "managedFields",
    "ownerReferences",
];

/// The version of the cluster's CRD through which saved objects go back.
pub(crate) struct Destination {
    pub spec: Spec,
    pub version: ApiVersion,
    schema: Value,
    /// If it is another version's, and prunes what is written too.
    storage_schema: Option<Value>,
    /// That of the version in which the objects were saved, as it was then.
    saved_schema: Value,
    /// Whether the versions are as they were, so that whatever was saved has lived under them.
    pub is_as_saved: bool,
    /// Whether the backup names lost paths, and those of them that no earlier restore has put back.
    pub has_lost_paths: bool,
    pub lost: Vec<LostPath>,
    /// For objects that were cluster-scoped, and no longer are.
    pub namespace: Option<String>,
    /// Whether a saved value also replaces a default that someone may have chosen.
    pub replaces_defaults: bool,
    pub moves: Undo,
}

/// An object with values put back.
pub(crate) struct Repair {
    pub wanted: Value,
    pub unplaced: Vec<String>,
    /// The paths of values that may have been lost, and may have been removed on purpose.
    pub doubtful: Vec<String>,
    /// Those that show a default, which may have been chosen.
    pub defaulted: Vec<String>,
    /// The top-level fields that differ from the cluster's.
    changed: Vec<String>,
}

impl Destination {
    /// `None` if only a webhook could turn objects saved as `saved` into a version that is served.
    pub fn new(spec: &Spec, saved_spec: &Spec, saved: &ApiVersion, lost: &[LostPath]) -> Option<Self> {
        // With no webhook, fields mean the same in every version.
        let is_free = !spec.has_webhook() && (!saved_spec.has_webhook() || spec.serves(saved));
        let others = spec.access_version().into_iter().chain(spec.served()).filter(|_| is_free);
        let storage = spec.storage().filter(|_| !spec.has_webhook());
        // A write through a version that lacks some of the stored fields would prune them.
        let is_narrower = |version: &ApiVersion| {
            storage.is_some_and(|it| compare(Side(spec, it), Side(spec, version)).iter().any(SchemaChange::is_loss))
        };
        let schema_of = |version: &ApiVersion| spec.version(version).map(|it| it.open_api_schema());
        let candidates = Some(saved).filter(|it| spec.serves(it)).into_iter().chain(others);
        let (version, schema) = candidates
            .filter_map(|version| Some((version.clone(), schema_of(version)?)))
            .min_by_key(|(version, schema)| (is_narrower(version), !holds(schema, lost)))?;
        Some(Self {
            storage_schema: storage.filter(|it| **it != version).and_then(schema_of),
            spec: spec.clone(),
            version,
            schema,
            saved_schema: saved_spec.version(saved).map(|it| it.open_api_schema()).unwrap_or_default(),
            is_as_saved: spec.versions == saved_spec.versions,
            has_lost_paths: !lost.is_empty(),
            lost: lost.to_vec(),
            namespace: None,
            replaces_defaults: false,
            moves: Undo::default(),
        })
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
        let stuck = self.take_back_moves(saved, live, &mut wanted);
        let (mut lost, mut chosen) = (self.lost.clone(), HashSet::new());
        let (owners_then, owners, has_managers) = (saved.managed_fields(), live.managed_fields(), live.has_managers());
        for path in &mut lost {
            let claim = evidence::claim(path, &owners_then, &owners);
            path.keeps_default = claim == Claim::Certain || claim == Claim::Possible && !self.replaces_defaults;
            chosen.extend((claim == Claim::Certain).then(|| path.path.clone()));
            if claim <= Claim::Old && has_managers {
                path.undo_replacement(&was, &mut wanted);
            }
        }
        let (pruned, doubtful) = self.unnamed_losses(&was, live);
        lost.extend(pruned);
        let Merged { unplaced, kept, .. } = merge(&was, &mut wanted, &self.schema, &lost);
        let changed = wanted.as_object().into_iter().flatten().filter(|(key, it)| before.get(key) != Some(it));
        Repair {
            changed: changed.map(|(key, _)| key.clone()).collect(),
            unplaced: unplaced.into_iter().chain(stuck).collect(),
            doubtful: doubtful.into_iter().filter(|_| !self.has_lost_paths).map(|it| it.path).collect(),
            defaulted: kept.into_iter().filter(|path| !chosen.contains(path)).collect(),
            wanted,
        }
    }

    /// Returns the paths at which a later edit is in the way.
    fn take_back_moves(&self, saved: &Object, live: &Object, wanted: &mut Value) -> Vec<String> {
        let was = saved.to_value();
        if !self.moves.concerns(&was) {
            return Vec::new();
        }
        let applied = pointer(&["metadata", "annotations", LAST_APPLIED]);
        if let (Ok(saved), Ok(now), false) =
            (applied.resolve(&was), applied.resolve_mut(wanted), live.shows_edit_since(saved))
        {
            now.clone_from(saved);
        }
        self.moves.take_back(&was, wanted)
    }

    /// The absent values that the backup does not name: those that were pruned, and those that may have been removed.
    fn unnamed_losses(&self, was: &Value, live: &Object) -> (Vec<LostPath>, Vec<LostPath>) {
        let mut absent = absent(was, &live.to_value());
        // What the schema hid even then is not missed, nor is what a backup for other paths happens to have.
        absent.retain(|path| {
            let holds = |schema| holds(schema, slice::from_ref(path));
            holds(&self.schema) || !self.has_lost_paths && holds(&self.saved_schema)
        });
        let owners = live.managed_fields();
        absent.into_iter().partition(|path| evidence::is_still_owned(path, &owners))
    }

    /// The fields of `repair` that one write sets: to the object, or to its status.
    pub fn fields_of(&self, repair: &Repair, is_status: bool) -> Value {
        let keys = repair.changed.iter().filter(|key| (*key == "status" && self.has_status_subresource()) == is_status);
        keys.map(|key| (key, repair.wanted[key].clone())).collect()
    }

    /// The paths of `sent`, some top-level fields, that the server's `answer` lacks.
    pub fn not_held(&self, sent: &Value, answer: &Object) -> Vec<String> {
        let Merged { restored, .. } = merge(sent, &mut answer.to_value(), &self.schema, &self.lost);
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
        let kept = pruning.fold(sent.clone(), |object, schema| pruned(&object, schema));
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

    /// The managedFields that `live` should have once its values are back. If an earlier run ended before it gave them
    /// back, they are ours.
    pub fn owners_after_repair(&self, saved: &Object, live: &Object) -> Vec<Value> {
        let entries = managed_fields::returned(saved.managed_fields(), live.managed_fields());
        // A move has given them `to` in place of `from`.
        self.relabelled(match self.moves.concerns(&saved.to_value()) {
            false => entries,
            true if live.shows_edit_since(saved) => self.moves.with_old_owners(entries, &saved.managed_fields()),
            true => saved.managed_fields(),
        })
    }

    /// Those that `saved` should have as the new object `created`.
    pub fn owners_after_creation(&self, saved: &Object, created: &Object) -> Vec<Value> {
        let uids = |old: &Value| {
            let new = created
                .owner_references()
                .iter()
                .find(|it| (&it["name"], &it["kind"]) == (&old["name"], &old["kind"]))?;
            Some((old["uid"].as_str()?.to_owned(), new["uid"].as_str()?.to_owned()))
        };
        let uids: Vec<_> = saved.owner_references().iter().filter_map(uids).collect();
        self.relabelled(managed_fields::with_uids(saved.managed_fields(), &uids))
    }

    fn relabelled(&self, entries: Vec<Value>) -> Vec<Value> {
        let entries = managed_fields::relabelled(entries, |version| !self.spec.serves(version), &self.api_version());
        serde_json::from_value(entries).unwrap_or_default()
    }
}

/// `wanted`, with the entries of the clients that have written `now` since, and none of ours.
pub(crate) fn with_later_owners(wanted: &[Value], now: &Object) -> Value {
    let theirs = wanted.iter().filter(|entry| entry["manager"] != FIELD_MANAGER).cloned();
    managed_fields::restored(theirs.collect(), now.managed_fields()).into()
}

/// Whether `other`, which has the name of `saved` and another uid, has all that `saved` had outside its status.
pub(crate) fn stands_in_for(saved: &Object, other: &Object) -> bool {
    let mut saved = saved.to_value();
    (saved["metadata"], saved["status"]) = (json!({}), Value::Null);
    Object::of(&saved).is_some_and(|saved| !Damage::between(&saved, other).has_lost_values())
}
