//! `run --migrate`.

use serde_json::json;

use super::STEADY;
use crate::support::*;

#[test]
fn repair_whose_check_failed_does_not_migrate() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*");
    scene.apply("1.0.0", &[&widgets]).exits(0);
    // A failed check holds back an upgrade anyway, so this is a repair: someone has moved storage to another version.
    let versions = &scene.widgets("v1 v1alpha1*").0["spec"]["versions"];
    let drifted = scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"versions": versions}}));
    let mut sizes = 0..;
    wait_until("a widget in v1alpha1", || {
        scene.put("v1", "a", &json!({"size": sizes.next()}));
        scene.versions_in_etcd() == "v1alpha1"
    });
    // Only the definitions that stand during a migration still have v1alpha1.
    let is_interim_check = |request: &Request| {
        request.is_dry_run()
            && request.path.contains("/customresourcedefinitions/")
            && request.body.contains(r#""name":"v1alpha1""#)
    };
    let proxy = scene.proxy();
    proxy.intercept(move |request| is_interim_check(request).then_some(Fault::Status(501)));

    let leader = scene.replica_with(&format!("{STEADY} --migrate"), &proxy.kubeconfig, "1.0.0", &[&widgets]);

    let is_written = || scene.live()["metadata"]["generation"] != drifted["metadata"]["generation"];
    wait_until("more attempts at the check", || is_written() || proxy.count(is_interim_check) >= 3);
    assert_eq!((is_written(), scene.versions_in_etcd().as_str()), (false, "v1alpha1"));
    assert_ne!(leader.readiness(), "ok");

    proxy.stop_intercepting();
    wait_until("the migration", || scene.live()["spec"]["versions"].as_array().unwrap().len() == 1);
    assert_eq!(scene.versions_in_etcd(), "v1");
}
