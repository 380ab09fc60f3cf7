//! The state machine behind every command: ask `next`, do the work, `record` the facts, and repeat until it ends.

mod batch;
mod decide;
mod decision;
mod mode;
pub(crate) mod offline;
mod phase;
#[cfg(test)]
mod properties;
pub(crate) mod restore;
mod rollback;
mod step;
mod summary;
#[cfg(test)]
mod tests;
mod together;

use std::collections::BTreeMap;

pub(crate) use self::{
    batch::{Approved, Batch, Done, Fact, Notes, Outcome, Permit, Proposal, Reversal, Subject},
    decision::Reason,
    mode::{Ending, Lead, LossyConversions, Mode},
    phase::{Check, Phase},
    rollback::{Alarm, Rollback, WayBack},
    summary::{CrdSummary, Delay, Detail, Summary, Unfinished, Unrehearsed},
    together::Runs,
};
use self::{
    mode::Holds,
    step::{Stage, Step},
};
use crate::{
    model::{Action, Bundle, Policy},
    rules::Claimant,
};

pub(crate) struct Run<'a> {
    bundle: &'a Bundle,
    policy: &'a Policy,
    mode: Mode,
    steps: BTreeMap<String, Step>,
    wants_orphans: bool,
    is_aborted: bool,
    /// Whether a CRD of another bundle in the same call is stopped.
    is_held: bool,
}

/// What a batch's facts are about, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Rollback,
    Read,
    Check(Check),
    Write(Phase),
    End,
}

impl<'a> Run<'a> {
    pub fn new(bundle: &'a Bundle, policy: &'a Policy, mode: Mode, crds: &[&str]) -> Self {
        let wants_orphans = mode.traits().lists_orphans;
        let steps = crds.iter().map(|&crd| (crd.to_owned(), Step::new(crd))).collect();
        Self { bundle, policy, mode, steps, wants_orphans, is_aborted: false, is_held: false }
    }

    pub fn mode(&self) -> &Mode {
        &self.mode
    }

