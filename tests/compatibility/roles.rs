//! Roles that a cluster may still have. For a bundle NAME that holds only `widgets.NAME.example.com`, `NAME.yaml` is
//! the output of `manifests rbac --user NAME`, with `--for apply` and `--migrate` as the name says.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{fixture, scene_named, start, support::*};

/// Returns a kubeconfig that has only these roles.
fn grant(name: &str) -> (Scene<'static>, PathBuf) {
    let scene = scene_named(ControlPlane::shared(), name);
    let objects: Vec<Value> = serde_saphyr::from_multiple(&fixture(&format!("{name}.yaml"))).unwrap();
    objects.iter().for_each(|object| drop(scene.api.apply("test", object)));
    for role in objects.iter().filter(|object| object["rules"].is_array()) {
        let review = json!({"spec": {"namespace": role["metadata"]["namespace"].as_str().unwrap_or("default")}});
        wait_until("the roles to take effect", || {
            let answer =
                scene.api.as_user(name).create("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review);
            let granted = answer["status"]["resourceRules"].as_array().unwrap();
            role["rules"].as_array().unwrap().iter().all(|rule| granted.contains(rule))
        });
    }
    let kubeconfig = scene.cluster.kubeconfig_as(name);
    (scene, kubeconfig)
}

#[track_caller]
fn assert_migrated(scene: &Scene) {
    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1"]));
    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]), ("v1", &json!({"size": 1})));
}

#[test]
fn roles_for_apply_still_create_check_objects_roll_back_and_probe() {
    let ((scene, user), webhook) = (grant("roles-apply"), Webhook::renaming_size());
    let run = |command, version, crd: &Crd| scene.release(command, version, &[crd]).kubeconfig(&user).report();
    let widgets = |versions| scene.widgets(versions).field("colour");

    run("apply", "1.0.0", &widgets("v1alpha1*").field("unused")).exits(0).does("create");
    scene.put("v1alpha1", "a", &json!({"colour": "red"}));
    run("apply", "2.0.0", &scene.widgets("v1alpha1*")).refuses("data-loss");
    run("apply", "2.0.0", &widgets("v1alpha1*")).exits(0).does("update");
    run("apply --allow downgrade", "1.5.0", &widgets("v1alpha1*")).exits(0).does("update");
    let converted = widgets("v1alpha1 v1*").set("spec/conversion", webhook.conversion());
    run("apply", "3.0.0", &converted).refuses("unverified").says("manifests rbac --migrate");
    run("apply --allow unverified", "3.0.0", &converted).exits(0).does("update");
    run("status", "3.0.0", &converted).exits(0).does("unchanged");
}

#[test]
fn roles_for_apply_with_migrate_still_migrate_by_either_command() {
    let (scene, user) = grant("roles-apply-migrate");
    let run = |command, version, versions| {
        scene.release(command, version, &[&scene.widgets(versions)]).kubeconfig(&user).report().exits(0)
    };
    run("apply", "1.0.0", "v1alpha1*").does("create");
    scene.put("v1alpha1", "a", &json!({"size": 1}));

    run("apply --migrate", "2.0.0", "v1beta1*").does("update");
    assert_eq!(scene.versions_in_etcd(), "v1beta1");

    run("apply", "3.0.0", "v1beta1 v1*").does("update");
    run("migrate", "3.0.0", "v1beta1 v1*").does("update");
    assert_migrated(&scene);
}

#[test]
fn roles_for_run_still_lead_become_ready_and_repair() {
    let (scene, user) = grant("roles-run");
    let leader = start(&scene, scene.release("run", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&user));
    leader.wait_until_leading();
    leader.wait_until_ready();

    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"names": {"shortNames": ["wd"]}}}));

    wait_until("the repair", || scene.live()["spec"]["names"]["shortNames"].is_null());
    leader.wait_until_ready();
    assert_eq!(leader.metric("missing_permissions", &[]), Some(0.0));
}

#[test]
fn roles_for_run_with_migrate_still_migrate_and_become_ready() {
    let (scene, user) = grant("roles-run-migrate");
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 1}));

    let leader = start(&scene, scene.release("run --migrate", "2.0.0", &[&scene.widgets("v1*")]).kubeconfig(&user));

    leader.wait_until_ready();
    assert_migrated(&scene);
    assert_eq!(leader.metric("missing_permissions", &[]), Some(0.0));
}
