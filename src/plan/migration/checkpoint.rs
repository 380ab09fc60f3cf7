//! How far a migration has come, kept on the CRD so that the next run goes on from there.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    bundle::{ApiVersion, Definition},
    plan::{Live, Resume, Update},
};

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
    pub(in crate::plan) fn take_from(crd: &mut Definition) -> Option<Self> {
        serde_json::from_str(&crd.annotations.remove(CHECKPOINT_ANNOTATION)?).ok()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// What is proven of `update` on `live`. A blank checkpoint if nothing is.
    pub fn of(live: &Live, update: &Update) -> Self {
        let blank = Self {
            release: update.release.clone(),
            uid: live.uid.clone(),
            generation: live.generation,
            drained_at: live.checkpoint().and_then(|it| it.drained_at.clone()),
            read_at: live
                .last_checkpoint
                .as_ref()
                .filter(|_| live.awaits_round_trip())
                .and_then(|it| it.read_at.clone()),
            ..Self::default()
        };
        let Some(last) =
            live.last_checkpoint.as_ref().filter(|it| (&it.release, &it.uid) == (&blank.release, &blank.uid))
        else {
            return blank;
        };
        match last.reached {
            Milestone::Removed => blank,
            _ if last.generation == live.generation => last.clone(),
            _ if update.is_in_place => blank,
            // A probe changes the generation as it begins and ends, and leaves the rehearsal valid.
            Milestone::Begun | Milestone::Rehearsed => {
                Self { reached: last.reached, position: last.position.clone(), ..blank }
            }
            _ if update.resume == Resume::Widened => Self { reached: Milestone::Rehearsed, ..blank },
            _ => blank,
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{installed, release, update};

    #[test]
    fn only_a_rehearsal_outlives_a_change_of_spec_and_nothing_outlives_the_crd_or_the_release() {
        let mut live = installed(&release("1.0.0", "v1alpha1*", &[]));
        let update = update(&release("2.0.0", "v1*", &[]), &live, true);
        let saved = Checkpoint { drained_at: Some("7".into()), ..Checkpoint::of(&live, &update) };
        let mut proven = |last: Checkpoint| {
            live.last_checkpoint = Some(last);
            let checkpoint = Checkpoint::of(&live, &update);
            (checkpoint.reached, checkpoint.drained_at.is_some())
        };
        let [moved, rehearsed] = [Milestone::Moved, Milestone::Rehearsed].map(|it| saved.clone().at(it));

        assert_eq!(proven(moved.clone()), (Milestone::Moved, true));
        assert_eq!(proven(Checkpoint { generation: 9, ..moved.clone() }), (Milestone::Begun, false));
        assert_eq!(proven(Checkpoint { generation: 9, ..rehearsed }), (Milestone::Rehearsed, false));
        assert_eq!(proven(Checkpoint { uid: "other".into(), ..moved.clone() }), (Milestone::Begun, false));
        assert_eq!(proven(Checkpoint { release: "other".into(), ..moved }), (Milestone::Begun, true));
    }
}
