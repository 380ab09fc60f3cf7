//! What Kubernetes 1.35 to 1.37 do otherwise, behind its feature gate or imitated.

use serde_json::{Value, json};

use super::{webhooks::*, widgets::*};
use crate::support::*;

/// As 1.37 does for an object with a value of the wrong type.
fn keeping_managed_fields(scene: &Scene, is_hit: impl Fn(&Value) -> bool + Clone + Send + 'static) -> Webhook {
    mutating(scene, move |request| {
        let old = &request["oldObject"]["metadata"]["managedFields"];
        match request["name"] == "w1" && is_hit(request) {
            true => mutate(&json!([{"op": "add", "path": "/metadata/managedFields", "value": old}])),
            false => allow(),
        }
    })
}

#[test]
fn relabel_that_the_server_would_ignore_is_refused_before_anything_moves() {
    let scene = Scene::new();
    seed(&scene, 3);
    let (before, _webhook) = (scene.stored(), keeping_managed_fields(&scene, |it| it["operation"] == "UPDATE"));

    let outcome = migrate(&scene).report();

    assert_eq!(scene.stored(), before);
    assert_served(&scene, "v1alpha1");
    outcome.refuses("unwritable-objects").says("(default/w1)").says("managedFields that the server will not change");
}

#[test]
fn relabel_that_the_server_has_ignored_stops_the_migration_with_every_version_served() {
    let scene = Scene::new();
    seed(&scene, 3);
    scene.apply("1.1.0", &[&coloured(&scene, "v1alpha1 v1*")]).exits(0);
    let is_broken = Flag::raised();
    let seen = is_broken.clone();
    let _webhook = keeping_managed_fields(&scene, move |it| is_real_update(it) && seen.is_raised());

    for cli in [scene.cli("migrate", "1.1.0").arg(&scene.name), migrate(&scene)] {
        cli.report().exits(1).says("(default/w1)").says("managedFields that the server will not change");
        assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1alpha1", "v1"]));
        assert_served(&scene, "v1alpha1");
    }

    is_broken.set(false);
    migrate(&scene).report().exits(0);
    assert_migrated(&scene);
    assert_intact(&scene, 3);
}

#[test]
fn storage_migrating_condition_holds_a_migration_only_while_its_own_migration_exists() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let mut api = Crd::new("storageversionmigrations", "storagemigration.k8s.io", "v1beta1*").0;
    api["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, a test"});
    api["spec"]["scope"] = "Cluster".into();
    scene.api.install("test", &api);
    let (path, kind) =
        ("/apis/storagemigration.k8s.io/v1beta1/storageversionmigrations", &api["spec"]["names"]["kind"]);
    let migration = json!({"apiVersion": "storagemigration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": "m"}});
    wait_until("the imitation", || scene.api.call("POST", path, "application/json", Some(&migration)).0 == 201);
    seed(&scene, 3);
    let mut conditions = scene.live()["status"]["conditions"].as_array().unwrap().clone();
    conditions.push(json!({"type": "StorageMigrating", "status": "True", "message": "Migration m is running"}));
    scene.api.merge(&(crd_path(&scene.name) + "/status"), "migrator", &json!({"status": {"conditions": conditions}}));
    let before = scene.stored();

    migrate(&scene).flags("--timeout 3s").report().exits(1).says("Let that migration finish or delete it");
    assert_eq!(scene.stored(), before);

    scene.api.call("DELETE", &format!("{path}/m"), "application/json", None);
    migrate(&scene).report().exits(0);
    assert_migrated(&scene);
}

#[test]
fn mutating_policy_that_fails_is_named_and_its_words_stay_in_the_log() {
    let flags =
        ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];
    let cluster = ControlPlane::start_gated(&flags);
    let scene = Scene::on(&cluster);
    seed(&scene, 2);
    let rule =
        json!({"apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["UPDATE"]});
    let expression = "[JSONPatch{op: 'add', path: '/spec/colour', value: {'a': 'b'}[object.spec.colour]}]";
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    for (plural, kind, spec) in [
        ("mutatingadmissionpolicies", "MutatingAdmissionPolicy", policy),
        ("mutatingadmissionpolicybindings", "MutatingAdmissionPolicyBinding", json!({"policyName": "tint"})),
    ] {
        let group = "admissionregistration.k8s.io/v1beta1";
        let object = json!({"apiVersion": group, "kind": kind, "metadata": {"name": "tint"}, "spec": spec});
        let (code, answer) =
            scene.api.call("POST", &format!("/apis/{group}/{plural}"), "application/json", Some(&object));
        assert_eq!(code, 201, "{answer}");
    }
    let path = scene.widgets_path("v1alpha1") + "/w1?dryRun=All";
    wait_until("the policy", || {
        let (_, answer) = scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({})));
        answer["message"].as_str().is_some_and(|it| it.contains(COLOUR))
    });

    let outcome = migrate(&scene).report();

    assert_eq!(scene.versions_in_etcd(), "v1alpha1");
    assert!(!outcome.stdout.contains(COLOUR), "{}", outcome.stdout);
    outcome.refuses("unwritable-objects").says("MutatingAdmissionPolicy 'tint' with binding 'tint'");
}
