//! Turns what an inspection has seen into findings.

use super::{Evidence, Inspection, Tally, risks::Risk};
use crate::{
    bundle::ApiVersion,
    plan::{
        Finding, Rule, immutable, migration,
        schema::{Side, cel_rules},
        update::Needs,
    },
    text::{count, list},
};

/// What the objects mean for an update.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub findings: Vec<Finding>,
    /// What only a run that writes can settle.
    pub(in crate::plan) open_questions: Vec<Finding>,
    pub migrates: bool,
    pub(in crate::plan) needs: Needs,
    /// Whether a migration that keeps the definition has nothing to do.
    pub(in crate::plan) is_needless: bool,
}

impl Inspection {
    pub fn verdict(&self) -> Verdict {
        let schema = self.risks.iter().flat_map(|risk| self.schema_findings(risk));
        let others = [
            self.stranded(),
            self.conversion_removed(),
            self.unverified(),
            self.unevaluated_destination(),
            self.unserved(),
        ];
        let outgrown = self.outgrown.iter().filter(|it| it.has_objects() && !self.migrates());
        let schema = schema.chain(outgrown.map(|version| version.finding(&self.policy)));
        let doubts = self.doubts();
        let usage = self.usage.iter().filter_map(|usage| usage.finding(&self.update.target.spec));
        let objects = Some(&self.objects).filter(|_| self.evidence == Evidence::Read);
        let immutable = immutable::findings(&self.live, &self.update.target.spec, objects, &self.policy);
        let could_lose = self.risks.iter().any(|risk| risk.must_be_watched(self.live.name(), &self.policy));
        let could_garble = self.removes_conversion() && !self.allows(Rule::ConversionRemoved);
        let is_watchable = self.evidence == Evidence::Read && self.live.is_established && !self.update.restores;
        let is_unreadable = matches!(self.evidence, Evidence::Unreadable(_));
        // To go ahead unchecked is not to go ahead unsaved.
        let has_losses = self.risks.iter().any(|risk| risk.takes_values() && !risk.impacts.is_empty())
            || is_unreadable && self.risks.iter().any(Risk::could_lose);
        let is_accepted = |risk: &Risk| {
            risk.is_accepted(self.live.name(), &self.policy) && (risk.could_lose() || !self.objects.is_empty())
        };
        Verdict {
            findings: schema.chain(others.into_iter().flatten()).chain(usage).chain(immutable).collect(),
            open_questions: self.open_questions(),
            // With no objects there is nothing to migrate, so the user need not ask.
            migrates: self.migrates() || !self.may_have_objects() && !self.outgoing_stored().is_empty(),
            needs: Needs {
                may_exist: self.may_have_objects(),
                needs_probe: self.moves_storage_behind_webhook() && self.may_have_objects(),
                needs_watch: is_watchable && (could_lose || could_garble || self.strands_versions()),
                has_losses,
                accepts_losses: is_watchable && (has_losses || self.risks.iter().any(is_accepted)),
                needs_comparison: self.needs_comparison(&doubts),
                doubts,
                pins: self.pins(),
            },
            is_needless: self.only_relabels() && self.evidence == Evidence::Read && !self.has_movable_managers,
        }
    }

    /// The refusals that an object written since the first check can cause.
    pub fn late_refusals(&self) -> Vec<Finding> {
        let (crd, mut findings) = (self.live.name(), self.verdict().findings);
        findings.retain(|it| {
            it.is_error() && it.rule != Rule::Unverified && !self.policy.allows_at(it.rule, crd, it.path.as_deref())
        });
        findings
    }

    /// Those of `late_refusals` that are about a value.
    pub fn lost_values(&self) -> Vec<Finding> {
        self.late_refusals().into_iter().filter(|finding| finding.rule == Rule::DataLoss).collect()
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

    /// Until its version is served, nothing shows what the webhook makes of an object. A migration rehearses that.
    fn unevaluated_destination(&self) -> Option<Finding> {
        let (spec, storage) = (&self.update.target.spec, self.update.target.spec.storage()?);
        let is_hidden = self.moves_storage_behind_webhook() && !self.live.spec().serves(storage);
        if !is_hidden || self.update.migrates || self.objects.is_empty() {
            return None;
        }
        let rules = Some(cel_rules(Side(spec, storage)).len()).filter(|rules| *rules > 0)?;
        let message = format!(
            "{storage} has {} that could not be evaluated, because only the conversion webhook shows objects in that \
             version. With {}, each object is tried against them first.",
            count(rules, "CEL rule"),
            self.policy.wording.setting("migrate")
        );
        Some(Finding::new(Rule::SchemaNarrowed, message))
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

    fn unserved(&self) -> Option<Finding> {
        let is_last = self.live.spec().access_version().is_some() && self.update.target.spec.access_version().is_none();
        (is_last && self.evidence != Evidence::Supposed && self.may_have_objects()).then(|| {
            let objects = if self.objects.is_empty() { "its objects".into() } else { self.objects.to_string() };
            let message = format!(
                "no version would be served, so {objects} could be neither read nor deleted. Delete them first, or \
                 accept that with {}",
                self.allow(Rule::ServedVersionRemoved)
            );
            self.objects.finding(Rule::ServedVersionRemoved, message).with_severity(true)
        })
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
        let unchecked = if self.update.is_in_place { migration::unchecked(&self.live) } else { Vec::new() };
        let why = match &self.evidence {
            // A check that could only have warned is no reason to refuse.
            Evidence::Unreadable(why)
                if self.risks.iter().any(Risk::must_be_checked)
                    || self.has_hidden_doubts()
                    || self.strands_versions()
                    || self.removes_conversion() =>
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
}
