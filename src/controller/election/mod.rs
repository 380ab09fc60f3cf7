//! Leader election on a Lease, as client-go does it, plus handing over to a newer release.
//!
//! The Lease only avoids wasted work. Safety rests on every write to a CRD being conditional.

mod record;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{Replica, health::Activity};
use crate::{
    cluster::{Cluster, ClusterError, Lease, TimeLimit, lease_duration},
    model::LeaseName,
    text::printable,
};
use record::{Candidate, Move};

const RELEASE_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timings {
    lease_duration: Duration,
    renew_deadline: Duration,
    retry_period: Duration,
}

impl Timings {
    /// The error names the flags at fault.
    pub fn new(
        lease_duration: Duration,
        renew_deadline: Duration,
        retry_period: Duration,
    ) -> Result<Self, &'static str> {
        if retry_period.is_zero() {
            Err("--leader-elect-retry-period must be above zero")
        } else if lease_duration < Duration::from_secs(1) || lease_duration > Duration::from_secs(24 * 60 * 60) {
            Err("--leader-elect-lease-duration must be between 1s and 24h")
        } else if renew_deadline >= lease_duration {
            Err("--leader-elect-renew-deadline must be shorter than --leader-elect-lease-duration, \
                 so that a leader stops before another can start")
        } else if renew_deadline.as_secs_f64() <= 1.2 * retry_period.as_secs_f64() {
            Err("--leader-elect-renew-deadline must be more than 1.2 times --leader-elect-retry-period, \
                 so that a leader has time to renew")
        } else {
            Ok(Self { lease_duration, renew_deadline, retry_period })
        }
    }
}

pub(super) struct Election<'a> {
    replica: &'a Replica,
    name: LeaseName,
    timings: Timings,
    /// The Lease as last seen.
    lease: Lease,
    /// When it expires unless its spec changes again, by our own monotonic clock.
    expiry: Instant,
    is_leading: bool,
}

impl<'a> Election<'a> {
    pub fn new(replica: &'a Replica, name: LeaseName, timings: Timings) -> Self {
        Self { replica, name, timings, lease: Lease::default(), expiry: Instant::now(), is_leading: false }
    }

    pub async fn campaign(&mut self) {
        loop {
            let cluster = self.replica.cluster().await;
            let started = Instant::now();
            let deadline = self.replica.leadership.end().unwrap_or(started + self.timings.renew_deadline);
            let result = self.take_turn(&cluster.with_limit(TimeLimit::Until(deadline)).urgent()).await;
            self.replica.note_result(Activity::Election, &result);
            self.log_change_of_role();
            let next_turn = started + self.timings.retry_period.mul_f64(0.85 + 0.1 * fastrand::f64());
            sleep_until(if self.expiry > Instant::now() { next_turn.min(self.expiry) } else { next_turn }).await;
        }
    }

    /// Frees the Lease, if it is ours. Work must have stopped.
    pub async fn release(&mut self) {
        let Some(cluster) = self.replica.cluster.borrow().clone() else { return };
        let cluster = cluster.with_limit(TimeLimit::Until(Instant::now() + RELEASE_LIMIT)).urgent();
        // A follower checks too: the Lease may have been handed to it a moment ago.
        let result = loop {
            match self.try_release(&cluster).await {
                Err(error) if error.is_conflict() => {}
                result => break result,
            }
        };
        if let (Err(error), true) = (result, self.is_leading) {
            tracing::warn!("could not release the Lease {}, which will expire instead: {error}", self.name);
        }
    }

    async fn try_release(&mut self, cluster: &Cluster) -> Result<(), ClusterError> {
        self.read(cluster).await?;
        if self.is_holder() {
            self.pass_to(cluster, None).await?;
            tracing::info!("released the Lease {}", self.name);
        }
        Ok(())
    }

    async fn take_turn(&mut self, cluster: &Cluster) -> Result<(), ClusterError> {
        // A leader renews without reading first. If anything has changed, the renewal conflicts.
        let mut is_current = self.replica.leadership.is_held();
        loop {
            if !is_current {
                self.read(cluster).await?;
            }
            match self.make_move(cluster).await {
                Err(error) if error.is_conflict() => is_current = false,
                result => return result,
            }
        }
    }

    async fn make_move(&mut self, cluster: &Cluster) -> Result<(), ClusterError> {
        let Replica { identity, bundle, leadership, .. } = self.replica;
        // A leader is blocked by what it has found; a follower also by not having looked yet.
        let is_blocked = self.replica.health().is_blocked().unwrap_or(!self.is_holder() && !self.is_free());
        let me = Candidate { identity: identity.clone(), version: bundle.id().version.clone(), is_blocked };
        let next_move = me.next_move(&self.lease, self.is_free());
        if next_move != Move::Hold {
            leadership.resign().await;
        }
        match next_move {
            Move::Hold => {
                // Counted from before the request, so that we stop before any follower's clock lets it start.
                let until = Instant::now() + self.timings.renew_deadline;
                self.pass_to(cluster, Some(&me)).await?;
                leadership.extend(until);
            }
            Move::HandOver(next) => {
                self.pass_to(cluster, Some(&next)).await?;
                tracing::info!("handed the Lease {} to {}", self.name, printable(&next.identity));
            }
            // A Lease that has been deleted is left for its holder to create again.
            Move::Bid if self.lease.metadata.resource_version.is_some() => {
                self.see(cluster.put_lease(&self.name, me.bid(self.lease.clone())).await?);
            }
            Move::Bid | Move::Wait => {}
        }
        Ok(())
    }

    async fn read(&mut self, cluster: &Cluster) -> Result<(), ClusterError> {
        match cluster.lease(&self.name).await? {
            Some(lease) => self.see(lease),
            // Its holder may not know yet that it is gone, so we still wait for that claim to expire.
            None => (self.lease.metadata.uid, self.lease.metadata.resource_version) = (None, None),
        }
        Ok(())
    }

    async fn pass_to(&mut self, cluster: &Cluster, next: Option<&Candidate>) -> Result<(), ClusterError> {
        let seconds = self.timings.lease_duration.as_secs_f64().ceil() as i32;
        let lease = record::held_by(self.lease.clone(), next, seconds, Timestamp::now());
        self.see(cluster.put_lease(&self.name, lease).await?);
        Ok(())
    }

    fn see(&mut self, lease: Lease) {
        if lease.spec != self.lease.spec {
            self.expiry = Instant::now() + lease_duration(&lease).unwrap_or(self.timings.lease_duration);
        }
        self.lease = lease;
    }

    fn is_holder(&self) -> bool {
        record::holder(&self.lease).is_some_and(|holder| holder.identity == self.replica.identity)
    }

    fn is_free(&self) -> bool {
        record::holder(&self.lease).is_none() || Instant::now() >= self.expiry
    }

    fn log_change_of_role(&mut self) {
        let is_leading = self.replica.leadership.is_held();
        if std::mem::replace(&mut self.is_leading, is_leading) != is_leading {
            tracing::info!(lease = %self.name, "{}", if is_leading { "leading" } else { "no longer leading" });
        }
    }
}
