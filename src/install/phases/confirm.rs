//! Makes sure that objects can be listed after versions were removed, and puts those versions back if not.

use super::Job;
use crate::{
    cluster::{ClusterErrorKind, Collection},
    install::{error::Failure, revert::WayBack},
    plan::{
        Depth, Finding, Rule,
        migration::{Checkpoint, Milestone},
        revert,
        run::Outcome,
    },
    text::list,
};

impl Job<'_> {
    /// For an earlier run that ended between the write and the list.
    pub(super) async fn confirm(&mut self) -> Result<Outcome, Failure> {
        let live = &self.crd.live;
        let (Some(checkpoint), Some(collection)) = (live.checkpoint(), Collection::of(live.spec())) else {
            return self.crd.save(None).await.map(|()| Outcome::passed());
        };
        match self.crd.cluster.for_each_object(&collection, Depth::Metadata, |_| {}).await {
            Err(error) if error.is_undefined_version() => {
                let definition = revert::with_removed_versions(live, checkpoint);
                let stored_versions = live.stored_versions.clone();
                self.restore_removed(WayBack { definition, stored_versions, written_at: None, checkpoint: None }).await
            }
            Err(error) if error.kind() != ClusterErrorKind::Other => Err(error.into()),
            _ => self.crd.save(None).await.map(|()| Outcome::passed()),
        }
    }

    /// The versions go back into `storedVersions` too, so that the next run knows before it writes.
    pub(super) async fn restore_removed(&mut self, mut way: WayBack) -> Result<Outcome, Failure> {
        let removed = self.crd.live.checkpoint().map(|checkpoint| checkpoint.removed.clone()).unwrap_or_default();
        let was_migrating = way.checkpoint.is_some();
        way.checkpoint = way.checkpoint.map(|it| Checkpoint { drained_at: None, ..it.at(Milestone::Widened) });
        let stays = self.operation.revert(&mut self.crd, &way).await?;
        self.crd.set_stored_versions(&[&removed[..], &self.crd.live.stored_versions].concat()).await?;
        let message = format!(
            "an object is still stored in {}, though storedVersions did not say so. It could not be read, so the removal \
             was taken back. Run this again with {}, which rewrites it first.",
            list(&removed),
            self.operation.policy.wording.setting("migrate")
        );
        // A migration simply goes over the objects again.
        let refusal = (!was_migrating).then(|| Finding::new(Rule::StoredVersionRemoved, message));
        Ok(Outcome::Reverted { findings: refusal.into_iter().collect(), stays })
    }
}
