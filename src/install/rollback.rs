//! Keeps a deliberate rollback from fighting a newer replica that is still running.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Operation;
use crate::{
    bundle::BundleVersion,
    cluster::{ClusterError, Lease, lease_duration},
    plan::{Finding, Rule, Step, VERSION_ANNOTATION, newer_leader},
};

impl Operation<'_> {
    pub(super) async fn check_rollback(&self, steps: &mut [Step]) -> Result<(), ClusterError> {
        let rolls_back = |step: &&mut Step| step.update().is_some() && self.policy.allows(Rule::Downgrade, &step.name);
        let rollbacks: Vec<&mut Step> = steps.iter_mut().filter(rolls_back).collect();
        if !rollbacks.is_empty()
            && let Some(finding) = self.living_newer_leader().await?
        {
            // Not through the policy, which allows this rule.
            rollbacks.into_iter().for_each(|step| step.findings.push(finding.clone()));
        }
        Ok(())
    }

    /// A Lease's timestamps come from another machine's clock, so only a renewal that we see proves its holder alive.
    async fn living_newer_leader(&self) -> Result<Option<Finding>, ClusterError> {
        let name = self.lease();
        let Some(first) = self.cluster.lease(&name).await?.filter(|it| self.newer_holder(it).is_some()) else {
            return Ok(None);
        };
        tracing::info!("a newer replica holds the Lease {name}; waiting to see whether it is alive");
        let expiry = Instant::now() + lease_duration(&first).unwrap_or_default();
        loop {
            sleep(Duration::from_millis(250)).await;
            let Some(now) = self.cluster.lease(&name).await? else { return Ok(None) };
            let Some((holder, version)) = self.newer_holder(&now) else { return Ok(None) };
            // If we cannot wait for the Lease to expire, it counts as held.
            if now.spec != first.spec || !self.cluster.can_wait(expiry - Instant::now()) {
                return Ok(Some(newer_leader(&name.to_string(), holder, &version)));
            }
            if Instant::now() > expiry {
                return Ok(None);
            }
        }
    }

    fn newer_holder<'l>(&self, lease: &'l Lease) -> Option<(&'l str, BundleVersion)> {
        let holder = lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())?;
        let version: BundleVersion = lease.metadata.annotations.as_ref()?.get(VERSION_ANNOTATION)?.parse().ok()?;
        (Some(&version) > self.bundle.id().version.as_ref()).then_some((holder, version))
    }
}
