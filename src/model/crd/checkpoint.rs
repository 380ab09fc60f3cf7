//! How far a migration has come, kept on the CRD so that the next run goes on from there.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ApiVersion, Definition, Live};

pub(crate) const CHECKPOINT_ANNOTATION: &str = "crd-bootstrap/migration";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Checkpoint {
    /// The digest of the manifest that the migration leads to. Empty for one that keeps the definition.
    pub release: String,
    /// The CRD for which all of this holds. After another change of its spec, nothing is proven.
    pub uid: String,
    pub generation: i64,
    pub reached: Milestone,
    /// How far the pass after `reached` has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// The objects' resourceVersion once no write could use an earlier storage version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drained_at: Option<String>,
    /// Whether an update has moved storage behind a webhook, and its round trip is still to be made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified: bool,
    /// Until the round trip is made: the objects' resourceVersion just before storage moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<String>,
    /// Whether the objects are in a backup.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub saved: bool,
    /// With `Milestone::Removed`: what to put back if the objects cannot be listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<ApiVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversion: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Milestone {
    #[default]
    Begun,
    Rehearsed,
    Widened,
    /// The round trip through the conversion webhook loses nothing.
    Verified,
    Moved,
    /// The final definition is written, and the objects have not been listed under it.
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// The version through which the objects are listed.
    pub version: ApiVersion,
    pub r#continue: String,
}

impl Checkpoint {
    pub fn take_from(crd: &mut Definition) -> Option<Self> {
        serde_json::from_str(&crd.annotations.remove(CHECKPOINT_ANNOTATION)?).ok()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn at(self, reached: Milestone) -> Self {
        Self { reached, position: None, ..self }
    }

    /// `wanted` with this checkpoint on it, valid once `wanted` has replaced `live`.
    pub fn onto(mut self, mut wanted: Definition, live: &Live) -> Definition {
        self.uid.clone_from(&live.uid);
        self.generation = live.generation + i64::from(*live.actual_spec() != wanted.spec);
        wanted.annotations.insert(CHECKPOINT_ANNOTATION.into(), self.to_json());
        wanted
    }
}
