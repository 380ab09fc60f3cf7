//! When each CRD is next looked at. No I/O, and the time is passed in.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::{
    bundle::Bundle,
    cluster::Revision,
    plan::{Action, Rule, State, Step, Work},
};

/// This many repairs after one manager, each within `TRUCE` of the last pause, are a fight.
const REPAIRS_BEFORE_BACKING_OFF: u32 = 5;
const TRUCE: Duration = Duration::from_secs(60);

/// The first delay, and the limit to which it doubles.
type Pace = (Duration, Duration);
const AWAITING_DISCOVERY: Pace = (Duration::from_millis(20), Duration::from_secs(30));
const AFTER_REFUSAL: Pace = (Duration::from_secs(1), Duration::from_secs(60));
/// A probe writes to the CRD, which cuts its clients' watches.
const AFTER_FAILED_PROBE: Pace = (Duration::from_secs(10), Duration::from_secs(300));
const IN_A_FIGHT: Pace = (Duration::from_secs(5), Duration::from_secs(300));

pub(super) struct Schedule {
    crds: BTreeMap<String, Entry>,
}

#[derive(Default)]
struct Entry {
    due: Option<Instant>,
    /// What the last round saw or wrote. News of that is no news.
    revision: Option<Revision>,
    /// Refused or failed, and so waiting for `due`.
    is_stuck: bool,
    /// An upgrade that has not been made. A release's upgrades are planned together.
    is_open_upgrade: bool,
    /// The uid of the CRD that has been seen at our release. A rival that replaces it wipes the stamps as well.
    installed: Option<String>,
    setbacks: u32,
    waits: u32,
    fight: Option<Fight>,
}

struct Fight {
    rival: String,
    repairs: u32,
    paused_until: Instant,
}

impl Schedule {
    pub fn new(bundle: &Bundle) -> Self {
        Self { crds: bundle.crd_names().map(|name| (name.to_owned(), Entry::default())).collect() }
    }

    pub fn everything_is_due(&mut self, now: Instant) {
        self.crds.values_mut().for_each(|entry| entry.call(now));
    }

    pub fn is_due(&mut self, name: &str, at: Instant) {
        self.crds.get_mut(name).into_iter().for_each(|entry| entry.due = Some(at));
    }

    /// Takes in what the watch saw. `None` is a deletion, which is always repaired at once.
    pub fn sighted(&mut self, name: &str, seen: Option<&Revision>, now: Instant) {
        let Some(entry) = self.crds.get_mut(name) else { return };
        match (seen, &entry.revision) {
            (None, _) => entry.due = Some(now),
            (Some(seen), Some(known)) if seen == known => {}
            // The echoes of our own probe must not cut the backoff short.
            (Some(seen), Some(known))
                if entry.is_stuck && seen.uid == known.uid && seen.generation <= known.generation => {}
            (Some(_), _) => entry.call(now),
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.crds.values().filter_map(|entry| entry.due).min()
    }

    /// The CRDs for a round, and whether some CRD that it leaves out holds upgrades back.
    pub fn round(&self, now: Instant) -> (Vec<String>, bool) {
        let is_due = |entry: &Entry| entry.due.is_some_and(|due| due <= now);
        let is_open = |entry: &Entry| entry.is_stuck || entry.is_open_upgrade;
        let reopens = self.crds.values().any(|entry| is_due(entry) && is_open(entry));
        let included = self.crds.iter().filter(|(_, entry)| is_due(entry) || reopens && is_open(entry));
        (included.map(|(name, _)| name.clone()).collect(), !reopens && self.crds.values().any(|entry| entry.is_stuck))
    }

    /// Takes in how a round went for one CRD.
    pub fn record(&mut self, step: &Step, now: Instant) {
        let Some(entry) = self.crds.get_mut(&step.name) else { return };
        entry.revision = step.live.as_ref().map(Revision::of);
        entry.is_stuck = step.is_stopped();
        entry.is_open_upgrade = step.is_upgrade() && !step.is_written;
        entry.note_fight(step, now);
        if step.state != Some(State::Pending) {
            entry.waits = 0;
        }
        if step.is_written || matches!(step.work, Work::Nothing(_)) {
            entry.setbacks = 0;
        }
        entry.due = if entry.is_stuck {
            let probed = step.findings.iter().any(|finding| finding.rule == Rule::WebhookUnreachable);
            Some(now + delay(if probed { AFTER_FAILED_PROBE } else { AFTER_REFUSAL }, &mut entry.setbacks))
        } else if step.state == Some(State::Pending) && step.live.as_ref().is_some_and(|live| live.unready.is_none()) {
            // The watch tells when a CRD is established, and nothing tells when discovery has it.
            Some(now + delay(AWAITING_DISCOVERY, &mut entry.waits))
        } else {
            // One more look, to call the fight off if the rival has stopped.
            entry.rival().and(entry.fight.as_ref()).map(|fight| fight.paused_until + TRUCE)
        };
    }

    /// The manager that keeps rewriting the CRD, if one does.
    pub fn rival(&self, name: &str) -> Option<&str> {
        self.crds.get(name)?.rival()
    }
}

impl Entry {
    /// Makes it due, though not before a pause in a fight is over.
    fn call(&mut self, now: Instant) {
        self.due = Some(self.fight.as_ref().map_or(now, |fight| fight.paused_until.max(now)));
    }

    fn rival(&self) -> Option<&str> {
        self.fight
            .as_ref()
            .filter(|fight| fight.repairs >= REPAIRS_BEFORE_BACKING_OFF)
            .map(|fight| fight.rival.as_str())
    }

    fn note_fight(&mut self, step: &Step, now: Instant) {
        self.fight.take_if(|fight| now >= fight.paused_until + TRUCE);
        let uid = step.live.as_ref().map(|live| live.uid.clone());
        let was_ours = step.is_repair || uid == self.installed;
        if step.is_written || step.is_repair {
            self.installed = uid;
        }
        if !(step.is_written && was_ours && step.action() == Action::Update) {
            return;
        }
        // Removing a field leaves no owner behind.
        let rival = step.changed_by.first().map_or("unknown", String::as_str);
        let earlier = self.fight.take().filter(|fight| fight.rival == rival).map_or(0, |fight| fight.repairs);
        let repairs = earlier + 1;
        let pause = repairs.checked_sub(REPAIRS_BEFORE_BACKING_OFF).map(|mut pauses| delay(IN_A_FIGHT, &mut pauses));
        self.fight = Some(Fight { rival: rival.to_owned(), repairs, paused_until: now + pause.unwrap_or_default() });
    }
}

fn delay((first, limit): Pace, attempts: &mut u32) -> Duration {
    let delay = first.saturating_mul(2u32.saturating_pow(*attempts)).min(limit);
    *attempts = attempts.saturating_add(1);
    delay
}
