//! A CRD as the cluster holds it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{ownership::Ownership, probe};
use crate::bundle::{ApiVersion, Definition, Spec};

#[derive(Clone, Debug)]
pub(crate) struct Live {
    /// What decisions are made from: the definition, less any webhook probe that is under way.
    pub definition: Definition,
    /// The spec with that probe in it.
    pub probing: Option<Spec>,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub terminating: bool,
    /// Each ownerReference, as `Kind name`.
    pub owners: Vec<String>,
    pub stored_versions: Vec<ApiVersion>,
    pub accepted_names: Value,
    pub is_established: bool,
    /// Why it is not both established and named, if it is not.
    pub unready: Option<String>,
    managed_fields: Option<Box<RawValue>>,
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
    deletion_timestamp: Option<String>,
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
    message: String,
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
        Ok(Self {
            probing: probe::take_back(&mut definition),
            definition,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            terminating: metadata.deletion_timestamp.is_some(),
            owners: metadata.owner_references.iter().map(|owner| format!("{} {}", owner.kind, owner.name)).collect(),
            stored_versions: status.stored_versions.unwrap_or_default(),
            accepted_names: status.accepted_names,
            is_established: unmet("Established").is_none(),
            unready: unmet("NamesAccepted").or_else(|| unmet("Established")),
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
            uid: String::new(),
            resource_version: String::new(),
            generation: 1,
            terminating: false,
            owners: Vec::new(),
            is_established: true,
            unready: None,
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

    pub(super) fn ownership(&self) -> Ownership {
        Ownership::parse(self.managed_fields.as_deref())
    }
}
