//! What one schema change costs the objects, and the way forward for its cause.

use super::{Evidence, Inspection, risks::Risk};
use crate::{
    model::{ApiVersion, Objects, Rule, Stamps, Tally},
    rules::Finding,
    schema::{Constraint, Effect, Impact, Path},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SchemaRisk {
    Change(Box<Culprit>, Cost),
    /// Only the webhook shows objects in this version, which is not served yet.
    RulesOutOfSight {
        version: ApiVersion,
        rules: usize,
    },
    /// Etcd holds a value that the schema hides, and a rewrite would destroy it.
    HiddenValue,
}

/// The change, in the versions that have it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Culprit {
    pub versions: Vec<ApiVersion>,
    pub summary: String,
    /// In a rescue, where no schema knows them: the first few fields that it prunes.
    pub undeclared: Vec<String>,
    /// Whether only the whole CRD can be allowed. A rehearsal sees that an object takes no write, and not for which field.
    pub is_rehearsed: bool,
}

/// A finding that names no objects is about any that could exist.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cost {
    TriedByServer,
    NotEvaluated {
        is_never_ratcheted: bool,
    },
    StatusDefault(Objects),
    DefaultChanges,
    /// In a plan. `apply` finds out whether the objects have stored the old default.
    DefaultInDoubt,
    /// Without advice, the version has no clients yet.
    LostThroughVersion(Option<Advice>),
    LostInRescue,
    HiddenByRepair,
    StatusLost,
    Lost(Advice),
    Retyped(Advice),
    RejectedThroughVersion,
    NotASet,
    TakesNoWrite(Advice),
    Invalid(Advice),
    /// No object is known to be hit.
    Remote(Remote),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remote {
    EveryObjectShowsIt,
    NewObjectsGetIt,
    UnsetFieldsChange,
    Unchecked,
    FailingTakesNoWrite,
    MayHit,
    NoneHit,
    Unread,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Advice {
    /// With the field that it seems to have become.
    Convert {
        from: Vec<ApiVersion>,
        to: Vec<ApiVersion>,
        skips_a_release: bool,
        successor: Option<Path>,
    },
    Move(Path),
    MoveBack,
    MakeOptional,
    SeeUpgradeNotes,
    Retype {
        takes_new_type: bool,
    },
    Set,
    SetNewField,
    SetFieldOfRule,
    Deduplicate,
    Rename,
    Correct,
}

impl Inspection {
    /// One for each kind of impact that objects have shown, or else one for the change itself.
    pub(super) fn schema_findings(&self, risk: &Risk) -> Vec<Finding> {
        let change = &risk.detector.change;
        // Only the server can tell whether a guarded default would change them.
        let impacts = risk.impacts.iter().rev().filter(|_| self.guards_default(risk).is_none());
        let mut findings: Vec<Finding> = impacts.map(|(impact, objects)| self.impact(risk, *impact, objects)).collect();
        if self.evidence == Evidence::Supposed
            && !risk.stored.is_empty()
            && (change.is_loss() || risk.damage().is_some())
        {
            let impact = if risk.detector.could_break_apply() { Impact::BreaksApply } else { Impact::Hit };
            findings.push(self.impact(risk, impact, &Tally::default()));
        }
        let is_met =
            || self.has_moves() && self.update.carrier.as_ref().is_some_and(|it| risk.is_met_by(it, self.live.spec()));
        if findings.is_empty() && !risk.is_between_versions && !self.update.is_rescue() && !is_met() {
            findings.push(self.no_impact(risk));
        }
        findings
    }

    pub(super) fn finding(&self, rule: Rule, risk: &Risk, cost: Cost) -> Finding {
        let culprit = Culprit {
            versions: risk.versions.iter().cloned().collect(),
            summary: risk.detector.change.summary.clone(),
            undeclared: risk.undeclared.iter().cloned().collect(),
            is_rehearsed: rule == Rule::UnwritableObjects && self.update.migrates(),
        };
        Finding::new(rule, SchemaRisk::Change(Box::new(culprit), cost)).at(&risk.detector.change.field().text())
    }

    fn impact(&self, risk: &Risk, impact: Impact, objects: &Tally) -> Finding {
        let (change, update) = (&risk.detector.change, &self.update);
        let (rule, cost) = match (&change.effect, impact) {
            (_, Impact::NotEvaluated) if self.is_tried(risk) => (Rule::SchemaNarrowed, Cost::TriedByServer),
            (_, Impact::NotEvaluated) => {
                (Rule::SchemaNarrowed, Cost::NotEvaluated { is_never_ratcheted: risk.detector.is_never_ratcheted() })
            }
            (Effect::ChangesDefault { .. }, _) if change.path.is_in_status() => {
                return self.finding(Rule::DefaultChanged, risk, Cost::StatusDefault(objects.objects())).minor();
            }
            (Effect::ChangesDefault { .. }, _) => (Rule::DefaultChanged, Cost::DefaultChanges),
            (Effect::Loses(_), _) if risk.is_only_served => {
                let cost = Cost::LostThroughVersion(risk.hurts_clients().then(|| self.for_pruning(risk)));
                return self.finding(Rule::LossyVersion, risk, cost).about(objects).with_severity(risk.hurts_clients());
            }
            (Effect::Loses(_), _) if update.is_rescue() && risk.could_lose() => (Rule::DataLoss, Cost::LostInRescue),
            (Effect::Loses(_), _) if update.puts_back_fields() && risk.could_lose() => {
                (Rule::DataLoss, Cost::HiddenByRepair)
            }
            (Effect::Loses(_), Impact::BreaksApply) => {
                (risk.damage().unwrap_or(Rule::DataLoss), Cost::Retyped(self.for_type_change(risk)))
            }
            (Effect::Loses(_), _) if change.path.is_in_status() => (Rule::StatusLoss, Cost::StatusLost),
            (Effect::Loses(_), _) => (Rule::DataLoss, Cost::Lost(self.for_pruning(risk))),
            (_, Impact::BreaksApply | Impact::TakesNoWrite) if risk.is_only_served => {
                (Rule::InvalidObjects, Cost::RejectedThroughVersion)
            }
            (_, Impact::BreaksApply) => (Rule::UnwritableObjects, Cost::NotASet),
            (_, Impact::TakesNoWrite) => (Rule::UnwritableObjects, Cost::TakesNoWrite(for_rejection(risk))),
            (_, Impact::Hit) => (Rule::InvalidObjects, Cost::Invalid(for_rejection(risk))),
        };
        self.finding(rule, risk, cost).about(objects)
    }

    fn no_impact(&self, risk: &Risk) -> Finding {
        let (effect, is_supposed) = (&risk.detector.change.effect, self.evidence == Evidence::Supposed);
        let is_read = self.evidence == Evidence::Read && !risk.stored.iter().any(|it| self.unread.contains(it));
        let (rule, remote) = match effect {
            Effect::AddsDefault => (Rule::DefaultChanged, Remote::EveryObjectShowsIt),
            Effect::ChangesDefault { .. } if is_read => (Rule::DefaultChanged, Remote::NewObjectsGetIt),
            Effect::ChangesDefault { .. } => (Rule::DefaultChanged, Remote::UnsetFieldsChange),
            Effect::Unknown => (Rule::SchemaNarrowed, Remote::Unchecked),
            _ if is_supposed && risk.detector.is_never_ratcheted() => {
                (Rule::SchemaNarrowed, Remote::FailingTakesNoWrite)
            }
            _ if is_supposed => (Rule::SchemaNarrowed, Remote::MayHit),
            _ if is_read => (Rule::SchemaNarrowed, Remote::NoneHit),
            _ => (Rule::SchemaNarrowed, Remote::Unread),
        };
        let finding = self.finding(rule, risk, Cost::Remote(remote));
        if is_supposed || !is_read && matches!(effect, Effect::Rejects(_)) { finding } else { finding.minor() }
    }

    fn for_pruning(&self, risk: &Risk) -> Advice {
        let (change, schemas) = (&risk.detector.change, &risk.detector.schemas);
        match schemas.successor(&change.path).filter(|_| change.drops_field()) {
            successor if risk.is_between_versions => self.for_missing_conversion(risk, successor),
            Some(successor) => Advice::Move(successor),
            None if change.drops_field() && schemas.was_required(&change.path) => Advice::MakeOptional,
            None => Advice::SeeUpgradeNotes,
        }
    }

    fn for_missing_conversion(&self, risk: &Risk, successor: Option<Path>) -> Advice {
        let [installed, offered] = [&self.live.definition, &self.update.target].map(|it| Stamps::of(it).release());
        if installed.zip(offered).is_some_and(|(installed, offered)| offered < installed) {
            return Advice::MoveBack;
        }
        let skips_a_release = risk.stored.iter().any(|it| self.update.target.spec.version(it).is_none())
            && risk.versions.iter().all(|it| self.live.spec().version(it).is_none());
        let [from, to] = [&risk.stored, &risk.versions].map(|versions| versions.iter().cloned().collect());
        Advice::Convert { from, to, skips_a_release, successor }
    }

    fn for_type_change(&self, risk: &Risk) -> Advice {
        match risk.is_between_versions {
            true => self.for_missing_conversion(risk, None),
            false => Advice::Retype { takes_new_type: risk.detector.schemas.took_new_type(&risk.detector.change.path) },
        }
    }
}

fn for_rejection(risk: &Risk) -> Advice {
    let (change, schemas) = (&risk.detector.change, &risk.detector.schemas);
    match &change.effect {
        Effect::Rejects(Constraint::Required(_)) if schemas.had(&change.field()) => Advice::Set,
        Effect::Rejects(Constraint::Required(_)) => Advice::SetNewField,
        Effect::Rejects(Constraint::Cel { rule, .. }) if schemas.reads_new_field(&change.path, rule) => {
            Advice::SetFieldOfRule
        }
        Effect::Rejects(Constraint::UniqueBy(_)) => Advice::Deduplicate,
        _ if change.path.text() == ".metadata.name" => Advice::Rename,
        _ => Advice::Correct,
    }
}
