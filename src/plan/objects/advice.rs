//! Words for what one schema change does to objects: what it costs, and the way forward for its cause.

use super::{Evidence, Inspection, Tally, risks::Risk};
use crate::{
    bundle::ApiVersion,
    plan::{
        Finding, Rule,
        schema::{Constraint, Effect, Impact, Loss},
    },
    text::{first_few, list},
};

const BREAKS_APPLY: &str =
    "server-side apply of those objects would fail, and any other write would wipe their managedFields";

impl Inspection {
    /// One for each kind of impact that objects have shown, or else one for the change itself.
    pub(super) fn schema_findings(&self, risk: &Risk) -> Vec<Finding> {
        let (change, what) = (&risk.detector.change, self.describe(risk));
        let mut findings: Vec<Finding> = risk
            .impacts
            .iter()
            .rev()
            // Only the server can tell whether they would change.
            .filter(|_| self.guards_default(risk).is_none())
            .map(|(impact, objects)| self.impact(risk, &what, *impact, Some(objects)))
            .collect();
        if self.evidence == Evidence::Supposed && !risk.stored.is_empty() {
            let impact = if risk.detector.could_break_apply() { Impact::BreaksApply } else { Impact::Hit };
            findings
                .extend((change.is_loss() || risk.damage().is_some()).then(|| self.impact(risk, &what, impact, None)));
        }
        if findings.is_empty() && !risk.is_between_versions && !self.update.is_rescue {
            findings.push(self.no_impact(risk, &what));
        }
        let path = change.field().text();
        findings.into_iter().map(|finding| finding.at(&path)).collect()
    }

    /// "v1 drops .spec.tint".
    pub(super) fn describe(&self, risk: &Risk) -> String {
        let versions: Vec<&str> = risk.versions.iter().map(ApiVersion::as_str).collect();
        match first_few(&risk.undeclared, risk.undeclared.len()) {
            fields if fields.is_empty() => format!("{} {}", versions.join("/"), risk.detector.change.summary),
            fields => format!("{} drops {fields}", versions.join("/")),
        }
    }

