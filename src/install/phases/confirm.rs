//! The checks that are owed after a write: that objects can be listed without removed versions, and a round trip.

use super::Job;
use crate::{
    cluster::{ClusterErrorKind, Collection},
    install::error::Failure,
    model::{Checkpoint, Depth, Milestone},
    run::{Alarm, Outcome},
};

impl Job<'_> {
    /// For an earlier run that ended between its write and the checks after it.
    pub(super) async fn confirm(&mut self) -> Result<Outcome, Failure> {
        if let Some(collection) = Collection::of(self.crd.live.spec()).filter(|_| self.unconfirmed_removal().is_some())
        {
            match self.crd.cluster.for_each_object(&collection, Depth::Metadata, |_| {}).await {
                Err(error) if error.is_undefined_version() => return Err(self.stranded().into()),
                Err(error) if error.kind() != ClusterErrorKind::Other => return Err(error.into()),
                _ => {}
            }
        }
        self.note_listed().await?;
        if !self.crd.live.checkpoint().is_some_and(|checkpoint| checkpoint.unverified) {
            return Ok(Outcome::passed());
        }
        self.round_trip(None).await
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

    pub(super) fn stranded(&self) -> Alarm {
        Alarm::Stranded(self.crd.live.checkpoint().map(|checkpoint| checkpoint.removed.clone()).unwrap_or_default())
    }
}
