//! Once every object has moved: stops serving the outgoing versions, and trims `storedVersions`.

use std::time::Duration;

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
        let settle_time = self.operation.options.settle_time;
        if *self.crd.live.actual_spec() == narrowed.spec {
            // An earlier run has unserved them, and may have ended before its wait did.
            self.await_last_writes(update, self.operation.time_left_of(settle_time, &self.crd.live)).await?;
        }
        if !self.operation.replace_and_drain(&mut self.crd, &narrowed, Some(&update.stated), MAX_TEARDOWN).await? {
            self.await_last_writes(update, settle_time).await?;
        }
        Ok(Outcome::passed())
    }

    /// With moves it takes a full drain, because a value that lands in an old field after the last pass is lost.
    async fn await_last_writes(&self, update: &Update, at_least: Duration) -> Result<(), Failure> {
        let drain = update.moves().map_or(Duration::ZERO, |_| self.operation.time_left_to_drain(&self.crd.live));
        if drain > at_least {
            let seconds = drain.as_secs_f64().ceil();
            tracing::info!("{}: waiting {seconds}s for the last writes to the fields that move", self.crd.live.name());
        }
        Ok(self.crd.cluster.sleep(drain.max(at_least)).await?)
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