    /// With no `objects`, any may exist.
    fn impact(&self, risk: &Risk, what: &str, impact: Impact, objects: Option<&Tally>) -> Finding {
        let change = &risk.detector.change;
        let whom = objects.map_or_else(|| "any object with such a value".to_owned(), Tally::to_string);
        let allow = |rule| self.allow_field(rule, risk);
        let (rule, message) = match (&change.effect, impact) {
            (_, Impact::NotEvaluated) if self.is_tried(risk) => (
                Rule::SchemaNarrowed,
                format!("{what}. That was not evaluated on {whom}, so apply has the API server try a write to each."),
            ),
            (_, Impact::NotEvaluated) => {
                let cost = if risk.detector.is_never_ratcheted() { " One that does would take no write." } else { "" };
                (Rule::SchemaNarrowed, format!("{what}. That was not evaluated on {whom}, and they may fail it.{cost}"))
            }
            (Effect::ChangesDefault { .. }, _) if change.path.is_in_status() => {
                return Finding::new(Rule::DefaultChanged, format!("{what}, which {whom} leave unset.")).minor();
            }
            (Effect::Loses(_), _) if risk.is_only_served => {
                let harm = format!(
                    "{what}, which hits {whom}. The values stay in etcd, but a write through that version would lose \
                     them, or the objects' managedFields"
                );
                let message = match risk.hurts_clients() {
                    true => {
                        format!("{harm}. {}, or accept that with {}", self.for_pruning(risk), allow(Rule::LossyVersion))
                    }
                    false => format!("{harm}. Keep its clients away from them."),
                };
                let finding = objects.cloned().unwrap_or_default().finding(Rule::LossyVersion, message);
                return finding.with_severity(risk.hurts_clients());
            }
            (Effect::ChangesDefault { .. }, _) => (
                Rule::DefaultChanged,
                format!("{what}, which {whom} leave unset. Set the field where the old behaviour must stay."),
            ),
            (Effect::Loses(_), _) if self.update.is_rescue && risk.could_lose() => (
                Rule::DataLoss,
                format!(
                    "{what}, which hits {whom}. They can be read and written again, and the schemas keep unknown \
                     fields until the rescue is finished. Move those values to fields that the schema has, or accept the loss with {}",
                    allow(Rule::DataLoss)
                ),
            ),
            (Effect::Loses(_), _) if self.update.restores && risk.could_lose() => (
                Rule::DataLoss,
                format!(
                    "{what}, which hits {whom}. The repair hides those values, because the other manager's schema \
                     prunes fields of the installed release. They are gone for good at each object's next write."
                ),
            ),
            (Effect::Loses(_), Impact::BreaksApply) => {
                let rule = risk.damage().unwrap_or(Rule::DataLoss);
                let advice = self.for_type_change(risk);
                let cost = format!("The values would stay as they are, but {BREAKS_APPLY}");
                (rule, format!("{what}, which hits {whom}. {cost}. {advice}, or accept that with {}", allow(rule)))
            }
            (Effect::Loses(_), _) if change.path.is_in_status() => (
                Rule::StatusLoss,
                format!(
                    "{what}, which hits {whom}. That status would be lost. Check that its controller does without it."
                ),
            ),
            (Effect::Loses(_), _) => (
                Rule::DataLoss,
                format!(
                    "{what}, which hits {whom}. The values would vanish from reads now, and be gone for good at each \
                     object's next write. {}, or accept the loss with {}",
                    self.for_pruning(risk),
                    allow(Rule::DataLoss)
                ),
            ),
            (_, Impact::BreaksApply | Impact::TakesNoWrite) if risk.is_only_served => (
                Rule::InvalidObjects,
                format!("{what}, which {whom} would fail. Clients of that version could not write them. Correct them."),
            ),
            (_, Impact::BreaksApply) => (
                Rule::UnwritableObjects,
                format!(
                    "{what}, which hits {whom}. Only scalars can be the items of a set: {BREAKS_APPLY}. \
                     Use a release in which the list is atomic or a map, or accept that with {}",
                    allow(Rule::UnwritableObjects)
                ),
            ),
            (_, Impact::TakesNoWrite) => (
                Rule::UnwritableObjects,
                format!(
                    "{what}, which {whom} would fail. The server would reject even a write that changes nothing, so they \
                     could be neither edited nor finalized. {}, or accept that with {}",
                    for_rejection(
                        risk,
                        "Apply first a release in which the field is optional, and set it in those objects"
                    ),
                    allow(Rule::UnwritableObjects)
                ),
            ),
            (_, Impact::Hit) => (
                Rule::InvalidObjects,
                format!(
                    "{what}, which {whom} would fail. They stay readable, but an edit there would be rejected. {}.",
                    for_rejection(risk, "The field is new, so set it in those objects just after the upgrade")
                ),
            ),
        };
        let finding = objects.cloned().unwrap_or_default().finding(rule, message);
        Finding { not_evaluated: impact == Impact::NotEvaluated, ..finding }
    }

    fn no_impact(&self, risk: &Risk, what: &str) -> Finding {
        let effect = &risk.detector.change.effect;
        let is_read = self.evidence == Evidence::Read && !risk.stored.iter().any(|it| self.unread.contains(it));
        let (rule, remark) = match effect {
            Effect::AddsDefault => (Rule::DefaultChanged, "Every object would show it."),
            Effect::ChangesDefault { .. } if is_read => (Rule::DefaultChanged, "New objects would get it."),
            Effect::ChangesDefault { .. } => {
                (Rule::DefaultChanged, "Objects that leave it unset would change their meaning.")
            }
            Effect::Unknown => (Rule::SchemaNarrowed, "Objects are not checked against this."),
            _ if self.evidence == Evidence::Supposed && risk.detector.is_never_ratcheted() => {
                (Rule::SchemaNarrowed, "An object that fails it would take no write at all.")
            }
            _ if self.evidence == Evidence::Supposed => {
                (Rule::SchemaNarrowed, "Users' objects or manifests may be hit.")
            }
            _ if is_read => (Rule::SchemaNarrowed, "No stored object is known to be hit."),
            _ => (Rule::SchemaNarrowed, "The objects could not be read, so it was not evaluated."),
        };
        let finding = Finding::new(rule, format!("{what}. {remark}"));
        let is_open = !is_read && matches!(effect, Effect::Rejects(_));
        if is_open || self.evidence == Evidence::Supposed { finding } else { finding.minor() }
    }

