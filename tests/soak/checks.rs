//! What must hold after each act, whatever its faults were.

use std::{collections::BTreeSet, time::Instant};

use serde_json::{Value, json};

use super::{
    hooks::VICTIM,
    lane::APPLY,
    moves::Form,
    releases::{NEWEST, versions},
    round::Round,
    script::Conversion,
};
use crate::{migration::widgets::owns, support::*};

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn version_of(object: &Value) -> &str {
    object["apiVersion"].as_str().unwrap().rsplit('/').next().unwrap()
}

impl Round<'_> {
    /// The clients must have stopped. The replicas may still be at work.
    pub fn check(&self) {
        let stored = self.check_etcd();
        for server in self.lane.servers.both() {
            self.check_lists(&server.api, &stored);
        }
        self.check_applies(&stored);
        if self.script.moves.is_some() {
            self.check_moves(&stored);
        }
        self.check_behaviour(&stored);
    }

    /// Returns the widgets.
    pub fn check_etcd(&self) -> Vec<Value> {
        // Between the same two states of the CRD, so that the objects are judged by the one that they stood under.
        let (crd, stored) = wait_for("the CRD to stand still", || {
            let (crd, stored) = (self.history.catch_up(self.lane), self.lane.scene.stored());
            (crd == self.history.catch_up(self.lane)).then_some((crd, stored))
        });
        let moves = self.history.unasked_moves_back().into_iter().map(|it| format!("stamp moved back: {it}"));
        let faults: Vec<String> = stranded(&crd, &stored).chain(self.against_ledger(&stored)).chain(moves).collect();
        if !faults.is_empty() {
            stored.iter().for_each(|object| self.journal.note(format!("etcd has {object}")));
            panic!("{}", faults.join("; "));
        }
        stored
    }

    fn against_ledger(&self, stored: &[Value]) -> Vec<String> {
        let mut faults = Vec::new();
        // The ledger has the new form, which a round that has timed out may not have reached.
        let unmoved = if self.has_installed(NEWEST) { &[] } else { self.script.kinds_of_move() };
        for (name, fields) in self.ledger.objects() {
            let object = stored.iter().find(|it| name_of(it) == name).unwrap_or(&Value::Null);
            if !object.is_null() && fields.values().all(|entry| entry.values.iter().all(Value::is_null)) {
                faults.push(format!("object came back: {name}"));
            }
            for (field, entry) in
                fields.into_iter().filter(|(field, _)| unmoved.iter().all(|it| it.field(Form::New) != *field))
            {
                let value = &object["spec"][field];
                if !entry.values.contains(value) {
                    faults.push(format!("lost value: {name} has {field} {value}, not one of {}", json!(entry.values)));
                } else if !value.is_null() && !owns(object, entry.manager, field) {
                    faults.push(format!("lost owner: {field} of {name} is not {}'s", entry.manager));
                }
            }
        }
        faults
    }

    fn check_lists(&self, api: &Api, stored: &[Value]) {
        let names: BTreeSet<&str> = stored.iter().map(name_of).collect();
        eventually("unlisted objects", || {
            for version in versions(&self.history.latest(), "served") {
                let (code, list) = api.call("GET", &self.lane.scene.widgets_path(&version), "", None);
                let listed: BTreeSet<&str> = list["items"].as_array().into_iter().flatten().map(name_of).collect();
                if listed != names {
                    return Err(format!("{version} gives {code} {} and {listed:?}", list["message"]));
                }
            }
            Ok(())
        });
    }

    /// Every served version shows each widget as etcd holds it, and takes a write to it.
    fn check_behaviour(&self, stored: &[Value]) {
        eventually("broken object", || {
            let seen = self.behaviour()?;
            let is_right = |it: &&Value| {
                self.script.conversion == Conversion::Lossy && it[0] == "v1" && it[1] == VICTIM
                    || stored.iter().any(|object| it[1] == name_of(object) && it[2] == object["spec"])
            };
            seen.as_array()
                .unwrap()
                .iter()
                .find(|it| !is_right(it))
                .map_or(Ok(()), |it| Err(format!("clients see {it}")))
        });
    }

    /// Dry runs, which leave the objects for the next act as this one left them.
    fn check_applies(&self, stored: &[Value]) {
        let (scene, ledger) = (&self.lane.scene, self.ledger.objects());
        for (object, server) in stored.iter().zip(self.lane.servers.both().into_iter().cycle()) {
            let name = name_of(object);
            for (field, entry) in ledger[name].iter().filter(|(field, _)| !object["spec"][field].is_null()) {
                eventually("owner cannot apply", || {
                    let version = &versions(&self.history.latest(), "storage")[0];
                    let path =
                        format!("{}/{name}?dryRun=All&fieldManager={}", scene.widgets_path(version), entry.manager);
                    let widget = scene.widget(version, name, &json!({*field: object["spec"][field]}));
                    match server.api.call("PATCH", &path, APPLY, Some(&widget)) {
                        (200, answer) if answer["spec"] == object["spec"] => Ok(()),
                        (code, answer) => Err(format!("{name} gives {code} {answer}")),
                    }
                });
            }
        }
    }
}

/// A server's cache can go on listing such an object, so etcd is asked.
fn stranded<'a>(crd: &'a Value, stored: &'a [Value]) -> impl Iterator<Item = String> + 'a {
    let is_defined = |version: &str| crd["spec"]["versions"].as_array().unwrap().iter().any(|it| it["name"] == version);
    stored.iter().filter_map(move |object| {
        let (name, version) = (name_of(object), version_of(object));
        let mut named = object["metadata"]["managedFields"].as_array().into_iter().flatten().map(version_of);
        if !is_defined(version) {
            Some(format!("unreadable object: {name} is stored in {version}, which is gone"))
        } else if !crd["status"]["storedVersions"].as_array().unwrap().contains(&version.into()) {
            Some(format!("unmoved object: {name} is stored in {version}, which storedVersions lacks"))
        } else {
            named.find(|it| !is_defined(it)).map(|it| format!("owner cannot apply: {name} names {it}, which is gone"))
        }
    })
}

/// Another lane may be restarting the server. Fails with the last answer.
pub fn eventually(fault: &str, attempt: impl Fn() -> Result<(), String>) {
    let started = Instant::now();
    wait_until(fault, || match attempt() {
        Err(why) if started.elapsed() > PATIENCE / 2 => panic!("{fault}: {why}"),
        result => result.is_ok(),
    });
}
