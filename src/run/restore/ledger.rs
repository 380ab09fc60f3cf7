//! What a restore has done, or would do, to one CRD's objects.

use std::collections::BTreeMap;

use crate::{
    model::{Action, ObjectName, Policy, Rule, Tally},
    rules::{Finding, NotRestored},
    run::Permit,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    Restored,
    Recreated,
    /// It has lived under this CRD, which would not take it as a new write: ratcheting excused it, or pruning hid values.
    Excused,
    /// An object that it owns refers to it again.
    Adopted,
    Missed(NotRestored),
}

pub(crate) struct Ledger<'a> {
    pub crd: String,
    policy: &'a Policy,
    events: BTreeMap<Event, Tally>,
    /// About the CRD as a whole.
    pub notes: Vec<Finding>,
    /// Whether leaving something out is no failure.
    is_partial: bool,
    pub creates_crd: bool,
    pub has_created_crd: bool,
    /// Whether a backup has all of the CRD's objects, and not only those that lost a value.
    pub is_whole: bool,
    /// Whether its events are of writes, and not of dry runs.
    pub is_written: bool,
    pub error: Option<String>,
}

impl<'a> Ledger<'a> {
    pub fn new(crd: &str, policy: &'a Policy, is_partial: bool) -> Self {
        Self {
            crd: crd.to_owned(),
            policy,
            events: BTreeMap::new(),
            notes: Vec::new(),
            is_partial,
            creates_crd: false,
            has_created_crd: false,
            is_whole: false,
            is_written: false,
            error: None,
        }
    }

    /// Forgets the dry runs, before another pass over the objects.
    pub fn restart(&mut self, is_written: bool) {
        self.events.retain(|event, _| matches!(event, Event::Missed(NotRestored::Abandoned(_))));
        self.is_written = is_written;
    }

    /// Whether some object needs the CRD relaxed. It is then forgotten, since the next pass tries again.
    pub fn take_excused(&mut self) -> bool {
        self.events.remove(&Event::Excused).is_some()
    }

    /// Whether this run has restored values, and every object that could have one at `path` has it.
    pub fn has_restored(&self, path: &str) -> bool {
        let is_left = |event: &Event| match event {
            Event::Missed(NotRestored::NotHeld(left) | NotRestored::Defaulted(left)) => left == path,
            other => matches!(other, Event::Missed(NotRestored::Rejected(_))),
        };
        self.error.is_none() && self.events.contains_key(&Event::Restored) && !self.events.keys().any(is_left)
    }

    pub fn add(&mut self, object: &ObjectName, events: Vec<Event>) {
        for event in events {
            self.events.entry(event).or_insert_with(|| Tally::new(self.policy)).add(object);
        }
    }

    /// The right to write, if the dry runs of every CRD have passed.
    pub fn approve<'l>(mut rehearsed: impl Iterator<Item = &'l Self>) -> Option<Permit>
    where
        'a: 'l,
    {
        rehearsed
            .all(|ledger| ledger.error.is_none() && !ledger.findings().iter().any(Finding::is_error))
            .then_some(Permit(()))
    }

    /// How many objects it has happened to.
    pub fn count(&self, event: &Event) -> usize {
        self.events.get(event).map_or(0, Tally::len)
    }

    pub fn has_work(&self) -> bool {
        self.creates_crd || [Event::Recreated, Event::Adopted, Event::Restored].iter().any(|it| self.count(it) > 0)
    }

    /// `is_held` if some CRD has refused.
    pub fn action(&self, is_held: bool) -> Action {
        match self.has_work() {
            _ if self.findings().iter().any(Finding::is_error) => Action::Refused,
            false => Action::Unchanged,
            true if is_held => Action::Held,
            true => Action::Restored,
        }
    }

    /// Whether it has failed by leaving something out.
    pub fn is_incomplete(&self) -> bool {
        let is_left_out = self.events.keys().any(|event| matches!(event, Event::Missed(why) if why.leaves_out()))
            || !self.has_work() && self.notes.iter().any(|it| it.rule == Rule::NotRestored);
        is_left_out && self.is_written && !self.is_partial
    }

    pub fn findings(&self) -> Vec<Finding> {
        let incomplete = (self.creates_crd && !self.is_whole).then(|| NotRestored::Incomplete.finding());
        let of_objects = self.events.iter().filter_map(|(event, objects)| match event {
            Event::Missed(why) => Some(why.finding().about(objects)),
            _ => None,
        });
        let found = self.notes.iter().cloned().chain(incomplete).chain(of_objects);
        let mut findings: Vec<_> = found.map(|it| self.policy.judge(it, &self.crd)).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }
}
