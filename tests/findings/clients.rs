//! Who is named when a version stops being served.

use serde_json::json;

use crate::support::*;

fn plan(scene: &Scene, versions: &str) -> Outcome {
    scene.release("plan", "2.0.0", &[&scene.widgets(versions)]).report().exits(0)
}

#[test]
fn managers_that_wrote_through_the_version_are_named_with_their_times() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    let write = |manager, version, name| scene.api.apply(manager, &scene.widget(version, name, &json!({"size": 1})));
    write("new-operator", "v1", "a");
    write("crd-bootstrap", "v1beta1", "b");
    write("kube-controller-manager", "v1beta1", "b");
    plan(&scene, "v1beta1- v1*").warns("served-version-removed");

    let time = write("old-operator", "v1beta1", "c")["metadata"]["managedFields"][0]["time"].clone();

    let outcome = plan(&scene, "v1beta1- v1*").says(&format!("old-operator (last at {})", time.as_str().unwrap()));
    assert_eq!(outcome.never_says("new-operator").finding("version-in-use")["objects"], json!(["default/c"]));
    let unserving = scene.widgets("v1beta1- v1*");
    scene.release("apply --strict --allow served-version-removed", "2.0.0", &[&unserving]).report().exits(0);
}

#[test]
fn open_watches_are_evidence_but_for_the_garbage_collectors_and_only_where_metrics_can_be_read() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1* v1")]).exits(0);
    let watch = |version| scene.api.watch(&format!("{}?limit=1", scene.widgets_path(version)));
    let _collector = watch("v1");
    plan(&scene, "v1beta1* v1-").warns("served-version-removed");
    plan(&scene, "v1beta1-* v1").warns("served-version-removed");

    let _clients = [watch("v1"), watch("v1beta1"), watch("v1beta1")];

    plan(&scene, "v1beta1* v1-").says("v1 is in use: this API server has 1 open watch");
    plan(&scene, "v1beta1-* v1").says("v1beta1 is in use: this API server has 2 open watches");
    let groups = ["apiextensions.k8s.io", &scene.group];
    scene.api.grant(&scene.bundle, &json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]));
    let limited = scene
        .release("plan", "2.0.0", &[&scene.widgets("v1beta1* v1-")])
        .kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle));
    limited.report().exits(0).warns("served-version-removed");
}
