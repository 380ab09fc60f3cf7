//! What one CRD needs, as far as its definition shows.

use std::collections::HashMap;

use crate::{
    change::{Change, Update},
    model::{Action, ApiVersion, Policy, Rule},
    rules::{Finding, ManifestCount, Newer},
};

#[derive(Clone, Debug)]
pub(super) enum Work {
    /// No write, for the reason that the action gives.
    Nothing(Action),
    Change(Change),
}

#[derive(Clone, Debug)]
pub(super) struct Decision {
    pub work: Work,
    pub reason: Option<Reason>,
    pub remarks: Vec<String>,
    pub findings: Vec<Finding>,
    pub changed_by: Vec<String>,
    /// Whether this release has been installed here before, so that a write is a repair and not an upgrade.
    pub is_repair: bool,
    pub manifests: ManifestCount,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reason {
    Terminating,
    Newer(Newer),
    RollingBack(Newer),
    /// From this bundle version, or from a bundle that had none.
    From(Option<String>),
    Takeover,
    Drifted,
    OtherContent,
    Migrating,
    Resuming,
    EndingProbe,
    Rescuing(Vec<ApiVersion>),
    UnfinishedRescue,
    OnlyVerified,
    /// By this admission policy or webhook.
    Locked(String),
    Orphan,
    Absent,
}

impl Decision {
    pub fn nothing(action: Action) -> Self {
        Self {
            work: Work::Nothing(action),
            reason: None,
            remarks: Vec::new(),
            findings: Vec::new(),
            changed_by: Vec::new(),
            is_repair: false,
            manifests: ManifestCount::default(),
        }
    }

    pub fn to(change: Change) -> Self {
        Self { work: Work::Change(change), ..Self::nothing(Action::Unchanged) }
    }

    pub fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn change(&self) -> Option<&Change> {
        if let Work::Change(change) = &self.work { Some(change) } else { None }
    }

    pub fn update(&self) -> Option<&Update> {
        self.change()?.update()
    }

    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// Records findings about the change, each as severe as `policy` makes it.
    pub fn raise(&mut self, findings: impl IntoIterator<Item = Finding>, crd: &str, policy: &Policy) {
        let is_urgent = self.update().is_some_and(Update::puts_back_fields);
        // A release can drop tens of thousands of fields, so only findings about the same path are compared.
        let mut by_path = HashMap::<_, Vec<usize>>::new();
        self.findings
            .iter()
            .enumerate()
            .for_each(|(index, it)| by_path.entry(it.path.clone()).or_default().push(index));
        for finding in findings {
            let finding = if is_urgent { policy.judge_urgent_repair(finding, crd) } else { policy.judge(finding, crd) };
            let alike = by_path.entry(finding.path.clone()).or_default();
            // A typo in each of thousands of manifests must not take quadratic time, and those findings all differ.
            if finding.rule == Rule::ManifestRejected || alike.iter().all(|&it| self.findings[it] != finding) {
                alike.push(self.findings.len());
                self.findings.push(finding);
            }
        }
    }
}
