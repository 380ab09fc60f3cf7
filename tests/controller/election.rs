//! The Lease, among replicas of one release.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::json;

use super::{A_WHOLE_LEASE, STEADY};
use crate::support::*;

#[test]
fn follower_is_ready_writes_nothing_and_takes_over_on_release_without_waiting_for_expiry() {
    let scene = Scene::new();
    let (proxy, widgets) = (scene.proxy(), scene.widgets("v1*"));
    let for_an_hour =
        "--leader-elect-lease-duration 1h --leader-elect-renew-deadline 50s --leader-elect-retry-period 200ms";
    let mut leader = scene.replica_with(for_an_hour, &scene.cluster.kubeconfig, "1.0.0", &[&widgets]);
    leader.wait_until_ready();
    let follower = scene.replica_with(STEADY, &proxy.kubeconfig, "1.0.0", &[&widgets]);
    follower.wait_until_ready();
    scene.api.delete(&crd_path(&scene.name));
    leader.wait_for_log("created it again");
    follower.wait_until_ready();
    assert_eq!((follower.is_leader(), proxy.count(Request::is_write)), (false, 0));

    leader.signal(Signal::TERM);

    follower.wait_until_leading();
    assert_eq!(scene.api.get(&scene.lease_path())["spec"]["leaseTransitions"], 1);
    let renewals = proxy.requests().into_iter().filter(|request| request.is_about_lease() && request.is_write());
    assert!(renewals.map(|request| request.body.contains("resourceVersion")).reduce(|all, this| all && this).unwrap());
}

#[test]
fn follower_takes_over_from_a_killed_leader() {
    let scene = Scene::new();
    let mut leader = scene.leader("1.0.0", &[&scene.widgets("v1*")]);
    let follower = scene.replica("1.0.0", &[&scene.widgets("v1*")]);

    leader.kill();
    scene.api.remove_crd(&scene.name);

    follower.wait_for_log("created");
    assert_eq!(scene.holder(), follower.identity);
}

#[test]
fn leader_that_is_cut_off_stops_before_another_starts_and_then_follows() {
    let scene = Scene::new();
    let (proxy, widgets) = (scene.proxy(), scene.widgets("v1*"));
    let first = scene.replica_with("", &proxy.kubeconfig, "1.0.0", &[&widgets]);
    first.wait_until_ready();
    let second = scene.replica_with(STEADY, &scene.cluster.kubeconfig, "1.0.0", &[&widgets]);

    proxy.partition(true);
    second.wait_until_leading();
    assert!(!first.is_leader());
    first.wait_until_unready("did not answer");

    proxy.partition(false);
    first.wait_until_ready();
    assert_eq!((first.is_leader(), scene.holder()), (false, json!(second.identity)));
}

#[test]
fn timestamps_an_hour_off_neither_expire_a_live_lease_nor_prolong_a_dead_one() {
    for hours in [-1, 1] {
        let scene = Scene::new();
        let renew = |seconds: i32| {
            let time = format!("{:.6}", Timestamp::now() + SignedDuration::from_hours(hours));
            let spec = json!({"holderIdentity": "skewed", "leaseDurationSeconds": seconds, "acquireTime": time, "renewTime": time});
            let metadata = json!({"name": format!("crd-bootstrap-{}", scene.bundle), "namespace": "kube-system"});
            scene.api.apply(
                "skewed",
                &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}),
            );
        };
        renew(600);
        let proxy = scene.proxy();
        let replica = scene.replica_with("", &proxy.kubeconfig, "", &[&scene.widgets("v1*")]);

        wait_until("many looks at the Lease", || proxy.count(Request::is_about_lease) > A_WHOLE_LEASE);
        assert_eq!(proxy.count(Request::is_write), 0);

        renew(1);
        replica.wait_until_leading();
    }
}

#[test]
fn deleted_lease_is_put_back_by_its_holder() {
    let scene = Scene::new();
    let start = || scene.replica_with(STEADY, &scene.cluster.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    let leader = start();
    leader.wait_until_leading();
    let follower = start();
    follower.wait_until_ready();
    scene.wait_for_renewals(3);

    for _ in 0..5 {
        scene.api.delete(&scene.lease_path());
        wait_until("the Lease", || scene.api.find(&scene.lease_path()).is_some());
        assert_eq!(scene.holder(), leader.identity);
    }
}

#[test]
fn lease_is_created_only_if_it_is_still_absent() {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    let proxy = scene.proxy();
    proxy.before(|request| request.is_about_lease() && request.is_write(), || {
        let lease = json!({"metadata": {"name": format!("crd-bootstrap-{}", scene.bundle)}, "spec": {"holderIdentity": "quicker", "leaseDurationSeconds": 600}});
        scene.api.create("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", &lease)
    });
    let replica = scene.replica_with("", &proxy.kubeconfig, "", &[&scene.widgets("v1*")]);

    wait_until("more looks at the Lease", || proxy.count(Request::is_about_lease) > 4);
    assert_eq!((replica.is_leader(), scene.holder()), (false, json!("quicker")));
}

#[test]
fn without_election_no_lease_is_touched() {
    let scene = Scene::new();
    let proxy = scene.proxy();
    scene.replica_with("--leader-elect=false", &proxy.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]).wait_until_ready();
    assert_eq!(proxy.count(Request::is_about_lease), 0);
}
