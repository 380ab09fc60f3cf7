//! Who owns the defaults that a migration stores.

use serde_json::{Value, json};

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

/// Only v1 has the defaults, one of them inside an atomic list.
fn widgets(scene: &Scene, versions: &str) -> Crd {
    let (text, defaulted) = (json!({"type": "string"}), json!({"type": "string", "default": "a"}));
    let rows = |fields: Value| json!({"type": "array", "items": {"type": "object", "properties": fields}});
    let crd = scene.widgets(versions).property(None, "rows", &rows(json!({"name": text})));
    crd.property(Some("v1"), "mode", &defaulted).property(
        Some("v1"),
        "rows",
        &rows(json!({"name": text, "tint": defaulted})),
    )
}

fn seed_rows(scene: &Scene) {
    scene.apply("1.0.0", &[&widgets(scene, "v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "w", &json!({"rows": [{"name": "x"}]}));
}

#[track_caller]
fn assert_owner_alone(scene: &Scene) {
    let object = in_etcd(scene, "w");
    let managers: Vec<&Value> =
        object["metadata"]["managedFields"].as_array().unwrap().iter().map(|it| &it["manager"]).collect();
    assert_eq!(managers, ["owner"]);
    assert!(owns(&object, "owner", "rows"), "{object}");
    let widget = scene.widget("v1", "w", &json!({"mode": "b", "rows": [{"name": "x", "tint": "b"}]}));
    let path = scene.widgets_path("v1") + "/w?fieldManager=owner&dryRun=All";
    let (code, answer) = scene.api.call("PATCH", &path, "application/apply-patch+yaml", Some(&widget));
    assert_eq!((code, &answer["spec"]), (200, &widget["spec"]), "{answer}");
}

#[test]
fn stored_default_belongs_to_nobody_also_after_a_kill_between_the_two_writes() {
    let scene = Scene::new();
    seed_rows(&scene);
    let (proxy, migrate) = (scene.proxy(), || scene.release("apply --migrate", "2.0.0", &[&widgets(&scene, "v1*")]));
    proxy.once(after(1, is_rewrite), || Some(Fault::Hang));
    let mut process = start(&scene, migrate().kubeconfig(&proxy.kubeconfig));
    wait_until("the second write", || proxy.count(is_rewrite) == 2);
    process.kill();
    assert_owner_alone(&scene);

    migrate().report().exits(0);

    assert_migrated(&scene);
    assert_eq!(in_etcd(&scene, "w")["spec"], json!({"mode": "a", "rows": [{"name": "x", "tint": "a"}]}));
    assert_owner_alone(&scene);
}

#[test]
fn default_stored_behind_a_webhook_takes_one_write_and_belongs_to_nobody() {
    let (scene, webhook) = (Scene::new(), converting(|_| {}));
    let release = |versions| widgets(&scene, versions).set("spec/conversion", webhook.conversion());
    scene.apply("1.0.0", &[&release("v1alpha1* v1")]).exits(0);
    scene.put("v1", "w", &json!({"rows": [{"name": "x"}]}));
    let proxy = scene.proxy();

    let migrate = scene.release("apply --migrate", "2.0.0", &[&release("v1alpha1 v1*")]);
    migrate.kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_eq!((scene.versions_in_etcd().as_str(), proxy.count(is_rewrite)), ("v1", 1));
    assert_owner_alone(&scene);
}

#[test]
fn migrate_gives_up_the_default_that_an_earlier_release_took() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&widgets(&scene, "v1*")]).exits(0);
    scene.put("v1", "w", &json!({"rows": [{"name": "x"}]}));
    scene.api.merge(&(scene.widgets_path("v1") + "/w"), "crd-bootstrap", &json!({"spec": {"mode": "c"}}));

    scene.release("migrate", "1.0.0", &[&widgets(&scene, "v1*")]).report().exits(0);

    assert_eq!(in_etcd(&scene, "w")["spec"]["mode"], "c");
    assert_owner_alone(&scene);
}
