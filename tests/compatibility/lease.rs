//! Leases, read from the API server while the old binary ran with a lease duration of ten minutes.
//!
//! - `lease-held.json`: a leader at 2.0.0.
//! - `lease-blocked.json`: a leader at 2.0.0 whose upgrade was refused.
//! - `lease-bid.json`: a leader at 2.0.0 that had been killed, and a follower at 3.0.0 that asked for its Lease.

use serde_json::{Value, json};

use super::{json_fixture, scene_named, start};
use crate::support::*;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

fn path_of(lease: &Value) -> String {
    format!("{LEASES}/{}", lease["metadata"]["name"].as_str().unwrap())
}

fn load(scene: &Scene) -> Value {
    let mut lease = json_fixture(&scene.bundle);
    lease["metadata"]["resourceVersion"].take();
    scene.api.create(LEASES, &lease)
}

fn assert_bids_and_does_not_lead(scene: &Scene, lease: &Value, version: &str) {
    let replica = start(scene, scene.release("run", version, &[&scene.widgets("v1*")]));
    let bid = format!("{} {version}", replica.identity);
    wait_until("a bid", || scene.api.get(&path_of(lease))["metadata"]["annotations"]["crd-bootstrap/bid"] == bid);
    assert_eq!((replica.is_leader(), &scene.api.get(&path_of(lease))["spec"]), (false, &lease["spec"]));
}

#[test]
fn held_lease_stops_a_rollback_and_an_older_replica_and_a_newer_one_asks_for_it() {
    let scene = scene_named(ControlPlane::shared(), "lease-held");
    let (widgets, proxy) = (scene.widgets("v1*"), scene.proxy());
    scene.apply("2.0.0", &[&widgets]).exits(0);
    let lease = load(&scene);

    scene.release("apply --allow downgrade --timeout 1m", "1.0.0", &[&widgets]).report().refuses("downgrade");

    let older = start(&scene, scene.release("run", "1.0.0", &[&widgets]).kubeconfig(&proxy.kubeconfig));
    older.wait_until_ready();
    proxy.forget();
    wait_until("more looks at the Lease", || proxy.count(Request::is_about_lease) > 4);
    assert_eq!((older.is_leader(), &scene.api.get(&path_of(&lease))), (false, &lease));

    assert_bids_and_does_not_lead(&scene, &lease, "3.0.0");
}

#[test]
fn older_replica_asks_for_the_lease_of_a_blocked_leader() {
    let scene = scene_named(ControlPlane::shared(), "lease-blocked");
    assert_bids_and_does_not_lead(&scene, &load(&scene), "1.0.0");
}

#[test]
fn leader_writes_the_same_lease_and_hands_it_to_a_newer_bidder() {
    let scene = scene_named(ControlPlane::shared(), "lease-bid");
    let old = json_fixture(&scene.bundle);
    let leader = start(&scene, scene.release("run", "2.0.0", &[&scene.widgets("v1*")]));
    leader.wait_until_leading();
    leader.wait_until_ready();
    let holder = || {
        let lease = scene.api.get(&path_of(&old));
        let version = &lease["metadata"]["annotations"]["crd-bootstrap/version"];
        json!([lease["spec"]["holderIdentity"], version, lease["spec"]["leaseDurationSeconds"]])
    };
    let seconds = &old["spec"]["leaseDurationSeconds"];
    assert_eq!(holder(), json!([leader.identity, "2.0.0", seconds]));

    scene.api.merge(&path_of(&old), "bidder", &json!({"metadata": {"annotations": old["metadata"]["annotations"]}}));

    let bid = old["metadata"]["annotations"]["crd-bootstrap/bid"].as_str().unwrap();
    wait_until("the handover", || holder() == json!([bid.split(' ').next(), "3.0.0", seconds]));
    assert!(!leader.is_leader());
}
