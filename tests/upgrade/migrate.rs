//! Retiring versions: `--migrate`, `migrate` and rollback.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::{assert_retired, seed};
use crate::support::*;

pub fn is_rewrite(request: &Request) -> bool {
    request.is_write() && request.path.contains("/namespaces/default/widgets/")
}

#[test]
fn removing_a_stored_version_is_refused_until_migrate_is_given() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "stored-version-removed/before.yaml").exits(0);
    scene.api.apply_file("owner", &scene.case("stored-version-removed/objects.yaml"));
    let before = scene.api.get(&(scene.widgets_path("v1alpha1") + "/a"));

    scene
        .run_case("apply", "2.0.0", "stored-version-removed/after.yaml")
        .refuses("stored-version-removed")
        .says("--migrate");
    scene.run_case("plan --migrate", "2.0.0", "stored-version-removed/after.yaml").exits(0).does("update");
    assert_eq!(scene.stamped_version(), "1.0.0");
    let outcome = scene.run_case("apply --migrate", "2.0.0", "stored-version-removed/after.yaml").exits(0);

    assert_eq!(outcome.crds()[0]["objectCount"], 1);
    let after = scene.api.get(&(scene.widgets_path("v1") + "/a"));
    for field in ["/spec", "/metadata/uid", "/metadata/generation"] {
        assert_eq!(after.pointer(field), before.pointer(field));
    }
    assert_retired(&scene, 0);
    scene.run_case("apply --migrate", "2.0.0", "stored-version-removed/after.yaml").exits(0).does("unchanged");
}

#[test]
fn stored_version_with_no_objects_is_retired_unasked() {
    let scene = Scene::new();
    seed(&scene, 0);
    scene.apply("2.0.0", &[&scene.widgets("v1*")]).exits(0).does("update");
    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1"]));
}

#[test]
fn version_named_in_managed_fields_is_refused_until_migrate_is_given() {
    for is_unserved_first in [false, true] {
        let scene = Scene::new();
        scene.run_case("apply", "1.0.0", "managedfields-old-version/before.yaml").exits(0);
        scene.api.apply_file("owner", &scene.case("managedfields-old-version/objects.yaml"));
        if is_unserved_first {
            scene.run_case("apply", "1.1.0", "managedfields-old-version/unserved.yaml").exits(0);
        }

        let refusal =
            scene.run_case("apply", "2.0.0", "managedfields-old-version/after.yaml").refuses("stale-managed-fields");
        assert_eq!(refusal.says("--migrate").finding("stale-managed-fields")["objectCount"], 5);
        scene.run_case("apply --migrate", "2.0.0", "managedfields-old-version/after.yaml").exits(0);

        assert_eq!(scene.put("v1", "a", &json!({"size": 2}))["spec"]["size"], 2);
    }
}

#[test]
fn migrate_clears_the_way_for_a_plain_apply() {
    let scene = Scene::new();
    seed(&scene, 3);
    let both = scene.widgets("v1alpha1 v1*");
    scene.apply("2.0.0", &[&both]).exits(0);
    assert_eq!(scene.versions_in_etcd(), "v1alpha1");
    scene.release("migrate", "1.0.0", &[&both]).report().exits(0).does("newer");
    scene.release("migrate typos.example.com", "2.0.0", &[&both]).run().exits(1).says("not in the cluster");
    let spec = scene.live()["spec"].clone();

    scene.release("migrate", "2.0.0", &[&both]).report().exits(0).does("update");

    assert_eq!(scene.live()["spec"], spec);
    scene.release("migrate", "2.0.0", &[&both]).report().exits(0).does("unchanged");
    scene.apply("3.0.0", &[&scene.widgets("v1*")]).exits(0);
    assert_retired(&scene, 3);
}

