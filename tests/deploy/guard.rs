//! The admission policy that stops CRDs from being deleted.

use serde_json::{Value, json};

use super::printed::Printed;
use crate::support::*;

const CONFIRM: &str = "crd-bootstrap/confirm-delete";
const LABEL: &str = "crd-bootstrap/bundle";

/// Widgets at 1.0.0, with the guard in force.
fn guarded() -> Scene<'static> {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*");
    scene.apply("1.0.0", &[&widgets]).exits(0);
    Printed::by(scene.release("manifests guard", "1.0.0", &[&widgets])).apply(scene.api);
    wait_until("the guard", || delete(&scene, &scene.name, "?dryRun=All").0 != 200);
    scene
}

fn delete(scene: &Scene, name: &str, query: &str) -> (u16, Value) {
    scene.api.call("DELETE", &(crd_path(name) + query), "", None)
}

fn edit(scene: &Scene, metadata: &Value) -> (u16, Value) {
    let patch = json!({"metadata": metadata});
    scene.api.call("PATCH", &crd_path(&scene.name), "application/merge-patch+json", Some(&patch))
}

#[track_caller]
fn assert_denied(scene: &Scene, (code, answer): (u16, Value)) {
    let advice = format!("kubectl annotate crd {0} {CONFIRM}={0}", scene.name);
    assert!(code == 422 && answer["message"].as_str().unwrap().contains(&advice), "{code} {answer}");
}

#[test]
fn even_an_administrator_deletes_only_after_confirming_by_name() {
    let scene = guarded();
    scene.put("v1", "blue", &json!({"size": 1}));

    assert_denied(&scene, delete(&scene, &scene.name, ""));
    let all = format!("{}?labelSelector={LABEL}={}", crd_path("").trim_end_matches('/'), scene.bundle);
    assert_denied(&scene, scene.api.call("DELETE", &all, "", None));
    assert_eq!(edit(&scene, &json!({"annotations": {CONFIRM: "true"}})).0, 200);
    assert_denied(&scene, delete(&scene, &scene.name, ""));
    assert_eq!(scene.stored().len(), 1);

    assert_eq!(edit(&scene, &json!({"annotations": {CONFIRM: scene.name}})).0, 200);
    scene.api.remove_crd(&scene.name);
}

#[test]
fn label_stays_until_an_earlier_request_has_confirmed() {
    let scene = guarded();

    assert_denied(&scene, edit(&scene, &json!({"labels": {LABEL: null}})));
    assert_denied(&scene, edit(&scene, &json!({"labels": null, "annotations": null})));
    assert_denied(&scene, edit(&scene, &json!({"labels": {LABEL: "another"}})));
    assert_denied(&scene, edit(&scene, &json!({"labels": {LABEL: null}, "annotations": {CONFIRM: scene.name}})));
    let (status, unlabel) = (crd_path(&scene.name) + "/status", json!({"metadata": {"labels": {LABEL: null}}}));
    assert_denied(&scene, scene.api.call("PATCH", &status, "application/merge-patch+json", Some(&unlabel)));
    assert_eq!(scene.live()["metadata"]["labels"][LABEL], *scene.bundle);

    assert_eq!(edit(&scene, &json!({"annotations": {CONFIRM: scene.name}})).0, 200);
    assert_eq!(edit(&scene, &json!({"labels": {LABEL: null}})).0, 200);
}

#[test]
fn crds_of_others_are_not_guarded() {
    let scene = guarded();
    let gadgets = scene.gadgets("v1*");
    for labels in [json!({}), json!({LABEL: "another"})] {
        scene.api.install("test", &gadgets.clone().set("metadata/labels", labels).0);

        assert_eq!(delete(&scene, &gadgets.name(), "?dryRun=All").0, 200);
    }
}

#[test]
fn installer_adopts_upgrades_and_migrates_under_the_guard() {
    let scene = guarded();
    scene.put("v1", "blue", &json!({"size": 1}));
    let gadgets = scene.gadgets("v1*");
    scene.api.install("helm", &gadgets.clone().set("spec/names/shortNames", json!(["gg"])).0);

    scene
        .release("apply --migrate", "2.0.0", &[&gadgets, &scene.widgets("v2*")])
        .report()
        .exits(0)
        .does("update update");

    assert_eq!(scene.versions_in_etcd(), "v2");
    assert_eq!(delete(&scene, &gadgets.name(), "").0, 422);
}

#[test]
fn another_bundle_takes_a_crd_over_only_once_that_is_confirmed() {
    let (scene, heir) = (guarded(), Scene::new());
    let take_over = || heir.release("apply --allow foreign-bundle", "1.0.0", &[&scene.widgets("v1*")]).report();

    take_over().refuses("server-rejected").says(&format!("{CONFIRM}={}", scene.name));
    edit(&scene, &json!({"annotations": {CONFIRM: scene.name}}));

    take_over().exits(0).does("update");
}

#[test]
fn prune_confirms_for_itself_but_only_what_it_may_delete() {
    let scene = guarded();
    let prune = || scene.release(&format!("prune {}", scene.name), "2.0.0", &[&scene.gadgets("v1*")]).report();
    let blue = scene.put("v1", "blue", &json!({"size": 1}));
    prune().exits(3);
    assert_denied(&scene, delete(&scene, &scene.name, ""));
    scene.api.delete(&scene.api.path_of(&blue));

    prune().exits(0).does("pruned");

    assert!(!scene.api.has_crd(&scene.name));
}
