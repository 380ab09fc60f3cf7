//! A CRD as the cluster holds it.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    ApiVersion, Checkpoint, Definition, Milestone, Owners, Ownership, Spec,
    probe_record::{lenders, take_back},
};

pub(crate) const RESCUE_ANNOTATION: &str = "crd-bootstrap/rescue";

#[derive(Clone, Debug)]
pub(crate) struct Live {
    /// What decisions are made from: the definition, less any probe that is under way.
    pub definition: Definition,
    /// The spec with that probe in it.
    pub probing: Option<Spec>,
    /// If the probe is a relaxed one: who owned `spec.versions` before it.
    pub lenders: Option<Owners>,
    /// Whatever a migration saved last, though it may no longer hold.
    pub last_checkpoint: Option<Checkpoint>,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub created_at: Option<Timestamp>,
    pub terminating: bool,
    pub finalizers: Vec<String>,
    /// Each ownerReference, as `Kind name`.
    pub owners: Vec<String>,
    pub stored_versions: Vec<ApiVersion>,
    /// The StorageVersionMigration that its conditions say is running. Empty if they do not name it.
    pub storage_migration: Option<String>,
    pub accepted_names: Value,
    pub is_established: bool,
    /// Whether the server has found nothing against establishing it, and has not yet.
    pub is_installing: bool,
    /// Why it is not both established and named, if it is not.
    pub unready: Option<String>,
    /// Whether the server is known to have dropped the `selectableFields` of our last write.
    pub has_lost_selectable_fields: bool,
    managed_fields: Option<Box<RawValue>>,
}

/// One state of one CRD.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Revision {
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
    spec: Value,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
    managed_fields: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    stored_versions: Option<Vec<ApiVersion>>,
    accepted_names: Value,
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

impl Condition {
    fn migration(&self) -> Option<&str> {
        self.message.strip_prefix("Migration ")?.strip_suffix(" is running")
    }
}

impl Live {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let Wire { metadata, spec, status } = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        let Metadata { name, labels, annotations, .. } = metadata;
        let mut definition = Definition { name, labels, annotations, spec: Spec::from_json(spec)? };
        let conditions = status.conditions.unwrap_or_default();
        let unmet = |wanted: &str| match conditions.iter().find(|condition| condition.r#type == wanted) {
            Some(condition) if condition.status == "True" => None,
            Some(condition) => Some(format!("{wanted} is {}: {}", condition.status, condition.message)),
            None => Some(format!("{wanted} is not reported yet")),
        };
        let migrating = conditions.iter().find(|it| it.r#type == "StorageMigrating" && it.status == "True");
        let lenders = lenders(&definition);
        let probing = take_back(&mut definition, || Ownership::parse(metadata.managed_fields.as_deref()));
        Ok(Self {
            lenders: lenders.filter(|_| probing.is_some()),
            probing,
            last_checkpoint: Checkpoint::take_from(&mut definition),
            storage_migration: migrating.map(|it| it.migration().unwrap_or_default().to_owned()),
            definition,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            created_at: metadata.creation_timestamp.and_then(|time| time.parse().ok()),
            terminating: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers,
            owners: metadata.owner_references.iter().map(|owner| format!("{} {}", owner.kind, owner.name)).collect(),
            stored_versions: status.stored_versions.unwrap_or_default(),
            accepted_names: status.accepted_names,
            is_established: unmet("Established").is_none(),
            is_installing: conditions
                .iter()
                .filter(|it| it.r#type == "Established")
                .all(|it| it.reason == "Installing"),
            unready: unmet("NamesAccepted").or_else(|| unmet("Established")),
            has_lost_selectable_fields: false,
            managed_fields: metadata.managed_fields,
        })
    }

    /// What a cluster would hold after a first install of `definition`.
    pub fn imagined(mut definition: Definition) -> Self {
        definition.spec = definition.spec.with_conversion_defaults();
        Self {
            stored_versions: definition.spec.storage().cloned().into_iter().collect(),
            accepted_names: definition.spec.names().clone(),
            definition,
            probing: None,
            lenders: None,
            last_checkpoint: None,
            storage_migration: None,
            uid: String::new(),
            resource_version: String::new(),
            generation: 1,
            created_at: None,
            terminating: false,
            finalizers: Vec::new(),
            owners: Vec::new(),
            is_established: true,
            is_installing: false,
            unready: None,
            has_lost_selectable_fields: false,
            managed_fields: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn spec(&self) -> &Spec {
        &self.definition.spec
    }

    /// The spec that the server is acting on, probe and all.
    pub fn actual_spec(&self) -> &Spec {
        self.probing.as_ref().unwrap_or(self.spec())
    }

    /// This CRD with its probe taken for part of the definition.
    pub fn as_probed(&self) -> Self {
        let definition = Definition { spec: self.actual_spec().clone(), ..self.definition.clone() };
        Self { definition, probing: None, ..self.clone() }
    }

    /// For a CRD that is not ours to compare. Its schemas are nearly all of its size.
    pub fn without_schemas(mut self) -> Self {
        self.definition.spec.versions.iter_mut().for_each(|version| version.schema = None);
        self
    }

    /// Whether `later` is this CRD still, with at most its status or other people's metadata changed.
    pub fn is_same_as(&self, later: &Self) -> bool {
        (&self.uid, self.generation, self.terminating) == (&later.uid, later.generation, later.terminating)
            && later.has_metadata_of(&self.without_probe())
    }

    /// The last checkpoint, if the spec has not changed since.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.last_checkpoint.as_ref().filter(|it| (&it.uid, it.generation) == (&self.uid, self.generation))
    }

    /// Whether a run has moved storage behind a webhook, and none has found out yet what that loses.
    pub fn awaits_round_trip(&self) -> bool {
        let is_owed = |it: &Checkpoint| {
            it.unverified || it.read_at.is_some() || it.reached == Milestone::Widened && !it.release.is_empty()
        };
        self.last_checkpoint.as_ref().is_some_and(|it| it.uid == self.uid && is_owed(it))
            && self.spec().has_webhook()
            && self.stored_versions.len() > 1
            && self.overwriters().is_empty()
    }

    /// `storedVersions`; or every version, if someone else has trimmed that list and may have moved no object.
    pub fn possibly_stored(&self) -> Vec<ApiVersion> {
        if self.spec().versions.len() > self.stored_versions.len() && self.trimmed_by().is_some() {
            self.spec().versions.iter().map(|version| version.name.clone()).collect()
        } else {
            self.stored_versions.clone()
        }
    }

    pub fn trimmed_by(&self) -> Option<String> {
        self.ownership().trimmed_by().map(str::to_owned)
    }

    /// RFC 3339, by the server's clock.
    pub fn spec_changed_at(&self) -> Option<String> {
        self.ownership().changed_at(&["spec"]).map(str::to_owned)
    }

    /// The metadata that makes a patch or a delete conditional on this very state.
    pub fn precondition(&self) -> Value {
        json!({"uid": self.uid, "resourceVersion": self.resource_version})
    }

    pub fn is_relaxed(&self) -> bool {
        self.lenders.is_some()
    }

    /// Whether a rescue has begun, and has not handed the CRD back.
    pub fn is_being_rescued(&self) -> bool {
        self.definition.annotations.contains_key(RESCUE_ANNOTATION)
    }

    pub fn ownership(&self) -> Ownership {
        Ownership::parse(self.managed_fields.as_deref())
    }
}
