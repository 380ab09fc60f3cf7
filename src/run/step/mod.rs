//! One CRD's place in a run.

mod summary;
mod transitions;

use super::{
    Approved, Check, Delay, Notes, Permit, Phase, Proposal, Reversal, Rollback, Subject, Unfinished, Unrehearsed,
    WayBack,
    decision::{Decision, Work},
};
use crate::{
    change::{Change, probe::hides_defaults},
    model::{Action, Live, Rule, State},
    rules::{Claimant, references::Unsearched},
};

pub(super) struct Step {
    name: String,
    stage: Stage,
    decision: Decision,
    /// The CRD as last seen.
    live: Option<Live>,
    /// The CRD that the decision was made from, once a write phase has begun.
    planned: Option<Live>,
    notes: Notes,
    cleanup: Option<Cleanup>,
    /// Whether a probe on the CRD may be this run's.
    has_probed: bool,
    /// How often it has been planned again.
    attempts: u32,
    delay: Option<Delay>,
    written: Written,
    state: Option<State>,
    object_count: Option<usize>,
    not_rehearsed: Vec<Unrehearsed>,
    unsearched: Unsearched,
    unfinished: Vec<Unfinished>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stage {
    Unread,
    /// It needs no change.
    Settled,
    /// A change that is due for this check, or for the first that applies after it.
    Proposed(Check),
    /// It has passed its checks, and this run does not write it.
    Checked,
    /// It has passed its checks, and has these phases to go.
    Approved(Vec<Phase>),
    Written,
    Held,
    Refused,
    Failed {
        holds_others: bool,
    },
}

/// What must be rolled back if the change does not go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cleanup {
    /// A probe that was there when the CRD was read. It may be the reason for a refusal, so the CRD is planned again
    /// without it.
    LeftoverProbe,
    Probe,
    Widening,
}

/// What this run has done to the CRD, over all its plans.
#[derive(Clone, Copy, Default)]
struct Written {
    /// A change was made in full.
    is_complete: bool,
    /// Something stands that the present plan does not show.
    has_left_traces: bool,
    /// It has found a probe of another run, and whether it has ended that.
    has_found_probe: bool,
    has_ended_probe: bool,
    has_put_back_fields: bool,
    has_met_lossy_webhook: bool,
}

impl Step {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            stage: Stage::Unread,
            decision: Decision::nothing(Action::Held),
            live: None,
            planned: None,
            notes: Notes::default(),
            cleanup: None,
            has_probed: false,
            attempts: 0,
            delay: None,
            written: Written::default(),
            state: None,
            object_count: None,
            not_rehearsed: Vec::new(),
            unsearched: Unsearched::default(),
            unfinished: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub fn change(&self) -> Option<&Change> {
        self.decision.change()
    }

    pub fn action(&self) -> Action {
        match &self.decision.work {
            _ if self.is_refused() => Action::Refused,
            Work::Nothing(action) => *action,
            _ if self.stage == Stage::Held => Action::Held,
            Work::Change(Change::Create(_)) => Action::Create,
            Work::Change(Change::Update(_) | Change::Confirm) => Action::Update,
            Work::Change(Change::Delete(_)) if self.is_written() => Action::Pruned,
            Work::Change(Change::Delete(_)) => Action::Orphan,
        }
    }

    pub fn is_refused(&self) -> bool {
        self.decision.is_refused()
    }

    pub fn has_finding(&self, rule: Rule) -> bool {
        self.decision.findings.iter().any(|finding| finding.rule == rule)
    }

    /// Whether it would bring this release to a CRD that has another.
    pub fn is_upgrade(&self) -> bool {
        self.decision.update().is_some() && !self.decision.is_repair
    }

    pub fn migrates(&self) -> bool {
        self.decision.update().is_some_and(|update| update.migrates())
    }

    pub fn is_written(&self) -> bool {
        self.written.is_complete
    }

    /// Whether anything that this run wrote stands. Its own probe does not count, once it is rolled back in full.
    pub fn is_changed(&self) -> bool {
        let differs = |(planned, live): (&Live, &Live)| {
            planned.spec() != live.spec()
                || planned.stored_versions != live.stored_versions
                || !live.has_metadata_of(&planned.definition)
        };
        self.written.is_complete
            || self.written.has_left_traces
            || self.written.has_ended_probe
            || self.planned.as_ref().zip(self.live.as_ref()).is_some_and(differs)
    }

