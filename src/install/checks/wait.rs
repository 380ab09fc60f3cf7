//! Waits for a terminating CRD to go, or for Kubernetes' own migrator to finish. A finalizer is never removed.

use std::time::Duration;

use crate::{
    cluster::ClusterError,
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
        let mut poll = self.cluster.poll();
        while self.cluster.unless_late(self.is_busy(live).await)? != Some(false) {
            if !poll.again().await? {
                return Err(Failure::Failed(self.what_holds(live).await));
            }
        }
        Ok(Outcome::Stale)
    }

    async fn is_busy(&self, live: &Live) -> Result<bool, ClusterError> {
        let Some(now) = self.cluster.crd(live.name()).await?.filter(|now| now.uid == live.uid) else {
            return Ok(false);
        };
        Ok(now.terminating || self.without_deleted_migration(now).await.storage_migration.is_some())
    }

    /// Kubernetes leaves the StorageMigrating condition true when a running migration is deleted.
    pub async fn without_deleted_migration(&self, mut live: Live) -> Live {
        if let Some(name) = live.storage_migration.as_ref().filter(|name| !name.is_empty())
            && self.cluster.lacks_storage_migration(name).await
        {
            live.storage_migration = None;
        }
        live
    }

    async fn what_holds(&self, live: &Live) -> String {
        if !live.terminating {
            return "its StorageMigrating condition is still true. Let that migration finish or delete it, then run \
                    this again as a user who may get storageversionmigrations."
                .into();
        }
        let cluster = self.cluster.regardless(Duration::from_secs(5));
        let objects = count_objects(&cluster, live).await;
        // The watch cache can list what the server can no longer read from etcd.
        let read = match (&objects, live.spec().access_version()) {
            (Err(Failure::Cluster(error)), _) => Err(error.clone()),
            (Ok(_), Some(version)) if live.spec().has_webhook() => cluster.convert_one(live.spec(), &[version]).await,
            _ => Ok(()),
        };
        let has_dead_webhook = read.is_err_and(|error| error.is_conversion_failure());
        self.options.voice.still_terminating(live, objects.ok().map(|it| it.objects()), has_dead_webhook)
    }
}
