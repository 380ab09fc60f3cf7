//! `run` against a rival whose older CRD prunes fields of the installed release.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::widgets::*;
use crate::support::*;

/// Runs the release whose widgets have a colour, with three of them stored.
fn controller(scene: &Scene) -> Replica {
    let release = coloured(scene, "v1*");
    seed_with(scene, &release, "v1", 3);
    let run = scene.release("run --leader-elect=false", "1.0.0", &[&release]);
    let replica = Replica::start(run, &scene.cluster.scratch_file("replica.log"));
    replica.wait_until_ready();
    replica
}

/// Applies a CRD with `.spec.legacy` and no colour, and an object that uses it, before the controller can react.
fn overwrite(scene: &Scene, replica: &mut Replica, versions: &str, through: &str) {
    replica.signal(Signal::STOP);
    scene.api.apply("old-operator", &scene.widgets(versions).field("legacy").0);
    let old = scene.widget(through, "old", &json!({"legacy": "heirloom"}));
    wait_until("the rival's object", || scene.api.try_apply("old-operator", &old).1["spec"]["legacy"] == "heirloom");
    replica.signal(Signal::CONT);
}

fn events(scene: &Scene, reason: &str) -> Vec<Value> {
    scene.api.items(&format!("/api/v1/events?fieldSelector=involvedObject.name={},reason={reason}", scene.name))
}

fn is_repaired(scene: &Scene) -> bool {
    live_field(scene, "v1", "colour").is_object()
}

#[track_caller]
fn assert_repaired_with_a_warning(scene: &Scene) {
    wait_until("a verdict", || is_repaired(scene) || !events(scene, "Refused").is_empty());
    assert!(is_repaired(scene), "{}", events(scene, "Refused")[0]["message"]);
    let event = wait_for("the Event", || events(scene, "Repaired").pop());
    let message = event["message"].as_str().unwrap();
    assert_eq!(event["type"], "Warning", "{message}");
    assert!(message.contains("may have been lost") && message.contains("legacy"), "{message}");
    assert!(!message.contains("heirloom"), "{message}");

    let path = scene.widgets_path("v1") + "/w0";
    wait_until("the colour to be readable", || scene.api.find(&path).is_some_and(|it| it["spec"] == spec_of(0)));
    scene.api.merge(&path, "editor", &json!({"metadata": {"labels": {"edited": "yes"}}}));
    assert_intact(scene, 3);
    assert_eq!(in_etcd(scene, "old")["spec"]["legacy"], "heirloom");
}

#[test]
fn repair_goes_ahead_though_it_hides_a_field_of_the_rivals_object() {
    let scene = Scene::new();
    let mut replica = controller(&scene);

    overwrite(&scene, &mut replica, "v1*", "v1");

    assert_repaired_with_a_warning(&scene);
    replica.wait_until_ready();
}

#[test]
fn repair_keeps_an_old_storage_version_that_the_rival_brought_back() {
    let scene = Scene::new();
    let mut replica = controller(&scene);

    overwrite(&scene, &mut replica, "v1alpha1* v1", "v1alpha1");

    // The version's removal is refused too, which may be told first.
    wait_until("the repair", || is_repaired(&scene));
    assert_repaired_with_a_warning(&scene);
    wait_until("the refusal", || {
        events(&scene, "Refused").iter().any(|it| it["message"].as_str().unwrap().contains("stored-version-removed"))
    });
    assert_eq!(in_etcd(&scene, "old")["apiVersion"], format!("{}/v1alpha1", scene.group));
    assert!(live_version(&scene, "v1alpha1").is_object());
    assert_served(&scene, "v1");
}

#[test]
fn repairs_are_not_paused_in_a_fight_with_a_schema_that_prunes() {
    let scene = Scene::new();
    let _replica = controller(&scene);
    let mut repairs = 0..12;

    // With pauses, these would outlast the test's patience.
    wait_until("twelve repairs", || {
        if !is_repaired(&scene) {
            return false;
        }
        repairs.next().map(|_| scene.api.apply("old-operator", &scene.widgets("v1*").0)).is_none()
    });

    assert_intact(&scene, 3);
}
