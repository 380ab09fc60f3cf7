//! Old versions in `storedVersions` and in managedFields.

use serde_json::json;

use super::*;

#[test]
fn stale_stored_version_is_a_warning_that_migrate_mends() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1* v1"));
    scene.put("v1", "blue", &json!({"size": 1}));
    install(&scene, &scene.widgets("v1beta1 v1*"));

    let finding = finds(&scene, 0, "stale-stored-versions");
    doctor(&scene, "--strict").report().refuses("stale-stored-versions");
    doctor(&scene, "--strict --allow stale-stored-versions").run().exits(0).says("allowed stale-stored-versions");
    assert_eq!(finding["objects"], json!(["default/blue"]));
    mend(&scene, &finding, &[]);

    assert_eq!(scene.versions_in_etcd(), "v1");
    is_quiet(&scene);
}

#[test]
fn stored_versions_that_were_trimmed_by_hand_are_not_believed() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1* v1"));
    scene.put("v1", "blue", &json!({"size": 1}));
    install(&scene, &scene.widgets("v1beta1 v1*"));
    trim(&scene, "kubectl-patch", &["v1"]);

    let finding = finds(&scene, 0, "stale-stored-versions");
    assert!(finding["message"].as_str().unwrap().contains("kubectl-patch has trimmed"), "{finding}");
    mend(&scene, &finding, &[]);

    assert_eq!(scene.versions_in_etcd(), "v1");
    is_quiet(&scene);
}

#[test]
fn version_that_was_trimmed_and_is_unserved_may_hide_values_so_nothing_is_rewritten() {
    for manager in ["kubectl-patch", "some-operator"] {
        let scene = Scene::new();
        let widgets = |versions| scene.widgets(versions).property(Some("v1beta1"), "tint", &json!({"type": "string"}));
        install(&scene, &widgets("v1beta1* v1"));
        scene.put("v1beta1", "blue", &json!({"tint": "blue"}));
        install(&scene, &widgets("v1beta1- v1*"));
        trim(&scene, manager, &["v1"]);

        let outcome = scene.cluster.cli("migrate").arg(&scene.name).report();

        assert_eq!(specs(&scene), [json!({"tint": "blue"})], "{manager}");
        outcome.refuses("unverified");
        let fix = doctor(&scene, "").report().finding("stale-managed-fields")["fix"].to_string();
        assert!(fix.starts_with("\"kubectl patch crd"), "{fix}");
    }
}

#[test]
fn unserved_stored_version_behind_a_webhook_is_served_while_its_objects_move() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let widgets = |versions| {
        let bulk = json!({"type": "integer"});
        scene.widgets(versions).property(Some("v1"), "bulk", &bulk).set("spec/conversion", webhook.conversion())
    };
    install(&scene, &widgets("v1alpha1* v1"));
    scene.put("v1", "blue", &json!({"bulk": 1}));
    install(&scene, &widgets("v1alpha1- v1*"));

    let mut finding = finds(&scene, 0, "stale-stored-versions webhook-unreachable");
    finding["fix"] = finding["fix"].as_str().unwrap().replace(" migrate ", " migrate --drain-time 1s ").into();
    mend(&scene, &finding, &[]);

    assert_eq!((scene.versions_in_etcd(), specs(&scene)), ("v1".into(), vec![json!({"bulk": 1})]));
    assert_eq!(scene.live()["spec"]["versions"][0]["served"], false);
    is_quiet(&scene);
}

#[test]
fn managed_fields_that_name_a_version_which_is_gone_are_broken_and_an_unserved_one_a_warning() {
    for (versions, code) in [("v1*", 3), ("v1beta1- v1*", 0)] {
        let scene = Scene::new();
        install(&scene, &scene.widgets("v1beta1 v1*"));
        scene.put("v1beta1", "blue", &json!({"size": 1}));
        scene.put("v1", "red", &json!({"size": 2}));
        install(&scene, &scene.widgets(versions));
        let apply = || scene.api.try_apply("other", &scene.widget("v1", "blue", &json!({}))).0;
        assert_eq!(apply(), if code == 3 { 500 } else { 200 });

        let finding = finds(&scene, code, "stale-managed-fields");
        assert_eq!(finding["objects"], json!(["default/blue"]));
        mend(&scene, &finding, &[]);

        let entries = scene.stored()[0]["metadata"]["managedFields"].as_array().unwrap().clone();
        assert!(entries.iter().any(|entry| entry["manager"] == "owner" && entry["fieldsV1"]["f:spec"].is_object()));
        assert_eq!(apply(), 200);
        is_quiet(&scene);
    }
}

#[test]
fn object_that_the_server_cannot_decode_makes_its_crd_broken() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*"));
    let mut foreign = scene.put("v1", "blue", &json!({"size": 1}));
    foreign["apiVersion"] = "other.example.com/v1".into();
    scene.cluster.store(&format!("{}/widgets/default/blue", scene.group), &foreign);

    finds(&scene, 3, "unreadable-objects");
}
