//! Turns what an inspection has seen into findings.

use super::{Evidence, Inspection, SchemaRisk, risks::Risk};
use crate::{
    change::{Needs, migration},
    model::{ApiVersion, Objects, Rule, Tally},
    rules::{Finding, Unreadable, Unverified, VersionChange, WebhookFault, immutable},
    schema::{Side, cel_rules},
};

/// What the objects mean for an update.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub findings: Vec<Finding>,
    /// What only a run that writes can settle.
    pub open_questions: Vec<Finding>,
    pub migrates: bool,
    pub needs: Needs,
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
        let schema = schema.chain(outgrown.map(|version| version.finding()));
        let moves = self.carriage.iter().flat_map(|it| it.findings(&self.live, &self.update, &self.policy));
        let (schema, doubts) = (schema.chain(moves), self.doubts());
        let usage = self.census.usage.iter().filter_map(|usage| usage.finding(&self.update.target.spec));
        let objects = Some(&self.census.objects).filter(|_| self.evidence == Evidence::Read);
        let immutable = immutable::findings(&self.live, &self.update.target.spec, objects);
        let could_lose = self.risks.iter().any(|risk| risk.must_be_watched(self.live.name(), &self.policy));
        let could_garble = self.removes_conversion() && !self.allows(Rule::ConversionRemoved);
        let is_watchable =
            self.evidence == Evidence::Read && self.live.is_established && !self.update.puts_back_fields();
        let is_unreadable = matches!(self.evidence, Evidence::Unreadable(_));
        // To go ahead unchecked is not to go ahead unsaved.
        let has_losses = self.risks.iter().any(|risk| risk.takes_values() && !risk.impacts.is_empty())
            || is_unreadable && self.risks.iter().any(Risk::could_lose);
        let is_accepted = |risk: &Risk| {
            risk.is_accepted(self.live.name(), &self.policy) && (risk.could_lose() || !self.census.objects.is_empty())
        };
        Verdict {
            findings: schema.chain(others.into_iter().flatten()).chain(usage).chain(immutable).collect(),
            open_questions: self.open_questions(),
            // With no objects there is nothing to migrate, so the user need not ask.
            migrates: self.migrates() || !self.may_have_objects() && !self.outgoing_stored().is_empty(),
            needs: Needs {
                may_exist: self.may_have_objects(),
                has_moves: self.has_moves(),
                needs_probe: self.moves_storage_behind_webhook() && self.may_have_objects(),
                needs_watch: is_watchable && (could_lose || could_garble || self.strands_versions()),
                has_losses,
                accepts_losses: is_watchable && (has_losses || self.risks.iter().any(is_accepted)),
                needs_comparison: self.needs_comparison(&doubts),
                doubts,
                pins: self.pins(),
                is_needless: self.is_needless(),
            },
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

    pub(super) fn may_have_objects(&self) -> bool {
        !self.census.objects.is_empty() || self.evidence != Evidence::Read
    }

    fn outgoing_stored(&self) -> Vec<&ApiVersion> {
        self.update.outgoing(&self.live).filter(|version| self.stored.contains(version)).collect()
    }

    /// Until its version is served, nothing shows what the webhook makes of an object. A migration rehearses that.
    fn unevaluated_destination(&self) -> Option<Finding> {
        let (spec, storage) = (&self.update.target.spec, self.update.target.spec.storage()?);
        let is_hidden = self.moves_storage_behind_webhook() && !self.live.spec().serves(storage);
        if !is_hidden || self.update.migrates() || self.census.objects.is_empty() {
            return None;
        }
        let rules = Some(cel_rules(Side(spec, storage)).len()).filter(|rules| *rules > 0)?;
        Some(Finding::new(Rule::SchemaNarrowed, SchemaRisk::RulesOutOfSight { version: storage.clone(), rules }))
    }

    fn stranded(&self) -> Option<Finding> {
        let versions: Vec<ApiVersion> = self.outgoing_stored().into_iter().cloned().collect();
        let known =
            |objects: &Tally| if self.evidence == Evidence::Read { objects.objects() } else { Objects::default() };
        if !self.strands_versions() {
            None
        } else if !versions.is_empty() && self.may_have_objects() {
            let is_listed = versions.iter().any(|it| self.live.stored_versions.contains(it));
            let cause =
                VersionChange::StoredRemoved { versions, trimmed_by: self.live.trimmed_by().filter(|_| !is_listed) };
            Some(Finding { objects: known(&self.census.objects), ..Finding::new(Rule::StoredVersionRemoved, cause) })
        } else if !self.census.suspects.is_empty() || self.evidence == Evidence::Supposed {
            let cause = VersionChange::NamedRemoved(self.update.outgoing(&self.live).cloned().collect());
            Some(Finding::new(Rule::StaleManagedFields, cause).about(&self.census.suspects))
        } else {
            None
        }
    }

    fn unserved(&self) -> Option<Finding> {
        let is_last = self.live.spec().access_version().is_some() && self.update.target.spec.access_version().is_none();
        (is_last && self.evidence != Evidence::Supposed && self.may_have_objects()).then(|| {
            Finding::new(Rule::ServedVersionRemoved, VersionChange::NothingServed)
                .about(&self.census.objects)
                .with_severity(true)
        })
    }

    fn conversion_removed(&self) -> Option<Finding> {
        (self.removes_conversion() && (!self.census.objects.is_empty() || self.evidence == Evidence::Supposed))
            .then(|| Finding::new(Rule::ConversionRemoved, WebhookFault::Removed).about(&self.census.objects))
    }

    fn unverified(&self) -> Option<Finding> {
        let unchecked = if self.update.is_in_place() { migration::unchecked(&self.live) } else { Vec::new() };
        let why = match &self.evidence {
            // A check that could only have warned is no reason to refuse.
            Evidence::Unreadable(why)
                if self.risks.iter().any(Risk::must_be_checked)
                    || self.carriage.is_some()
                    || self.has_hidden_doubts()
                    || self.strands_versions()
                    || self.removes_conversion() =>
            {
                why.clone()
            }
            Evidence::Read if !self.hidden.is_empty() && !self.census.objects.is_empty() => {
                Unreadable::Hidden(self.hidden.clone())
            }
            _ if !unchecked.is_empty() && self.may_have_objects() => Unreadable::Unconverted(unchecked),
            _ if self.rewrites_blindly() && self.may_have_objects() => {
                Unreadable::Overwritten(self.update.overwritten_by.clone())
            }
            _ => return None,
        };
        Some(Unverified::Unreadable(why).finding())
    }
}
