//! Waits until every write that began before storage moved has ended, and records the resourceVersion of that moment.

use std::time::Duration;

use super::Job;
use crate::{
    change::Update,
    install::{Operation, error::Failure, scan::collection},
    model::{Checkpoint, Depth, Live, Milestone},
    run::Outcome,
};

impl Operation<'_> {
    /// How long a write may still run that began under a definition before `live`. The end of a watch does not show
    /// those: it is about the definition under which it was opened.
    pub(super) fn time_left_before(&self, live: &Live) -> Duration {
        let is_drained = live.generation == 1 || live.checkpoint().is_some_and(|it| it.drained_at.is_some());
        if is_drained { Duration::ZERO } else { self.time_left_to_drain(live) }
    }

    pub(super) fn time_left_to_drain(&self, live: &Live) -> Duration {
        self.time_left_of(self.options.drain_time, live)
    }

    /// Counted from the last change of the spec, so a rerun waits only for the rest.
    pub(super) fn time_left_of(&self, wait: Duration, live: &Live) -> Duration {
        let age = live.spec_changed_at().and_then(|time| self.cluster.age_of(&time));
        wait.saturating_sub(age.unwrap_or_default())
    }
}

impl Job<'_> {
    pub(super) async fn drain(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let mut checkpoint = self.checkpoint(update);
        if checkpoint.reached < Milestone::Widened {
            checkpoint = checkpoint.at(Milestone::Widened);
        }
        if checkpoint.drained_at.is_none() {
            let (operation, planned) = (self.operation, self.planned);
            let has_other_storage = update.moves_storage(planned) || planned.possibly_stored().len() > 1;
            // A write under an earlier schema would prune a value that has moved.
            let could_harm = has_other_storage || update.moves().is_some();
            let wait = match self.notes.is_undrained {
                true => operation.time_left_to_drain(&self.crd.live),
                false if could_harm => operation.time_left_before(planned),
                false => Duration::ZERO,
            };
            if !wait.is_zero() {
                let seconds = wait.as_secs_f64().ceil();
                let event = if has_other_storage || update.moves().is_none() { "storage moved" } else { "the change" };
                tracing::info!("{}: waiting {seconds}s for writes that began before {event}", self.crd.live.name());
                self.crd.cluster.sleep(wait).await?;
            }
            self.await_discovery().await?;
            checkpoint = self.drained_now(checkpoint).await?;
        }
        self.crd.save(Some(&checkpoint)).await.map(|()| Outcome::passed())
    }

    pub(super) async fn drained_now(&self, checkpoint: Checkpoint) -> Result<Checkpoint, Failure> {
        let cluster = self.crd.cluster.awaiting_conversion(self.operation.options.settle_time);
        // The version from before the move needs no webhook for most objects.
        let earlier = collection(self.planned).ok().filter(|it| self.crd.live.spec().serves(&it.version));
        let objects = earlier.map_or_else(|| collection(&self.crd.live), Ok)?;
        let now = cluster.for_each_object(&objects, Depth::Existence, |_| {}).await?;
        Ok(Checkpoint { drained_at: Some(now), ..checkpoint })
    }

    /// Until discovery shows the storage version, which proves that a server has adopted it.
    pub(super) async fn await_discovery(&self) -> Result<(), Failure> {
        let (cluster, live) = (&self.crd.cluster, &self.crd.live);
        let mut poll = cluster.poll();
        while !cluster.discover(&[live.spec()]).await?.shows(live.spec()) {
            if !cluster.crd(live.name()).await?.is_some_and(|now| live.is_same_as(&now)) {
                return Err(Failure::Stale);
            }
            if !poll.again().await? {
                let describe = self.operation.options.voice.shell.describe_crd(live.name());
                return Err(Failure::Failed(format!("discovery does not show its storage version. See: {describe}")));
            }
        }
        Ok(())
    }
}