#[test]
fn rollback_is_the_same_sequence_and_keeps_the_higher_stamp_until_it_is_done() {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    scene.apply("2.0.0", &[&scene.widgets("v1 v2*")]).exits(0);
    scene.put("v2", "w0", &json!({"size": 0}));
    let (proxy, stamp_meanwhile) = (scene.proxy(), Arc::new(std::sync::OnceLock::new()));
    let seen = stamp_meanwhile.clone();
    proxy.before(is_rewrite, move || seen.set(scene.stamped_version()));
    let roll_back = |flags| {
        scene.release("apply", "1.0.0", &[&scene.widgets("v1*")]).flags(flags).kubeconfig(&proxy.kubeconfig).report()
    };

    roll_back("--migrate").exits(0).does("newer");
    roll_back("--allow downgrade").refuses("storage-downgrade stored-version-removed");
    roll_back("--allow downgrade --allow storage-downgrade --migrate").exits(0).does("update");

    assert_eq!((stamp_meanwhile.get(), scene.stamped_version()), (Some(&json!("2.0.0")), json!("1.0.0")));
    assert_retired(scene, 1);
}

/// Puts an admission webhook before updates of widgets, and waits until updating `w1` gives `code`.
fn guard_updates(scene: &Scene, webhook: &Webhook, code: u16) {
    let rule =
        json!({"apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["UPDATE"]});
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": scene.bundle},
        "webhooks": [{
            "name": scene.name,
            "rules": [rule],
            "clientConfig": webhook.client_config,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    });
    scene.api.apply("test", &configuration);
    let path = scene.widgets_path("v1alpha1") + "/w1";
    wait_until("the webhook", || {
        scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({}))).0 == code
    });
}

fn migrate_through(scene: &Scene, proxy: &Proxy) -> Outcome {
    scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig).report()
}

#[test]
fn objects_edited_or_deleted_meanwhile_keep_their_edit_and_stay_deleted() {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    seed(scene, 4);
    let (proxy, edits) = (scene.proxy(), AtomicUsize::new(0));
    proxy.before_each(is_rewrite, move |request| {
        let path = request.path.split('?').next().unwrap();
        if path.ends_with("w3") {
            scene.api.delete(path);
        } else if path.ends_with("w0") && edits.load(Ordering::SeqCst) < 3 {
            let edit = (edits.fetch_add(1, Ordering::SeqCst) + 1).to_string();
            scene.api.merge(path, "editor", &json!({"metadata": {"labels": {"edit": edit}}}));
        }
    });

    migrate_through(scene, &proxy).exits(0);

    assert_eq!(scene.stored().len(), 3);
    assert_eq!(scene.stored()[0]["metadata"]["labels"]["edit"], "3");
    assert_retired(scene, 3);
}

#[test]
fn bare_404_from_a_lagging_server_is_not_taken_for_a_deletion() {
    let scene = Scene::new();
    seed(&scene, 1);
    let proxy = scene.proxy();
    proxy.once(is_rewrite, || Some(Fault::Answer(404, "404 page not found".into())));

    migrate_through(&scene, &proxy).exits(0);
    assert_retired(&scene, 1);
}

#[test]
fn expired_continue_token_loses_no_object() {
    // The watch cache would serve old pages from memory.
    let cluster: &ControlPlane =
        Box::leak(Box::new(ControlPlane::start_with(&["--authorization-mode=RBAC", "--watch-cache=false"])));
    for is_real in [true, false] {
        let scene = Scene::on(cluster);
        seed(&scene, 30);
        let proxy = scene.proxy();
        let is_next_page =
            |request: &Request| request.path.contains("/v1/widgets") && !request.path.ends_with("continue=");
        // The real answer has a token with which to go on; the made-up one does not.
        if is_real {
            proxy.before(is_next_page, || cluster.compact());
        } else {
            proxy.once(is_next_page, || Some(Fault::Status(410)));
        }

        migrate_through(&scene, &proxy).exits(0);

        assert_eq!(proxy.answers(is_next_page).contains(&410), is_real);
        assert_retired(&scene, 30);
    }
    cluster.stop();
}

#[test]
fn objects_that_admission_denies_are_named_and_nothing_is_trimmed() {
    let scene = Scene::new();
    seed(&scene, 4);
    let denies = Arc::new(AtomicBool::new(true));
    let denying = denies.clone();
    let webhook = Webhook::start(move |request| {
        let is_denied = denying.load(Ordering::SeqCst) && ["w1", "w2"].contains(&request["name"].as_str().unwrap());
        json!({"allowed": !is_denied, "status": {"code": 403, "message": "frozen for audit"}})
    });
    guard_updates(&scene, &webhook, 403);

    let proxy = scene.proxy();
    migrate_through(&scene, &proxy)
        .refuses("unwritable-objects")
        .says("2 objects")
        .says("default/w1")
        .says("default/w2")
        .says("frozen for audit");
    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1alpha1"]));
    assert_eq!(scene.api.items(&scene.widgets_path("v1alpha1")).len(), 4);

    denies.store(false, Ordering::SeqCst);
    migrate_through(&scene, &proxy).exits(0);
    assert_retired(&scene, 4);
}

