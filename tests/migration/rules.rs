//! Objects that the new version's rules, or etcd's size limit, would not take.

use serde_json::{Map, Value, json};

use super::{webhooks::*, widgets::*};
use crate::support::*;

/// It fails for an object with no zone, and ratcheting does not excuse a rule that uses `oldSelf`.
const RULE: &str = "self.zone == oldSelf.zone";

fn seed_cel_case(scene: &Scene) {
    scene.run_case("apply", "1.0.0", "migrate-cel/before.yaml").exits(0);
    scene.api.apply_file("owner", &scene.case("migrate-cel/objects.yaml"));
}

#[test]
fn object_that_fails_the_new_versions_rule_is_refused_with_the_old_version_still_served() {
    let scene = Scene::new();
    seed_cel_case(&scene);
    let before = (definition(&scene), scene.stored());

    let outcome = scene.run_case("apply --migrate", "2.0.0", "migrate-cel/after.yaml");

    assert_served(&scene, "v1beta1");
    outcome.refuses("unwritable-objects").says("default/one").says(RULE).never_says("this again");
    assert_eq!((definition(&scene), scene.stored()), before);

    scene.put("v1beta1", "one", &json!({"size": 1, "zone": "north"}));
    scene.run_case("apply --migrate", "2.0.0", "migrate-cel/after.yaml").exits(0);
    assert_migrated(&scene);
}

#[test]
fn allowing_unwritable_objects_moves_them_through_the_old_version() {
    let scene = Scene::new();
    seed_cel_case(&scene);

    scene.run_case("apply --migrate --allow unwritable-objects", "2.0.0", "migrate-cel/after.yaml").exits(0);

    assert_migrated(&scene);
    let one = in_etcd(&scene, "one");
    assert_eq!(one["spec"], json!({"size": 1}));
    assert!(owns(&one, "owner", "size"), "{one}");
}

fn assert_judged_by_the_final_rules(conversion: &Value) {
    let scene = Scene::new();
    let widgets = |versions| coloured(&scene, versions).field("zone").set("spec/conversion", conversion.clone());
    seed_with(&scene, &widgets("v1alpha1* v1"), "v1alpha1", 1);
    scene.put("v1alpha1", "zoned", &json!({"zone": "north"}));
    let rules = "spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations";
    let tightened = widgets("v1*").set(rules, json!([{"rule": RULE}]));
    let migrate = || scene.release("apply --migrate", "2.0.0", &[&tightened]).report();
    let before = (definition(&scene), scene.stored());

    let outcome = migrate();

    assert_served(&scene, "v1alpha1");
    let outcome = outcome.refuses("unwritable-objects").says(RULE).never_says(COLOUR);
    assert_eq!(outcome.finding("unwritable-objects")["objects"], json!(["default/w0"]));
    assert_eq!((definition(&scene), scene.stored()), before);

    scene.put("v1alpha1", "w0", &json!({"size": 0, "colour": COLOUR, "zone": "south"}));
    migrate().exits(0);
    assert_migrated(&scene);
    assert_intact(&scene, 1);
}

#[test]
fn served_version_that_the_release_tightens_is_judged_by_its_final_rules() {
    assert_judged_by_the_final_rules(&json!({"strategy": "None"}));
}

#[test]
fn served_version_that_the_release_tightens_is_judged_by_its_final_rules_behind_a_webhook() {
    let webhook = converting(|_| {});
    assert_judged_by_the_final_rules(&webhook.conversion());
}

#[test]
fn object_that_would_grow_past_etcds_limit_is_refused_and_keeps_its_managed_fields() {
    const ETCD_LIMIT: usize = 3 << 19;
    let scene = Scene::new();
    let tags = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let widgets = |versions| coloured(&scene, versions).field("padding").property(None, "tags", &tags);
    seed_with(&scene, &widgets("v1alpha1*"), "v1alpha1", 1);
    // 60 KB of managedFields, so that dropping them makes room for the default below.
    let tags: Map<String, Value> = (0..1000).map(|number| (format!("{number:052}"), "".into())).collect();
    let put = |padding: usize| scene.put("v1alpha1", "big", &json!({"tags": tags, "padding": "x".repeat(padding)}));
    put(0);
    put(ETCD_LIMIT - 10_000 - in_etcd(&scene, "big").to_string().len());
    assert!(owns(&in_etcd(&scene, "big"), "owner", "tags"));
    let grown = widgets("v1*").property(None, "licence", &json!({"type": "string", "default": "y".repeat(30_000)}));
    let before = definition(&scene);

    let outcome = scene.release("apply --migrate", "2.0.0", &[&grown]).report();

    assert!(owns(&in_etcd(&scene, "big"), "owner", "tags"), "its managedFields are gone");
    let outcome = outcome.refuses("unwritable-objects");
    assert_eq!(outcome.finding("unwritable-objects")["objects"], json!(["default/big"]));
    assert_eq!((scene.versions_in_etcd().as_str(), definition(&scene)), ("v1alpha1", before));
}
