//! One round of the controller's work. Unlike `apply` it never waits for a CRD: the watch will tell.

use super::{Error, Operation};
use crate::{
    bundle::Manifest,
    cluster::ClusterError,
    plan::{Plan, Step, Work},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Duty {
    /// Find out how the CRDs stand, and whether our upgrade would be refused.
    Observe,
    /// Write as well.
    Write {
        /// Whether a CRD outside this round is refused.
        hold_upgrades: bool,
        /// Whether a webhook probe is taken to be abandoned. Ending one that is in progress would make it fail.
        ends_probes: bool,
    },
}

impl Operation<'_> {
    /// Returns a step for each of `names`, and the names of those that changed under us and need another round.
    pub async fn reconcile(&self, names: &[&str], duty: Duty) -> Result<(Plan, Vec<String>), Error> {
        let manifests: Vec<&Manifest> = names.iter().filter_map(|name| self.bundle.manifest(name)).collect();
        let glanced = self.together(manifests.into_iter().map(|manifest| self.glance(manifest)).collect()).await?;
        let upgrades = glanced.iter().any(Step::is_upgrade);
        let checks = glanced.into_iter().map(|step| self.check_for(duty, upgrades, step));
        let mut plan = Plan { bundle: self.bundle.id().clone(), steps: self.together(checks.collect()).await? };
        if upgrades || duty != Duty::Observe {
            self.check_names(&mut plan.steps).await?;
        }
        let mut stale = Vec::new();
        if let Duty::Write { hold_upgrades, ends_probes } = duty {
            for step in plan.steps.iter_mut().filter(|step| step.is_repair && !ends_probes) {
                step.held = step.live.as_ref().is_some_and(|live| live.probing.is_some());
            }
            let is_held =
                |plan: &Plan| hold_upgrades || plan.steps.iter().any(|step| step.is_refused() || step.error.is_some());
            if is_held(&plan) {
                plan.hold_upgrades();
            }
            self.check_right_to_retire(&plan.steps).await?;
            stale = self.probe_webhooks(&mut plan.steps).await?;
            if is_held(&plan) {
                plan.hold_upgrades();
            }
            if stale.is_empty() {
                stale = self.write_all(&mut plan.steps).await?;
            } else {
                stale = plan.steps.iter().filter(|step| step.writes()).map(|step| step.name.clone()).collect();
            }
        }
        self.find_states(&mut plan.steps.iter_mut().collect::<Vec<_>>()).await?;
        Ok((plan, stale))
    }

    async fn check_for(&self, duty: Duty, upgrades: bool, step: Step) -> Result<Step, ClusterError> {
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
