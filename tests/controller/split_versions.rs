//! Replicas of different releases.

use std::sync::{Arc, Barrier};

use rustix::process::Signal;
use serde_json::json;

use super::{A_WHOLE_LEASE, STEADY};
use crate::support::*;

#[test]
fn newer_replica_is_handed_the_lease_and_the_spec_changes_once_however_leadership_moves() {
    let scene = Scene::new();
    let (old, new) = (scene.widgets("v1*"), scene.widgets("v1*").field("colour"));
    // This Lease would not expire while the test lasts, so only a handover can move it.
    let for_an_hour =
        "--leader-elect-lease-duration 1h --leader-elect-renew-deadline 50s --leader-elect-retry-period 200ms";
    let older = scene.replica_with(for_an_hour, &scene.cluster.kubeconfig, "1.0.0", &[&old]);
    older.wait_until_ready();

    for _ in 0..2 {
        let mut newer = scene.replica("2.0.0", &[&new]);
        newer.wait_until_leading();
        assert!(!older.is_leader());
        newer.wait_until_ready();
        older.wait_until_ready();

        newer.kill();
        older.wait_until_leading();
        scene.wait_for_renewals(3);
    }

    assert_eq!((scene.stamped_version(), &scene.live()["metadata"]["generation"]), (json!("2.0.0"), &json!(2)));
    assert_eq!(older.readiness(), "ok");
}

#[test]
fn older_leader_carries_on_while_the_newer_release_is_refused() {
    let scene = Scene::new();
    let older =
        scene.replica_with(STEADY, &scene.cluster.kubeconfig, "1.0.0", &[&scene.widgets("v1*").field("colour")]);
    older.wait_until_ready();
    scene.put("v1", "a", &json!({"colour": "red"}));

    let newer = scene.replica("2.0.0", &[&scene.widgets("v1*")]);
    newer.wait_until_unready("data-loss");
    scene.wait_for_renewals(A_WHOLE_LEASE);
    assert_eq!(scene.api.get(&scene.lease_path())["spec"]["leaseTransitions"], 0);

    scene.api.delete(&(scene.widgets_path("v1") + "/a"));
    newer.wait_until_ready();
    assert_eq!((scene.holder(), scene.stamped_version()), (json!(newer.identity), json!("2.0.0")));
}

#[test]
fn newer_leader_whose_probe_fails_gives_the_lease_back() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let older = scene.leader("1.0.0", &[&scene.widgets("v1alpha1*")]);
    scene.put("v1alpha1", "a", &json!({}));
    webhook.set_up(false);

    let newer = scene.replica("2.0.0", &[&scene.widgets("v1alpha1 v1*").set("spec/conversion", webhook.conversion())]);
    newer.wait_until_unready("webhook-unreachable");
    older.wait_until_leading();
    assert_eq!(scene.stamped_version(), "1.0.0");

    webhook.set_up(true);
    newer.wait_until_ready();
}

/// Freezes a leader whose write is on its way, lets a newer release land, then delivers the write and wakes the leader.
pub fn frozen_leader_changes_nothing(scene: &Scene, frozen_via: &ApiServer, exists: bool) {
    if exists {
        scene.apply("0.1.0", &[&scene.widgets("v1*")]).exits(0);
    }
    let (proxy, turn) = (Proxy::start(frozen_via), Arc::new(Barrier::new(2)));
    let proxys_turn = turn.clone();
    proxy.before(Request::is_crd_write, move || {
        proxys_turn.wait();
        proxys_turn.wait();
    });
    let mut frozen = scene.replica_with("", &proxy.kubeconfig, "1.0.0", &[&scene.widgets("v1*").field("a")]);
    turn.wait();
    frozen.signal(Signal::STOP);
    let newer = scene.leader("2.0.0", &[&scene.widgets("v1*").field("a").field("b")]);
    let landed = scene.live();

    turn.wait();
    frozen.signal(Signal::CONT);
    wait_until("the late write's answer", || !proxy.answers(Request::is_crd_write).is_empty());
    frozen.wait_until_ready();

    assert_eq!(proxy.answers(Request::is_crd_write), [409]);
    assert_eq!(scene.live(), landed);
    drop(newer);
}

#[test]
fn leader_frozen_in_mid_write_and_resumed_after_a_newer_release_changes_nothing() {
    for exists in [false, true] {
        frozen_leader_changes_nothing(&Scene::new(), ControlPlane::shared(), exists);
    }
}

#[test]
fn rollback_is_refused_while_a_newer_replica_holds_the_lease_and_not_once_it_is_dead() {
    let scene = Scene::new();
    let mut newer = scene.leader("2.0.0", &[&scene.widgets("v1*").field("colour")]);
    let roll_back = || scene.release("apply --allow downgrade", "1.0.0", &[&scene.widgets("v1*")]).report();

    roll_back().refuses("downgrade").says(&newer.identity);

    newer.kill();
    roll_back().exits(0).does("update");
    assert_eq!(scene.stamped_version(), "1.0.0");
}
