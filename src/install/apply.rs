//! `plan` and `apply`: check everything, then write, then wait.

use futures::future::try_join;

use super::{Error, Operation, error::Setback};
use crate::{
    bundle::Manifest,
    cluster::{Backoff, ClusterErrorKind},
    plan::{Action, Plan, Report, Rule, State, Step, Work, permissions, permissions::Permission},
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
            let stale = match self.advance(&mut plan).await {
                // Once something has been written, the report matters more than the error alone.
                Err(Error::Cluster(error))
                    if error.kind() == ClusterErrorKind::Unavailable
                        && plan.steps.iter().any(|step| step.is_written) =>
                {
                    let unfinished = plan
                        .steps
                        .iter_mut()
                        .filter(|step| step.target().is_some() && step.state != Some(State::Usable));
                    unfinished.for_each(|step| step.error = Some(error.to_string()));
                    Vec::new()
                }
                other => other?,
            };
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
            plan.hold_all_if_refused();
        }
    }

    /// Goes as far as the plan holds, and returns the CRDs that must be planned again.
    async fn advance(&self, plan: &mut Plan) -> Result<Vec<String>, Error> {
        // What a dead run's probe has broken may be the very reason for a refusal.
        let mut stale = self.end_leftover_probes(plan.steps.iter_mut().collect()).await?;
        if !stale.is_empty() && plan.steps.iter().all(|step| step.error.is_none()) {
            plan.steps.iter_mut().for_each(|step| step.held = false);
            return Ok(stale);
        }
        // A terminating CRD cannot be checked until it has gone, and nothing is written until everything is checked.
        if !plan.is_stopped() {
            stale = self.await_removals(&mut plan.steps).await?;
        }
        if stale.is_empty() && !plan.is_stopped() {
            self.check_retirements(&mut plan.steps).await?;
        }
        if stale.is_empty() && !plan.is_stopped() {
            stale = self.probe_webhooks(&mut plan.steps).await?;
        }
        if plan.is_stopped() {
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

    fn permissions_to_apply(&self) -> Vec<Permission> {
        let mut needed = permissions::to_apply(self.bundle, self.policy.migrate);
        if self.bundle.crd_names().any(|name| self.policy.allows(Rule::Downgrade, name)) {
            needed.push(permissions::to_roll_back(&self.lease()));
        }
        needed
    }
}
