//! Conversion by a real webhook, up and down.

use serde_json::{Value, json};

use super::seed;
use crate::support::*;

/// Widgets whose `.spec.size` is called `.spec.bulk` after v1alpha1.
fn renamed(scene: &Scene, versions: &str) -> Crd {
    let mut crd = scene.widgets(versions);
    for version in crd.0["spec"]["versions"].as_array_mut().unwrap().iter_mut().filter(|it| it["name"] != "v1alpha1") {
        version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] = json!({"bulk": {"type": "integer"}});
    }
    crd
}

pub fn converted(scene: &Scene, versions: &str, webhook: &Webhook) -> Crd {
    renamed(scene, versions).set("spec/conversion", webhook.conversion())
}

pub fn definition(scene: &Scene) -> [Value; 3] {
    let live = scene.live();
    [live["spec"].clone(), live["metadata"]["annotations"].clone(), live["status"]["storedVersions"].clone()]
}

#[test]
fn storage_does_not_move_while_the_webhook_is_down_and_objects_stay_usable() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "webhook-down/before.yaml").exits(0);
    scene.api.apply_file("owner", &scene.case("webhook-down/objects.yaml"));
    let (before, after) = (definition(&scene), scene.case("webhook-down/after.yaml"));
    std::fs::write(&after, std::fs::read_to_string(&after).unwrap().replace("28050", &free_port().to_string()))
        .unwrap();
    let proxy = scene.proxy();

    scene
        .cli("plan --strict --allow new-version-as-storage", "2.0.0")
        .from(&after)
        .kubeconfig(&proxy.kubeconfig)
        .report()
        .exits(0)
        .says("still to be made");
    assert_eq!(proxy.count(Request::is_write), 0);
    scene
        .cli("apply", "2.0.0")
        .from(&after)
        .from(scene.file(&[&scene.gadgets("v1*")]))
        .report()
        .refuses("webhook-unreachable")
        .does("held refused");

    assert_eq!(definition(&scene), before);
    assert!(!scene.api.has_crd(&scene.gadgets("v1*").name()));
    assert_eq!(scene.put("v1alpha1", "a", &json!({"size": 2}))["spec"]["size"], 2);
    scene.run_case("apply", "1.0.0", "webhook-down/before.yaml").exits(0).does("unchanged");
    scene.cli("apply --allow webhook-unreachable", "2.0.0").from(&after).report().exits(0).does("update");
}

#[test]
fn webhook_is_not_waited_for_when_there_is_nothing_to_convert() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    webhook.set_up(false);
    seed(&scene, 0);
    scene.apply("2.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]).exits(0).does("update");
}

#[test]
fn renamed_field_is_carried_up_and_down_by_the_webhook() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    seed(&scene, 3);
    scene.apply("2.0.0", &[&renamed(&scene, "v1alpha1 v1*")]).refuses("data-loss");

    scene.release("apply --migrate", "2.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]).report().exits(0);
    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[2]["spec"]), ("v1", &json!({"bulk": 2})));

    let roll_back = "apply --migrate --allow downgrade,storage-downgrade";
    scene.release(roll_back, "1.0.0", &[&scene.widgets("v1alpha1*")]).report().exits(0);
    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[2]["spec"]), ("v1alpha1", &json!({"size": 2})));
    assert_eq!(scene.live()["spec"]["conversion"], json!({"strategy": "None"}));
    assert_eq!(scene.put("v1alpha1", "w2", &json!({"size": 5}))["spec"]["size"], 5);
}

#[test]
fn live_webhook_converts_the_objects_for_a_release_that_no_longer_mentions_it() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&converted(&scene, "v1alpha1* v1", &webhook)]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 7}));
    let migrate = || scene.release("apply --migrate", "2.0.0", &[&renamed(&scene, "v1*")]).report();

    webhook.set_up(false);
    let generation = scene.live()["metadata"]["generation"].clone();
    migrate().refuses("webhook-unreachable");
    assert_eq!(
        scene.live()["metadata"]["generation"],
        generation,
        "a version that is served is probed by reading alone"
    );

    webhook.set_up(true);
    migrate().exits(0);
    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]), ("v1", &json!({"bulk": 7})));
}

#[test]
fn switching_the_webhook_off_is_refused_while_objects_depend_on_it() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]).exits(0);
    scene.put("v1", "a", &json!({"bulk": 7}));
    let none = renamed(&scene, "v1alpha1 v1*").set("spec/conversion", json!({"strategy": "None"}));

    scene.apply("2.0.0", &[&none]).refuses("conversion-removed").says("default/a");
    scene.release("apply --allow conversion-removed", "2.0.0", &[&none]).report().exits(0).does("update");
}

#[test]
fn behind_a_webhook_each_version_is_compared_with_itself() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&converted(&scene, "v1alpha1* v1", &webhook)]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 7}));

    let without_bulk = scene.widgets("v1alpha1 v1*").set("spec/conversion", webhook.conversion());
    scene.apply("2.0.0", &[&without_bulk]).refuses("data-loss").says("v1 drops .spec.bulk");
    scene.apply("2.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]).exits(0).warns("");
}

#[test]
fn migration_does_not_wipe_managed_fields_while_the_webhook_is_down() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&converted(&scene, "v1alpha1* v1", &webhook)]).exits(0);
    let next = converted(&scene, "v1alpha1 v1*", &webhook);
    scene.apply("2.0.0", &[&next]).exits(0);
    let mut sizes = 0..;
    wait_until("an object stored in v1", || {
        scene.put("v1alpha1", "a", &json!({"size": sizes.next()}));
        scene.versions_in_etcd() == "v1"
    });
    let before = scene.stored();
    webhook.set_up(false);

    scene.release("migrate", "2.0.0", &[&next]).run().exits(1).says("Start the webhook");

    assert_eq!(scene.stored(), before);
}
