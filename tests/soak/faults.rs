//! Does each fault, and ends it.

use std::{sync::atomic::Ordering, thread, time::Duration};

use fastrand::Rng;
use rustix::process::Signal;

use super::{
    actors::Actor,
    clients::user_of,
    cues::Cue,
    lane::APPLY,
    releases::{NEWEST, rival},
    round::Round,
    script::{Fault, Strike, Timing},
};
use crate::{
    migration::webhooks::Flag,
    support::{crd_path, wait_until},
};

impl Round<'_> {
    pub fn strike(&self, strike: &Strike, cue: Cue, rng: &mut Rng) {
        let (actor, hooks, mut held) = (&self.actors[cue.actor], &self.lane.hooks, Some(cue));
        if let Timing::After(delay) = strike.timing {
            held = None;
            thread::sleep(delay);
        }
        // To be called once the fault has begun.
        let mut last = |length| {
            self.journal.count(&format!("faults struck: {}", strike.fault.name()));
            held.take_if(|_| strike.timing != Timing::Around);
            thread::sleep(length);
        };
        let mut switch = |set: &dyn Fn(bool)| {
            set(true);
            last(strike.length);
            set(false);
        };
        match strike.fault {
            Fault::Kill | Fault::Terminate | Fault::Freeze => {
                harm_process(actor, strike, last, || self.check_no_outage())
            }
            Fault::Partition => switch(&|is_on| actor.proxy.partition(is_on)),
            Fault::Restart => drop(self.lane.servers.restart(actor.server, || last(Duration::ZERO))),
            Fault::Compaction => {
                self.lane.servers.compact();
                last(Duration::ZERO);
            }
            Fault::SlowAdmission => self.slow_admission(rng, || last(strike.length)),
            Fault::Denial(code) => {
                switch(&|is_on| hooks.switches.denial.store(if is_on { code } else { 0 }, Ordering::SeqCst));
            }
            Fault::AdmissionOutage => switch(&|is_on| hooks.admission.set_up(!is_on)),
            Fault::ConversionOutage => {
                let _no_clients = self.traffic.stop();
                switch(&|is_on| hooks.converter.set_up(!is_on));
            }
            Fault::Rival => {
                self.apply_as_rival(rng);
                last(Duration::ZERO);
            }
        }
        self.journal.note(format!("ended: {} at {:?}", strike.fault.name(), actor.role));
    }

    /// Mends the webhook a second after it first drops the value.
    pub fn end_dropping(&self, is_over: &Flag) {
        let switches = &self.lane.hooks.switches;
        wait_until("the value to be dropped", || switches.has_dropped_value.is_raised() || is_over.is_raised());
        if switches.has_dropped_value.is_raised() {
            self.journal.count("faults struck: admission webhook that drops a value");
            thread::sleep(Duration::from_secs(1));
        }
        switches.drops_value.set(false);
    }

    /// It begins with a create in flight, which keeps the definition that it began under.
    fn slow_admission(&self, rng: &mut Rng, last: impl FnOnce()) {
        let (switches, name) = (&self.lane.hooks.switches, format!("held-{}", rng.u32(..)));
        switches.has_held_create.set(false);
        switches.is_slow.set(true);
        thread::scope(|scope| {
            let create = scope.spawn(|| self.write(rng, &name, "client", "size", 1.into()));
            wait_until("a create to be held", || switches.has_held_create.is_raised() || create.is_finished());
            last();
        });
        switches.is_slow.set(false);
    }

    /// If the guard lets the older schema through, the writes after it destroy the newer fields.
    fn apply_as_rival(&self, rng: &mut Rng) {
        let path = crd_path(&self.lane.scene.name) + "?fieldManager=rival&force=true";
        let api = &self.lane.servers.both()[rng.usize(..2)].api;
        let answer = api.try_call("PATCH", &path, APPLY, Some(&rival(self.lane, self.script).0));
        if answer.is_some_and(|(_, status)| status["message"].as_str().is_some_and(|it| it.contains("write-guard"))) {
            self.journal.count("rival applies denied by the guard");
        }
        let known = self.ledger.objects();
        for name in (2..=NEWEST).map(user_of).filter(|name| known.contains_key(name)) {
            let size = rng.u32(..).into();
            self.write(rng, &name, "client", "size", size);
        }
    }
}

fn harm_process(actor: &Actor, strike: &Strike, mut last: impl FnMut(Duration), while_down: impl Fn()) {
    let mut running = actor.running();
    let Some(victim) = running.as_mut() else { return };
    victim.signal(match strike.fault {
        Fault::Freeze => Signal::STOP,
        Fault::Terminate => Signal::TERM,
        _ => Signal::KILL,
    });
    last(strike.length);
    if strike.fault == Fault::Freeze {
        victim.signal(Signal::CONT);
    } else {
        victim.process().exit_code();
        while_down();
        *victim = actor.launch();
    }
}
