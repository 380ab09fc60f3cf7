//! Objects that fail the schema that they are under, or have outlived their namespace.

use super::{Ailment, Examination, Remedy, Unchecked, unchecked};
use crate::{
    model::{Rule, Tally},
    rules::{Finding, range},
    schema::{Impact, Violation},
};

impl Examination<'_> {
    pub(super) fn validity_findings(&self) -> Vec<Finding> {
        let unparsed = &self.symptoms.unparsed;
        let unparsed = (!unparsed.is_empty()).then(|| unchecked(Unchecked::TooDeep(unparsed.objects())));
        self.symptoms
            .violations
            .iter()
            .map(|(violation, objects)| self.violation(violation, objects))
            .chain(unparsed)
            .chain(range::findings(range::faults(self.live.spec()), None, self.policy.kubernetes_minor))
            .collect()
    }

    pub(super) fn homeless(&self) -> impl Iterator<Item = Finding> {
        self.lost_namespaces.iter().filter_map(|namespace| {
            let objects = self.symptoms.residents.get(namespace)?;
            let finding = Finding::new(Rule::UnwritableObjects, Ailment::Homeless(namespace.clone()));
            Some(finding.about(objects).fixed_by(Remedy::CreateNamespace(namespace.clone())))
        })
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
