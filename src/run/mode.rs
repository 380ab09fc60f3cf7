//! What a run is for, and all the ways in which runs differ.

use std::collections::{BTreeMap, BTreeSet};

use crate::{change::Deletion, rules::Finding};

#[derive(Clone, Debug)]
pub(crate) enum Mode {
    Status,
    /// As `Status`, for some CRDs and with no orphans.
    Look,
    Plan,
    Apply,
    Migrate,
    /// As `Migrate`, for CRDs that have nothing to do with each other.
    MigrateEach,
    PlanMigration,
    Prune(Deletion),
    /// A follower: what state are the CRDs in, and would our upgrade be refused?
    Observe(LossyConversions),
    Lead(Lead),
}

/// By CRD: what an earlier attempt to move its storage has found. Each attempt lets clients' writes lose values.
pub(crate) type LossyConversions = BTreeMap<String, Vec<Finding>>;

/// What the leader remembers from earlier rounds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lead {
    /// Whether a CRD outside this round is refused.
    pub hold_upgrades: bool,
    /// The CRDs whose probes have stood for so long that their process is taken to be dead.
    pub abandoned_probes: BTreeSet<String>,
    /// The CRDs whose repairs are paused, because a rival keeps rewriting them.
    pub paused: BTreeSet<String>,
    /// The uid of each CRD that has been seen at this release.
    pub installed: BTreeMap<String, String>,
    pub lossy_conversions: LossyConversions,
}

pub(super) struct Traits {
    pub checks: Checks,
    pub writes: bool,
    pub holds: Holds,
    pub ending: Option<Ending>,
    pub lists_orphans: bool,
}

/// Which changes are checked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    None,
    /// Upgrades. Creates too if there is an upgrade, which their refusal would hold.
    Upgrades,
    /// As `Upgrades`, and repairs. A dry run of a create costs the server as much as the create.
    Updates,
    All,
}

/// What a refusal or a failed check holds back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Nothing,
    /// Missing CRDs are still created, and those at our release repaired.
    Upgrades,
    Everything,
}

/// How a run finds each CRD's `State` once its writes are over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Look,
    /// As `Look`, after following new CRDs for as long as they keep becoming usable.
    FollowCreates,
    AwaitUsable,
}

impl Mode {
    pub(super) fn traits(&self) -> Traits {
        let (checks, writes, holds, ending, lists_orphans) = match self {
            Self::Status => (Checks::None, false, Holds::Nothing, Some(Ending::Look), true),
            Self::Look => (Checks::None, false, Holds::Nothing, Some(Ending::Look), false),
            Self::Plan => (Checks::All, false, Holds::Everything, None, true),
            Self::Apply => (Checks::All, true, Holds::Everything, Some(Ending::AwaitUsable), true),
            Self::Migrate | Self::Prune(_) => (Checks::All, true, Holds::Everything, None, false),
            Self::MigrateEach => (Checks::All, true, Holds::Nothing, None, false),
            Self::PlanMigration => (Checks::All, false, Holds::Nothing, None, false),
            Self::Observe(_) => (Checks::Upgrades, false, Holds::Nothing, Some(Ending::Look), false),
            Self::Lead(_) => (Checks::Updates, true, Holds::Upgrades, Some(Ending::FollowCreates), false),
        };
        Traits { checks, writes, holds, ending, lists_orphans }
    }

    pub(super) fn lead(&self) -> Option<&Lead> {
        if let Self::Lead(lead) = self { Some(lead) } else { None }
    }

    pub(super) fn lossy_conversion(&self, crd: &str) -> Vec<Finding> {
        let (Self::Observe(known) | Self::Lead(Lead { lossy_conversions: known, .. })) = self else {
            return Vec::new();
        };
        known.get(crd).cloned().unwrap_or_default()
    }

    pub fn writes(&self) -> bool {
        self.traits().writes
    }

    /// Whether one CRD that is stopped holds every other.
    pub fn holds_all(&self) -> bool {
        self.traits().holds == Holds::Everything
    }

    pub fn checks_repairs(&self) -> bool {
        matches!(self.traits().checks, Checks::Updates | Checks::All)
    }

    /// Whether it is about the objects alone, so that no manifest counts.
    pub(super) fn only_migrates(&self) -> bool {
        matches!(self, Self::Migrate | Self::MigrateEach | Self::PlanMigration)
    }

    /// Whether it is a round of the controller, which never waits long and keeps up what it can.
    pub fn is_round(&self) -> bool {
        matches!(self, Self::Observe(_) | Self::Lead(_))
    }
}