    /// Whether nothing that we do could make it usable.
    pub fn is_not_awaited(&self) -> bool {
        let is_absent = self.live.as_ref().is_none_or(|live| live.terminating);
        self.action() == Action::Orphan || self.action() == Action::External && is_absent
    }

    pub fn has_state(&self) -> bool {
        self.state.is_some()
    }

    /// Whether the change cannot be made while the CRD is as it is.
    pub fn must_wait(&self) -> bool {
        match (self.change(), &self.live) {
            (Some(Change::Create(_)), Some(live)) => live.terminating,
            (Some(Change::Update(update)), Some(live))
                if live.storage_migration.is_some() && !update.puts_back_fields() =>
            {
                update.migrates() || update.moves_storage(live) || update.outgoing(live).next().is_some()
            }
            _ => false,
        }
    }

    /// Whether it is still open if the change will be refused, so that others cannot be held or written yet.
    pub fn awaits_verdict(&self) -> bool {
        self.stage == Stage::Unread
            || self.due_check().is_some_and(|check| check <= Check::LAST_FOR_REFUSED)
            || self.due_cleanup() == Some(Cleanup::LeftoverProbe)
    }

    pub fn due_check(&self) -> Option<Check> {
        if let Stage::Proposed(check) = self.stage { Some(check) } else { None }
    }

    pub fn due_phase(&self) -> Option<Phase> {
        if let Stage::Approved(route) = &self.stage { route.first().copied() } else { None }
    }

    fn due_cleanup(&self) -> Option<Cleanup> {
        self.cleanup.filter(|_| self.live.is_some()).filter(|cleanup| match &self.stage {
            Stage::Unread | Stage::Proposed(_) => false,
            Stage::Approved(route) => {
                // A probe that the first write replaces can stay, unless the objects are misread under it.
                let misleads = |live: &Live| hides_defaults(live) || live.is_relaxed();
                let first_write = route.iter().find(|phase| !matches!(phase, Phase::Backup | Phase::Reveal));
                let is_replaced = || first_write == Some(&Phase::Probe) && !self.live.as_ref().is_some_and(misleads);
                *cleanup == Cleanup::LeftoverProbe && !self.notes.is_tried && !is_replaced()
            }
            _ => true,
        })
    }

    pub fn reversal(&self) -> Option<Reversal<'_>> {
        let (cleanup, live) = (self.due_cleanup()?, self.live.as_ref()?);
        let rollback = match (cleanup, self.decision.update()) {
            (Cleanup::Widening, Some(update)) => {
                let (planned, written_at) = (self.planned.as_ref().unwrap_or(live), self.notes.written_at.clone());
                Rollback::Revert(Box::new(WayBack::to_planned(planned, &update.target, false, written_at)))
            }
            _ => Rollback::EndProbe { forgets_rehearsal: matches!(self.stage, Stage::Refused | Stage::Held) },
        };
        Some(Reversal { permit: Permit(()), live, rollback })
    }

    pub fn claimant(&self) -> Claimant<'_> {
        self.proposal().map_or(Claimant { crd: &self.name, wanted: None, live: self.live.as_ref() }, |it| it.claimant())
    }

    pub fn proposal(&self) -> Option<Proposal<'_>> {
        Some(Proposal { crd: &self.name, live: self.live.as_ref(), change: self.change()? })
    }

    pub fn approved(&self) -> Option<Approved<'_>> {
        let (live, change) = (self.live.as_ref(), self.change()?);
        let planned = self.planned.as_ref().or(live);
        Some(Approved { permit: Permit(()), crd: &self.name, change, live, planned, notes: &self.notes })
    }

    pub fn subject(&self) -> Subject<'_> {
        let generation = |live: &Option<Live>| live.as_ref().map(|live| live.generation);
        let is_created = self.is_written() && self.action() == Action::Create;
        let is_redefined = is_created || self.is_written() && generation(&self.planned) != generation(&self.live);
        Subject { crd: &self.name, live: self.live.as_ref(), is_redefined, is_created }
    }
}
