//! Turns what an inspection has seen into findings.

use serde_json::Value;

use super::{Evidence, Inspection, Tally, risks::Risk};
use crate::{
    bundle::ApiVersion,
    plan::{Finding, Rule, Update, schema::Effect},
    text::list,
};

/// What the objects mean for how the update is carried out.
pub(crate) struct Course {
    retires: bool,
    needs_probe: bool,
}

impl Course {
    pub fn set(self, update: &mut Update) {
        update.retires = self.retires;
        update.needs_probe = self.needs_probe;
    }
}

impl Inspection<'_> {
    pub fn finish(self) -> (Vec<Finding>, Course) {
        let schema = self.risks.iter().filter_map(|(risk, hit)| self.schema_finding(risk, hit));
        let others = [self.stranded(), self.conversion_removed(), self.unverified()].into_iter().flatten();
        let findings = schema.chain(others).chain(self.subresources_removed()).collect();
        let course = Course {
            // With no objects there is nothing to migrate, so the user need not ask.
            retires: self.update.retires || !self.may_have_objects() && !self.outgoing_stored().is_empty(),
            needs_probe: self.moves_storage_behind_webhook() && self.may_have_objects(),
        };
        (findings, course)
    }

    fn may_have_objects(&self) -> bool {
        !self.objects.is_empty() || self.evidence != Evidence::Read
    }

    fn outgoing_stored(&self) -> Vec<&ApiVersion> {
        self.update.outgoing(self.live).filter(|version| self.live.stored_versions.contains(version)).collect()
    }

    fn schema_finding(&self, risk: &Risk, hit: &Tally) -> Option<Finding> {
        let change = &risk.detector.change;
        let what = format!(
            "{} {}",
            risk.versions.iter().map(ApiVersion::as_str).collect::<Vec<_>>().join("/"),
            change.summary
        );
        let is_supposed = self.evidence == Evidence::Supposed && !risk.stored.is_empty();
        let whom = if is_supposed { "any object with such a value".to_owned() } else { hit.to_string() };
        let (rule, message) = match change.effect {
            Effect::Loses(_) if change.path.is_in_status() && (is_supposed || !hit.is_empty()) => (
                Rule::StatusLoss,
                format!(
                    "{what}, which hits {whom}. That status would be lost. Check that its controller does without it."
                ),
            ),
            Effect::Loses(_) if is_supposed || !hit.is_empty() => (
                Rule::DataLoss,
                format!(
                    "{what}, which hits {whom}. The values would be dropped or unusable now, and gone for good at each \
                     object's next write. {}, or accept the loss with --allow data-loss={}",
                    if is_supposed { "Keep the field as it was" } else { "Clear the field in those objects" },
                    self.live.name()
                ),
            ),
            Effect::Rejects(_) if !hit.is_empty() => (
                Rule::InvalidObjects,
                format!(
                    "{what}, which {whom} would fail. They stay readable, but edits may be rejected. Correct them."
                ),
            ),
            _ if risk.is_between_versions => return None,
            Effect::ChangesDefault => {
                (Rule::DefaultChanged, format!("{what}. Objects that leave it unset would change their meaning."))
            }
            Effect::Unknown => (Rule::SchemaNarrowed, format!("{what}. Objects are not checked against this.")),
            _ => (Rule::SchemaNarrowed, format!("{what}. No stored object is known to be hit.")),
        };
        Some(hit.finding(rule, message))
    }

    fn stranded(&self) -> Option<Finding> {
        if !self.strands_versions() {
            return None;
        }
        let (stored, outgoing) = (list(self.outgoing_stored()), list(self.update.outgoing(self.live)));
        let remedy = "Run this again with --migrate";
        let some =
            |objects: &Tally| if self.evidence == Evidence::Read { objects.to_string() } else { "objects".into() };
        if !stored.is_empty() && self.may_have_objects() {
            let message = format!(
                "{stored} would be removed, and {} may be stored in it. They could no longer be read or deleted. \
                 {remedy}, which rewrites them first.",
                some(&self.objects)
            );
            Some(self.objects.finding(Rule::StoredVersionRemoved, message))
        } else if !self.with_stale_managers.is_empty() || self.evidence == Evidence::Supposed {
            let message = format!(
                "{outgoing} would be removed, and the managedFields of {} {} it. Server-side apply of those would \
                 fail from then on. {remedy}, which repairs them first.",
                some(&self.with_stale_managers),
                if self.evidence == Evidence::Supposed { "may name" } else { "name" },
            );
            Some(self.with_stale_managers.finding(Rule::StaleManagedFields, message))
        } else {
            None
        }
    }

    fn conversion_removed(&self) -> Option<Finding> {
        (self.removes_conversion() && (!self.objects.is_empty() || self.evidence == Evidence::Supposed)).then(|| {
            let message = format!(
                "strategy: None would replace the conversion webhook while several versions are in use. Objects would \
                 be relabelled, not converted, and lose the fields that differ. Leave spec.conversion out to keep the \
                 webhook, or accept that with --allow conversion-removed={}",
                self.live.name()
            );
            self.objects.finding(Rule::ConversionRemoved, message)
        })
    }

    fn unverified(&self) -> Option<Finding> {
        let could_lose = |(risk, _): &(Risk, Tally)| {
            let change = &risk.detector.change;
            change.is_loss() && !change.path.is_in_status() && !risk.stored.is_empty()
        };
        let why = match &self.evidence {
            // A check that could only have warned is no reason to refuse.
            Evidence::Unreadable(why)
                if self.risks.iter().any(could_lose) || self.strands_versions() || self.removes_conversion() =>
            {
                why.clone()
            }
            Evidence::Read if !self.hidden.is_empty() && !self.objects.is_empty() => format!(
                "{} may hold objects and is not served, and no served version shows the fields at risk. \
                 Serve it again to have them checked",
                list(&self.hidden)
            ),
            _ if self.rewrites_blindly() && self.may_have_objects() => format!(
                "{} has replaced the schemas, which may hide stored values that a rewrite would destroy. \
                 Put them back first, with a plain apply of the installed release",
                list(&self.update.overwritten_by)
            ),
            _ => return None,
        };
        let message = format!(
            "this change could hurt existing objects, and they cannot be read: {}. \
             Mend that, or go ahead unchecked with --allow unverified={}",
            why.trim_end_matches('.'),
            self.live.name()
        );
        Some(Finding::new(Rule::Unverified, message))
    }

    fn subresources_removed(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for old in self.live.spec().versions.iter().filter(|version| version.served) {
            let Some(new) = self.update.target.spec.version(&old.name).filter(|version| version.served) else {
                continue;
            };
            let [before, after] = [old, new].map(|it| it.fields.get("subresources").unwrap_or(&Value::Null));
            let mut warn =
                |message: String| findings.push(Finding::new(Rule::SchemaNarrowed, format!("{} {message}", old.name)));
            for name in ["status", "scale"] {
                match (&before[name], &after[name]) {
                    (Value::Null, Value::Object(_)) if name == "status" => {
                        warn("adds the status subresource. Writes to the object would no longer set .status.".into());
                    }
                    (Value::Object(_), Value::Null) => {
                        warn(format!("drops the {name} subresource. Its clients would get 404."))
                    }
                    (Value::Object(old), Value::Object(new))
                        if old.iter().any(|(key, path)| new.get(key) != Some(path)) =>
                    {
                        warn(format!("points the {name} subresource at other fields."));
                    }
                    _ => {}
                }
            }
        }
        findings
    }
}
