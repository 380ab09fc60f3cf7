//! `plan` and `apply`: check everything, then write, then wait.

use futures::future::try_join;

use super::{Error, Operation, error::Setback};
use crate::{
    bundle::Manifest,
    cluster::Backoff,
    plan::{Action, Plan, Report, Rule, Step, Work, permissions, permissions::Permission},
};

impl Operation<'_> {
    pub async fn plan(&self) -> Result<Plan, Error> {
        let plan = async {
            let mut plan = self.first_plan().await?;
            plan.steps.iter_mut().for_each(super::probe::announce);
            Ok(plan)
        };
        self.explaining(plan.await, || self.permissions_to_apply()).await
    }

    pub async fn apply(&self) -> Result<Report, Error> {
        let applied = async { Error::unless_complete(self.converge().await?.report()) };
        self.explaining(applied.await, || self.permissions_to_apply()).await
    }

    async fn first_plan(&self) -> Result<Plan, Error> {
        let manifests: Vec<&Manifest> = self.bundle.manifests().iter().collect();
        let (steps, orphans) = try_join(self.survey(&manifests), self.orphans()).await?;
        let mut plan = Plan { bundle: self.bundle.id().clone(), steps };
        plan.steps.extend(orphans);
        plan.hold_all_if_refused();
        Ok(plan)
    }

    async fn converge(&self) -> Result<Plan, Error> {
        let mut plan = self.first_plan().await?;
        let (mut contended_until, mut backoff) = (None, Backoff::polling());
        loop {
            let written = plan.steps.iter().filter(|step| step.is_written).count();
            let stale = self.advance(&mut plan).await?;
            if stale.is_empty() {
                return Ok(plan);
            }
            if plan.steps.iter().filter(|step| step.is_written).count() > written {
                contended_until = None;
            }
            if !backoff.pause_before(*contended_until.get_or_insert_with(|| self.cluster.deadline())).await {
                for step in plan.steps.iter_mut().filter(|step| stale.contains(&step.name)) {
                    self.note_setback(step, Setback::Stale)?;
                }
                plan.hold_unwritten();
                return Ok(plan);
            }
            self.plan_again(&mut plan, &stale).await?;
        }
    }

    /// Goes as far as the plan holds, and returns the CRDs that must be planned again.
    async fn advance(&self, plan: &mut Plan) -> Result<Vec<String>, Error> {
        let is_stopped = |plan: &Plan| plan.steps.iter().any(|step| step.is_refused() || step.error.is_some());
        // A terminating CRD cannot be checked until it has gone, and nothing is written until everything is checked.
        let mut stale = if is_stopped(plan) { Vec::new() } else { self.await_removals(&mut plan.steps).await? };
        if stale.is_empty() && !is_stopped(plan) {
            self.check_right_to_retire(&plan.steps).await?;
            stale = self.probe_webhooks(&mut plan.steps).await?;
        }
        if is_stopped(plan) {
            plan.hold_unwritten();
            return Ok(Vec::new());
        }
        if stale.is_empty() {
            stale = self.write_all(&mut plan.steps).await?;
        }
        if stale.is_empty() {
            stale = self.await_usable(&mut plan.steps).await?;
        }
        Ok(stale)
    }

    async fn plan_again(&self, plan: &mut Plan, stale: &[String]) -> Result<(), Error> {
        // Names are checked across steps, so those still to be written are planned together.
        let is_open = |step: &&Step| stale.contains(&step.name) || step.writes();
        let manifests: Vec<&Manifest> =
            plan.steps.iter().filter(is_open).filter_map(|it| self.bundle.manifest(&it.name)).collect();
        for fresh in self.survey(&manifests).await? {
            let Some(step) = plan.steps.iter_mut().find(|step| step.name == fresh.name) else { continue };
            let was_due = matches!(step.work, Work::Create(_) | Work::Update(_));
            if was_due && fresh.action() == Action::Unchanged {
                // Our write landed and its answer was lost, or a twin made it for us.
                (step.live, step.is_written) = (fresh.live, true);
            } else {
                *step = fresh;
            }
        }
        Ok(())
    }

    /// A dry run shows that we may write the CRD. It is better not to learn in mid-migration that we may do no more.
    pub(super) async fn check_right_to_retire(&self, steps: &[Step]) -> Result<(), Error> {
        let retiring =
            steps.iter().filter(|step| step.writes() && step.update().is_some_and(|(_, update)| update.retires));
        let names: Vec<&str> = retiring.map(|step| step.name.as_str()).collect();
        if names.is_empty() {
            return Ok(());
        }
        match self.cluster.missing_permissions(&permissions::to_retire(&names, self.policy.migrate)).await {
            Ok(missing) if !missing.is_empty() => Err(Error::forbidden(&missing)),
            // A cluster that will not say may still let us.
            _ => Ok(()),
        }
    }

    fn permissions_to_apply(&self) -> Vec<Permission> {
        let mut needed = permissions::to_apply(self.bundle, self.policy.migrate);
        if self.bundle.crd_names().any(|name| self.policy.allows(Rule::Downgrade, name)) {
            needed.push(permissions::to_roll_back(&self.lease()));
        }
        needed
    }
}
