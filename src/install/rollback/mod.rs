//! Makes the rollbacks that a run decides on.

mod probe;
mod revert;

use std::time::Duration;

use super::{Operation, crd::Crd, error::Failure, phases::WAITING_AT_ONCE};
use crate::run::{Fact, Outcome, Reversal, Rollback};

/// The limit on each step of a rollback, which is made even if the run's time is up.
pub(super) const ROLLBACK_LIMIT: Duration = Duration::from_secs(30);

impl Operation<'_> {
    pub async fn roll_back_all(&self, reversals: &[Reversal<'_>]) -> Vec<Fact> {
        self.each(WAITING_AT_ONCE, reversals.iter().map(|it| self.reverse(it)).collect()).await
    }

    /// Returns remarks on what must stay.
    pub async fn roll_back(&self, crd: &mut Crd, rollback: &Rollback) -> Result<Vec<String>, Failure> {
        match rollback {
            Rollback::EndProbe { forgets_rehearsal } => {
                self.end_probe(crd, *forgets_rehearsal).await.map(|()| Vec::new())
            }
            Rollback::DropCheckpoint => crd.save(None).await.map(|()| Vec::new()),
            Rollback::Revert(way) => Box::pin(self.revert(crd, way)).await,
        }
    }

    async fn reverse(&self, Reversal { permit, live, rollback }: &Reversal<'_>) -> Fact {
        let (name, mut crd) =
            (live.name(), Crd { cluster: self.cluster.clone(), permit: *permit, live: (*live).clone() });
        match self.roll_back(&mut crd, rollback).await {
            Ok(remarks) => Fact::new(name, Outcome::RolledBack(remarks)).with(Some(crd.live)),
            Err(failure) => {
                let why = self.describe(name, &failure);
                tracing::warn!("{name} could not be put back as it was, which the next run will try: {why}");
                Fact::new(name, Outcome::Failed(why))
            }
        }
    }
}
