//! What the oldest supported API server does otherwise than the newest.

use serde_json::json;

use crate::support::*;

#[test]
fn missing_right_to_create_is_no_fault_of_the_manifest_and_dropped_selectable_fields_are_no_drift() {
    let cluster = ControlPlane::start_oldest();
    let scene = Scene::on(&cluster);
    let widgets = scene.widgets("v1*").set("spec/versions/0/selectableFields", json!([{"jsonPath": ".spec.size"}]));
    let release = |command: &str| scene.release(command, "1.0.0", &[&widgets]);
    let crds = json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["get", "list", "patch"]});
    scene.api.grant("patcher", &json!([crds]));

    let denied = release("apply").kubeconfig(&cluster.kubeconfig_as("patcher")).run();
    denied.exits(1).says("create customresourcedefinitions").never_says("Correct the manifest");

    release("apply").report().exits(0).does("create");
    assert!(scene.live()["spec"]["versions"][0]["selectableFields"].is_null());
    for command in ["apply", "plan", "plan --read-only", "status --current"] {
        release(command).report().exits(0).does("unchanged");
    }

    let rival = json!({"spec": {"versions": scene.widgets("v1*").field("tint").0["spec"]["versions"]}});
    scene.api.merge(&crd_path(&scene.name), "rival", &rival);
    release("status --current").report().exits(1).does("update");
}

#[test]
fn server_that_keeps_selectable_fields_has_drifted_without_them() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*").set("spec/versions/0/selectableFields", json!([{"jsonPath": ".spec.size"}]));
    scene.apply("1.0.0", &[&widgets]).exits(0);
    let mut stored = scene.live();
    let is_kept = stored["spec"]["versions"][0].as_object_mut().unwrap().remove("selectableFields").is_some();

    // As the CRD is after the cluster's upgrade from 1.30.
    scene.cluster.store(&format!("apiextensions.k8s.io/customresourcedefinitions/{}", scene.name), &stored);

    let action = if is_kept { "update" } else { "unchanged" };
    scene.release("status", "1.0.0", &[&widgets]).report().exits(0).does(action);
}
