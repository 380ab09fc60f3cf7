//! Moves storage, with every version still served and no schema narrowed.

use std::time::Duration;

use futures::{
    FutureExt,
    future::{join, try_join},
};
use tokio::time::Instant;

use super::Job;
use crate::{
    change::{Update, migration},
    install::{
        error::Failure,
        scan::collection,
        teardown::{MAX_TEARDOWN, is_drained},
    },
    model::{Checkpoint, Depth, Live, Milestone, Object},
    run::{Notes, Outcome},
};

/// Discovery changes a moment before the requests do.
const HANDLER_LAGS: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(700), Duration::from_secs(2)];

impl Job<'_> {
    pub(super) async fn widen(&mut self, update: &Update) -> Result<Outcome, Failure> {
        self.crd.refresh().await?;
        let (before, widened) = (self.crd.live.clone(), migration::widen(&self.crd.live, update));
        let is_same = *before.actual_spec() == widened.spec;
        let read_at = self.read_before_move(update).await?;
        let teardown = if is_same { None } else { self.operation.watch_teardown(&self.crd).await };
        let last = self.checkpoint(update);
        let read_at = last.read_at.clone().or(read_at);
        let checkpoint = Checkpoint { drained_at: None, read_at, ..last }.at(Milestone::Widened);
        self.crd.replace(&checkpoint.onto(widened, &before), &update.stated).await?;
        let (written_at, written) = (self.crd.live.resource_version.clone(), Instant::now());
        self.written_at = Some(written_at.clone());

        // From now on a lossy webhook harms every object that a client writes, so the likeliest are tried at once.
        // With a teardown to wait for, the full round trip is only a second away.
        let attempts = if teardown.is_some() { 2 } else { HANDLER_LAGS.len() };
        let drain = join(is_drained(teardown, MAX_TEARDOWN), self.crd.warm_up()).map(|(is_seen, ())| Ok(is_seen));
        let (is_seen, ()) = self.crd.cluster.unless_ended(try_join(drain, self.try_suspects(attempts))).await??;
        if is_seen && !self.can_trust_teardown(&before, &written_at).await? {
            let wait = self.operation.options.drain_time.min(MAX_TEARDOWN);
            self.crd.cluster.sleep(wait.saturating_sub(written.elapsed())).await?;
        }
        Ok(Outcome::noted(Notes {
            is_undrained: !is_seen && !is_same,
            written_at: Some(written_at),
            ..Notes::default()
        }))
    }

    /// An object stored in a version that the old definition lacks also ends that definition's watches.
    pub(super) async fn can_trust_teardown(&self, before: &Live, written_at: &str) -> Result<bool, Failure> {
        let mut is_unwritten = true;
        if self.crd.live.spec().storage().is_some_and(|storage| before.actual_spec().version(storage).is_none()) {
            let look = |object: &Object| is_unwritten &= object.is_written_after(written_at) == Some(false);
            self.crd.cluster.for_each_object(&collection(&self.crd.live)?, Depth::Metadata, look).await?;
        }
        Ok(is_unwritten)
    }

    /// Tries them `attempts` times, because a server that has not adopted the move yet shows no loss.
    pub(super) async fn try_suspects(&self, attempts: usize) -> Result<(), Failure> {
        if !self.notes.suspects.is_empty() {
            self.await_discovery().await?;
            for lag in HANDLER_LAGS.into_iter().take(attempts) {
                self.crd.cluster.sleep(lag).await?;
                self.round_trip_of(&self.notes.suspects).await?;
            }
        }
        Ok(())
    }
}
