//! Probes and migrations whose process has died.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde_json::json;

use super::*;

/// Kills a migration from v1alpha1 to v1 at its first dry run of a rewrite, or at its first real one.
fn kill_migration(scene: &Scene, at_dry_run: bool) {
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "blue", &json!({"size": 1}));
    let (proxy, is_reached) = (scene.proxy(), Arc::new(AtomicBool::new(false)));
    let flag = is_reached.clone();
    proxy.intercept(move |request| {
        let is_rewrite = request.method == "PATCH" && request.path.contains("/v1/namespaces/default/widgets/blue");
        flag.fetch_or(is_rewrite && request.is_dry_run() == at_dry_run, Ordering::SeqCst);
        flag.load(Ordering::SeqCst).then_some(Fault::Hang)
    });
    let apply = scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig);
    let mut process = apply.spawn(&scene.cluster.scratch_file("log"));
    wait_until("the rewrite", || is_reached.load(Ordering::SeqCst));
    process.kill();
}

#[test]
fn probe_that_was_left_is_found_and_ended() {
    let scene = Scene::new();
    kill_migration(&scene, true);

    mend(&scene, &finds(&scene, 0, "drifted"), &[]);

    assert_eq!(scene.live()["spec"]["versions"].as_array().unwrap().len(), 1);
    is_quiet(&scene);
}

#[test]
fn migration_that_was_left_is_found_and_finished_with_its_release() {
    let scene = Scene::new();
    kill_migration(&scene, false);

    let finding = finds(&scene, 0, "stale-stored-versions");
    assert!(finding["message"].as_str().unwrap().contains("a migration is not finished"), "{finding}");
    mend(&scene, &finding, &[("MANIFESTS", scene.file(&[&scene.widgets("v1*")]).to_str().unwrap())]);

    assert_eq!((scene.versions_in_etcd().as_str(), &scene.live()["spec"]["versions"][1]), ("v1", &json!(null)));
    is_quiet(&scene);
}
