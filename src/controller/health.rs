//! This replica's health, and what follows from that for readiness and for the election.

use std::{collections::BTreeMap, fmt};

use crate::{
    model::{Action, Bundle, State},
    render::CrdReport,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Credentials,
    Permissions,
    Election,
    Watch,
    Reconcile,
}

#[derive(Default)]
pub(super) struct Health {
    problems: BTreeMap<Activity, String>,
    /// Each CRD of the bundle; `None` until it has been looked at.
    pub crds: BTreeMap<String, Option<CrdHealth>>,
    /// `None` until they have been checked.
    pub missing_permissions: Option<Vec<String>>,
    /// In Unix seconds.
    pub certificate_expiry: Option<i64>,
}

#[derive(Clone)]
pub(super) struct CrdHealth {
    pub report: CrdReport,
    /// Whether it is stamped with our version or a newer one.
    pub is_current: bool,
    /// The field manager that keeps rewriting it.
    pub rival: Option<String>,
}

impl Health {
    pub fn new(bundle: &Bundle) -> Self {
        Self { crds: bundle.crd_names().map(|name| (name.to_owned(), None)).collect(), ..Self::default() }
    }

    /// Returns the problem that the activity had before.
    pub fn set_problem(&mut self, activity: Activity, problem: Option<String>) -> Option<String> {
        match problem {
            Some(problem) => self.problems.insert(activity, problem),
            None => self.problems.remove(&activity),
        }
    }

    /// Why the replica is not ready; empty if it is. The Lease's holder plays no part, so a rolling update among
    /// equals never waits for it.
    pub fn complaints(&self) -> Vec<String> {
        let problems = self.problems.iter().map(|(activity, problem)| format!("{activity}: {problem}"));
        let permissions = self.missing_permissions.iter().flatten().map(|it| format!("missing permission: {it}"));
        let crds = self.crds.iter().filter_map(|(name, health)| {
            let complaint = health.as_ref().map_or(Some("not checked yet".into()), CrdHealth::complaint)?;
            Some(format!("{name}: {complaint}"))
        });
        let unchecked = self.missing_permissions.is_none().then(|| "permissions: not checked yet".to_owned());
        problems.chain(unchecked).chain(permissions).chain(crds).collect()
    }

    /// Whether this replica would be unable to install its release. `None` until it knows.
    pub fn is_blocked(&self) -> Option<bool> {
        let mut crds = self.crds.values().flatten();
        if self.missing_permissions.as_ref().is_some_and(|missing| !missing.is_empty())
            || crds.any(|it| !it.is_current && it.is_stuck())
        {
            return Some(true);
        }
        (self.missing_permissions.is_some() && self.crds.values().all(Option::is_some)).then_some(false)
    }
}

impl CrdHealth {
    pub fn is_stuck(&self) -> bool {
        self.report.action == Action::Refused || self.report.error.is_some()
    }

    fn complaint(&self) -> Option<String> {
        let report = &self.report;
        if let Some(finding) = report.errors().next() {
            return Some(format!("refused: {finding}"));
        }
        match report.state {
            _ if report.error.is_some() => report.error.clone(),
            _ if report.is_served_as_meant() && self.is_current => None,
            Some(State::Usable) if report.action == Action::Held => {
                Some("held back while another CRD is refused".into())
            }
            Some(State::Usable) => Some("waiting for the leader to upgrade it".into()),
            Some(State::Unserved) => Some("no version is served".into()),
            state => Some(state.unwrap_or(State::Pending).to_string()),
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Credentials => "credentials",
            Self::Permissions => "permission check",
            Self::Election => "election",
            Self::Watch => "watch",
            Self::Reconcile => "reconcile",
        })
    }
}
