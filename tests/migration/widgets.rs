//! The releases and objects that most tests start from, and what must be true of them afterwards.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

/// Every seeded widget's colour. No output may show it.
pub const COLOUR: &str = "ultramarine";
pub const PROGRESS: &str = "crd-bootstrap/migration";

/// A scene that a proxy's rule can hold.
pub fn lasting_scene() -> &'static Scene<'static> {
    Box::leak(Box::new(Scene::new()))
}

pub fn coloured(scene: &Scene, versions: &str) -> Crd {
    scene.widgets(versions).field("colour")
}

pub fn spec_of(number: usize) -> Value {
    json!({"size": number, "colour": COLOUR})
}

/// Installs `crd` as release 1.0.0, with widgets `w0`… written through `version`.
pub fn seed_with(scene: &Scene, crd: &Crd, version: &str, count: usize) {
    scene.apply("1.0.0", &[crd]).exits(0);
    (0..count).for_each(|number| drop(scene.put(version, &format!("w{number}"), &spec_of(number))));
}

pub fn seed(scene: &Scene, count: usize) {
    seed_with(scene, &coloured(scene, "v1alpha1*"), "v1alpha1", count);
}

/// `command` for release 2.0.0, which has only v1.
pub fn upgrade(scene: &Scene, command: &str) -> Cli {
    scene.release(command, "2.0.0", &[&coloured(scene, "v1*")])
}

pub fn migrate(scene: &Scene) -> Cli {
    upgrade(scene, "apply --migrate")
}

pub fn start(scene: &Scene, cli: Cli) -> Process {
    cli.spawn(&scene.cluster.scratch_file("log"))
}

#[track_caller]
pub fn assert_exits(process: &mut Process, code: i32) {
    assert_eq!(process.exit_code(), Some(code), "{}", process.log());
}

/// What a refusal must leave as it was.
pub fn definition(scene: &Scene) -> [Value; 2] {
    let live = scene.live();
    [live["spec"].clone(), live["metadata"]["annotations"].clone()]
}

/// The schema of `.spec.<field>` in one version of the live CRD.
pub fn live_field(scene: &Scene, version: &str, field: &str) -> Value {
    live_version(scene, version)["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][field].clone()
}

pub fn live_version(scene: &Scene, name: &str) -> Value {
    let live = scene.live();
    live["spec"]["versions"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
pub fn in_etcd(scene: &Scene, name: &str) -> Value {
    let found = scene.stored().into_iter().find(|object| object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("etcd has no {name}"))
}

/// The names of the widgets that etcd holds in v1.
pub fn moved(scene: &Scene) -> Vec<String> {
    let moved = scene.stored().into_iter().filter(|object| object["apiVersion"].as_str().unwrap().ends_with("/v1"));
    moved.map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

pub fn owns(object: &Value, manager: &str, field: &str) -> bool {
    let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.any(|entry| entry["manager"] == manager && entry["fieldsV1"]["f:spec"][format!("f:{field}")].is_object())
}

/// Etcd holds each seeded widget's values, and their owner.
#[track_caller]
pub fn assert_intact(scene: &Scene, count: usize) {
    let stored = scene.stored();
    let is_intact = |number: &usize| {
        stored
            .iter()
            .filter(|object| object["metadata"]["name"] == format!("w{number}"))
            .any(|object| ["size", "colour"].map(|field| object["spec"][field] == spec_of(*number)[field]) == [true; 2])
    };
    let damaged: Vec<usize> = (0..count).filter(|number| !is_intact(number)).collect();
    assert!(damaged.is_empty(), "these widgets lost a value: {damaged:?}");
    let is_owned = |number: &usize| {
        stored.iter().any(|object| object["metadata"]["name"] == format!("w{number}") && owns(object, "owner", "size"))
    };
    let disowned: Vec<usize> = (0..count).filter(|number| !is_owned(number)).collect();
    assert!(disowned.is_empty(), "these widgets lost their owner: {disowned:?}");
}

/// As `assert_moved`, and no managedFields name a version that has gone.
#[track_caller]
pub fn assert_migrated(scene: &Scene) {
    assert_moved(scene);
    for object in scene.stored() {
        let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        assert!(entries.all(|entry| entry["apiVersion"] == object["apiVersion"]), "{object}");
    }
}

/// Only v1 is left, in etcd and in the CRD, and the widgets can be listed.
#[track_caller]
pub fn assert_moved(scene: &Scene) {
    assert_eq!(scene.versions_in_etcd(), "v1", "the versions in etcd");
    let live = scene.live();
    assert_eq!(live["spec"]["versions"].as_array().unwrap().len(), 1);
    assert_eq!(live["status"]["storedVersions"], json!(["v1"]));
    assert_eq!(live["metadata"]["annotations"][PROGRESS], Value::Null);
    assert_served(scene, "v1");
}

/// Every widget in etcd can be listed through `version`.
#[track_caller]
pub fn assert_served(scene: &Scene, version: &str) {
    assert_eq!(live_version(scene, version)["served"], true, "whether {version} is served");
    wait_until("a list of every widget", || {
        let list = scene.api.find(&scene.widgets_path(version));
        list.is_some_and(|list| list["items"].as_array().unwrap().len() == scene.stored().len())
    });
}

/// A user who can migrate `crds`, and may neither watch their objects nor list Leases.
pub fn user_without_watch(scene: &Scene, crds: &[&Crd]) -> PathBuf {
    let names: Vec<String> = crds.iter().map(|crd| crd.name()).collect();
    let on_crds = |resource: &str, verbs: &[&str]| json!({"apiGroups": ["apiextensions.k8s.io"], "resources": [resource], "resourceNames": names, "verbs": verbs});
    let plurals: Vec<&Value> = crds.iter().map(|crd| &crd.0["spec"]["names"]["plural"]).collect();
    let rules = json!([
        {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get", "list", "watch"]},
        on_crds("customresourcedefinitions", &["create", "patch"]),
        on_crds("customresourcedefinitions/status", &["patch"]),
        {"apiGroups": [scene.group], "resources": plurals, "verbs": ["list", "patch"]},
    ]);
    scene.api.grant(&scene.bundle, &rules);
    scene.cluster.kubeconfig_as(&scene.bundle)
}

/// API servers on one host share an identity Lease, so a second one has to be made up.
pub fn announce_second_server(cluster: &ControlPlane) {
    let now = format!("{:.6}", k8s_openapi::jiff::Timestamp::now());
    let labels = json!({"apiserver.kubernetes.io/identity": "kube-apiserver", "kubernetes.io/hostname": "second"});
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "apiserver-second", "namespace": "kube-system", "labels": labels},
        "spec": {"holderIdentity": "apiserver-second", "leaseDurationSeconds": 3600, "renewTime": now},
    });
    cluster.api.apply("test", &lease);
}

/// Claims, as `manager`, that every widget is stored in v1.
pub fn trim_stored_versions(scene: &Scene, manager: &str) {
    let status = crd_path(&scene.name) + "/status";
    scene.api.merge(&status, manager, &json!({"status": {"storedVersions": ["v1"]}}));
}
