//! Every state that a round's CRD has in etcd, and who asked for each change of its stamp.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use serde_json::Value;

use super::{
    actors::Role,
    journal::Journal,
    lane::Lane,
    releases::{checkpoint, layout, stamp},
};
use crate::{migration::widgets::PROGRESS, support::*};

type State = (String, Arc<Value>);

#[derive(Clone, Default)]
pub struct History {
    /// With the revision of each. Etcd has them as apiextensions.k8s.io/v1beta1.
    states: Arc<Mutex<Vec<State>>>,
    requests: Arc<Mutex<Vec<Asked>>>,
}

/// A write of the CRD. Its precondition says which state it would replace.
struct Asked {
    by: Role,
    revision: Value,
    stamp: usize,
}

impl History {
    pub fn record(lane: &Lane, journal: &Journal) -> Self {
        let (history, changes) = (Self::default(), lane.scene.cluster.follow(&lane.crd_key()));
        let (states, journal) = (history.states.clone(), journal.clone());
        thread::spawn(move || {
            for (revision, crd) in changes {
                journal.note(format!("CRD at {revision}: {}", outline(&crd)));
                states.lock().unwrap().push((revision, crd.into()));
            }
        });
        history
    }

    pub fn note_write(&self, by: Role, request: &Request) {
        let body = request.json();
        let revision = body["metadata"]["resourceVersion"].clone();
        self.requests.lock().unwrap().push(Asked { by, revision, stamp: stamp(&body) });
    }

    /// Null until the CRD exists.
    pub fn latest(&self) -> Arc<Value> {
        self.states.lock().unwrap().last().map(|(_, crd)| crd.clone()).unwrap_or_default()
    }

    pub fn changes(&self) -> usize {
        self.states.lock().unwrap().len()
    }

    /// Returns the CRD as etcd has it now.
    pub fn catch_up(&self, lane: &Lane) -> Value {
        wait_for("the CRD's history", || {
            let stored = lane.scene.cluster.stored(&lane.crd_key()).pop();
            Some(stored.unwrap_or_else(|| panic!("lost CRD: etcd has no {}", lane.scene.name)))
                .filter(|crd| *crd == *self.latest())
        })
    }

    /// A stamp may move back in a rollback, and when a release takes back its own unfinished migration.
    pub fn unasked_moves_back(&self) -> Vec<String> {
        let (states, requests) = (self.states.lock().unwrap(), self.requests.lock().unwrap());
        let is_unasked = |pair: &&[State]| {
            let ((revision, before), (_, after)) = (&pair[0], &pair[1]);
            let is_unfinished = before["metadata"]["annotations"][PROGRESS].is_string();
            let may = |role| match role {
                Role::Rollback(to) => to == stamp(after),
                Role::Replica(release) => release == stamp(before) && is_unfinished,
            };
            stamp(after) < stamp(before)
                && !requests.iter().any(|it| it.revision == *revision && it.stamp == stamp(after) && may(it.by))
        };
        let describe = |it: &[State]| format!("from {} to {} at {}", stamp(&it[0].1), stamp(&it[1].1), it[1].0);
        states.windows(2).filter(is_unasked).map(describe).collect()
    }
}

fn outline(crd: &Value) -> String {
    let annotations = &crd["metadata"]["annotations"];
    let probe = if annotations["crd-bootstrap/probe"].is_string() { ", probed" } else { "" };
    let reached = checkpoint(crd)["reached"].as_str().map(|it| format!(", {it}")).unwrap_or_default();
    format!("release {}, {}, stored {}{probe}{reached}", stamp(crd), layout(crd), crd["status"]["storedVersions"])
}
