//! Once every object has moved: stops serving the outgoing versions, and trims `storedVersions`.

use super::Job;
use crate::{
    change::{Update, migration::serving_outgoing},
    install::{error::Failure, teardown::MAX_TEARDOWN},
    model::Milestone,
    run::Outcome,
};

impl Job<'_> {
    /// Waits for the last writes through those versions, which add managedFields that name them.
    pub(super) async fn narrow(&mut self, update: &Update) -> Result<Outcome, Failure> {
        self.crd.refresh().await?;
        let narrowed = serving_outgoing(&self.crd.live, update, false);
        let narrowed = self.checkpoint(update).at(Milestone::Moved).onto(narrowed, &self.crd.live);
        if *self.crd.live.actual_spec() == narrowed.spec {
            // An earlier run has unserved them, and may have ended before its wait did.
            let rest = self.operation.time_left_of(self.operation.options.settle_time, &self.crd.live);
            self.crd.cluster.sleep(rest).await?;
        }
        if !self.operation.replace_and_drain(&mut self.crd, &narrowed, Some(&update.stated), MAX_TEARDOWN).await? {
            self.crd.cluster.sleep(self.operation.options.settle_time).await?;
        }
        Ok(Outcome::passed())
    }

    pub(super) async fn trim(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let storage = update.target.spec.storage().ok_or(Failure::Impossible)?;
        self.crd.set_stored_versions(std::slice::from_ref(storage)).await?;
        if update.is_in_place() {
            self.crd.save(None).await?;
        }
        Ok(Outcome::passed())
    }
}
