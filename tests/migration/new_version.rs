//! A next storage version whose fields, types, rules or defaults differ from those in the cluster.

use serde_json::{Value, json};

use super::{webhooks::*, widgets::*};
use crate::support::*;

/// Migrates to a v1 with the new `.spec.note`, which a client sets through v1 in mid-rehearsal.
fn migrate_with_eager_client(scene: &'static Scene<'static>) -> Outcome {
    let proxy = scene.proxy();
    let is_rehearsal = |request: &Request| request.is_dry_run() && request.path.contains("/v1/namespaces/");
    proxy.before(is_rehearsal, move || scene.put("v1", "eager", &json!({"note": "precious"})));
    let release = coloured(scene, "v1*").field("note");
    scene.release("apply --migrate", "2.0.0", &[&release]).kubeconfig(&proxy.kubeconfig).report()
}

#[test]
fn new_field_that_a_client_sets_during_the_rehearsal_is_kept() {
    for versions in ["v1alpha1*", "v1alpha1* v1"] {
        let scene = lasting_scene();
        seed_with(scene, &coloured(scene, versions), "v1alpha1", 2);

        migrate_with_eager_client(scene).exits(0);

        assert_eq!(in_etcd(scene, "eager")["spec"]["note"], "precious");
        assert_migrated(scene);
    }
}

#[test]
fn new_field_that_a_client_sets_during_a_rehearsal_which_refuses_is_kept() {
    let scene = lasting_scene();
    seed(scene, 2);
    freeze_by_policy(scene);

    migrate_with_eager_client(scene).refuses("unwritable-objects");

    assert!(live_field(scene, "v1alpha1", "note").is_object(), "the note is hidden");
    let label = json!({"metadata": {"labels": {"touched": "yes"}}});
    scene.api.merge(&(scene.widgets_path("v1alpha1") + "/eager"), "client", &label);
    assert_eq!(in_etcd(scene, "eager")["spec"]["note"], "precious");
}

/// Migrates two widgets to a v1 that was served with the schemas `old` for `.spec.<field>`, in v1alpha1 and v1.
fn migrate_field(field: &str, old: [Value; 2], new: Option<Value>) -> Value {
    let scene = Scene::new();
    let with = |crd: Crd, version, schema: &Value| match schema {
        Value::Null => crd,
        schema => crd.property(Some(version), field, schema),
    };
    let before = with(with(coloured(&scene, "v1alpha1* v1"), "v1alpha1", &old[0]), "v1", &old[1]);
    seed_with(&scene, &before, "v1alpha1", 2);
    let release = with(coloured(&scene, "v1*"), "v1", &new.unwrap_or_default());

    scene.release("apply --migrate", "2.0.0", &[&release]).report().exits(0);

    assert_migrated(&scene);
    assert_intact(&scene, 2);
    scene.api.get(&(scene.widgets_path("v1") + "/w1"))["spec"][field].clone()
}

#[test]
fn objects_move_under_the_final_type_and_rules_of_a_version_that_was_served_with_others() {
    assert_eq!(migrate_field("size", [Value::Null, json!({"type": "string"})], None), 1);
    let frozen = json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self > oldSelf"}]});
    assert_eq!(migrate_field("size", [Value::Null, frozen], None), 1);
}

#[test]
fn objects_get_the_final_default_and_a_dropped_default_is_no_loss() {
    let default = |value: &str| json!({"type": "string", "default": value});
    assert_eq!(migrate_field("mode", [Value::Null, default("old")], Some(default("new"))), "new");
    assert_eq!(migrate_field("mode", [default("go"), default("c")], None), Value::Null);
}
