//! Finds the findings that many CRDs have in common, and words each once, with one command for them all.

use std::{collections::HashMap, sync::Arc};

use super::Scope;
use crate::{
    model::{Objects, Policy, Rule},
    render::{Voice, finding as worded},
    rules::{
        Cause, Finding,
        doctor::{Ailment, Migration, Remedy, Unchecked},
    },
    text::{first_few, printable},
};

/// Two copies of a finding are still easy to read. An owner's are long, and one command should deal with all its CRDs.
const MIN_CRDS: usize = 3;
const MIN_CRDS_OF_AN_OWNER: usize = 2;

/// One CRD's findings, and the same in words.
pub(in crate::render) struct Findings<'a> {
    pub crd: &'a str,
    /// Only CRDs that are shown under the same heading share a finding.
    pub heading: Option<&'a str>,
    pub found: &'a [Finding],
    pub worded: &'a mut [worded::Finding],
}

impl Voice {
    pub(in crate::render) fn share(&self, all: Vec<Findings<'_>>, policy: &Policy) {
        let mut groups: HashMap<_, Vec<(Scope<'_>, &mut worded::Finding)>> = HashMap::new();
        for Findings { crd, heading, found, worded } in all {
            for (finding, worded) in found.iter().zip(worded) {
                let scope = Scope { voice: self, policy, crd, finding };
                // With two made-up CRDs in place of its own, findings that can be said as one come out the same.
                let key =
                    (heading, finding.rule, finding.severity, finding.is_allowed, scope.for_all(worded, &["", ""]));
                groups.entry(key).or_default().push((scope, worded));
            }
        }
        for mut group in groups.into_values() {
            let mut crds: Vec<&str> = group.iter().map(|(scope, _)| scope.crd).collect();
            crds.dedup();
            let (scope, first) = &group[0];
            if crds.len() < if first.rule == Rule::ForeignOwner { MIN_CRDS_OF_AN_OWNER } else { MIN_CRDS } {
                continue;
            }
            let (message, fix) = scope.for_all(first, &crds);
            let shared = Arc::new(worded::Finding {
                message: format!("for each of {}: {message}", first_few(&crds, crds.len())),
                fix,
                objects: Vec::new(),
                object_count: 0,
                is_minor: group.iter().all(|(_, it)| it.is_minor),
                ..(**first).clone()
            });
            group.iter_mut().for_each(|(_, worded)| worded.shared = Some(shared.clone()));
        }
    }
}

impl Scope<'_> {
    /// Whether `crd` is several names, with spaces between them.
    pub(super) fn is_shared(&self) -> bool {
        self.crd.contains(' ')
    }

    /// The message and the command of `own`, as they would be for all of `crds`.
    fn for_all(&self, own: &worded::Finding, crds: &[&str]) -> (String, Option<String>) {
        let (names, finding) = (crds.join(" "), Finding { objects: Objects::default(), ..self.finding.clone() });
        let all = Scope { crd: &names, finding: &finding, ..*self };
        let message = match &*finding.cause {
            Cause::ForeignOwner(_)
            | Cause::Ailment(Ailment::OwnedByHelm(_) | Ailment::Owned(_) | Ailment::Unchecked(Unchecked::Forbidden)) => {
                printable(&all.message())
            }
            Cause::Renamed(it) if it.from == self.crd => printable(&all.message()),
            _ => {
                let allow = |crd| printable(&Scope { crd, ..*self }.allow());
                let each: Vec<String> = crds.iter().copied().map(allow).collect();
                own.message.replace(&allow(self.crd), &each.join(" "))
            }
        };
        let fix = match finding.remedy.as_deref() {
            Some(
                remedy @ (Remedy::Guard
                | Remedy::Patch(_)
                | Remedy::ReplaceCa
                | Remedy::DropKubectlsCopy
                | Remedy::Migrate { how: Migration::Plain, .. }),
            ) => all.command(remedy).as_deref().map(printable),
            _ => own.fix.clone(),
        };
        (message, fix)
    }
}
