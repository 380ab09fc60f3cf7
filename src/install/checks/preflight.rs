//! Finds out, before anything is written, what would stop a migration for every object alike.

use std::time::Duration;

use futures::{FutureExt, future::join3};

use crate::{
    change::{
        Update,
        migration::{Relabel, Rewriting},
    },
    cluster::{ClusterError, Collection, WriteMode},
    install::{Error, Operation, error::Failure},
    model::{Depth, Live, Permission, permissions},
    run::{Outcome, Proposal},
    text::list,
};

const DRY_RUN_LIMIT: Duration = Duration::from_secs(5);

impl Operation<'_> {
    /// What is missing. Outside the controller, that is an error.
    pub(super) async fn check_permissions(&self, proposals: &[Proposal<'_>]) -> Result<Vec<Permission>, Error> {
        let needed =
            permissions::to_retire(&proposals.iter().map(|it| it.crd).collect::<Vec<_>>(), self.policy.migrate);
        // A cluster that will not say may still let us.
        let missing = self.cluster.missing_permissions(&needed).map(Result::unwrap_or_default);
        // The phases need the other two, and asking now takes no round trip of its own.
        let (missing, ..) = join3(missing, self.has_one_server(), self.cluster_id()).await;
        if missing.is_empty() || self.is_round { Ok(missing) } else { Err(Error::forbidden(&missing)) }
    }

    pub(super) async fn preflight(&self, proposal: &Proposal<'_>, missing: &[Permission]) -> Result<Outcome, Failure> {
        let (Some(live), Some(update)) = (proposal.live, proposal.change.update()) else {
            return Ok(Outcome::passed());
        };
        if !missing.is_empty() {
            return Err(Failure::Failed(format!("cannot migrate without: {}", list(missing))));
        }
        if let Some(error) = self.dry_run_one(live, update).await.err().filter(ClusterError::is_admission_outage) {
            let why = format!("its objects cannot be rewritten while an admission webhook is down: {error}");
            return Err(Failure::Failed(why));
        }
        Ok(Outcome::passed())
    }

    async fn dry_run_one(&self, live: &Live, update: &Update) -> Result<(), ClusterError> {
        let Some(collection) = Collection::of(live.spec()).filter(|_| self.policy.migrate) else { return Ok(()) };
        let cluster = self.cluster.within(DRY_RUN_LIMIT);
        let first = cluster.objects(&collection, Depth::Existence).next().await?;
        let Some(object) = first.and_then(|mut page| page.items.pop()) else { return Ok(()) };
        let (spec, target, through) = (live.spec().clone(), update.target.spec.clone(), collection.version.clone());
        let patch = Rewriting::new(spec, target, through, Relabel::Undefined).patch(&object);
        cluster.rewrite(&collection, &object.name(), patch, WriteMode::DryRun).await.map(drop)
    }
}
