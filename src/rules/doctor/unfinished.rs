//! Work of ours that was begun and has not ended: a probe, a migration or a rescue.

use super::{Ailment, Examination, Remedy};
use crate::{
    model::{Milestone, Rule},
    rules::Finding,
};

impl Examination<'_> {
    pub(super) fn unfinished_probe(&self) -> Option<Finding> {
        self.is_probed.then(|| Finding::new(Rule::Drifted, Ailment::UnfinishedProbe).fixed_by(Remedy::MIGRATE))
    }

    pub(super) fn unfinished_rescue(&self) -> Option<Finding> {
        let finding = || Finding::new(Rule::StaleStoredVersions, Ailment::UnfinishedRescue).fixed_by(Remedy::MIGRATE);
        self.live.is_being_rescued().then(finding)
    }

    /// Until storage has moved, a checkpoint only saves work.
    pub(super) fn unfinished_migration(&self) -> Option<Finding> {
        // A client's write may be losing values right now.
        let owes_round_trip = self.live.awaits_round_trip();
        let checkpoint = self.live.last_checkpoint.as_ref();
        let checkpoint =
            checkpoint.filter(|it| it.uid == self.live.uid && (owes_round_trip || it.reached >= Milestone::Widened))?;
        let remedy = match checkpoint.release.is_empty() || !self.is_stamped() {
            true => self.migration(),
            false => Remedy::ApplyAgain(self.stamped(!checkpoint.unverified)),
        };
        let finding = Finding::new(Rule::StaleStoredVersions, Ailment::UnfinishedMigration { owes_round_trip });
        Some(finding.with_severity(owes_round_trip).fixed_by(remedy))
    }
}
