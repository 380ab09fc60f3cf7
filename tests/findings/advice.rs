//! Each test meets a refusal, does what it advises, and ends in a clean upgrade with the values in etcd.

use serde_json::{Value, json};

use super::{begin, object, rewrite, widgets, with};
use crate::support::*;

#[track_caller]
fn assert_clean(outcome: Outcome) {
    let findings = outcome.exits(0).does("update").findings();
    assert!(findings.iter().all(|it| it["objectCount"] == 0 && it["allowed"].is_null()), "{findings:?}");
}

fn text() -> Value {
    json!({"type": "string"})
}

#[test]
fn field_case_rename_goes_through_a_release_with_both_fields() {
    let scene = begin("field-case-rename");
    let upgrade = || scene.run_case("apply", "2.0.0", "field-case-rename/after.yaml");
    let refusal = upgrade().refuses("data-loss").says("It seems to be .spec.remoteUrl now").says("to moves:");
    assert_eq!(refusal.never_says("Remove it").finding("data-loss")["path"], ".spec.remoteURL");

    assert_clean(scene.apply("1.5.0", &[&widgets(&scene, object(json!({"remoteURL": text(), "remoteUrl": text()})))]));
    rewrite(&scene, "one", &json!({"remoteUrl": "https://example.com"}));

    assert_clean(upgrade());
    assert_eq!(scene.stored()[0]["spec"], json!({"remoteUrl": "https://example.com"}));
}

#[test]
fn dropped_field_that_is_required_is_first_made_optional_and_one_that_is_not_is_removed_once_replaced() {
    let scene = Scene::new();
    let optional = object(json!({"quorum": text(), "mode": text()}));
    scene.apply("1.0.0", &[&widgets(&scene, with(optional.clone(), json!({"required": ["quorum"]})))]).exits(0);
    scene.put("v1", "one", &json!({"quorum": "external"}));
    let upgrade = || scene.apply("2.0.0", &[&widgets(&scene, object(json!({"mode": text()})))]);
    upgrade().refuses("data-loss").says("a release in which it is optional").never_says("Remove it");

    assert_clean(scene.apply("1.5.0", &[&widgets(&scene, optional)]));
    upgrade().refuses("data-loss").says("what replaces it").says("once nothing needs it");
    rewrite(&scene, "one", &json!({"mode": "built-in"}));

    assert_clean(upgrade());
    assert_eq!(scene.stored()[0]["spec"], json!({"mode": "built-in"}));
}

#[test]
fn changed_type_is_rewritten_under_a_release_that_takes_both() {
    let scene = Scene::new();
    let sized = |size: Value| widgets(&scene, object(json!({"size": size})));
    scene.apply("1.0.0", &[&sized(json!({"type": "integer"}))]).exits(0);
    scene.put("v1", "one", &json!({"size": 1}));
    let upgrade = || scene.apply("2.0.0", &[&sized(text())]);
    upgrade().refuses("data-loss").says("would stay as they are").says("takes both types").never_says("vanish");

    assert_clean(scene.apply("1.5.0", &[&sized(json!({"x-kubernetes-preserve-unknown-fields": true}))]));
    upgrade().refuses("data-loss").says("Rewrite them in the new type first");
    rewrite(&scene, "one", &json!({"size": "1"}));

    assert_clean(upgrade());
    let stored = &scene.stored()[0];
    assert_eq!(
        (&stored["spec"]["size"], &stored["metadata"]["managedFields"][0]["manager"]),
        (&json!("1"), &json!("owner"))
    );
}

