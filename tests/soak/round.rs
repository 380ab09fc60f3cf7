//! Plays one script: installs a release, then goes through each act under its faults, and checks after each.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    thread,
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    actors::{Actor, Role},
    checks::version_of,
    clients::user_of,
    cues::Cues,
    history::History,
    journal::Journal,
    lane::Lane,
    ledger::Ledger,
    releases::{NEWEST, layout, release, stamp, versions},
    script::{Act, Conversion, Goal, Script},
    traffic::Traffic,
};
use crate::{
    migration::{webhooks::Flag, widgets::PROGRESS},
    support::*,
};

/// Between an `apply` that failed and the next.
const RETRY_PAUSE: Duration = Duration::from_millis(700);

pub struct Round<'a> {
    pub lane: &'a Lane<'a>,
    pub script: &'a Script,
    pub journal: &'a Journal,
    pub history: History,
    pub ledger: Ledger,
    /// The replicas from oldest to newest, then the `apply` of a script that rolls back.
    pub actors: Vec<Actor>,
    pub traffic: Traffic,
    releases: Vec<Crd>,
    cues: Cues,
}

impl<'a> Round<'a> {
    pub fn new(lane: &'a Lane, script: &'a Script, journal: &'a Journal) -> Self {
        let (history, cues, traffic) = (History::record(lane, journal), Cues::default(), Traffic::default());
        let releases: Vec<Crd> = (1..=NEWEST).map(|number| release(lane, script, number)).collect();
        let rollbacks = script.acts.iter().filter_map(|act| match act.goal {
            Goal::Rollback { to, .. } => Some(Role::Rollback(to)),
            _ => None,
        });
        let actor = |(index, role)| {
            let (Role::Replica(number) | Role::Rollback(number)) = role;
            let moves = script.moves.as_ref().filter(|_| number == NEWEST);
            let actor = Actor::new(lane, journal, role, script.servers[index], &releases[number - 1], moves);
            actor.connect(index, &history, &cues, &traffic);
            actor
        };
        let actors = (1..=NEWEST).map(Role::Replica).chain(rollbacks).enumerate().map(actor).collect();
        Self { lane, script, journal, history, ledger: Ledger::default(), actors, traffic, releases, cues }
    }

