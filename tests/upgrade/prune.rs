//! `prune`, and orphans in `status`.

use serde_json::json;

use crate::support::*;

/// Release 1.0.0 has widgets and gadgets. Later ones have only gadgets.
fn with_orphan() -> Scene<'static> {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*"), &scene.gadgets("v1*")]).exits(0);
    scene
}

fn prune(scene: &Scene, version: &str) -> Cli {
    scene.release("prune", version, &[&scene.gadgets("v1*")]).arg(&scene.name)
}

#[test]
fn empty_leftover_of_an_earlier_release_is_deleted_and_a_second_run_has_nothing_to_do() {
    let scene = with_orphan();
    prune(&scene, "2.0.0").report().exits(0).does("pruned");
    assert!(!scene.api.has_crd(&scene.name));
    prune(&scene, "2.0.0").report().exits(0).does("unchanged");
}

#[test]
fn orphan_with_objects_is_counted_by_status_and_not_deleted() {
    let scene = with_orphan();
    ["a", "b"].iter().for_each(|name| drop(scene.put("v1", name, &json!({}))));

    let status = scene.release("status", "2.0.0", &[&scene.gadgets("v1*")]).report().exits(0).does("update orphan");
    assert_eq!(status.crds()[1]["objectCount"], 2);
    prune(&scene, "2.0.0").report().refuses("not-prunable").says("default/a");
    assert_eq!(scene.stored().len(), 2);
}

#[test]
fn anything_that_is_not_provably_an_old_leftover_is_refused() {
    let scene = with_orphan();
    for version in ["1.0.0", "0.9.0", ""] {
        prune(&scene, version).report().refuses("not-prunable");
    }
    scene
        .release("prune", "2.0.0", &[&scene.widgets("v1*")])
        .arg(&scene.name)
        .report()
        .refuses("not-prunable")
        .says("in this bundle");
    let other_bundle = scene.cluster.cli("prune --bundle-name other --bundle-version 2.0.0").arg(&scene.name);
    other_bundle.report().refuses("not-prunable").says("label");
    prune(&scene, "2.0.0").arg(scene.gadgets("v1*").name()).report().does("refused held");

    scene.apply("1.1.0", &[&scene.widgets("v1*-")]).exits(0);
    prune(&scene, "2.0.0").report().refuses("not-prunable").says("cannot be counted");
    assert!(scene.api.has_crd(&scene.name));
}

#[test]
fn crd_that_a_newer_release_takes_back_before_the_delete_survives() {
    let scene: &Scene = Box::leak(Box::new(with_orphan()));
    let proxy = scene.proxy();
    proxy.before(|request| request.method == "DELETE", || scene.apply("3.0.0", &[&scene.widgets("v1*")]).exits(0));

    prune(scene, "2.0.0").kubeconfig(&proxy.kubeconfig).report().refuses("not-prunable");

    assert_eq!(scene.live()["metadata"]["deletionTimestamp"], serde_json::Value::Null);
}
