//! Moves objects to the storage version, and only then lets old versions go. Any step can be repeated.

use tokio::time::sleep;

use super::{Operation, error::Setback, write::replace};
use crate::{
    bundle::ApiVersion,
    cluster::Backoff,
    plan::{Live, Update},
    text::count,
};

impl Operation<'_> {
    /// Returns the CRD as it ends up, and how many objects it has.
    pub(super) async fn retire(&self, live: &Live, update: &Update) -> Result<(Live, usize), Setback> {
        let is_in_place = live.has(&update.interim) && live.probing.is_none();
        let interim = if is_in_place {
            live.clone()
        } else {
            replace(&self.cluster, live, &update.interim, &update.stated).await?
        };
        let storage = interim.spec().storage().ok_or(Setback::Stale)?;
        self.await_storage(&interim, storage).await?;

        let objects = self.rewrite_all(&interim, &update.target.spec).await?;

        // Had the spec changed during the passes, objects could have been stored in another version behind us.
        let now = self.cluster.crd(live.name()).await?.ok_or(Setback::Stale)?;
        if (&now.uid, now.generation) != (&interim.uid, interim.generation)
            || now.terminating
            || !now.has(&interim.definition)
        {
            return Err(Setback::Stale);
        }
        let trimmed = self.cluster.set_stored_version(&now, storage).await?;
        tracing::info!("{}: {} stored as {storage}", live.name(), count(objects, "object"));

        if trimmed.has(&update.target) {
            return Ok((trimmed, objects));
        }
        Ok((replace(&self.cluster, &trimmed, &update.target, &update.stated).await?, objects))
    }

    /// An object rewritten before the server has adopted the new storage version silently stays in the old one.
    async fn await_storage(&self, live: &Live, storage: &ApiVersion) -> Result<(), Setback> {
        let (deadline, mut backoff) = (self.cluster.deadline(), Backoff::polling());
        let out_of_time = || {
            Setback::Stuck(format!(
                "time ran out before the API servers had adopted {storage}. Run this again with a longer --timeout."
            ))
        };
        while !self.cluster.discover(&[live.spec()]).await?.shows(live.spec()) {
            if self.cluster.crd(live.name()).await?.is_none_or(|now| now.spec() != live.spec()) {
                return Err(Setback::Stale);
            }
            if !backoff.pause_before(deadline).await {
                return Err(out_of_time());
            }
        }
        // Nothing says when every other API server has caught up, so this is a heuristic.
        let settle_time = self.options.settle_time;
        if !self.cluster.can_wait(settle_time) {
            return Err(out_of_time());
        }
        tracing::info!("{}: giving other API servers {settle_time:?} to adopt {storage} (a heuristic)", live.name());
        sleep(settle_time).await;
        Ok(())
    }
}
