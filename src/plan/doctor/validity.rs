//! Objects that fail the schema that they are under, or have outlived their namespace.

use std::collections::BTreeMap;

use super::{Examination, unchecked};
use crate::plan::{
    Finding, Rule, Tally,
    schema::{Impact, Violation},
    shell::quote,
};

impl Examination<'_> {
    pub(super) fn validity_findings(&self) -> Vec<Finding> {
        let unparsed = &self.census.unparsed;
        let unparsed = (!unparsed.is_empty()).then(|| unchecked(&unparsed.to_string(), "they nest too deeply"));
        self.census
            .violations
            .iter()
            .map(|(violation, objects)| self.violation(violation, objects))
            .chain(unparsed)
            .collect()
    }

    pub(super) fn homeless(&self) -> impl Iterator<Item = Finding> {
        self.lost_namespaces.iter().filter_map(|namespace| {
            let objects = self.census.residents.get(namespace)?;
            let message = format!(
                "the namespace {namespace} is gone, and has left {objects} behind. The server rejects every write to \
                 those, so they cannot be finalized either."
            );
            let fix = self.policy.shell.kubectl(&format!("create namespace {}", quote(namespace)));
            Some(objects.finding(Rule::UnwritableObjects, message).fixed_by(fix))
        })
    }

    fn violation(&self, Violation { impact, path, what }: &Violation, objects: &Tally) -> Finding {
        let (rule, cost) = match impact {
            Impact::NotEvaluated => {
                let message = format!(
                    "{what} was not evaluated on {objects}. Nothing is known to be wrong, and only a write would tell."
                );
                let finding = objects.finding(Rule::Unverified, message).with_severity(false).at(path);
                return Finding { not_evaluated: true, ..finding };
            }
            Impact::Hit => (Rule::InvalidObjects, "An edit there is rejected unless it corrects that."),
            Impact::BreaksApply => (
                Rule::UnwritableObjects,
                "Server-side apply of those fails, and any other write wipes their managedFields.",
            ),
            Impact::TakesNoWrite => (
                Rule::UnwritableObjects,
                "The server rejects every write that does not correct that, so they cannot be finalized either.",
            ),
        };
        objects.finding(rule, format!("{what} is not met by {objects}. {cost}")).at(path).fixed_by(self.edit(objects))
    }

    /// Only their owner knows the right values.
    fn edit(&self, objects: &Tally) -> Option<String> {
        let resource = self.resource(self.live.spec().access_version()?);
        let mut by_namespace: BTreeMap<Option<&str>, String> = BTreeMap::new();
        for object in objects.names() {
            let (namespace, name) = object.split_once('/').map_or((None, &**object), |(it, name)| (Some(it), name));
            *by_namespace.entry(namespace).or_default() += &format!(" {}", quote(name));
        }
        let edit = |(namespace, names): (Option<&str>, String)| {
            let namespace = namespace.map(|it| format!(" -n {}", quote(it))).unwrap_or_default();
            self.policy.shell.kubectl(&format!("edit {resource}{names}{namespace}"))
        };
        Some(by_namespace.into_iter().map(edit).collect::<Vec<_>>().join(" && "))
    }
}
