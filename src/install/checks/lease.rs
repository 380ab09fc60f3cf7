//! Keeps a deliberate rollback from fighting a newer replica that is still running.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    cluster::{ClusterError, Lease, TimeLimit, lease_duration},
    install::Operation,
    model::{BundleVersion, Rule, VERSION_ANNOTATION},
    rules::{Finding, ReleaseOrder},
};

const PERIOD: Duration = Duration::from_millis(250);

impl Operation<'_> {
    /// A Lease's timestamps come from another machine's clock, so only a renewal that we see proves its holder alive.
    pub(super) async fn check_lease(&self) -> Result<Option<Finding>, ClusterError> {
        let name = self.lease();
        let Some(first) = self.cluster.lease(&name).await?.filter(|it| self.newer_holder(it).is_some()) else {
            return Ok(None);
        };
        tracing::info!("a newer replica holds the Lease {name}; waiting to see whether it is alive");
        let expiry = Instant::now() + lease_duration(&first).unwrap_or_default();
        let until_expired = self.cluster.with_limit(TimeLimit::Until(expiry + 2 * PERIOD));
        let mut poll = until_expired.poll_with(PERIOD, PERIOD);
        while poll.again().await? {
            let Some(now) = self.cluster.lease(&name).await? else { break };
            let Some((holder, version)) = self.newer_holder(&now) else { break };
            // If we cannot wait for the Lease to expire, it counts as held.
            if now.spec != first.spec || !self.cluster.can_wait(expiry - Instant::now()) {
                let cause = ReleaseOrder::NewerLeader { lease: name.to_string(), holder: holder.to_owned(), version };
                return Ok(Some(Finding::new(Rule::Downgrade, cause)));
            }
        }
        Ok(None)
    }

    fn newer_holder<'l>(&self, lease: &'l Lease) -> Option<(&'l str, BundleVersion)> {
        let holder = lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())?;
        let version: BundleVersion = lease.metadata.annotations.as_ref()?.get(VERSION_ANNOTATION)?.parse().ok()?;
        (Some(&version) > self.bundle.id().version.as_ref()).then_some((holder, version))
    }
}
