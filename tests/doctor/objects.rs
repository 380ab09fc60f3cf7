//! Objects that fail their schema, hold what another version lacks, or are written through a deprecated one.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::*;

/// Runs a finding's `kubectl edit`, with a sed script for the user.
fn edit(scene: &Scene, finding: &Value, script: &str) {
    let editor = scene.cluster.scratch_file("editor");
    fs::write(&editor, format!("#!/bin/sh\nsed -i '{script}' \"$1\"\n")).unwrap();
    fs::set_permissions(&editor, fs::Permissions::from_mode(0o755)).unwrap();
    mend(scene, finding, &[("KUBE_EDITOR", &format!("sh {}", editor.display()))]);
}

#[test]
fn objects_that_fail_their_schema_are_named_with_the_field_and_never_their_values() {
    let rule = |rule: &str| json!({"type": "integer", "x-kubernetes-validations": [{"rule": rule}]});
    let cases = [
        (json!({"type": "integer", "maximum": 10}), 0, "invalid-objects", "size: 1"),
        (rule("self < 10"), 0, "invalid-objects", "size: 1"),
        (rule("self < 10 || self < oldSelf"), 3, "unwritable-objects", "size: 1"),
        (json!({"type": "string"}), 3, "unwritable-objects", "size: big"),
    ];
    for (schema, code, rule, corrected) in cases {
        let scene = Scene::new();
        install(&scene, &scene.widgets("v1*"));
        scene.put("v1", "blue", &json!({"size": 7654321}));
        scene.put("v1", "empty", &json!({}));
        let mut elsewhere = scene.widget("v1", "red", &json!({"size": 7654321}));
        elsewhere["metadata"]["namespace"] = "kube-public".into();
        scene.api.apply("owner", &elsewhere);
        install(&scene, &scene.widgets("v1*").property(None, "size", &schema));

        let finding = finds(&scene, code, rule);
        assert_eq!(
            (&finding["objects"], &finding["path"]),
            (&json!(["default/blue", "kube-public/red"]), &json!(".spec.size"))
        );
        doctor(&scene, "").run().never_says("7654321");
        edit(&scene, &finding, &format!("s/size: 7654321/{corrected}/"));

        is_quiet(&scene);
    }
}

#[test]
fn rule_that_cannot_be_evaluated_is_no_alarm_and_is_not_hidden() {
    let scene = Scene::new();
    let rule = json!({"type": "string", "x-kubernetes-validations": [{"rule": for_the_server("self != ''")}]});
    install(&scene, &scene.widgets("v1*").property(None, "link", &rule));
    scene.put("v1", "blue", &json!({"link": "https://example.com"}));

    let outcome = doctor(&scene, "").report().exits(0).says("was not evaluated on 1 object (default/blue)");
    assert_eq!(outcome.crds()[0]["health"], "unchecked");
    doctor(&scene, "--strict").report().refuses("unverified");
}

