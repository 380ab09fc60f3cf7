//! What is to happen to one CRD.

use super::{Action, CrdReport, Finding, Live, Policy, Stamps, State, Update, size};
use crate::{bundle::Definition, text::printable};

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub name: String,
    /// The CRD as last seen.
    pub live: Option<Live>,
    pub work: Work,
    pub reason: Option<String>,
    pub findings: Vec<Finding>,
    pub changed_by: Vec<String>,
    /// Whether this release has been installed here before, so that a write is a repair and not an upgrade.
    pub is_repair: bool,
    pub held: bool,
    pub is_written: bool,
    pub state: Option<State>,
    pub object_count: Option<usize>,
    pub error: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    /// No write, for the reason that the action gives.
    Nothing(Action),
    Create(Box<Definition>),
    Update(Box<Update>),
}

impl Step {
    pub fn new(name: &str, live: Option<Live>, work: Work) -> Self {
        Self {
            name: name.to_owned(),
            live,
            work,
            reason: None,
            findings: Vec::new(),
            changed_by: Vec::new(),
            is_repair: false,
            held: false,
            is_written: false,
            state: None,
            object_count: None,
            error: None,
        }
    }

    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    pub fn action(&self) -> Action {
        match self.work {
            _ if self.findings.iter().any(Finding::is_error) => Action::Refused,
            Work::Nothing(action) => action,
            _ if self.held => Action::Held,
            Work::Create(_) => Action::Create,
            Work::Update(_) => Action::Update,
        }
    }

    pub fn is_refused(&self) -> bool {
        self.action() == Action::Refused
    }

    /// Whether it is refused, or has failed.
    pub fn is_stopped(&self) -> bool {
        self.is_refused() || self.error.is_some()
    }

    /// Whether the CRD is set up for a webhook probe that this step's write will not turn into the real thing.
    pub fn leaves_probe_behind(&self) -> bool {
        self.update().is_some_and(|(live, update)| live.probing.is_some() && !(self.writes() && update.needs_probe))
    }

    /// Whether a write is due, with nothing in its way.
    pub fn writes(&self) -> bool {
        matches!(self.action(), Action::Create | Action::Update) && !self.is_written
    }

    /// Whether it would bring this release to a CRD that has another.
    pub fn is_upgrade(&self) -> bool {
        matches!(self.work, Work::Update(_)) && !self.is_repair
    }

    /// The definition that a write would leave, refused or not.
    pub fn target(&self) -> Option<&Definition> {
        match &self.work {
            Work::Nothing(_) => None,
            Work::Create(target) => Some(target),
            Work::Update(update) => Some(&update.target),
        }
    }

    pub fn update(&self) -> Option<(&Live, &Update)> {
        match (&self.live, &self.work) {
            (Some(live), Work::Update(update)) => Some((live, update)),
            _ => None,
        }
    }

    /// Records findings about the change, each as severe as `policy` makes it.
    pub fn raise(&mut self, findings: impl IntoIterator<Item = Finding>, policy: &Policy) {
        self.findings.extend(findings.into_iter().map(|finding| policy.judge(finding, &self.name)));
    }

    /// Refuses a write that etcd would not take. An interim definition is larger than its target.
    pub fn check_size(&mut self, policy: &Policy) {
        let interim = self.update().filter(|(_, update)| update.retires).map(|(_, update)| &update.interim);
        let finding = interim.or(self.target()).and_then(|largest| size::check(largest, self.live.as_ref(), policy));
        self.raise(finding, policy);
    }

    pub fn report(&self) -> CrdReport {
        let mut findings = self.findings.clone();
        findings.sort_by_key(|finding| (finding.severity, finding.rule));
        let live = self.live.as_ref();
        CrdReport {
            name: self.name.clone(),
            action: self.action(),
            reason: self.reason.as_deref().map(printable),
            findings,
            changed_by: self.changed_by.clone(),
            state: self.state,
            version: live.and_then(|live| Stamps::of(&live.definition).version).map(printable),
            stored_versions: live.iter().flat_map(|live| &live.stored_versions).map(ToString::to_string).collect(),
            object_count: self.object_count,
            error: self.error.as_deref().map(printable),
        }
    }
}
