//! What must hold of the fields that move, beyond the ledger.

use serde_json::{Value, json};

use super::{
    checks::{eventually, name_of},
    lane::APPLY,
    moves::Form,
    releases::{NEWEST, checkpoint, field_of, release, stamp, versions},
    round::Round,
};
use crate::support::*;

impl Round<'_> {
    /// The old field is gone, and its owner alone has the new one: it can change that, and remove it.
    pub fn check_moves(&self, stored: &[Value]) {
        for (object, server) in stored.iter().zip(self.lane.servers.both().into_iter().cycle()) {
            let (name, spec) = (name_of(object), &object["spec"]);
            assert!(!object["metadata"].to_string().contains("crd-bootstrap"), "lost owner: we are left in {object}");
            for kind in self.script.kinds_of_move() {
                let (old, new) = (kind.field(Form::Old), kind.field(Form::New));
                assert!(old == new || spec.get(old).is_none(), "unmoved value: {name} still has {old}");
                if spec.get(new).is_none() {
                    continue;
                }
                // The server rejects an apply that leaves `spec` empty.
                for wanted in [json!({new: kind.value(Form::New, 0)}), json!({field_of(NEWEST): "set"})] {
                    eventually("owner cannot apply", || {
                        let answer = self.dry_apply(&server.api, "v1", name, kind.manager(), &wanted)?;
                        // The server leaves a map that nobody owns, once it is empty.
                        let now = answer["spec"].get(new).filter(|it| **it != json!({}));
                        if now == wanted.get(new) { Ok(()) } else { Err(format!("{wanted} gives {answer}")) }
                    });
                }
                self.journal.tally.add("moved values checked");
            }
        }
    }

    /// While a process is down, old clients work as before until every object has moved, and new ones from then on.
    pub fn check_no_outage(&self) {
        if self.script.moves.is_none() {
            return;
        }
        let first = &versions(&release(self.lane, self.script, self.script.start).0, "storage")[0];
        eventually("outage after a stop", || {
            let crd = self.history.latest();
            let reached = checkpoint(&crd)["reached"].take();
            let has_moved = stamp(&crd) == NEWEST && matches!(reached.as_str(), None | Some("moved" | "removed"));
            let (version, form) = if has_moved { ("v1", Form::New) } else { (first.as_str(), Form::Old) };
            let spec = self.script.kinds_of_move().iter().map(|it| (it.field(form), it.value(form, 0))).collect();
            let works = |server: &&ApiServer| self.dry_apply(&server.api, version, "tried", "test", &spec).map(drop);
            self.lane.servers.both().iter().try_for_each(works)
        });
        self.journal.count("stops in a move with no outage");
    }

    fn dry_apply(&self, api: &Api, version: &str, name: &str, manager: &str, spec: &Value) -> Result<Value, String> {
        let path = format!("{}/{name}?dryRun=All&fieldManager={manager}", self.lane.scene.widgets_path(version));
        match api.call("PATCH", &path, APPLY, Some(&self.lane.scene.widget(version, name, spec))) {
            (200 | 201, answer) => Ok(answer),
            (code, answer) => Err(format!("{path} gives {code} {answer}")),
        }
    }
}
