//! The first and the last step of rescuing objects that are stranded in a removed version. Between them lies a migration.

use super::Job;
use crate::{
    change::{Update, UpdateKind, migration::rescue},
    cluster::Collection,
    install::{
        error::Failure,
        saving::{Coverage, Saver},
    },
    model::{ApiVersion, Checkpoint, Depth},
    run::Outcome,
};

impl Job<'_> {
    pub(super) async fn redefine(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let UpdateKind::Redefine(version) = &update.kind else { return Err(Failure::Impossible) };
        let (cluster, name) = (self.crd.cluster.clone(), self.planned.name());
        let is_drained = self.operation.time_left_to_drain(&self.crd.live).is_zero();
        let saves = self.operation.policy.backs_up;
        if saves {
            drop(self.operation.open_backup().await?);
        }
        tracing::info!("{name}: defining {version} again, because objects are stored in it");
        self.crd.patch(rescue::redefinition(&self.crd.live, version)).await?;
        let defined_at = self.crd.live.resource_version.clone();
        // While it is listed there, the server lets nobody remove it.
        if !self.crd.live.stored_versions.contains(version) {
            self.crd
                .set_stored_versions(&[std::slice::from_ref(version), &self.crd.live.stored_versions].concat())
                .await?;
        }
        self.await_discovery().await?;

        // Requests follow a moment after discovery.
        let (collection, mut poll) = (Collection::new(self.crd.live.spec(), version), cluster.poll());
        let listed_at = loop {
            match cluster.for_each_object(&collection, Depth::Metadata, |_| {}).await {
                Err(error) if error.undefined_version(self.planned.spec().group()).as_ref() == Some(version) => {
                    poll.again().await?.then_some(()).ok_or(error)?;
                }
                listed => break listed.ok(),
            }
        };
        // The list still fails if another version is missing too.
        if saves && listed_at.is_some() {
            self.save_as_stranded(version, &defined_at).await?;
        }
        // Storage has not moved, so there is nothing more to wait for than before.
        if is_drained && listed_at.is_some() {
            let blank = Checkpoint::of(&self.crd.live, update);
            self.crd.save(Some(&Checkpoint { drained_at: listed_at, ..blank })).await?;
        }
        Ok(Outcome::passed())
    }

    /// Etcd's history shows the objects as they were before any client could write them.
    async fn save_as_stranded(&self, version: &ApiVersion, defined_at: &str) -> Result<(), Failure> {
        let mut saver = Saver::new(self.operation, &self.crd.live, version, Coverage::Whole);
        saver.list(Some(defined_at), |_| Some(Vec::new())).await?;
        saver.finish().await?;
        self.operation.commit_backup().await?;
        self.operation.backup.location().inspect(|location| tracing::info!("backed up to {location}"));
        Ok(())
    }

    pub(super) async fn hand_back(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let cluster = self.crd.cluster.clone();
        let mut poll = cluster.poll();
        loop {
            self.crd.refresh().await?;
            match self.crd.patch(rescue::handing_back(&self.crd.live, update)).await {
                Err(Failure::Stale) if poll.again().await? => {}
                result => return result.map(|()| Outcome::passed()),
            }
        }
    }
}