#[test]
fn storage_that_moves_away_and_back_during_the_pass_prevents_the_trim() {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    seed(scene, 1);
    let (proxy, rewrites) = (scene.proxy(), AtomicUsize::new(0));
    // By then the pass has listed the objects.
    proxy.intercept(move |request| {
        if is_rewrite(request) && rewrites.fetch_add(1, Ordering::SeqCst) == 0 {
            let set_versions = |versions: &Value| {
                scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"versions": versions}}))
            };
            let interim = scene.live()["spec"]["versions"].clone();
            set_versions(&scene.widgets("v1 v1alpha1*").0["spec"]["versions"]);
            let late = |attempt: usize| scene.put("v1", "late", &json!({"size": attempt}));
            let mut attempts = 0..;
            wait_until("an object in v1alpha1", || {
                late(attempts.next().unwrap()).is_object() && scene.versions_in_etcd().contains("v1alpha1")
            });
            set_versions(&interim);
            return Some(Fault::Status(409));
        }
        None
    });

    migrate_through(scene, &proxy).exits(0);
    assert_retired(scene, 1);
}

#[test]
fn missing_permission_to_rewrite_is_reported_before_anything_changes() {
    let scene = Scene::new();
    seed(&scene, 1);
    let crds = json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get", "list", "patch"]});
    scene.api.grant(
        &scene.bundle,
        &json!([crds, {"apiGroups": [scene.group], "resources": ["widgets"], "verbs": ["list"]}]),
    );

    let apply = scene
        .release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")])
        .kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle));
    apply.run().exits(1).says("patch widgets.").says("/status");

    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn admission_webhook_that_is_down_stops_a_migration_before_it_begins() {
    let (scene, webhook) = (Scene::new(), Webhook::start(|_| json!({"allowed": true})));
    seed(&scene, 2);
    webhook.set_up(false);
    guard_updates(&scene, &webhook, 500);

    migrate_through(&scene, &scene.proxy()).exits(1).says("admission webhook is down");

    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn object_whose_namespace_has_gone_is_not_taken_for_deleted_even_if_they_share_a_name() {
    let scene = Scene::new();
    seed(&scene, 1);
    let mut stranded = scene.stored().remove(0);
    (stranded["metadata"]["name"], stranded["metadata"]["namespace"]) = ("gone".into(), "gone".into());
    scene.cluster.store(&format!("{}/widgets/gone/gone", scene.group), &stranded);

    migrate_through(&scene, &scene.proxy()).refuses("unwritable-objects").says("gone/gone").says("create it again");

    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1alpha1"]));
}

#[test]
fn objects_are_not_rewritten_under_a_rivals_schema() {
    let scene = Scene::new();
    let widgets = |versions| scene.widgets(versions).field("colour");
    scene.apply("1.0.0", &[&widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"colour": "red"}));
    scene.apply("2.0.0", &[&widgets("v1alpha1 v1*")]).exits(0);
    scene.api.apply("old-operator", &scene.widgets("v1alpha1 v1*").0);

    scene.cli("migrate", "2.0.0").arg(&scene.name).report().refuses("unverified").says("old-operator");
    scene.release("apply --migrate", "3.0.0", &[&widgets("v1*")]).report().refuses("unverified");
    scene.release("apply --migrate", "2.0.0", &[&widgets("v1alpha1 v1*")]).report().exits(0);

    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]["colour"]), ("v1", &json!("red")));
}

#[test]
fn servers_warnings_about_rewritten_objects_do_not_leak_their_values() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*").field("key")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"key": "hunter2"}));
    let rule = json!({"rule": "size(self) < 3", "messageExpression": "self"});
    let key = json!({"type": "string", "maxLength": 9, "x-kubernetes-validations": [rule]});

    let apply = scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*").property(None, "key", &key)]);
    apply.run().exits(0).never_says("hunter2");
}
