//! Clients that write widgets through both servers and every served version, and keep the ledger.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    lane::APPLY,
    ledger::Fate,
    moves::{Form, Move},
    releases::{NEWEST, checkpoint, field_of, stamp, versions},
    round::Round,
};
use crate::{migration::webhooks::Flag, support::*};

/// The clients also write to the first two, one each.
const SEEDED: usize = 4;

/// The widget that has the field which `release` adds.
pub fn user_of(release: usize) -> String {
    format!("uses-{}", field_of(release))
}

impl Round<'_> {
    pub fn seed_widgets(&self) {
        for number in 0..SEEDED {
            self.insist(|rng| self.write(rng, &format!("w{number}"), "owner", "colour", "ultramarine".into()));
            for kind in self.script.kinds_of_move() {
                self.insist(|rng| self.write_moving(rng, &format!("w{number}"), *kind, Form::Old));
            }
        }
    }

    /// Sets each field that `release` has and release 1 lacks.
    pub fn use_fields_of(&self, release: usize) {
        // A server that lags would prune the field at the object's next write.
        self.lane.wait_for_servers(&versions(&self.history.latest(), "storage")[0], field_of(release));
        for release in 2..=release {
            self.insist(|rng| self.write(rng, &user_of(release), "owner", field_of(release), "kept".into()));
        }
    }

    /// Writes whenever the CRD has changed, which is when a write is at risk, and now and then in between.
    pub fn run_client(&self, client: usize, rng: &mut Rng, is_over: &Flag) {
        while !is_over.is_raised() {
            let (changes, pause) = (self.history.changes(), Duration::from_millis(rng.u64(..6000)));
            let (own, size) = (format!("c{client}-{}", rng.u8(..2)), rng.u32(..).into());
            match rng.u8(..8) {
                0 => self.delete(rng, &own),
                1 | 2 => self.write(rng, &format!("w{client}"), "client", "size", size),
                _ => self.write(rng, &own, "client", "size", size),
            };
            self.await_reason_to_write(changes, pause, is_over);
        }
    }

    /// Goes on writing the fields that move in their old form, and now and then in the new one once that is safe.
    pub fn run_old_client(&self, rng: &mut Rng, is_over: &Flag) {
        while !is_over.is_raised() {
            let (changes, pause) = (self.history.changes(), Duration::from_millis(rng.u64(..1500)));
            let (kind, crd) = (*rng.choice(self.script.kinds_of_move()).unwrap(), self.history.latest());
            // Until the drain, a server that lags would prune the new field at the object's next write.
            let is_moving = stamp(&crd) == NEWEST && checkpoint(&crd)["drainedAt"].is_string();
            let name = *rng.choice(&["w0", "w1", "w2", "late-0", "late-1", "late-2"]).unwrap();
            // Only to two widgets, since a write hides the loss of the one before it.
            let form = if is_moving && name.ends_with('0') && rng.bool() { Form::New } else { Form::Old };
            if self.write_moving(rng, name, kind, form) == Fate::Acknowledged && is_moving {
                let which = if form == Form::Old { "old" } else { "new" };
                self.journal.tally.add(&format!("writes acknowledged during a move, in the {which} form"));
            }
            self.await_reason_to_write(changes, pause, is_over);
        }
    }

    fn await_reason_to_write(&self, changes: usize, pause: Duration, is_over: &Flag) {
        let since = Instant::now();
        wait_until("a reason to write", || {
            is_over.is_raised() || self.history.changes() != changes || since.elapsed() > pause
        });
    }

    /// In either form, the ledger gets what etcd must hold after the move.
    fn write_moving(&self, rng: &mut Rng, name: &str, kind: Move, form: Form) -> Fate {
        let number = fastrand::u32(1..1 << 30);
        let fate = self.apply(rng, name, kind.manager(), &json!({kind.field(form): kind.value(form, number)}));
        self.ledger.record_write(name, kind.manager(), kind.field(Form::New), kind.value(Form::New, number), fate);
        fate
    }

    /// A server-side apply of one field.
    pub fn write(&self, rng: &mut Rng, name: &str, manager: &'static str, field: &'static str, value: Value) -> Fate {
        let fate = self.apply(rng, name, manager, &json!({field: value}));
        self.ledger.record_write(name, manager, field, value, fate);
        fate
    }

    fn apply(&self, rng: &mut Rng, name: &str, manager: &str, spec: &Value) -> Fate {
        let (api, version) = self.route(rng);
        let path = format!("{}/{name}?fieldManager={manager}", self.lane.scene.widgets_path(&version));
        self.send(api, "PATCH", &path, Some(&self.lane.scene.widget(&version, name, spec)))
    }

    pub fn delete(&self, rng: &mut Rng, name: &str) -> Fate {
        let (api, version) = self.route(rng);
        let fate = self.send(api, "DELETE", &format!("{}/{name}", self.lane.scene.widgets_path(&version)), None);
        self.ledger.record_delete(name, fate);
        fate
    }

    fn insist(&self, request: impl Fn(&mut Rng) -> Fate) {
        let mut rng = Rng::with_seed(self.ledger.objects().len() as u64);
        wait_until("a write to be acknowledged", || request(&mut rng) == Fate::Acknowledged);
    }

    fn route(&self, rng: &mut Rng) -> (&Api, String) {
        let (mut served, pick) = (versions(&self.history.latest(), "served"), rng.usize(..2));
        (&self.lane.servers.both()[rng.usize(..2)].api, served.swap_remove(pick % served.len()))
    }

    fn send(&self, api: &Api, method: &str, path: &str, body: Option<&Value>) -> Fate {
        let answer = self.traffic.carry(|| api.try_call(method, path, APPLY, body));
        let fate = Fate::of(answer.as_ref());
        let outcome = match (&answer, fate) {
            (Some((_, object)), Fate::Acknowledged) => {
                format!("at {}, {}", object["metadata"]["resourceVersion"], object["spec"])
            }
            (Some((code, status)), _) => format!("{code} {}", status["message"]),
            (None, _) => "no answer".into(),
        };
        self.journal.note(format!("client: {method} {}{path}: {outcome}", api.url));
        self.journal.tally.add(match fate {
            Fate::Acknowledged => "writes acknowledged",
            Fate::Unknown => "writes of unknown fate",
            Fate::Rejected => "writes rejected",
        });
        fate
    }
}
