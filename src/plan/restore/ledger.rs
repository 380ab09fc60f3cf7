//! What a restore has done, or would do, to one CRD's objects, and the report of it.

use std::collections::BTreeMap;

use crate::{
    plan::{Action, CrdReport, Finding, ObjectName, Policy, Rule, Tally, migration::Harm, run::Permit},
    text::{count, printable},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    Restored,
    Recreated,
    /// The CRD would prune the value at this path.
    NotHeld(String),
    Rejected(Harm),
    /// The value at this path has no place left.
    Unplaced(String),
    /// The value at this path is absent, and nothing shows that it was lost.
    Doubtful(String),
    /// This path shows its default, which its owner may have chosen.
    Defaulted(String),
    /// It has lived under this CRD, which would not take it as a new write: ratcheting excused it, or pruning hid values.
    Excused,
    /// An object that it owns refers to it again.
    Adopted,
    /// An object that it owned could not be given its new uid, for this reason.
    Abandoned(String),
    /// It nests deeper than the parser goes.
    TooDeep,
    Gone,
    /// Another object has its name.
    Replaced,
    WasBeingDeleted,
    /// An owner is gone, so the reference is left out.
    Orphaned,
    NeedsNamespace,
    /// Two objects of different namespaces would have one name.
    Collides,
}

impl Event {
    /// Whether something that was asked for is not back, though nothing refuses.
    fn leaves_out(&self) -> bool {
        use Event::{Defaulted, Doubtful, Gone, Replaced, TooDeep, Unplaced};
        matches!(self, Unplaced(_) | Doubtful(_) | Defaulted(_) | TooDeep | Gone | Replaced)
    }
}

