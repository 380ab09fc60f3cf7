//! What was found and done, as data. Tables, JSON, logs, Events and metrics are all views of it.

use std::fmt;

use serde::Serialize;

use super::Finding;
use crate::bundle::BundleId;
#[cfg(feature = "cli")]
use crate::{
    bundle::Definition,
    plan::{Revision, Rule},
};

/// The outcome for a whole bundle. It serialises as `-o json` prints it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The bundle in hand.
    pub bundle: BundleId,
    /// Its CRDs by name, then its orphans.
    pub crds: Vec<CrdReport>,
    /// Whether it is a plan that made no dry run, so that the server may still reject a change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// The allowances for one field, or from a file, that accepted nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused_allowances: Vec<String>,
    /// The backup that this call made: a folder, or `secrets://NAMESPACE/NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// The CRDs of the bundle's groups that no bundle has stamped. The project may have dropped them before a takeover.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmanaged: Vec<String>,
    /// For the command that removes those.
    #[serde(skip)]
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command line prints it"))]
    pub(crate) shell: super::Shell,
}

impl Report {
    pub(crate) fn new(bundle: BundleId, crds: Vec<CrdReport>) -> Self {
        Self {
            bundle,
            crds,
            read_only: false,
            unused_allowances: Vec::new(),
            backup: None,
            unmanaged: Vec::new(),
            shell: <_>::default(),
        }
    }

    /// Whether any CRD was refused.
    pub fn is_refused(&self) -> bool {
        self.crds.iter().any(|crd| crd.action == Action::Refused)
    }

    /// Every refusal, as one line.
    pub(crate) fn refusals(&self) -> String {
        let lines = self.crds.iter().flat_map(|crd| crd.errors().map(move |it| format!("{}: {it}", crd.name)));
        lines.collect::<Vec<_>>().join(" ")
    }
}

/// The outcome for one CRD.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CrdReport {
    /// `plural.group`.
    pub name: String,
    /// What was done, or would be.
    pub action: Action,
    /// Why, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the rules found, errors first.
    pub findings: Vec<Finding>,
    /// The field managers that changed the CRD under this bundle's stamps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_by: Vec<String>,
    /// Whether the cluster serves it, where that was checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The bundle version stamped on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The versions in which etcd may hold its objects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stored_versions: Vec<String>,
    /// How many objects it has, where they were counted: for an orphan, a migration, a backup or a restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_count: Option<usize>,
    /// Why the action could not be finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In a plan: what a migration could not try without writing. `apply` tries it first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_rehearsed: Option<String>,
    #[cfg(feature = "cli")]
    #[serde(skip)]
    pub(crate) detail: Detail,
}

/// What diffs, Events, metrics and the controller's schedule need besides the public fields.
#[cfg(feature = "cli")]
#[derive(Clone, Default)]
pub(crate) struct Detail {
    pub revision: Option<Revision>,
    /// The bundle named in its label.
    pub bundle: Option<String>,
    /// Whether it is established and named, in discovery or not.
    pub is_established: bool,
    pub is_repair: bool,
    /// Whether another field manager has replaced the versions under our stamps.
    pub is_overwritten: bool,
    /// Whether the change would bring this release to a CRD that has another.
    pub is_upgrade: bool,
    /// Whether the spec was written for the change, though that may have been undone.
    pub has_tried: bool,
    /// Whether the change was made in full.
    pub is_written: bool,
    /// Whether any of it stands in the cluster.
    pub is_changed: bool,
    /// Whether the write put back fields that another manager's schemas had been pruning.
    pub has_restored: bool,
    /// Whether storage was moved, and moved back because the conversion webhook loses values.
    pub has_met_lossy_webhook: bool,
    pub delay: Option<Delay>,
    /// In a plan: the live definition, if there is one, and the one that would replace it.
    pub diff: Option<(Option<Definition>, Definition)>,
}

/// Why the leader leaves a change for later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Delay {
    /// Someone else's probe may be under way.
    Probe,
    /// Repairs after a rival are paused.
    Pause,
}

/// Left out, because a definition would fill the screen.
#[cfg(feature = "cli")]
impl fmt::Debug for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl CrdReport {
    pub(super) const ROLLING_BACK: &str = "rolling back";

    /// For a backup or a restore.
    #[cfg_attr(not(feature = "cli"), expect(unused_variables, reason = "only the command words a verdict"))]
    pub(crate) fn new(name: &str, action: Action, is_changed: bool) -> Self {
        Self {
            name: name.to_owned(),
            action,
            reason: None,
            findings: Vec::new(),
            changed_by: Vec::new(),
            state: None,
            version: None,
            stored_versions: Vec::new(),
            object_count: None,
            error: None,
            not_rehearsed: None,
            #[cfg(feature = "cli")]
            detail: Detail { is_changed, ..Detail::default() },
        }
    }

    /// What `status` asks of it. With `current`, `apply` must have nothing to do either.
    #[cfg(feature = "cli")]
    pub(crate) fn is_ready(&self, current: bool) -> bool {
        let is_settled = match self.action {
            Action::Newer => !self.detail.is_overwritten,
            action => matches!(action, Action::Unchanged | Action::External),
        };
        let is_usable = self.state == Some(State::Usable) && !self.is_unmet();
        self.action == Action::Orphan || is_usable && (is_settled || !current)
    }

    /// Whether it is usable, or serves nothing because the release that should stand says so.
    #[cfg(feature = "cli")]
    pub(crate) fn is_served_as_meant(&self) -> bool {
        let is_meant = match self.action {
            Action::Newer => !self.detail.is_overwritten,
            action => self.detail.is_written || matches!(action, Action::Unchanged | Action::External),
        };
        self.state == Some(State::Usable) || self.state == Some(State::Unserved) && is_meant
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_unmet(&self) -> bool {
        self.errors().any(|finding| finding.rule == Rule::RequirementUnmet)
    }

    pub(super) fn is_rollback(&self) -> bool {
        self.reason.as_deref().is_some_and(|reason| reason.starts_with(Self::ROLLING_BACK))
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }
}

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
