//! `storedVersions` that someone else has trimmed, or is about to.

use serde_json::json;

use super::{requests::*, widgets::*};
use crate::support::*;

fn assert_trim_is_not_trusted(manager: &str) {
    let scene = Scene::new();
    let run = |command, version, file: &str| {
        scene.run_case(command, version, &format!("storedversions-hand-patched/{file}.yaml"))
    };
    run("apply", "1.0.0", "before").exits(0);
    scene.api.apply_file("owner", &scene.case("storedversions-hand-patched/objects.yaml"));
    run("apply", "1.1.0", "middle").exits(0);
    trim_stored_versions(&scene, manager);

    let outcome = run("apply", "2.0.0", "after");

    assert_eq!(scene.versions_in_etcd(), "v1alpha1");
    assert_served(&scene, "v1alpha1");
    outcome.refuses("stored-version-removed").says("--migrate");
    assert_served(&scene, "v1");

    run("apply --migrate", "2.0.0", "after").exits(0);
    assert_migrated(&scene);
    assert_eq!(in_etcd(&scene, "one")["spec"], json!({"size": 1}));
}

#[test]
fn stored_versions_trimmed_with_kubectl_are_not_trusted() {
    assert_trim_is_not_trusted("kubectl-patch");
}

#[test]
fn stored_versions_trimmed_by_another_tool_are_not_trusted() {
    assert_trim_is_not_trusted("some-operator");
}

#[test]
fn migration_waits_while_kubernetes_own_migrator_is_at_work() {
    let scene = Scene::new();
    seed(&scene, 3);
    scene.apply("1.1.0", &[&coloured(&scene, "v1alpha1 v1*")]).exits(0);
    let set_migrating = |status: &str| {
        let mut conditions = scene.live()["status"]["conditions"].as_array().unwrap().clone();
        conditions.retain(|condition| condition["type"] != "StorageMigrating");
        conditions.push(json!({"type": "StorageMigrating", "status": status, "reason": "Test"}));
        scene.api.merge(
            &(crd_path(&scene.name) + "/status"),
            "migrator",
            &json!({"status": {"conditions": conditions}}),
        )
    };
    set_migrating("True");
    let (proxy, before) = (scene.proxy(), scene.stored());

    let outcome = migrate(&scene).flags("--timeout 3s").kubeconfig(&proxy.kubeconfig).report();

    assert_eq!(proxy.count(is_rewrite), 0);
    assert_eq!(scene.stored(), before);
    outcome.exits(1);
    assert_served(&scene, "v1alpha1");

    proxy.forget();
    let mut process = start(&scene, migrate(&scene).kubeconfig(&proxy.kubeconfig));
    let reads_crds = |request: &Request| request.method == "GET" && request.path.contains("/customresourcedefinitions");
    wait_until("it to wait", || {
        assert!(!process.has_exited(), "{}", process.log());
        proxy.answers(reads_crds).len() > 3 || proxy.count(|it| reads_crds(it) && it.is_watch()) > 0
    });
    set_migrating("False");
    assert_exits(&mut process, 0);
    assert_migrated(&scene);
    assert_intact(&scene, 3);
}

#[test]
fn trim_goes_through_a_late_label_and_never_through_a_late_change_of_storage() {
    for moves_storage_back in [false, true] {
        let scene = Scene::new();
        seed(&scene, 3);
        let (proxy, api, path) = (scene.proxy(), scene.api.clone(), crd_path(&scene.name));
        let is_trim = |request: &Request| request.is_crd_write() && request.path.contains("/status");
        proxy.before(is_trim, move || {
            let mut patch = json!({"metadata": {"labels": {"team": "a"}}});
            if moves_storage_back {
                let mut versions = api.get(&path)["spec"]["versions"].take();
                versions.as_array_mut().unwrap().iter_mut().for_each(|it| it["storage"] = (it["name"] != "v1").into());
                patch["spec"] = json!({"versions": versions});
            }
            api.merge(&path, "rival", &patch)
        });

        let outcome = migrate(&scene).kubeconfig(&proxy.kubeconfig).report();

        if moves_storage_back {
            assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1alpha1", "v1"]));
            assert_eq!(proxy.answers(is_trim), [409]);
            outcome.refuses("unverified");
        } else {
            assert_migrated(&scene);
            assert_eq!(proxy.answers(is_trim), [409, 200]);
            outcome.exits(0);
        }
    }
}
