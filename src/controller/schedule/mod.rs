//! When each CRD is next looked at, and what the leader remembers between rounds. No I/O, and the time is passed in.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::{
    model::{Action, Bundle, Revision, State},
    render::CrdReport,
    run::{Delay, Lead},
};

/// A rival is fighting us once it has caused this many repairs, each within `QUIET_TIME` of the last pause.
const REPAIRS_BEFORE_BACKING_OFF: u32 = 5;
const QUIET_TIME: Duration = Duration::from_secs(60);
/// Someone else's probe is ended once its CRD has not changed for this long. A rehearsal saves its position oftener.
const ABANDONED_AFTER: Duration = Duration::from_secs(120);

/// The first delay, and the limit to which it doubles.
type Pace = (Duration, Duration);
const AWAITING_DISCOVERY: Pace = (Duration::from_millis(20), Duration::from_secs(30));
const AFTER_REFUSAL: Pace = (Duration::from_secs(1), Duration::from_secs(60));
/// Each such attempt writes to the CRD, which cuts its clients' watches.
const AFTER_UNDONE_WRITE: Pace = (Duration::from_secs(10), Duration::from_secs(300));
const IN_A_FIGHT: Pace = (Duration::from_secs(5), Duration::from_secs(300));

pub(super) struct Schedule {
    crds: BTreeMap<String, Entry>,
}

#[derive(Default)]
struct Entry {
    due: Option<Instant>,
    /// What the last round saw or wrote. A watch event for this revision needs no round.
    revision: Option<Revision>,
    /// Usable, with nothing left to write.
    is_settled: bool,
    /// Refused or failed, and so waiting for `due`.
    is_stuck: bool,
    /// An upgrade that has not been made. A release's upgrades are planned together.
    is_open_upgrade: bool,
    /// The uid of the CRD that has been seen at our release. A rival that replaces it wipes the stamps as well.
    installed: Option<String>,
    /// When someone else's probe counts as abandoned.
    probe_expiry: Option<Instant>,
    failures: u32,
    waits: u32,
    fight: Option<Fight>,
}

struct Fight {
    /// Removing a field leaves no owner behind, so it may not be known.
    rival: Option<String>,
    repairs: u32,
    paused_until: Instant,
}

impl Schedule {
    pub fn new(bundle: &Bundle) -> Self {
        Self { crds: bundle.crd_names().map(|name| (name.to_owned(), Entry::default())).collect() }
    }

    /// Makes every CRD due, except one that is settled and still has the revision that the last round saw.
    pub fn resync(&mut self, listed: &BTreeMap<String, Revision>, now: Instant) {
        for (name, entry) in &mut self.crds {
            if !(entry.is_settled && entry.revision.as_ref().is_some_and(|known| listed.get(name) == Some(known))) {
                entry.due = Some(now);
            }
        }
    }

