//! Keeps a deliberate rollback or deletion from fighting a replica that is still running.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    cluster::{ClusterError, Lease, TimeLimit, lease_duration},
    install::Operation,
    model::{BundleVersion, Rule, VERSION_ANNOTATION},
    rules::{Finding, NotPrunable, ReleaseOrder},
};

const PERIOD: Duration = Duration::from_millis(250);

impl Operation<'_> {
    /// A Lease's timestamps come from another machine's clock, so only a renewal that we see proves its holder alive.
    /// Any replica would undo a deletion, and only a newer one a rollback.
    pub async fn check_lease(&self, is_deletion: bool) -> Result<Option<Finding>, ClusterError> {
        let name = self.lease();
        let refusal = |lease: &Lease| self.refusal(lease, name.to_string(), is_deletion);
        let Some(first) = self.cluster.lease(&name).await?.filter(|it| refusal(it).is_some()) else {
            return Ok(None);
        };
        tracing::info!("a replica holds the Lease {name}; waiting to see whether it is alive");
        let expiry = Instant::now() + lease_duration(&first).unwrap_or_default();
        let until_expired = self.cluster.with_limit(TimeLimit::Until(expiry + 2 * PERIOD));
        let mut poll = until_expired.poll_with(PERIOD, PERIOD);
        while poll.again().await? {
            let Some(now) = self.cluster.lease(&name).await? else { break };
            let Some(refusal) = refusal(&now) else { break };
            // If we cannot wait for the Lease to expire, it counts as held.
            if now.spec != first.spec || !self.cluster.can_wait(expiry - Instant::now()) {
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    fn refusal(&self, held: &Lease, lease: String, is_deletion: bool) -> Option<Finding> {
        let holder = held.spec.as_ref()?.holder_identity.clone().filter(|holder| !holder.is_empty())?;
        if is_deletion {
            return Some(Finding::new(Rule::NotPrunable, NotPrunable::Led { lease, holder }));
        }
        let version: BundleVersion = held.metadata.annotations.as_ref()?.get(VERSION_ANNOTATION)?.parse().ok()?;
        let is_newer = Some(&version) > self.bundle.id().version.as_ref();
        is_newer.then(|| Finding::new(Rule::Downgrade, ReleaseOrder::NewerLeader { lease, holder, version }))
    }
}