    pub fn play(&self) {
        let start = self.script.start;
        self.lane.hooks.switches.is_lossy.set(self.script.conversion == Conversion::Lossy);
        self.actors[start - 1].start();
        wait_until("the first install", || self.has_installed(start));
        self.actors[..start].iter().for_each(Actor::start);
        self.use_fields_of(start);
        self.seed_widgets();
        for act in &self.script.acts {
            self.journal.note(format!("act: {:?}", act.goal));
            if let Goal::Rollback { to, kills } = act.goal {
                self.prepare_rollback(to, kills);
            }
            let (stamp_before, stored_before) = (stamp(&self.history.catch_up(self.lane)), self.lane.scene.stored());
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| self.under_faults(act))) {
                // Damage says more than the timeout that it has caused.
                self.check_etcd();
                resume_unwind(panic);
            }
            if let Goal::HalfUpgrade(_) = act.goal {
                // A migration in flight is checked once the rollback has ended it.
                self.journal.count("upgrades given up halfway");
                continue;
            }
            self.check();
            self.conclude(act.goal, stamp_before, &stored_before);
        }
        if let Some((harm, is_killed)) = self.script.harmful {
            self.try_harmful_release(&self.releases[stamp(&self.history.latest()) - 1], harm, is_killed);
        }
    }

    fn under_faults(&self, act: &Act) {
        let (rng, switches) = (&mut Rng::with_seed(act.client_seed), &self.lane.hooks.switches);
        let (is_reached, is_over) = (&Flag::default(), &Flag::default());
        self.cues.reset();
        switches.has_dropped_value.set(false);
        switches.drops_value.set(act.drops_value);
        let outcome = thread::scope(|scope| {
            for client in 0..2 {
                let mut rng = rng.fork();
                scope.spawn(move || self.run_client(client, &mut rng, is_over));
            }
            if self.script.moves.is_some() {
                let mut rng = rng.fork();
                scope.spawn(move || self.run_old_client(&mut rng, is_over));
            }
            let mut faults = Vec::new();
            for strike in &act.strikes {
                self.journal.tally.add("faults drawn");
                let (cue, mut rng) = (self.cues.at(strike.write), rng.fork());
                faults.push(scope.spawn(move || cue.into_iter().for_each(|cue| self.strike(strike, cue, &mut rng))));
            }
            if act.drops_value {
                self.journal.tally.add("faults drawn");
                faults.push(scope.spawn(|| self.end_dropping(is_reached)));
            }
            let mut outcome = catch_unwind(AssertUnwindSafe(|| self.pursue(act.goal)));
            is_reached.set(true);
            self.cues.reset();
            for fault in faults {
                outcome = outcome.and(fault.join());
            }
            is_over.set(true);
            outcome
        });
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
        // A fault that outlasted the goal may have started a process again.
        if !matches!(act.goal, Goal::HalfUpgrade(_)) {
            self.pursue(act.goal);
        }
    }

    fn pursue(&self, goal: Goal) {
        if let Goal::Rollback { .. } = goal {
            return wait_until("the rollback", || self.try_rollback() == Some(0));
        }
        self.actors[..NEWEST].iter().for_each(Actor::start);
        let is_refused = || self.actors[NEWEST - 1].readiness().is_some_and(|it| it.contains("data-loss"));
        wait_until("the upgrade", || {
            self.actors.iter().for_each(Actor::assert_alive);
            match goal {
                // The final definition may yet be taken back for a late value, so clients write until the run is over.
                _ if self.has_installed(NEWEST) && self.script.moves.is_some() => {
                    self.actors[NEWEST - 1].readiness().is_some_and(|it| it == "ok")
                }
                _ if self.has_installed(NEWEST) => true,
                Goal::HalfUpgrade(writes) => self.cues.writes() >= writes,
                _ => self.script.conversion == Conversion::Lossy && is_refused(),
            }
        });
    }

    /// The exit code, once `apply` has one. After a failure, the next call runs it again.
    fn try_rollback(&self) -> Option<i32> {
        let apply = &self.actors[NEWEST];
        apply.start();
        let code = apply.exit_code()?;
        if code != Some(0) {
            self.journal.note(format!("apply ended with {code:?}"));
            apply.running().take();
            thread::sleep(RETRY_PAUSE);
        }
        code
    }

    /// Stops the newer replicas, and then the use of the newer fields, as the docs ask.
    fn prepare_rollback(&self, to: usize, kills: bool) {
        for mut replica in self.actors[to..NEWEST].iter().filter_map(|actor| actor.running().take()) {
            if !kills {
                replica.terminate();
            }
        }
        let users: Vec<String> = (to + 1..=NEWEST).map(user_of).collect();
        let in_use = || {
            let has_newer_field = |it: &Value| it["spec"].as_object().unwrap().keys().any(|key| key != "size");
            let mut stored = self.lane.scene.stored().into_iter().filter(has_newer_field);
            stored.find_map(|it| users.iter().find(|name| it["metadata"]["name"] == **name))
        };
        if self.script.tries_early_rollback && in_use().is_some() {
            let code = wait_for("a verdict on the rollback", || self.try_rollback().filter(|code| *code != 1));
            assert!(code == 3, "lost value: a rollback that drops a field in use ended with {code}");
            self.journal.count("rollbacks refused for a field in use");
        }
        let rng = &mut Rng::with_seed(to as u64);
        wait_until("the newer fields to be out of use", || in_use().map(|name| self.delete(rng, name)).is_none());
    }

    /// Checks that the act has done its work, and counts that by what etcd shows.
    fn conclude(&self, goal: Goal, stamp_before: usize, stored_before: &[Value]) {
        let end = if let Goal::Rollback { to, .. } = goal { to } else { NEWEST };
        if self.script.conversion == Conversion::Lossy {
            return self.journal.count("upgrades refused for a lossy conversion webhook");
        }
        wait_until("the release to stand", || self.has_installed(end));
        wait_until("readiness", || self.actors.iter().filter_map(Actor::readiness).all(|it| it == "ok"));
        let storage = &versions(&self.history.latest(), "storage")[0];
        if stored_before.iter().any(|object| version_of(object) != storage) {
            self.journal.count("migrations finished");
        }
        if let Some(moves) = &self.script.moves {
            self.journal.count("rounds with moves");
            let versions = if moves.is_within_version { "within a version" } else { "across versions" };
            self.journal.count(&format!("rounds with moves: {versions}"));
            moves.kinds.iter().for_each(|kind| self.journal.count(&format!("rounds with moves: {kind:?}")));
        }
        if end < stamp_before {
            self.journal.count("rollbacks finished");
        } else if end > stamp_before {
            self.journal.count("upgrades finished");
            self.use_fields_of(end);
        }
    }

    /// Whether etcd has the final definition of a release, with nothing left to do.
    pub fn has_installed(&self, number: usize) -> bool {
        let (live, wanted) = (self.history.latest(), &self.releases[number - 1].0);
        let checkpoint = live["metadata"]["annotations"][PROGRESS].as_str();
        stamp(&live) == number
            && layout(&live) == layout(wanted)
            && live["status"]["storedVersions"] == json!(versions(wanted, "storage"))
            // That of another release's rehearsal stays, for its next attempt.
            && checkpoint.is_none_or(|it| !it.contains("\"removed\""))
            // Within a version, only that tells an interim definition from the final one.
            && (checkpoint.is_none() || number < NEWEST || self.script.moves.is_none())
    }
}