    /// Takes in a watch event. `None` is a deletion.
    pub fn note_event(&mut self, name: &str, seen: Option<&Revision>, now: Instant) {
        let Some(entry) = self.crds.get_mut(name) else { return };
        match (seen, &entry.revision) {
            (Some(seen), Some(known)) if seen == known => {}
            // The events of our own probe must not cut the backoff short.
            (Some(seen), Some(known))
                if entry.is_stuck && seen.uid == known.uid && seen.generation <= known.generation => {}
            // Also during a pause, because the round must see whether the rival's schema prunes fields.
            _ => entry.due = Some(now),
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.crds.values().filter_map(|entry| entry.due).min()
    }

    /// The CRDs for a round, and what a leader must know of them.
    pub fn round(&self, now: Instant) -> (Vec<String>, Lead) {
        let is_due = |entry: &Entry| entry.due.is_some_and(|due| due <= now);
        let is_open = |entry: &Entry| entry.is_stuck || entry.is_open_upgrade;
        let reopens = self.crds.values().any(|entry| is_due(entry) && is_open(entry));
        let included = || self.crds.iter().filter(|(_, entry)| is_due(entry) || reopens && is_open(entry));
        let those = |test: &dyn Fn(&Entry) -> bool| {
            included().filter(|(_, it)| test(it)).map(|(name, _)| name.clone()).collect()
        };
        let lead = Lead {
            hold_upgrades: !reopens && self.crds.values().any(|entry| entry.is_stuck),
            abandoned_probes: those(&|entry| entry.probe_expiry.is_some_and(|expiry| expiry <= now)),
            paused: those(&|entry| entry.fight.as_ref().is_some_and(|fight| now < fight.paused_until)),
            installed: included().filter_map(|(name, entry)| Some((name.clone(), entry.installed.clone()?))).collect(),
            ..Lead::default()
        };
        (included().map(|(name, _)| name.clone()).collect(), lead)
    }

    /// Takes in how a round went for one CRD.
    pub fn record(&mut self, report: &CrdReport, now: Instant) {
        let (Some(entry), detail) = (self.crds.get_mut(&report.name), &report.detail) else { return };
        let expiry = entry.probe_expiry.filter(|_| entry.revision == detail.revision).unwrap_or(now + ABANDONED_AFTER);
        entry.probe_expiry = (detail.delay == Some(Delay::Probe)).then_some(expiry);
        entry.revision.clone_from(&detail.revision);
        entry.is_stuck = report.action == Action::Refused || report.error.is_some();
        entry.is_open_upgrade = detail.is_upgrade && !detail.is_written;
        entry.note_fight(report, now);
        if report.state != Some(State::Pending) {
            entry.waits = 0;
        }
        let is_done =
            detail.is_written || matches!(report.action, Action::Unchanged | Action::Newer | Action::External);
        entry.is_settled = is_done && !entry.is_stuck && report.state.is_some_and(State::is_settled);
        if is_done {
            entry.failures = 0;
        }
        entry.due = entry.next_look(report, now).into_iter().chain(entry.probe_expiry).min();
    }

    /// The manager that keeps rewriting the CRD, if one does.
    pub fn rival(&self, name: &str) -> Option<&str> {
        self.crds.get(name)?.rival()
    }
}

impl Entry {
    fn next_look(&mut self, report: &CrdReport, now: Instant) -> Option<Instant> {
        if self.is_stuck {
            let pace = if report.detail.has_tried { AFTER_UNDONE_WRITE } else { AFTER_REFUSAL };
            Some(now + delay(pace, &mut self.failures))
        } else if report.state.is_none() {
            // The round was cut short.
            Some(now)
        } else if report.detail.delay == Some(Delay::Pause) {
            Some(self.fight.as_ref().map_or(now, |fight| fight.paused_until))
        } else if report.state == Some(State::Pending) && report.detail.is_established {
            // The watch tells when a CRD is established, and nothing tells when discovery has it.
            Some(now + delay(AWAITING_DISCOVERY, &mut self.waits))
        } else {
            // One more look, to end the fight if the rival has stopped.
            self.rival().and(self.fight.as_ref()).map(|fight| fight.paused_until + QUIET_TIME)
        }
    }

    fn rival(&self) -> Option<&str> {
        let fight = self.fight.as_ref().filter(|fight| fight.repairs >= REPAIRS_BEFORE_BACKING_OFF)?;
        Some(fight.rival.as_deref().unwrap_or("unknown"))
    }

    fn note_fight(&mut self, report: &CrdReport, now: Instant) {
        self.fight.take_if(|fight| now >= fight.paused_until + QUIET_TIME);
        let detail = &report.detail;
        if detail.is_written || detail.is_repair {
            self.installed = detail.revision.as_ref().map(|revision| revision.uid.clone());
        } else if report.action == Action::Newer {
            self.installed = None;
        }
        if !(detail.is_written && detail.is_repair && report.action != Action::Create) {
            return;
        }
        let managers = &report.changed_by;
        let goes_on =
            |fight: &Fight| managers.is_empty() || fight.rival.as_ref().is_none_or(|it| managers.contains(it));
        let earlier = self.fight.take().filter(goes_on);
        let repairs = earlier.as_ref().map_or(0, |fight| fight.repairs) + 1;
        let rival = earlier.and_then(|fight| fight.rival).or_else(|| managers.first().cloned());
        let pause = repairs.checked_sub(REPAIRS_BEFORE_BACKING_OFF).map(|mut pauses| delay(IN_A_FIGHT, &mut pauses));
        self.fight = Some(Fight { rival, repairs, paused_until: now + pause.unwrap_or_default() });
    }
}

fn delay((first, limit): Pace, attempts: &mut u32) -> Duration {
    let delay = first.saturating_mul(2u32.saturating_pow(*attempts)).min(limit);
    *attempts = attempts.saturating_add(1);
    delay
}
