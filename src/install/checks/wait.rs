//! Waits for a terminating CRD to go, or for Kubernetes' own migrator to finish. A finalizer is never removed.

use std::time::Duration;

use crate::{
    install::{Operation, error::Failure, scan::count_objects},
    model::Live,
    run::{Outcome, Proposal},
};

impl Operation<'_> {
    pub(super) async fn await_release(&self, proposal: &Proposal<'_>) -> Result<Outcome, Failure> {
        let (name, Some(live)) = (proposal.crd, proposal.live) else { return Ok(Outcome::passed()) };
        if live.terminating {
            tracing::info!("waiting for {name} to finish terminating");
        } else {
            tracing::info!("waiting for Kubernetes' storage version migrator to finish with {name}");
        }
        let is_busy = |now: Option<Live>| {
            now.is_some_and(|now| now.uid == live.uid && (now.terminating || now.is_storage_migrating))
        };
        let mut poll = self.cluster.poll();
        while self.cluster.unless_late(self.cluster.crd(name).await)?.is_none_or(is_busy) {
            if !poll.again().await? {
                return Err(Failure::Failed(self.what_holds(live).await));
            }
        }
        Ok(Outcome::Stale)
    }

    async fn what_holds(&self, live: &Live) -> String {
        if !live.terminating {
            return "its StorageMigrating condition is still true. Let that migration finish, then run this again."
                .into();
        }
        let objects = count_objects(&self.cluster.regardless(Duration::from_secs(5)), live).await.ok();
        let holders = objects.filter(|objects| !objects.is_empty());
        let holders = holders
            .map_or_else(|| "a finalizer".to_owned(), |objects| format!("the finalizers of {}", objects.objects()));
        format!("still terminating, held by {holders}. Let their controller finish, then run this again.")
    }
}