pub(crate) struct Ledger<'a> {
    crd: String,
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
    is_written: bool,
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
        self.events.retain(|event, _| matches!(event, Event::Abandoned(_)));
        self.is_written = is_written;
    }

    /// Whether some object needs the CRD relaxed. It is then forgotten, since the next pass tries again.
    pub fn take_excused(&mut self) -> bool {
        self.events.remove(&Event::Excused).is_some()
    }

    /// Whether this run has restored values, and every object that could have one at `path` has it.
    pub fn has_restored(&self, path: &str) -> bool {
        let is_left = |event: &Event| match event {
            Event::NotHeld(left) | Event::Defaulted(left) => left == path,
            other => matches!(other, Event::Rejected(_)),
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
            .then(Permit::outside_runs)
    }

    /// `is_held` if some CRD has refused.
    pub fn report(&self, is_held: bool) -> CrdReport {
        let objects = |event| self.events.get(&event).map_or(0, Tally::len);
        let (restored, recreated) = (objects(Event::Restored), objects(Event::Recreated));
        let work = [
            self.creates_crd.then(|| "the CRD itself".to_owned()),
            (recreated > 0).then(|| count(recreated, "whole object")),
            (objects(Event::Adopted) > 0)
                .then(|| format!("the owners of {}", count(objects(Event::Adopted), "dependent"))),
            (restored > 0).then(|| format!("values in {}", count(restored, "object"))),
        ];
        let (work, findings): (Vec<String>, _) = (work.into_iter().flatten().collect(), self.findings());
        let action = match () {
            () if findings.iter().any(Finding::is_error) => Action::Refused,
            () if work.is_empty() => Action::Unchanged,
            () if is_held => Action::Held,
            () => Action::Restored,
        };
        let is_left_out = self.events.keys().any(Event::leaves_out)
            || work.is_empty() && self.notes.iter().any(|it| it.rule == Rule::NotRestored);
        let partial = self.policy.wording.restore_option("partial");
        let left_out = (is_left_out && self.is_written && !self.is_partial).then(|| {
            format!("some of the backup was not restored. Take it from its objects.json, or accept that with {partial}")
        });
        let reason = match action {
            _ if work.is_empty() => None,
            Action::Refused if self.is_written => Some(format!("after restoring {}", work.join(", "))),
            _ if self.has_created_crd && !self.is_written => Some("the CRD is back, but none of its objects".into()),
            Action::Refused => None,
            _ => Some(work.join(", ")),
        };
        CrdReport {
            reason,
            findings,
            object_count: Some(restored + recreated),
            error: self.error.as_deref().map(printable).or(left_out),
            ..CrdReport::new(&self.crd, action, self.has_created_crd || self.is_written && !work.is_empty())
        }
    }

    fn findings(&self) -> Vec<Finding> {
        let incomplete = (self.creates_crd && !self.is_whole).then(|| {
            let message = "the backup has only the objects that were to lose a value, so the others do not come back.";
            Finding::new(Rule::NotRestored, message)
        });
        let of_objects = self.events.iter().filter_map(|(event, objects)| self.finding(event, objects));
        let found = self.notes.iter().cloned().chain(incomplete).chain(of_objects);
        let mut findings: Vec<_> = found.map(|it| self.policy.judge(it, &self.crd)).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    fn finding(&self, event: &Event, objects: &Tally) -> Option<Finding> {
        let wording = self.policy.wording;
        let (rule, message) = match event {
            Event::Restored | Event::Recreated | Event::Excused | Event::Adopted => return None,
            Event::NotHeld(path) => (
                Rule::DataLoss,
                format!(
                    "the cluster's schema cannot hold {path}, which {objects} had. Apply a release that has the field \
                     first, or restore the rest with {}",
                    wording.restore_option("partial")
                ),
            ),
            Event::Rejected(harm) => {
                let why = match harm {
                    Harm::Denied(why) | Harm::Invalid(why) => why,
                    Harm::TooLarge => "etcd's size limit",
                    Harm::Wiped | Harm::Lost { .. } => "a value of the wrong type",
                };
                let allow = wording.restore_option("partial");
                (
                    Rule::UnwritableObjects,
                    format!(
                        "{objects} cannot be written, because of {why}. Mend that, or restore the rest with {allow}"
                    ),
                )
            }
            Event::NeedsNamespace => (
                Rule::ServerRejected,
                format!(
                    "{objects} had no namespace, and the CRD now needs one. Choose it with {}.",
                    wording.restore_option("namespace")
                ),
            ),
            Event::Collides => (
                Rule::NameConflict,
                format!(
                    "{objects} would have the name of another, now that the CRD has no namespaces. Create those by hand from the backup."
                ),
            ),
            Event::Unplaced(path) => (
                Rule::NotRestored,
                format!(
                    "{path} cannot be placed in {objects}: its list item, or the field around it, has been changed or removed since."
                ),
            ),
            Event::Doubtful(path) => (
                Rule::NotRestored,
                format!(
                    "{path} has gone from {objects}, and may have been removed on purpose. If not, take it from the \
                     backup's objects.json."
                ),
            ),
            Event::Defaulted(path) => (
                Rule::NotRestored,
                format!(
                    "{path} shows its default in {objects}, whose owner has written since and may have chosen that. \
                     {} puts the saved value there.",
                    wording.restore_option("replace-defaults")
                ),
            ),
            Event::Abandoned(why) => (
                Rule::UnwritableObjects,
                format!(
                    "the references of {objects} to their owner cannot be mended: {why}. The garbage collector would \
                     delete them. Mend that, or restore the rest with {}",
                    wording.restore_option("partial")
                ),
            ),
            Event::TooDeep => (Rule::NotRestored, format!("the nesting of {objects} is too deep to be parsed.")),
            Event::Gone => (
                Rule::NotRestored,
                format!("{objects} went since the backup. {} brings that back.", wording.restore_option("recreate")),
            ),
            Event::Replaced => {
                (Rule::NotRestored, format!("another object has taken the name of {objects}, and is left as it is."))
            }
            Event::WasBeingDeleted => {
                (Rule::NotRestored, format!("the deletion of {objects} had begun before the backup."))
            }
            Event::Orphaned => (
                Rule::NotRestored,
                format!(
                    "an owner of {objects} cannot be found. That reference is left out, or the garbage collector would delete them."
                ),
            ),
        };
        let finding = objects.finding(rule, message);
        Some(match event {
            Event::NotHeld(path) | Event::Unplaced(path) | Event::Doubtful(path) | Event::Defaulted(path) => {
                finding.at(path)
            }
            _ => finding,
        })
    }
}
