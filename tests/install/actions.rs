//! The actions, the stamps, and the rules that need no look at objects.

use serde_json::json;

use crate::support::*;

#[test]
fn embedded_bundle_installs_and_is_usable_the_moment_apply_returns() {
    let cluster = ControlPlane::shared();
    cluster.cli("status").run().exits(1).says("missing");

    cluster.cli("apply").report().exits(0).does("create create create create");

    let property = json!({"apiVersion": "about.k8s.io/v1beta1", "kind": "ClusterProperty", "metadata": {"name": "id"}, "spec": {"value": "x"}});
    cluster.api.create("/apis/about.k8s.io/v1beta1/clusterproperties", &property);
    cluster.cli("status").run().exits(0).says("usable").never_says("\u{1b}");
}

#[test]
fn second_apply_sends_neither_a_write_nor_a_dry_run() {
    let (scene, proxy) = (Scene::new(), Proxy::start(ControlPlane::shared()));
    let widgets = scene.widgets("v1*");
    scene.apply("1.0.0", &[&widgets]).exits(0);

    scene.release("apply", "1.0.0", &[&widgets]).kubeconfig(&proxy.kubeconfig).report().exits(0).does("unchanged");

    assert!(proxy.count(|_| true) > 0);
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
}
