//! Turns what an inspection has seen into findings.

use serde_json::Value;

use super::{Evidence, Inspection, Tally, risks::Risk};
use crate::{
    bundle::ApiVersion,
    plan::{Finding, Rule, migration, schema::Effect, update::Needs},
    text::list,
};

/// What the objects mean for an update.
pub(crate) struct Verdict {
    pub findings: Vec<Finding>,
    pub migrates: bool,
    pub(in crate::plan) needs: Needs,
    /// Whether a migration that keeps the definition has nothing to do.
    pub(in crate::plan) is_needless: bool,
}

impl Inspection {
    pub fn verdict(&self) -> Verdict {
        let schema = self.risks.iter().filter_map(|(risk, hit)| self.schema_finding(risk, hit));
        let others = [self.stranded(), self.conversion_removed(), self.unverified()].into_iter().flatten();
        let could_lose = self.risks.iter().any(|(risk, _)| risk.could_lose()) && !self.allows(Rule::DataLoss);
        let could_garble = self.removes_conversion() && !self.allows(Rule::ConversionRemoved);
        let is_watchable = self.evidence == Evidence::Read && self.live.is_established && !self.update.restores;
        Verdict {
            findings: schema.chain(others).chain(self.subresources_removed()).collect(),
            // With no objects there is nothing to migrate, so the user need not ask.
            migrates: self.update.migrates || !self.may_have_objects() && !self.outgoing_stored().is_empty(),
            needs: Needs {
                may_exist: self.may_have_objects(),
                needs_probe: self.moves_storage_behind_webhook() && self.may_have_objects(),
                needs_watch: is_watchable && (could_lose || could_garble || self.strands_versions()),
            },
            is_needless: self.only_relabels() && self.evidence == Evidence::Read && !self.has_movable_managers,
        }
    }

    /// The refusals that an object written since the first check can cause.
    pub fn late_refusals(&self) -> Vec<Finding> {
        let rules = [Rule::DataLoss, Rule::StoredVersionRemoved, Rule::StaleManagedFields, Rule::ConversionRemoved];
        let mut findings = self.verdict().findings;
        findings.retain(|finding| rules.contains(&finding.rule) && !self.allows(finding.rule));
        findings
    }

    fn allows(&self, rule: Rule) -> bool {
        self.policy.allows(rule, self.live.name())
    }

    fn allow(&self, rule: Rule) -> String {
        self.policy.wording.allow(rule, self.live.name())
    }

    fn may_have_objects(&self) -> bool {
        !self.objects.is_empty() || self.evidence != Evidence::Read
    }

    fn outgoing_stored(&self) -> Vec<&ApiVersion> {
        self.update.outgoing(&self.live).filter(|version| self.stored.contains(version)).collect()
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
            Effect::Loses(_) if self.update.restores && !hit.is_empty() => (
                Rule::DataLoss,
                format!(
                    "{what}, which hits {whom}. The repair hides those values, because the other manager's schema \
                     prunes fields of the installed release. They are gone for good at each object's next write."
                ),
            ),
            Effect::Loses(_) if is_supposed || !hit.is_empty() => (
                Rule::DataLoss,
                format!(
                    "{what}, which hits {whom}. The values would be dropped or unusable now, and gone for good at each \
                     object's next write. {}, or accept the loss with {}",
                    if is_supposed { "Keep the field as it was" } else { "Clear the field in those objects" },
                    self.allow(Rule::DataLoss)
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
        let (stored, outgoing) = (list(self.outgoing_stored()), list(self.update.outgoing(&self.live)));
        let remedy = format!("Run this again with {}", self.policy.wording.setting("migrate"));
        let some =
            |objects: &Tally| if self.evidence == Evidence::Read { objects.to_string() } else { "objects".into() };
        if !stored.is_empty() && self.may_have_objects() {
            let is_listed = self.outgoing_stored().iter().any(|it| self.live.stored_versions.contains(it));
            let trim = self.live.trimmed_by().filter(|_| !is_listed);
            let trim = trim.map(|it| format!(", though {it} took it out of storedVersions")).unwrap_or_default();
            let message = format!(
                "{stored} would be removed, and {} may be stored in it{trim}. They could no longer be read or deleted. \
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
                 webhook, or accept that with {}",
                self.allow(Rule::ConversionRemoved)
            );
            self.objects.finding(Rule::ConversionRemoved, message)
        })
    }

    fn unverified(&self) -> Option<Finding> {
        let could_lose = |(risk, _): &(Risk, Tally)| risk.could_lose();
        let unchecked = if self.update.is_in_place { migration::unchecked(&self.live) } else { Vec::new() };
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
            _ if !unchecked.is_empty() && self.may_have_objects() => format!(
                "{} may hold objects and is not served, so nothing shows what the conversion webhook makes of them. \
                 Serve it again to have them checked",
                list(&unchecked)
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
             Mend that, or go ahead unchecked with {}",
            why.trim_end_matches('.'),
            self.allow(Rule::Unverified)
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