    /// The most urgent work. `None` once the run is over.
    pub fn next(&self) -> Option<Batch<'_>> {
        self.rollbacks()
            .or_else(|| self.reads())
            .or_else(|| self.checks())
            .or_else(|| self.writes())
            .or_else(|| self.ending())
    }

    /// A CRD with no fact stays due. An `abort` fails all work that is not finished, and only probes are still rolled back.
    pub fn record(&mut self, topic: Topic, facts: Vec<Fact>, abort: Option<&str>) {
        self.wants_orphans &= topic != Topic::Read;
        for fact in facts {
            let step = self.steps.entry(fact.crd.clone()).or_insert_with(|| Step::new(&fact.crd));
            step.record(topic, fact, self.bundle, &self.mode, self.policy);
        }
        if let Some(why) = abort {
            let awaits_usable = self.mode.traits().ending == Some(Ending::AwaitUsable);
            self.steps.values_mut().for_each(|step| step.abort(why, awaits_usable));
            self.is_aborted = true;
        }
        self.settle();
    }

    /// Whether anything that this run wrote stands in the cluster.
    pub fn has_changed_cluster(&self) -> bool {
        self.steps.values().any(Step::is_changed)
    }

    pub fn claimants(&self) -> impl Iterator<Item = Claimant<'_>> {
        self.steps.values().map(Step::claimant)
    }

    pub fn summary(&self) -> Summary {
        let mut crds: Vec<_> = self.steps.values().map(|step| step.summary(&self.mode)).collect();
        if self.mode.traits().lists_orphans {
            crds.sort_by_key(|crd| crd.action == Action::Orphan);
        }
        Summary { bundle: self.bundle.id().clone(), crds, unused_allowances: Vec::new() }
    }

    fn rollbacks(&self) -> Option<Batch<'_>> {
        non_empty(self.steps.values().filter_map(Step::reversal)).map(Batch::Rollback)
    }

    fn reads(&self) -> Option<Batch<'_>> {
        let unread = non_empty(self.steps.values().filter(|step| *step.stage() == Stage::Unread))?;
        Some(Batch::Read {
            attempt: unread.iter().map(|step| step.attempts()).max().unwrap_or(0),
            crds: unread.into_iter().map(Step::name).collect(),
            with_orphans: self.wants_orphans,
        })
    }

    fn checks(&self) -> Option<Batch<'_>> {
        let check = self.steps.values().filter_map(Step::due_check).min()?;
        let due = self.steps.values().filter(|step| step.due_check() == Some(check));
        Some(Batch::Check(check, due.filter_map(Step::proposal).collect()))
    }

    fn writes(&self) -> Option<Batch<'_>> {
        // The leader's repairs and creates do not wait behind a migration.
        let overtakes = self.mode.is_round() && self.steps.values().any(|it| it.due_phase().is_some() && it.migrates());
        let rank = |step: &Step| Some((overtakes && (step.is_upgrade() || step.migrates()), step.due_phase()?));
        let first @ (_, phase) = self.steps.values().filter_map(rank).min()?;
        let due = self.steps.values().filter(|step| rank(step) == Some(first)).filter_map(Step::approved);
        // One deletion at a time, so that a refusal spares the rest.
        Some(Batch::Write(phase, due.take(if phase == Phase::Delete { 1 } else { usize::MAX }).collect()))
    }

    fn ending(&self) -> Option<Batch<'_>> {
        let ending = self.mode.traits().ending.filter(|_| !self.is_aborted)?;
        let awaits = ending == Ending::AwaitUsable;
        if awaits && (self.is_held || self.steps.values().any(is_stopped)) && !self.steps.values().any(Step::is_written)
        {
            return None;
        }
        let is_due = |step: &&Step| !(step.has_state() || awaits && (is_stopped(step) || step.is_not_awaited()));
        non_empty(self.steps.values().filter(is_due).map(Step::subject)).map(|subjects| Batch::End(ending, subjects))
    }

    /// Moves each change on to its next check, and once all are checked, holds those that must wait.
    fn settle(&mut self) {
        let has_upgrades = self.steps.values().any(Step::is_upgrade);
        for step in self.steps.values_mut() {
            step.find_next_check(&self.mode, has_upgrades, self.policy);
            step.spare_foreign_probe(&self.mode);
        }
        if self.awaits_verdict() {
            return;
        }
        let traits = self.mode.traits();
        if self.is_held || self.stops_others() || self.mode.lead().is_some_and(|lead| lead.hold_upgrades) {
            let is_held = |step: &&mut Step| match traits.holds {
                Holds::Nothing => false,
                Holds::Upgrades => step.is_upgrade(),
                Holds::Everything => true,
            };
            for step in self.steps.values_mut().filter(is_held) {
                step.hold();
                step.spare_foreign_probe(&self.mode);
            }
        }
    }

    fn awaits_verdict(&self) -> bool {
        self.steps.values().any(Step::awaits_verdict)
    }

    fn stops_others(&self) -> bool {
        self.steps.values().any(|step| match step.stage() {
            Stage::Failed { holds_others } => *holds_others && self.mode.traits().writes || step.is_refused(),
            _ => step.is_refused(),
        })
    }
}

impl Batch<'_> {
    pub fn topic(&self) -> Topic {
        match self {
            Self::Read { .. } => Topic::Read,
            Self::Check(check, _) => Topic::Check(*check),
            Self::Write(phase, _) => Topic::Write(*phase),
            Self::Rollback(_) => Topic::Rollback,
            Self::End(..) => Topic::End,
        }
    }
}

fn is_stopped(step: &Step) -> bool {
    step.is_refused() || matches!(step.stage(), Stage::Held | Stage::Refused | Stage::Failed { .. })
}

fn non_empty<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(items.collect::<Vec<T>>()).filter(|items| !items.is_empty())
}