    fn for_pruning(&self, risk: &Risk) -> String {
        let (path, schemas) = (&risk.detector.change.path, &risk.detector.schemas);
        let is_field = matches!(risk.detector.change.effect, Effect::Loses(Loss::Pruned { .. }));
        let successor = schemas.successor(path).filter(|_| is_field);
        let renamed = successor.as_ref().map(|it| format!("It seems to be {it} now. ")).unwrap_or_default();
        let advice = if risk.is_between_versions {
            self.for_missing_conversion(risk)
        } else if self.policy.wording.is_for_author {
            "Keep the field for a release, so that users can move off it".into()
        } else if successor.is_some() {
            "Apply first a release that has both fields and requires neither, and move each value".into()
        } else if is_field && schemas.was_required(path) {
            "The installed schema requires the field, so apply first a release in which it is optional, and move off it"
                .into()
        } else {
            "See the project's upgrade notes for what replaces it, and for a release to pass through first. \
             Remove it from those objects once nothing needs it"
                .into()
        };
        renamed + &advice
    }

    fn for_missing_conversion(&self, risk: &Risk) -> String {
        let (from, to) = (list(&risk.stored), list(&risk.versions));
        let cause = format!("No conversion webhook carries it from {from} to {to}");
        if self.policy.wording.is_for_author {
            return format!("{cause}. Add one, or keep the field in {to}");
        }
        let skips_a_release = risk.stored.iter().any(|it| self.update.target.spec.version(it).is_none())
            && risk.versions.iter().all(|it| self.live.spec().version(it).is_none());
        let webhook = "If the project has one, these manifests seem to lack it: use the output of its kustomize build or \
                       helm template";
        if skips_a_release {
            format!(
                "{cause}, and this release has dropped {from}. Upgrade first to one that serves both and converts between them"
            )
        } else {
            format!("{cause}. {webhook}")
        }
    }

    fn for_type_change(&self, risk: &Risk) -> String {
        let (path, schemas) = (&risk.detector.change.path, &risk.detector.schemas);
        if risk.is_between_versions {
            self.for_missing_conversion(risk)
        } else if self.policy.wording.is_for_author {
            "Keep the type, and add a field of the new type beside it".into()
        } else if schemas.took_new_type(path) {
            "Rewrite them in the new type first".into()
        } else {
            "Apply first a release in which the field takes both types (x-kubernetes-preserve-unknown-fields and no type), \
             and rewrite the values in the new one".into()
        }
    }

    fn allow_field(&self, rule: Rule, risk: &Risk) -> String {
        // A rehearsal sees only that an object takes no write, and not for which field.
        if rule == Rule::UnwritableObjects && self.update.migrates {
            return self.policy.wording.allow(rule, self.live.name());
        }
        self.policy.wording.allow_field(rule, self.live.name(), &risk.detector.change.field().text())
    }
}

/// `for_new_field` is for a required field that cannot be set under the installed schema.
fn for_rejection(risk: &Risk, for_new_field: &'static str) -> &'static str {
    let change = &risk.detector.change;
    match change.effect {
        Effect::Rejects(Constraint::Required(_)) if risk.detector.schemas.had(&change.field()) => {
            "Set it in those objects first"
        }
        Effect::Rejects(Constraint::Required(_)) => for_new_field,
        Effect::Rejects(Constraint::Cel { ref rule, .. })
            if risk.detector.schemas.reads_new_field(&change.path, rule) =>
        {
            "The rule reads a new field, so apply first a release that has the field and not the rule, and set it"
        }
        Effect::Rejects(Constraint::UniqueBy(_)) => {
            "So would a server-side apply of the same list. Remove the duplicates first"
        }
        _ if change.path.text() == ".metadata.name" => "Create them again under other names first",
        _ => "Correct them first",
    }
}
