//! A rollback to a version that cannot hold a value is refused before any object is rewritten.

use std::thread;

use serde_json::json;

use super::{webhooks::*, widgets::*};
use crate::support::*;

/// `newer` and `older` are a release's versions, and those of them that have `.spec.extra`.
fn roll_back(newer: (&str, &str), older: (&str, &str), webhook: Option<&Webhook>) -> Result<(), String> {
    let scene = Scene::new();
    let release = |(versions, wide): (&str, &str)| {
        let add = |crd: Crd, version| crd.property(Some(version), "extra", &json!({"type": "string"}));
        let crd = wide.split_whitespace().fold(coloured(&scene, versions), add);
        webhook.into_iter().fold(crd, |crd, webhook| crd.set("spec/conversion", webhook.conversion()))
    };
    scene.apply("2.0.0", &[&release(newer)]).exits(0);
    scene.put("v1", "w0", &json!({"size": 0, "extra": "kept"}));
    let before = (scene.stored(), scene.live()["spec"].clone());

    let command = "apply --migrate --allow downgrade --allow storage-downgrade";
    let outcome = scene.release(command, "1.0.0", &[&release(older)]).report();

    let is_right = match older.1.contains("v1alpha1") && outcome.code == 0 {
        true => in_etcd(&scene, "w0")["spec"]["extra"] == "kept" && scene.versions_in_etcd() == "v1alpha1",
        false => outcome.code == 3 && (scene.stored(), scene.live()["spec"].clone()) == before,
    };
    is_right
        .then_some(())
        .ok_or_else(|| format!("{newer:?} to {older:?}, webhook {}: {}", webhook.is_some(), outcome.stdout))
}

#[test]
fn rollback_keeps_the_value_or_changes_nothing() {
    let webhook = converting(|_| {});
    let newer = [("v1*", "v1"), ("v1alpha1 v1*", "v1"), ("v1alpha1- v1*", "v1alpha1 v1")];
    let older = [("v1alpha1*", ""), ("v1alpha1* v1", "v1"), ("v1alpha1*", "v1alpha1")];
    let mut wrong = Vec::new();
    for newer in newer {
        thread::scope(|scope| {
            let cases = older.into_iter().flat_map(|older| [None, Some(&webhook)].map(|webhook| (older, webhook)));
            let runs: Vec<_> =
                cases.map(|(older, webhook)| scope.spawn(move || roll_back(newer, older, webhook))).collect();
            wrong.extend(runs.into_iter().filter_map(|run| run.join().unwrap().err()));
        });
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
