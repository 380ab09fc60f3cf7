//! Moves objects to the storage version, and only then lets old versions go. Any step can be repeated.

use std::time::Duration;

use tokio::time::sleep;

use super::{Error, Operation, error::Setback, write::replace};
use crate::{
    bundle::ApiVersion,
    cluster::{Backoff, ClusterError, ClusterErrorKind, Collection, Mode},
    plan::{Depth, Live, Step, Update, permissions},
    text::{count, list},
};

const REHEARSAL_LIMIT: Duration = Duration::from_secs(5);

impl Operation<'_> {
    /// Finds out, while nothing has changed yet, what would stop a migration halfway.
    pub(super) async fn check_retirements(&self, steps: &mut [Step]) -> Result<(), Error> {
        let retires = |step: &&mut Step| step.writes() && step.update().is_some_and(|(_, update)| update.retires);
        let retiring: Vec<&mut Step> = steps.iter_mut().filter(retires).collect();
        let needed = permissions::to_retire(
            &retiring.iter().map(|step| step.name.as_str()).collect::<Vec<_>>(),
            self.policy.migrate,
        );
        // A cluster that will not say may still let us.
        let missing = if retiring.is_empty() {
            Vec::new()
        } else {
            self.cluster.missing_permissions(&needed).await.unwrap_or_default()
        };
        if !missing.is_empty() && !self.outlives_denials {
            return Err(Error::forbidden(&missing));
        }
        for step in retiring {
            step.error = match &step.live {
                _ if !missing.is_empty() => Some(format!("cannot migrate without: {}", list(&missing))),
                Some(live) => {
                    self.rehearse_rewrite(live).await.err().filter(ClusterError::is_admission_outage).map(|error| {
                        format!("its objects cannot be rewritten while an admission webhook is down: {error}")
                    })
                }
                None => None,
            };
        }
        Ok(())
    }

    async fn rehearse_rewrite(&self, live: &Live) -> Result<(), ClusterError> {
        let Some(version) = live.spec().access_version().filter(|_| self.policy.migrate) else { return Ok(()) };
        let (cluster, collection) = (self.cluster.within(REHEARSAL_LIMIT), Collection::new(live.spec(), version));
        let mut first = None;
        cluster.for_each_object(&collection, Depth::Existence, |object| first = Some(object.clone())).await?;
        match first {
            Some(object) => cluster.rewrite(&collection, &object, None, Mode::DryRun).await.map(drop),
            None => Ok(()),
        }
    }

    /// Returns the CRD as it ends up, and how many objects it has.
    pub(super) async fn retire(&self, live: &Live, update: &Update) -> Result<(Live, usize), Setback> {
        let is_in_place = live.has(&update.interim) && live.probing.is_none();
        let interim = if is_in_place {
            live.clone()
        } else {
            replace(&self.cluster, live, &update.interim, &update.stated).await?
        };
        self.finish_retiring(&interim, update).await.map_err(|setback| {
            let why = match setback {
                Setback::Stuck(why) => why,
                Setback::Cluster(error) if error.kind() == ClusterErrorKind::Forbidden => {
                    format!("{error}. Grant what crd-bootstrap manifests rbac --migrate prints")
                }
                Setback::Cluster(error) => error.to_string(),
                other => return other,
            };
            Setback::Stuck(format!("{why}. The migration is half done, and nothing is lost; outgoing versions are no longer served. Run this again."))
        })
    }

    async fn finish_retiring(&self, interim: &Live, update: &Update) -> Result<(Live, usize), Setback> {
        let storage = interim.spec().storage().ok_or(Setback::Stale)?;
        self.await_storage(interim, storage).await?;

        let objects = self.rewrite_all(interim, &update.target.spec).await?;

        // Had the spec changed during the passes, objects could have been stored in another version behind us.
        let now = self.cluster.crd(interim.name()).await?.ok_or(Setback::Stale)?;
        if (&now.uid, now.generation) != (&interim.uid, interim.generation)
            || now.terminating
            || !now.has(&interim.definition)
        {
            return Err(Setback::Stale);
        }
        let trimmed = self.cluster.set_stored_version(&now, storage).await?;
        tracing::info!("{}: {} stored as {storage}", interim.name(), count(objects, "object"));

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
                "time ran out before the API servers had adopted {storage}; allow more with --timeout"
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