#[test]
fn object_that_a_new_scale_or_a_lost_default_leaves_unwritable_is_broken() {
    let rules = json!([{"rule": "self.spec.mode == 'fast'"}]);
    let root_rule = "spec/versions/0/schema/openAPIV3Schema/x-kubernetes-validations";
    let scale = json!({"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}});
    for (path, value) in [("spec/versions/0/subresources", scale), (root_rule, rules)] {
        let scene = Scene::new();
        install(&scene, &scene.widgets("v1*"));
        scene.put("v1", "blue", &json!({"size": -1}));
        let status = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
        let widgets = scene.widgets("v1*").set("spec/versions/0/schema/openAPIV3Schema/properties/status", status);
        install(&scene, &widgets.field("mode").set(path, value));
        let label = || {
            let (blue, patch) = (scene.widgets_path("v1") + "/blue", json!({"metadata": {"labels": {"a": "b"}}}));
            scene.api.call("PATCH", &blue, "application/merge-patch+json", Some(&patch)).0
        };
        assert_eq!(label(), 422);

        edit(&scene, &finds(&scene, 3, "unwritable-objects"), "s/size: -1/size: 1\\n  mode: fast/");

        assert_eq!(label(), 200);
        is_quiet(&scene);
    }
}

#[test]
fn crd_that_serves_no_version_is_broken_and_the_command_serves_one() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*"));
    scene.put("v1", "blue", &json!({"size": 1}));
    scene.api.merge(&crd_path(&scene.name), "installer", &scene.widgets("v1*-").0);

    mend(&scene, &finds(&scene, 3, "served-version-removed unverified"), &[]);

    is_quiet(&scene);
    assert_eq!(scene.api.items(&scene.widgets_path("v1")).len(), 1);
}

#[test]
fn served_version_that_lacks_a_field_is_an_alarm_only_once_an_object_holds_it() {
    let (scene, text) = (Scene::new(), json!({"type": "string"}));
    install(&scene, &scene.widgets("v1beta1 v1*").property(Some("v1"), "tint", &text));
    scene.put("v1", "red", &json!({"size": 1}));
    is_quiet(&scene);
    scene.put("v1", "blue", &json!({"tint": "blue"}));

    let finding = finds(&scene, 0, "data-loss");
    assert_eq!((&finding["objects"], &finding["path"]), (&json!(["default/blue"]), &json!(".spec.tint")));
    mend(&scene, &finding, &[]);

    is_quiet(&scene);
    let blue = scene.widgets_path("v1beta1") + "/blue";
    wait_until("the field", || scene.api.get(&blue)["spec"]["tint"] == "blue");
}

#[test]
fn value_that_the_storage_version_would_lose_at_any_write_is_broken() {
    let (scene, text) = (Scene::new(), json!({"type": "string"}));
    install(&scene, &scene.widgets("v1beta1* v1").property(Some("v1beta1"), "tint", &text));
    scene.put("v1beta1", "blue", &json!({"tint": "blue"}));
    install(&scene, &scene.widgets("v1beta1 v1*").property(Some("v1beta1"), "tint", &text));

    mend(&scene, &finds(&scene, 3, "data-loss stale-stored-versions"), &[]);

    finds(&scene, 0, "stale-stored-versions");
    scene.cli("migrate", "").arg(&scene.name).run().exits(0);
    assert_eq!((scene.versions_in_etcd(), specs(&scene)), ("v1".into(), vec![json!({"tint": "blue"})]));
    is_quiet(&scene);
}

#[test]
fn served_version_with_another_type_is_unserved() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1 v1*").property(Some("v1beta1"), "size", &json!({"type": "string"})));
    scene.put("v1", "blue", &json!({"size": 1}));

    mend(&scene, &finds(&scene, 0, "data-loss"), &[]);

    assert_eq!(scene.live()["spec"]["versions"][0]["served"], false);
    is_quiet(&scene);
}

#[test]
fn deprecated_version_is_named_with_its_writers_and_watches_until_they_have_moved() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1 v1*").set("spec/versions/0/deprecated", true.into()));
    scene.put("v1", "red", &json!({"size": 1}));
    is_quiet(&scene);
    scene.api.create(
        &(scene.widgets_path("v1beta1") + "?fieldManager=old-operator"),
        &scene.widget("v1beta1", "blue", &json!({"size": 1})),
    );

    let finding = finds(&scene, 0, "version-in-use");
    assert!(finding["message"].as_str().unwrap().contains("old-operator (last at"), "{finding}");
    mend(&scene, &finding, &[]);
    is_quiet(&scene);

    let _watch = scene.api.watch(&(scene.widgets_path("v1beta1") + "?limit=1"));
    assert!(finds(&scene, 0, "version-in-use")["message"].as_str().unwrap().contains("1 open watch"));
}

#[test]
fn default_that_a_write_would_add_ends_the_excuse_for_an_invalid_object() {
    let scene = Scene::new();
    let v1_spec = "spec/versions/1/schema/openAPIV3Schema/properties/spec";
    let widgets = |versions, default: Value| {
        let tint = scene.widgets(versions).property(Some("v1"), "tint", &json!({"type": "string"}));
        tint.property(Some("v1"), "shape", &json!({"type": "string", "default": default}))
            .set(&format!("{v1_spec}/required"), json!(["tint"]))
    };
    install(&scene, &scene.widgets("v1beta1*"));
    scene.put("v1beta1", "blue", &json!({"size": 1}));
    let label = |value: &str| {
        let (path, patch) =
            (scene.widgets_path("v1") + "/blue?dryRun=All", json!({"metadata": {"labels": {"a": value}}}));
        scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&patch)).0
    };

    install(&scene, &widgets("v1beta1 v1*", Value::Null));
    assert_eq!(label("b"), 200);
    doctor(&scene, "").report().exits(0).finding("invalid-objects");

    install(&scene, &widgets("v1beta1 v1*", json!("round")));
    assert_eq!(label("c"), 422);
    doctor(&scene, "").report().refuses("stale-managed-fields unwritable-objects");
}

#[test]
fn object_that_has_outlived_its_namespace_takes_no_write() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*"));
    let mut orphan = scene.put("v1", "blue", &json!({"size": 1}));
    orphan["metadata"]["namespace"] = scene.bundle.clone().into();
    orphan["metadata"].as_object_mut().unwrap().remove("resourceVersion");
    scene.cluster.store(&format!("{}/widgets/{}/blue", scene.group, scene.bundle), &orphan);

    let finding = finds(&scene, 3, "unwritable-objects");
    assert_eq!(finding["objects"], json!([format!("{}/blue", scene.bundle)]));
    mend(&scene, &finding, &[]);

    is_quiet(&scene);
}