#[test]
fn required_field_is_set_first_or_just_after_or_under_a_release_between() {
    let scene = Scene::new();
    let requiring = |fields: Value, name: &str| widgets(&scene, with(object(fields), json!({"required": [name]})));
    scene.apply("1.0.0", &[&widgets(&scene, object(json!({"zone": text()})))]).exits(0);
    scene.put("v1", "one", &json!({}));

    let known = requiring(json!({"zone": text()}), "zone");
    let plan = scene
        .release("plan", "2.0.0", &[&known])
        .report()
        .warns("invalid-objects")
        .says("Set it in those objects first");
    assert_eq!(plan.finding("invalid-objects")["path"], ".spec.zone");
    rewrite(&scene, "one", &json!({"zone": "a"}));
    assert_clean(scene.apply("2.0.0", &[&known]));

    let new = requiring(json!({"zone": text(), "tier": text()}), "tier");
    scene.apply("3.0.0", &[&new]).exits(0).says("set it in those objects just after the upgrade");
    rewrite(&scene, "one", &json!({"zone": "a", "tier": "b"}));

    let optional = new.set("spec/versions/0/schema/openAPIV3Schema/properties/owner", text());
    let at_root = optional.clone().set("spec/versions/0/schema/openAPIV3Schema/required", json!(["owner"]));
    scene.apply("4.0.0", &[&at_root]).refuses("unwritable-objects").says("a release in which the field is optional");
    assert_clean(scene.apply("3.5.0", &[&optional]));
    let path = format!("{}/one", scene.widgets_path("v1"));
    wait_until("the new schema", || scene.api.merge(&path, "owner", &json!({"owner": "c"}))["owner"] == "c");
    assert_clean(scene.apply("4.0.0", &[&at_root]));
    assert_eq!(scene.stored()[0]["spec"], json!({"zone": "a", "tier": "b"}));
}

/// `.spec.size` in v1alpha1, and `.spec.bulk` in v1.
fn renamed(scene: &Scene, versions: &str) -> Crd {
    let last = versions.split(' ').count() - 1;
    let spec = object(json!({"bulk": {"type": "integer"}}));
    scene.widgets(versions).set(&format!("spec/versions/{last}/schema/openAPIV3Schema/properties/spec"), spec)
}

#[test]
fn release_that_skips_ahead_or_lacks_its_webhook_leads_to_the_one_that_converts() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "one", &json!({"size": 7}));
    let last = || scene.release("apply --migrate", "3.0.0", &[&renamed(&scene, "v1*")]).report();
    last().refuses("data-loss").says("Upgrade first to one that serves both");

    let between = renamed(&scene, "v1alpha1 v1*");
    scene
        .apply("2.0.0", &[&between])
        .refuses("data-loss")
        .says("these manifests seem to lack it")
        .says("kustomize build");
    assert_clean(scene.apply("2.0.0", &[&between.set("spec/conversion", webhook.conversion())]));

    last().exits(0).never_says("data-loss");
    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]), ("v1", &json!({"bulk": 7})));
}

#[test]
fn cel_freezes_objects_until_they_are_corrected() {
    let scene = begin("cel-freezes-objects");
    let upgrade = || scene.run_case("apply", "2.0.0", "cel-freezes-objects/after.yaml");
    let refusal = upgrade().refuses("unwritable-objects").says("self.zone == oldSelf.zone").says("Correct them first");
    assert_eq!(refusal.finding("unwritable-objects")["objects"], json!(["default/one"]));
    assert_eq!(scene.stamped_version(), "1.0.0");

    let path = format!("{}/one", scene.widgets_path("v1"));
    scene.api.merge(&path, "owner", &json!({"spec": {"zone": "b"}}));

    assert_clean(upgrade());
    scene.api.delete(&path);
    scene.api.merge(&path, "owner", &json!({"metadata": {"finalizers": null}}));
    assert_eq!(scene.stored().len(), 1);
}

#[test]
fn scope_change_counts_the_objects_and_goes_through_a_backup() {
    let scene = super::begin_in(Scene::apart(), "scope-change");
    let upgrade = || scene.run_case("apply", "2.0.0", "scope-change/after.yaml");
    let refusal =
        upgrade().refuses("server-rejected").says("1 object (default/one)").says("back them up").says("restore");
    assert_eq!(refusal.never_says("Correct the manifest").finding("server-rejected")["objectCount"], 1);

    let folder = tempfile::tempdir().unwrap();
    scene.cluster.cli("backup").arg(&scene.name).arg("--to").arg(folder.path()).run().exits(0);
    scene.api.remove_crd(&scene.name);
    upgrade().exits(0).does("create");
    scene.cluster.cli("restore --recreate").arg(folder.path()).run().exits(0);

    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1}));
}
