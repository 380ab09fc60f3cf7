//! What is rolled back when a change does not go on, and which definition that goes back to.

use serde_json::json;

use super::{Approved, Phase};
use crate::{
    change::{
        Resume, Update,
        migration::{round_trip_versions, serving_outgoing},
    },
    model::{ApiVersion, Checkpoint, Definition, Live, Milestone, Policy, Rule, Version},
    rules::{Finding, VersionChange},
    schema::keeping_values,
};

/// What a phase has seen that may call for its write to be taken back. The rollback cannot wait for the rest of the
/// batch, because clients' writes lose values meanwhile.
#[derive(Clone, Debug)]
pub(crate) enum Alarm {
    /// Objects fare worse under the target.
    Hurt(Vec<Finding>),
    /// A write that no watch has shown may be hurt. Only another check can tell.
    Suspicion,
    /// The way into the new storage version and back loses values, or cannot be tried.
    RoundTrip(Vec<Finding>),
    /// An object is still stored in one of these versions, which the write has removed.
    Stranded(Vec<ApiVersion>),
    /// The checks that make the write safe have ended in this error.
    Unchecked(String),
}

pub(crate) enum Rollback {
    /// With `forgets_rehearsal`, the migration will not go on, so its checkpoint goes too.
    EndProbe {
        forgets_rehearsal: bool,
    },
    /// The definition is as it was, and what was proven of its objects no longer holds.
    DropCheckpoint,
    Revert(Box<WayBack>),
}

pub(crate) struct WayBack {
    pub definition: Definition,
    pub stored_versions: Vec<ApiVersion>,
    /// The resourceVersion of the write that is taken back. `None` if an earlier run made it.
    pub written_at: Option<String>,
    /// What is still proven afterwards.
    pub checkpoint: Option<Checkpoint>,
    /// These go into `storedVersions` too, so that the next run knows before it writes.
    pub stranded: Vec<ApiVersion>,
    /// If the webhook loses values: the versions through which to put back what clients' writes have lost.
    pub lossy_versions: Option<Vec<ApiVersion>>,
    /// Whether an earlier run moved storage, so that the rest of its definition stays.
    pub is_partial: bool,
}

impl Alarm {
    pub(super) fn findings(&self, phase: Phase) -> Vec<Finding> {
        // A migration goes over the objects again, which mends both.
        let is_migrating = phase == Phase::Finish;
        match self {
            Self::Hurt(findings) | Self::RoundTrip(findings) => {
                findings.iter().filter(|it| !is_migrating || it.rule != Rule::StaleManagedFields).cloned().collect()
            }
            Self::Stranded(versions) if !is_migrating => {
                vec![Finding::new(Rule::StoredVersionRemoved, VersionChange::StillStored(versions.clone()))]
            }
            Self::Stranded(_) | Self::Suspicion | Self::Unchecked(_) => Vec::new(),
        }
    }

    pub(super) fn blames_webhook(&self) -> bool {
        matches!(self, Self::RoundTrip(findings) if findings.iter().any(|finding| finding.rule == Rule::DataLoss))
    }
}

impl Approved<'_> {
    /// For an alarm in `phase`. `written_at` is the resourceVersion of that phase's own write, if it has made one.
    pub fn rollback(
        &self,
        phase: Phase,
        alarm: &Alarm,
        written_at: Option<String>,
        policy: &Policy,
    ) -> Option<Rollback> {
        let (planned, live) = self.planned.zip(self.live)?;
        let written_at = self.notes.written_at.clone().or(written_at);
        let mut way = match (self.change.update(), alarm) {
            (Some(update), _) if phase == Phase::Finish => WayBack::to_interim(live, update, policy),
            (Some(update), _) if !update.is_in_place() => {
                WayBack::to_planned(planned, &update.target, update.resume() != Resume::No, written_at)
            }
            (Some(_), _) if !planned.awaits_round_trip() => return Some(Rollback::DropCheckpoint),
            (None, Alarm::Stranded(_)) => WayBack::to(with_removed_versions(live, live.checkpoint()?), live),
            // This run makes the round trip for one that died after moving storage.
            _ => WayBack::to_planned(planned, &planned.without_probe(), true, written_at),
        };
        if let Alarm::Stranded(versions) = alarm {
            way.stranded.clone_from(versions);
            way.checkpoint = way.checkpoint.map(|it| Checkpoint { drained_at: None, ..it.at(Milestone::Widened) });
        }
        way.lossy_versions = alarm.blames_webhook().then(|| round_trip_versions(planned));
        Some(Rollback::Revert(Box::new(way)))
    }
}

impl WayBack {
    fn to(definition: Definition, live: &Live) -> Self {
        Self {
            definition,
            stored_versions: live.stored_versions.clone(),
            written_at: None,
            checkpoint: None,
            stranded: Vec::new(),
            lossy_versions: None,
            is_partial: false,
        }
    }

    /// With `is_partial`, `planned` has storage moved already, and the definition from before that is not known.
    pub(super) fn to_planned(
        planned: &Live,
        target: &Definition,
        is_partial: bool,
        written_at: Option<String>,
    ) -> Self {
        let mut previous = planned.as_compared_with(target);
        let earlier = planned.stored_versions.iter().rfind(|stored| Some(*stored) != planned.spec().storage());
        if let Some(earlier) = earlier.filter(|_| is_partial) {
            previous.spec.versions.iter_mut().for_each(|version| version.storage = version.name == *earlier);
        }
        Self { written_at, is_partial, ..Self::to(previous, planned) }
    }

    /// From a migration's final definition to the one under which its objects moved.
    fn to_interim(live: &Live, migration: &Update, policy: &Policy) -> Self {
        let checkpoint = Checkpoint::to_save(live, migration, policy).at(Milestone::Moved);
        Self { checkpoint: Some(checkpoint), ..Self::to(serving_outgoing(live, migration, true), live) }
    }

    /// The definition, still able to hold whatever clients have written under `now`. The versions that only `now` has stay
    /// defined, unserved.
    pub fn keeping_values_of(&self, now: &Live) -> Definition {
        let mut kept = self.definition.clone();
        for version in &now.spec().versions {
            match kept.spec.version_mut(&version.name) {
                Some(ours) => *ours = keeping_values(ours, version),
                None => kept.spec.versions.push(Version { served: false, storage: false, ..version.clone() }),
            }
        }
        if now.spec().has_webhook() && !self.definition.spec.has_webhook() {
            kept.spec.fields.insert("conversion".into(), now.spec().field("conversion").clone());
        }
        kept
    }
}

/// `live` with the versions that `checkpoint` says were removed. Their schemas are not known, so they prune nothing.
/// They are served, so that a migration can check what their objects hold.
fn with_removed_versions(live: &Live, checkpoint: &Checkpoint) -> Definition {
    let mut definition = live.without_probe();
    let keeps_all = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let restored = |name: &ApiVersion| {
        let bare = Version { name: name.clone(), served: true, storage: false, fields: <_>::default(), schema: None };
        bare.with_schema(keeps_all.clone())
    };
    definition.spec.versions.extend(checkpoint.removed.iter().map(restored));
    if let Some(conversion) = &checkpoint.conversion {
        definition.spec.fields.insert("conversion".into(), conversion.clone());
    }
    definition
}
