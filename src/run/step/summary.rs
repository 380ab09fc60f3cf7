//! What a step has come to.

use super::Step;
use crate::{
    change::Change,
    model::{Revision, Stamps},
    run::{CrdSummary, Detail, Mode},
};

impl Step {
    pub fn summary(&self, mode: &Mode) -> CrdSummary {
        let (mut findings, live) = (self.decision.findings.clone(), self.live.as_ref());
        findings.sort_by_key(|finding| (finding.severity, finding.rule, finding.is_minor));
        CrdSummary {
            name: self.name.clone(),
            action: self.action(),
            reason: self.decision.reason.clone(),
            remarks: self.decision.remarks.clone(),
            has_ended_probe: self.written.has_ended_probe && !self.is_written(),
            findings,
            changed_by: self.decision.changed_by.clone(),
            state: self.state,
            version: live.and_then(|live| Stamps::of(&live.definition).version).map(str::to_owned),
            stored_versions: live.map(|live| live.stored_versions.clone()).unwrap_or_default(),
            object_count: self.object_count,
            manifests: self.decision.manifests.clone(),
            unsearched: self.unsearched.clone(),
            unfinished: self.unfinished.clone(),
            not_rehearsed: self.not_rehearsed.clone(),
            detail: self.detail(mode),
        }
    }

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
            has_put_back_fields: self.written.has_put_back_fields,
            lossy_conversion: self
                .decision
                .findings
                .iter()
                .filter(|it| self.written.has_met_lossy_webhook && it.is_error())
                .cloned()
                .collect(),
            delay: self.delay,
            diff: target.map(|target| (replaced.map(|live| live.as_compared_with(target)), target.clone())),
        }
    }
}
