//! The checks that are owed after a write: that objects can be listed without removed versions, and a round trip.

use super::Job;
use crate::{
    cluster::{ClusterErrorKind, Collection},
    install::{error::Failure, revert::WayBack},
    plan::{
        Depth, Finding, Resume, Rule, Update,
        migration::{Checkpoint, Milestone},
        probe, revert,
        run::Outcome,
    },
    text::list,
};

impl Job<'_> {
    /// For an earlier run that ended between its write and the checks after it.
    pub(super) async fn confirm(&mut self) -> Result<Outcome, Failure> {
        let live = &self.crd.live;
        if let (Some(checkpoint), Some(collection)) = (self.unconfirmed_removal(), Collection::of(live.spec())) {
            match self.crd.cluster.for_each_object(&collection, Depth::Metadata, |_| {}).await {
                Err(error) if error.is_undefined_version() => {
                    let definition = revert::with_removed_versions(live, checkpoint);
                    let stored_versions = live.stored_versions.clone();
                    return self
                        .restore_removed(WayBack { definition, stored_versions, written_at: None, checkpoint: None })
                        .await;
                }
                Err(error) if error.kind() != ClusterErrorKind::Other => return Err(error.into()),
                _ => {}
            }
        }
        self.note_listed().await?;
        if !self.crd.live.checkpoint().is_some_and(|checkpoint| checkpoint.unverified) {
            return Ok(Outcome::passed());
        }
        let moved = Update::to(probe::as_it_was(self.planned), self.planned);
        self.round_trip(&Update { resume: Resume::Widened, ..moved }).await
    }

    /// The objects have been listed without the removed versions. A round trip may still be owed.
    pub(super) async fn note_listed(&mut self) -> Result<(), Failure> {
        let Some(checkpoint) = self.unconfirmed_removal().cloned() else { return Ok(()) };
        let rest = Checkpoint { removed: Vec::new(), conversion: None, ..checkpoint }.at(Milestone::Begun);
        self.crd.save(Some(&rest).filter(|rest| rest.unverified)).await
    }

    fn unconfirmed_removal(&self) -> Option<&Checkpoint> {
        self.crd.live.checkpoint().filter(|checkpoint| checkpoint.reached == Milestone::Removed)
    }

    /// The versions go back into `storedVersions` too, so that the next run knows before it writes.
    pub(super) async fn restore_removed(&mut self, mut way: WayBack) -> Result<Outcome, Failure> {
        let removed = self.crd.live.checkpoint().map(|checkpoint| checkpoint.removed.clone()).unwrap_or_default();
        let was_migrating = way.is_migrating();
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
