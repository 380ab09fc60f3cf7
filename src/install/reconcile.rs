//! One round of the controller's work. Unlike `apply` it never waits long for a CRD: the watch will tell.

use super::{Error, Operation};
use crate::{
    bundle::Manifest,
    cluster::ClusterError,
    plan::{Plan, State, Step, Work},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Duty<'a> {
    /// Find out how the CRDs stand, and whether our upgrade would be refused.
    Observe,
    /// Write as well.
    Write {
        /// Whether a CRD outside this round is refused.
        hold_upgrades: bool,
        /// The CRDs whose probes are taken to be abandoned. Ending one that is in progress would make it fail.
        abandoned_probes: &'a [String],
    },
}

impl Operation<'_> {
    /// Returns a step for each of `names`, and the names of those that changed under us and need another round.
    pub async fn reconcile(&self, names: &[&str], duty: Duty<'_>) -> Result<(Plan, Vec<String>), Error> {
        let manifests: Vec<&Manifest> = names.iter().filter_map(|name| self.bundle.manifest(name)).collect();
        let glanced = self.together(manifests.into_iter().map(|manifest| self.glance(manifest)).collect()).await?;
        let upgrades = glanced.iter().any(Step::is_upgrade);
        let checks = glanced.into_iter().map(|step| self.check_for(duty, upgrades, step));
        let mut plan = Plan { bundle: self.bundle.id().clone(), steps: self.together(checks.collect()).await? };
        if upgrades || duty != Duty::Observe {
            self.check_names(&mut plan.steps).await?;
        }
        let stale = match duty {
            Duty::Observe => Vec::new(),
            Duty::Write { hold_upgrades, abandoned_probes } => {
                self.write_what_can_be(&mut plan, hold_upgrades, abandoned_probes).await?
            }
        };
        self.linger(&mut plan.steps).await?;
        self.find_states(
            &mut plan.steps.iter_mut().filter(|step| step.state != Some(State::Usable)).collect::<Vec<_>>(),
        )
        .await?;
        Ok((plan, stale))
    }

    async fn write_what_can_be(
        &self,
        plan: &mut Plan,
        hold_upgrades: bool,
        abandoned_probes: &[String],
    ) -> Result<Vec<String>, Error> {
        let hold_if_stopped = |plan: &mut Plan| {
            if hold_upgrades || plan.is_stopped() {
                plan.hold_upgrades();
            }
        };
        hold_if_stopped(plan);
        let (others, ours): (Vec<&mut Step>, _) =
            plan.steps.iter_mut().partition(|step| step.is_repair && !abandoned_probes.contains(&step.name));
        others.into_iter().for_each(|step| step.held = step.leaves_probe_behind());
        let mut stale = self.end_leftover_probes(ours).await?;
        if stale.is_empty() {
            self.check_retirements(&mut plan.steps).await?;
            hold_if_stopped(plan);
            stale = self.probe_webhooks(&mut plan.steps).await?;
            hold_if_stopped(plan);
        }
        if stale.is_empty() {
            return Ok(self.write_all(&mut plan.steps).await?);
        }
        stale.extend(plan.steps.iter().filter(|step| step.writes()).map(|step| step.name.clone()));
        Ok(stale)
    }

    async fn check_for(&self, duty: Duty<'_>, upgrades: bool, step: Step) -> Result<Step, ClusterError> {
        let needs_check = match step.work {
            // A dry run costs the server as much as the write, and matters only if its refusal would hold others back.
            Work::Create(_) => upgrades,
            _ => duty != Duty::Observe || step.is_upgrade(),
        };
        match self.bundle.manifest(&step.name) {
            Some(manifest) if needs_check => self.check(step, manifest).await,
            _ => Ok(step),
        }
    }
}
