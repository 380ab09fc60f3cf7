//! What happens to a CRD, and whether the cluster serves it.

use std::fmt;

use serde::Serialize;

/// What happens to a CRD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It is absent.
    Create,
    /// It is older, unstamped or has drifted.
    Update,
    /// It is already right.
    Unchanged,
    /// A newer release installed it. It is left alone.
    Newer,
    /// A rule refuses the change.
    Refused,
    /// It would be written, but another CRD was refused.
    Held,
    /// It carries the bundle's label and is not in the bundle. It is left alone.
    Orphan,
    /// It was an orphan, and `prune` deleted it.
    Pruned,
    /// Someone else installs it, and it serves what the bundle needs. It is left alone.
    External,
    /// Its objects were backed up.
    Saved,
    /// Values or objects were put back from a backup.
    Restored,
}

/// Whether the cluster serves a CRD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Established, named, not terminating and in discovery.
    Usable,
    /// It exists, and is not usable yet.
    Pending,
    /// It is established, and serves no version.
    Unserved,
    /// It is being deleted.
    Terminating,
    /// It does not exist.
    Missing,
}

impl State {
    /// Whether the server has done all that the definition asks, so that there is nothing to wait for.
    pub(crate) fn is_settled(self) -> bool {
        matches!(self, Self::Usable | Self::Unserved)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
