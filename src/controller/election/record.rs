//! What a Lease says, and what a replica should do about it. No I/O and no clock.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::ResourceExt;

use crate::{
    cluster::Lease,
    model::{BundleVersion, VERSION_ANNOTATION},
};

/// On the Lease while its holder cannot install its release.
const BLOCKED_ANNOTATION: &str = "crd-bootstrap/blocked";
/// A follower's request for the Lease: its identity and, after a space, its version.
const BID_ANNOTATION: &str = "crd-bootstrap/bid";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Candidate {
    pub identity: String,
    pub version: Option<BundleVersion>,
    /// Whether its upgrade is refused, or it cannot tell.
    pub is_blocked: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Move {
    /// Take the Lease, or renew it.
    Hold,
    HandOver(Candidate),
    Bid,
    Wait,
}

impl Candidate {
    /// The newest release leads, unless it is blocked. Among equals the leader stays.
    fn outranks(&self, holder: &Self) -> bool {
        !self.is_blocked && self.version != holder.version && (holder.is_blocked || self.version > holder.version)
    }

    pub fn next_move(&self, lease: &Lease, is_expired: bool) -> Move {
        let bid = bidder(lease);
        match holder(lease) {
            Some(holder) if holder.identity == self.identity => {
                bid.filter(|bidder| bidder.outranks(self)).map_or(Move::Hold, Move::HandOver)
            }
            Some(holder) if !is_expired => {
                let is_best_bid = bid.is_none_or(|bidder| self.version > bidder.version);
                if self.outranks(&holder) && is_best_bid { Move::Bid } else { Move::Wait }
            }
            _ => Move::Hold,
        }
    }

    pub fn bid(&self, mut lease: Lease) -> Lease {
        let version = self.version.as_ref().map(ToString::to_string).unwrap_or_default();
        annotate(&mut lease, BID_ANNOTATION, Some(format!("{} {version}", self.identity)));
        lease
    }
}

pub(super) fn holder(lease: &Lease) -> Option<Candidate> {
    Some(Candidate {
        identity: lease.spec.as_ref()?.holder_identity.clone().filter(|identity| !identity.is_empty())?,
        version: lease.annotations().get(VERSION_ANNOTATION).and_then(|version| version.parse().ok()),
        is_blocked: lease.annotations().contains_key(BLOCKED_ANNOTATION),
    })
}

fn bidder(lease: &Lease) -> Option<Candidate> {
    let (identity, version) = lease.annotations().get(BID_ANNOTATION)?.rsplit_once(' ')?;
    Some(Candidate { identity: identity.to_owned(), version: version.parse().ok(), is_blocked: false })
}

/// `lease`, held by `next` or released. It uses up any bid, so a bidder that has died costs one expiry and no more.
/// The timestamps are for people: no replica reads them as times.
pub(super) fn held_by(mut lease: Lease, next: Option<&Candidate>, seconds: i32, now: Timestamp) -> Lease {
    annotate(&mut lease, VERSION_ANNOTATION, next.and_then(|it| it.version.as_ref()).map(ToString::to_string));
    annotate(&mut lease, BLOCKED_ANNOTATION, next.filter(|it| it.is_blocked).map(|_| "true".into()));
    annotate(&mut lease, BID_ANNOTATION, None);
    let spec = lease.spec.get_or_insert_default();
    let identity = next.map(|it| it.identity.clone()).unwrap_or_default();
    if next.is_some() && spec.holder_identity.as_ref() != Some(&identity) {
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    spec.holder_identity = Some(identity);
    spec.lease_duration_seconds = Some(seconds);
    spec.renew_time = Some(MicroTime(now));
    lease
}

fn annotate(lease: &mut Lease, key: &str, value: Option<String>) {
    match value {
        Some(value) => lease.annotations_mut().insert(key.into(), value),
        None => lease.annotations_mut().remove(key),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replica(identity: &str, version: &str) -> Candidate {
        Candidate { identity: identity.into(), version: version.parse().ok(), is_blocked: false }
    }

    fn blocked(candidate: &Candidate) -> Candidate {
        Candidate { is_blocked: true, ..candidate.clone() }
    }

    fn lease_of(holder: &Candidate) -> Lease {
        held_by(Lease::default(), Some(holder), 15, Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn newer_follower_bids_and_the_leader_hands_over() {
        let (old, new) = (replica("old", "1.0.0"), replica("new", "2.0.0"));
        assert_eq!(new.next_move(&lease_of(&old), false), Move::Bid);
        let lease = new.bid(lease_of(&old));
        assert_eq!(new.next_move(&lease, false), Move::Wait);
        assert_eq!(replica("middle", "1.5.0").next_move(&lease, false), Move::Wait);
        assert_eq!(old.next_move(&lease, false), Move::HandOver(new));
    }

    #[test]
    fn among_equals_the_leader_stays_even_if_blocked() {
        let (one, other) = (replica("one", "1.0.0"), replica("other", "1.0.0"));
        assert_eq!(other.next_move(&lease_of(&one), false), Move::Wait);
        assert_eq!(other.next_move(&lease_of(&blocked(&one)), false), Move::Wait);
        assert_eq!(other.next_move(&lease_of(&one), true), Move::Hold);
    }

    #[test]
    fn blocked_release_neither_asks_for_the_lease_nor_keeps_it() {
        let (old, new) = (replica("old", ""), blocked(&replica("new", "2.0.0")));
        assert_eq!(new.next_move(&lease_of(&old), false), Move::Wait);
        assert_eq!(old.next_move(&lease_of(&new), false), Move::Bid);
        assert_eq!(new.next_move(&old.bid(lease_of(&new)), false), Move::HandOver(old));
    }

    #[test]
    fn lease_format_is_the_released_one() {
        let lease = replica("b_2", "2.0.0").bid(lease_of(&blocked(&replica("a_1", "1.0.0"))));
        assert_eq!(
            serde_json::to_value(lease.metadata.annotations).unwrap(),
            serde_json::json!({"crd-bootstrap/version": "1.0.0", "crd-bootstrap/blocked": "true", "crd-bootstrap/bid": "b_2 2.0.0"})
        );
    }
}
