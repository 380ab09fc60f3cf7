//! What was found and done, as callers of the library and readers of JSON get it.

use serde::Serialize;

use super::{Finding, Shell};
use crate::{
    model::{Action, BundleId, Rule, State},
    rules::ManifestCount,
    run::Detail,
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
    /// Where a version stops being served: what could not be searched for references to it, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_looked_at: Option<String>,
    /// The guards and the Lease that have gone with the bundle's CRDs, each as `resource/name`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_deleted: Vec<String>,
    /// With `--objects`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) manifests: Option<ManifestCount>,
    /// For the command that removes the unmanaged CRDs.
    #[serde(skip)]
    pub(crate) shell: Shell,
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
            not_looked_at: None,
            also_deleted: Vec::new(),
            manifests: None,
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
    #[serde(skip)]
    pub(crate) detail: Detail,
}

impl CrdReport {
    /// For a backup or a restore.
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
            detail: Detail { is_changed, ..Detail::default() },
        }
    }

    /// What `status` asks of it. With `current`, `apply` must have nothing to do either.
    pub(crate) fn is_ready(&self, current: bool) -> bool {
        let is_settled = match self.action {
            Action::Newer => !self.detail.is_overwritten,
            action => matches!(action, Action::Unchanged | Action::External),
        };
        let is_usable = self.state == Some(State::Usable) && !self.is_unmet();
        self.action == Action::Orphan || is_usable && (is_settled || !current)
    }

    /// Whether it is usable, or serves nothing because the release that should stand says so.
    pub(crate) fn is_served_as_meant(&self) -> bool {
        let is_meant = match self.action {
            Action::Newer => !self.detail.is_overwritten,
            action => self.detail.is_written || matches!(action, Action::Unchanged | Action::External),
        };
        self.state == Some(State::Usable) || self.state == Some(State::Unserved) && is_meant
    }

    pub(crate) fn is_unmet(&self) -> bool {
        self.errors().any(|finding| finding.rule == Rule::RequirementUnmet)
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }
}
