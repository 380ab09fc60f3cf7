//! What one CRD needs, as far as its definition shows.

use super::{Action, Finding, Policy, Update};
use crate::bundle::Definition;

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Create(Box<Definition>),
    Update(Box<Update>),
    /// An earlier run removed versions or moved storage, and ended before it had checked the result.
    Confirm,
    Delete,
}

#[derive(Clone, Debug)]
pub(super) enum Work {
    /// No write, for the reason that the action gives.
    Nothing(Action),
    Change(Change),
}

#[derive(Clone, Debug)]
pub(super) struct Decision {
    pub work: Work,
    pub reason: Option<String>,
    pub findings: Vec<Finding>,
    pub changed_by: Vec<String>,
    /// Whether this release has been installed here before, so that a write is a repair and not an upgrade.
    pub is_repair: bool,
}

impl Change {
    /// The definition that it would leave.
    pub fn target(&self) -> Option<&Definition> {
        match self {
            Self::Create(target) => Some(target),
            Self::Update(update) => Some(&update.target),
            Self::Confirm | Self::Delete => None,
        }
    }

    pub fn update(&self) -> Option<&Update> {
        if let Self::Update(update) = self { Some(update) } else { None }
    }
}

impl Decision {
    pub fn nothing(action: Action) -> Self {
        Self {
            work: Work::Nothing(action),
            reason: None,
            findings: Vec::new(),
            changed_by: Vec::new(),
            is_repair: false,
        }
    }

    pub fn to(change: Change) -> Self {
        Self { work: Work::Change(change), ..Self::nothing(Action::Unchanged) }
    }

    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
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
        let restores = self.update().is_some_and(|update| update.restores);
        for finding in findings {
            let finding = if restores { policy.judge_restoring(finding, crd) } else { policy.judge(finding, crd) };
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
    }
}
