//! Objects that fail the schema that they are under, or have outlived their namespace.

use super::{Ailment, Examination, Remedy, Unchecked, unchecked};
use crate::{
    model::{Rule, Tally},
    rules::{Finding, range},
    schema::{Impact, NumberFormat, Violation},
};

impl Examination<'_> {
    pub(super) fn validity_findings(&self) -> Vec<Finding> {
        let unparsed = &self.symptoms.unparsed;
        let unparsed = (!unparsed.is_empty()).then(|| unchecked(Unchecked::TooDeep(unparsed.objects())));
        self.symptoms
            .violations
            .iter()
            .filter_map(|(violation, objects)| Some(self.violation(&self.by_version(violation)?, objects)))
            .chain(unparsed)
            .chain(range::findings(range::faults(self.live.spec()), None, self.minor))
            .collect()
    }

    pub fn depends_on_version(&self) -> bool {
        self.symptoms.violations.keys().any(|it| it.is_range) || !range::faults(self.live.spec()).is_empty()
    }

    pub(super) fn homeless(&self) -> impl Iterator<Item = Finding> {
        self.lost_namespaces.iter().filter_map(|namespace| {
            let objects = self.symptoms.residents.get(namespace)?;
            let finding = Finding::new(Rule::UnwritableObjects, Ailment::Homeless(namespace.clone()));
            Some(finding.about(objects).fixed_by(Remedy::CreateNamespace(namespace.clone())))
        })
    }

    /// `None` if this server does not mind.
    fn by_version(&self, violation: &Violation) -> Option<Violation> {
        match self.minor.filter(|_| violation.is_range) {
            Some(minor) if minor < NumberFormat::ENFORCED_FROM => None,
            Some(_) => Some(Violation { impact: Impact::Hit, ..violation.clone() }),
            None => Some(violation.clone()),
        }
    }

    fn violation(&self, violation: &Violation, objects: &Tally) -> Finding {
        let finding =
            |rule| Finding::new(rule, Ailment::Violation(violation.clone())).about(objects).at(&violation.path);
        // Only their owner knows the right values.
        let edit = self.live.spec().access_version().map(|version| Remedy::EditObjects(self.resource(version)));
        match violation.impact {
            Impact::NotEvaluated => finding(Rule::Unverified).with_severity(false),
            Impact::Hit => finding(Rule::InvalidObjects).fixed_by(edit),
            Impact::BreaksApply | Impact::TakesNoWrite => finding(Rule::UnwritableObjects).fixed_by(edit),
        }
    }
}
