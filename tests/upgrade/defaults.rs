//! Defaults that change, go, or come with a new storage version.

use serde_json::{Value, json};

use super::{empty_write, spec_of, webhooks::definition, with_printed_roles};
use crate::support::*;

fn with_policy(scene: &Scene, default: Option<&str>) -> Crd {
    let schema = default.map_or(json!({"type": "string"}), |default| json!({"type": "string", "default": default}));
    scene.widgets("v1*").property(None, "policy", &schema)
}

/// `old` shows the default of release 1.1.0, and has never stored it.
fn seed_unstored_default(scene: &Scene, installed: &Crd) {
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    scene.put("v1", "old", &json!({"size": 1}));
    scene.apply("1.1.0", &[installed]).exits(0);
    assert_eq!(
        (&spec_of(scene, "v1", "old")["policy"], &scene.stored()[0]["spec"]["policy"]),
        (&json!("Retain"), &Value::Null)
    );
}

#[test]
fn default_that_an_object_never_stored_is_not_changed_under_it_and_migrate_stores_it() {
    let scene = Scene::new();
    seed_unstored_default(&scene, &with_policy(&scene, Some("Retain")));
    let (installed, next) = (definition(&scene), with_policy(&scene, Some("Delete")));
    let (user, proxy) = (with_printed_roles(&scene, &next, ""), scene.proxy());

    scene.release("plan", "2.0.0", &[&next]).report().exits(0).says("may never have stored");
    let outcome = scene.release("apply", "2.0.0", &[&next]).kubeconfig(&user).report();
    outcome.refuses("default-changed").says("--migrate").says("default/old");
    scene.release("apply", "2.0.0", &[&next]).kubeconfig(&proxy.kubeconfig).report().refuses("default-changed");

    assert_eq!(definition(&scene), installed);
    assert_eq!(proxy.count(|it| it.is_write() && it.body.contains("Delete")), 0, "no client may ever see it");
    wait_until("the old default", || spec_of(&scene, "v1", "old")["policy"] == "Retain");

    scene.release("apply --migrate", "2.0.0", &[&next]).report().exits(0);
    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1, "policy": "Retain"}));
    assert!(!scene.stored()[0].to_string().contains("crd-bootstrap"), "we own nothing");
    assert_eq!(scene.put("v1", "new", &json!({}))["spec"]["policy"], "Delete");
}

#[test]
fn default_that_every_object_has_stored_changes_quietly() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&with_policy(&scene, Some("Retain"))]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    let next = with_policy(&scene, Some("Delete"));
    scene.release("plan", "2.0.0", &[&next]).run().exits(0).never_says("default/a");
    // From now on only the server knows that the object was written under that default.
    scene.api.merge(&crd_path(&scene.name), "user", &json!({"metadata": {"labels": {"team": "a"}}}));

    scene.release("apply", "2.0.0", &[&next]).run().exits(0).never_says("default/a");

    assert_eq!(spec_of(&scene, "v1", "a")["policy"], "Retain");
}

#[test]
fn default_is_not_removed_under_a_rule_that_needs_it() {
    let scene = Scene::new();
    let rules = "spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations";
    let [installed, next] =
        [Some("Retain"), None].map(|it| with_policy(&scene, it).set(rules, json!([{"rule": "self.policy != ''"}])));
    seed_unstored_default(&scene, &installed);
    let before = definition(&scene);

    scene.apply("2.0.0", &[&next]).refuses("default-changed unwritable-objects").says("--migrate");
    scene.release("apply --allow default-changed", "2.0.0", &[&next]).report().refuses("unwritable-objects");

    assert_eq!(definition(&scene), before);
    scene.release("apply --migrate", "2.0.0", &[&next]).report().exits(0);
    assert_eq!(empty_write(&scene, "v1", "old"), 200);
}

#[test]
fn default_that_a_version_in_managed_fields_lacks_needs_a_migration() {
    let scene = Scene::new();
    let case = |file: &str| format!("ssa-old-version-entries/{file}.yaml");
    scene.run_case("apply", "1.0.0", &case("before")).exits(0);
    let thing = scene.api.apply_file("owner", &scene.case(&case("objects"))).remove(0);
    scene.api.merge(&scene.api.path_of(&thing), "operator", &json!({"metadata": {"finalizers": ["example.com/a"]}}));

    for command in ["plan", "apply"] {
        scene
            .run_case(command, "2.0.0", &case("after"))
            .refuses("stale-managed-fields")
            .says("--migrate")
            .says(".spec.mode");
    }
    scene.run_case("apply --migrate", "2.0.0", &case("after")).exits(0);

    for _ in 0..2 {
        let applied = scene.api.apply_file("owner", &scene.case(&case("objects-v1"))).remove(0);
        assert_eq!(applied["spec"], json!({"size": 2, "mode": "fast"}));
    }
}

#[test]
fn entries_are_repaired_also_when_storage_stays() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    scene.put("v1beta1", "a", &json!({"size": 1}));
    let next = scene.widgets("v1beta1 v1*").property(Some("v1"), "mode", &json!({"type": "string", "default": "fast"}));

    scene.apply("2.0.0", &[&next]).refuses("stale-managed-fields");
    scene.release("apply --migrate", "2.0.0", &[&next]).report().exits(0);

    assert_eq!(scene.api.apply("other", &scene.widget("v1", "a", &json!({"size": 2})))["spec"]["size"], 2);
}
