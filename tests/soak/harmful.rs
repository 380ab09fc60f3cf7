//! After a round's last act: a release that would break its objects must be refused, and change nothing for clients.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    checks::eventually,
    releases::{stamp, versions},
    round::Round,
};
use crate::support::*;

const SPEC: &str = "schema/openAPIV3Schema/properties/spec";

#[derive(Clone, Copy, Debug)]
pub enum Harm {
    /// One that only the server can evaluate.
    Rule,
    Scale,
    Default,
    DeadWebhook,
}

impl Round<'_> {
    pub fn try_harmful_release(&self, installed: &Crd, harm: Harm, is_killed: bool) {
        self.journal.note(format!("act: a release with {harm:?}"));
        wait_until("a widget with no colour", || {
            self.write(&mut Rng::new(), "bare", "client", "size", 1.into()) == super::ledger::Fate::Acknowledged
        });
        let in_each = |path: &str, value: Value| {
            let count = installed.0["spec"]["versions"].as_array().unwrap().len();
            (0..count).fold(installed.clone(), |crd, it| crd.set(&format!("spec/versions/{it}/{path}"), value.clone()))
        };
        let defaulted = |mode| installed.clone().property(None, "mode", &json!({"type": "string", "default": mode}));
        let harmful = match harm {
            Harm::DeadWebhook if versions(&installed.0, "served").len() > 1 => {
                let mut conversion = self.lane.hooks.converter.conversion();
                conversion["webhook"]["clientConfig"]["url"] = format!("https://127.0.0.1:{}/", free_port()).into();
                installed.clone().set("spec/conversion", conversion)
            }
            Harm::Rule | Harm::DeadWebhook => in_each(
                &format!("{SPEC}/x-kubernetes-validations"),
                json!([{"rule": for_the_server("isURL(self.colour)")}]),
            ),
            Harm::Scale => {
                let scale = json!({"specReplicasPath": ".spec.colour", "statusReplicasPath": ".status.replicas"});
                in_each("subresources/scale", scale)
            }
            Harm::Default => {
                assert_eq!(self.verdict_on(&defaulted("Retain"), 1), 0, "a harmless release is refused");
                defaulted("Delete")
            }
        };
        let before = wait_for("every request to work", || self.behaviour().ok());
        if is_killed {
            let (changes, mut apply) = (self.history.changes(), self.start_apply(&harmful, 2));
            wait_until("a write, or a verdict", || self.history.changes() != changes || apply.has_exited());
            apply.kill();
        }

        assert_eq!(self.verdict_on(&harmful, 2), 3, "broken object: a release with {harm:?} is not refused");

        eventually("broken object", || {
            let now = self.behaviour()?;
            if now == before { Ok(()) } else { Err(format!("clients see {now}, and saw {before}")) }
        });
        self.check_etcd();
        self.journal.count("harmful releases refused");
    }

    /// Each widget as each server shows it in each version, if all of them take a write there too.
    pub fn behaviour(&self) -> Result<Value, String> {
        let mut seen = Vec::new();
        for (server, version) in self.lane.servers.both().into_iter().flat_map(|server| {
            versions(&self.history.latest(), "served").into_iter().map(move |version| (server, version))
        }) {
            let path = self.lane.scene.widgets_path(&version);
            let (_, list) = server.api.call("GET", &path, "", None);
            for object in list["items"].as_array().ok_or_else(|| format!("{version} gives {list}"))? {
                let path = format!("{path}/{}?dryRun=All", object["metadata"]["name"].as_str().unwrap());
                match server.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({}))) {
                    (200, _) => seen.push(json!([version, object["metadata"]["name"], object["spec"]])),
                    (code, answer) => return Err(format!("{path} gives {code} {answer}")),
                }
            }
        }
        Ok(seen.into())
    }

    /// Another lane may be restarting the server.
    fn verdict_on(&self, crd: &Crd, minor: usize) -> i32 {
        wait_for("a verdict", || self.start_apply(crd, minor).exit_code().filter(|code| *code != 1))
    }

    fn start_apply(&self, crd: &Crd, minor: usize) -> Process {
        let (file, version) =
            (self.journal.file("harmful.yaml"), format!("{}.{minor}.0", stamp(&self.history.latest())));
        fs::write(&file, crd.0.to_string()).unwrap();
        let apply = self.lane.scene.cli("apply --settle-time 3s --drain-time 3s", &version);
        apply.from(file).spawn(&self.journal.file("harmful.log"))
    }
}
