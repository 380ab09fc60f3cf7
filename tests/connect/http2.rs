//! Requests that share a connection, and what happens when that dies.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use crate::support::*;

/// `silence` is the seconds after which it sends a ping, or 0 for never.
fn ready_replica(scene: &Scene, wire: &Wire, flags: &str, silence: &str) -> Replica {
    let mut run = scene.release("run --resync-period 1h", "1.0.0", &[&scene.widgets("v1*")]).flags(flags);
    run.command.env("HTTP2_READ_IDLE_TIMEOUT_SECONDS", silence).env("HTTP2_PING_TIMEOUT_SECONDS", "2");
    let replica = Replica::start(run.kubeconfig(&wire.kubeconfig), &scene.cluster.scratch_file("replica.log"));
    replica.wait_until_ready();
    replica
}

#[test]
fn pings_find_that_the_connection_under_a_watch_has_died() {
    let scene = Scene::new();
    let wire = Wire::start(scene.cluster, Duration::ZERO);
    let _replica = ready_replica(&scene, &wire, "--leader-elect=false", "1");
    let installed = scene.live()["spec"].clone();

    wire.used_connections().iter().for_each(|it| it.silence());
    scene.api.apply("rival", &scene.widgets("v1*").field("tint").0);

    wait_until("the repair", || scene.live()["spec"] == installed);
}

#[test]
fn lease_has_a_connection_of_its_own_and_leaves_one_that_hangs() {
    let scene = Scene::new();
    let wire = Wire::start(scene.cluster, Duration::ZERO);
    let timings = "--leader-elect-lease-duration 6s --leader-elect-renew-deadline 5s --leader-elect-retry-period 200ms";
    let _replica = ready_replica(&scene, &wire, timings, "0");
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/crd-bootstrap-{}", scene.bundle);
    let await_renewal = || {
        let last = scene.api.get(&lease)["spec"].clone();
        wait_until("a renewal", || scene.api.get(&lease)["spec"] != last);
    };
    let of_lease = wait_for("only renewals to be sent", || {
        await_renewal();
        Some(wire.used_connections()).filter(|used| used.len() == 1)
    });
    let installed = scene.live()["spec"].clone();
    scene.api.apply("rival", &scene.widgets("v1*").field("tint").0);
    wait_until("the repair", || scene.live()["spec"] == installed);
    assert!(wire.used_connections().iter().any(|it| !Arc::ptr_eq(it, &of_lease[0])), "the repair has shared it");

    of_lease[0].silence();

    // The first may have been on its way.
    await_renewal();
    await_renewal();
}

#[test]
fn watches_beyond_the_streams_of_one_connection_take_another() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    // Each drain takes two watches. One that cannot be opened would leave the migration to wait out --drain-time.
    let release = |command, version, versions| {
        let crds: Vec<Crd> = (0..52).map(|it| Crd::new(&format!("kind{it}s"), &scene.group, versions)).collect();
        scene.release(command, version, &crds.iter().collect::<Vec<_>>())
    };
    release("apply", "1.0.0", "v1alpha1*").report().exits(0);

    let mut process = release("apply --drain-time 10m", "2.0.0", "v1*").spawn(&cluster.scratch_file("log"));

    assert_eq!(process.exit_code(), Some(0), "{}", process.log());
}

#[test]
fn server_that_offers_no_http2_is_spoken_to_in_http1() {
    let cluster = ControlPlane::start_with(&["--authorization-mode=RBAC", "--disable-http2-serving"]);
    let scene = Scene::on(&cluster);

    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0).does("create");

    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1"]));
}
