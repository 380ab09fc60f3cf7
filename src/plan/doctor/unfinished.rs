//! Work of ours that was begun and has not ended: a probe, a migration or a rescue.

use super::Examination;
use crate::plan::{
    Finding, Rule,
    migration::{Milestone, rescue},
};

impl Examination<'_> {
    pub(super) fn unfinished_probe(&self) -> Option<Finding> {
        let message = "a probe is not finished, so the definition is that of no release. If no apply or migration is \
                       running, its process has died. Run that again, or end the probe.";
        self.is_probed.then(|| Finding::new(Rule::Drifted, message).fixed_by(self.migrate()))
    }

    pub(super) fn unfinished_rescue(&self) -> Option<Finding> {
        let message = "a rescue of stranded objects is not finished. Until it is, the schemas may prune nothing.";
        rescue::is_unfinished(&self.live)
            .then(|| Finding::new(Rule::StaleStoredVersions, message).fixed_by(self.migrate()))
    }

    /// Until storage has moved, a checkpoint only saves work.
    pub(super) fn unfinished_migration(&self) -> Option<Finding> {
        let checkpoint = self.live.last_checkpoint.as_ref().filter(|it| it.uid == self.live.uid)?;
        // A client's write may be losing values right now.
        let is_unchecked = self.live.awaits_round_trip();
        let what = match is_unchecked {
            true => "storage has moved, and the check of what the conversion webhook loses is not finished",
            false if checkpoint.reached >= Milestone::Widened => "a migration is not finished",
            false => return None,
        };
        let (fix, advice) = match checkpoint.release.is_empty() || !self.is_stamped() {
            true => self.migration(),
            false if checkpoint.unverified => (self.apply_again(""), format!(" {}", Self::MANIFESTS)),
            false => (self.apply_again(" --migrate"), format!(" {}", Self::MANIFESTS)),
        };
        let message = format!("{what}. If none is running, run it again, which goes on from where it was.{advice}");
        Some(Finding::new(Rule::StaleStoredVersions, message).with_severity(is_unchecked).fixed_by(fix))
    }
}
