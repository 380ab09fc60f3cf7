//! A step, as the report shows it.

use super::Step;
#[cfg(feature = "cli")]
use crate::plan::{Change, Detail, Revision};
use crate::{
    plan::{CrdReport, Stamps, run::Mode},
    text::printable,
};

impl Step {
    #[cfg_attr(not(feature = "cli"), expect(unused_variables, reason = "only the command shows diffs"))]
    pub fn report(&self, mode: &Mode) -> CrdReport {
        let mut findings = self.decision.findings.clone();
        findings.sort_by_key(|finding| (finding.severity, finding.rule, finding.is_minor));
        let live = self.live.as_ref();
        let ended = (self.written.has_ended_probe && !self.is_written()).then_some("an earlier run's probe was ended");
        let reasons: Vec<&str> = self.decision.reason.as_deref().into_iter().chain(ended).collect();
        CrdReport {
            name: self.name.clone(),
            action: self.action(),
            reason: (!reasons.is_empty()).then(|| printable(&reasons.join("; "))),
            findings,
            changed_by: self.decision.changed_by.clone(),
            state: self.state,
            version: live.and_then(|live| Stamps::of(&live.definition).version).map(printable),
            stored_versions: live.iter().flat_map(|live| &live.stored_versions).map(ToString::to_string).collect(),
            object_count: self.object_count,
            error: self.error.as_deref().map(printable),
            not_rehearsed: self.not_rehearsed.as_deref().map(printable),
            #[cfg(feature = "cli")]
            detail: self.detail(mode),
        }
    }

    #[cfg(feature = "cli")]
    fn detail(&self, mode: &Mode) -> Detail {
        let live = self.live.as_ref();
        let target = self.change().and_then(Change::target).filter(|_| matches!(mode, Mode::Plan));
        let replaced = live.filter(|live| !live.terminating);
        Detail {
            revision: live.map(|live| Revision {
                uid: live.uid.clone(),
                generation: live.generation,
                resource_version: live.resource_version.clone(),
            }),
            bundle: live.and_then(|live| Stamps::of(&live.definition).bundle).map(str::to_owned),
            is_established: live.is_some_and(|live| live.unready.is_none()),
            is_repair: self.decision.is_repair,
            is_overwritten: live.is_some_and(|live| !live.overwriters().is_empty()),
            is_upgrade: self.is_upgrade(),
            has_tried: self
                .planned
                .as_ref()
                .zip(live)
                .is_some_and(|(planned, live)| planned.generation != live.generation),
            is_written: self.is_written(),
            is_changed: self.is_changed(),
            has_restored: self.written.has_restored,
            has_met_lossy_webhook: self.written.has_met_lossy_webhook,
            delay: self.delay,
            diff: target.map(|target| (replaced.map(|live| live.as_compared_with(target)), target.clone())),
        }
    }
}
