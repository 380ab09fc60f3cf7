//! `run --bundles`.

use std::sync::{Mutex, mpsc};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    apply::{growing, losing, retiring},
    together, with,
};
use crate::support::*;

/// A stall on a busy machine must not change the leader.
const STEADY: &str =
    "--leader-elect-lease-duration 60s --leader-elect-renew-deadline 50s --leader-elect-retry-period 200ms";

fn start(cli: Cli) -> Replica {
    Replica::start(cli.flags(STEADY), &ControlPlane::shared().scratch_file("replica.log"))
}

fn holder(scene: &Scene) -> Value {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/crd-bootstrap-{}", scene.bundle);
    scene.api.find(&path).unwrap_or_default()["spec"]["holderIdentity"].clone()
}

#[track_caller]
fn expect_repair(scene: &Scene) {
    scene.api.merge(&crd_path(&scene.name), "editor", &json!({"spec": {"names": {"shortNames": ["wd"]}}}));
    wait_until("the repair", || scene.live()["spec"]["names"]["shortNames"].is_null());
}

#[test]
fn refusal_delays_no_other_bundle_and_is_reported_under_its_own() {
    let ((loser, refused), (grower, healthy)) = (losing(), growing());

    let replica = start(together("run", &[refused, healthy]));

    let metric = |name: &str, scene: &Scene| replica.metric(name, &[("bundle", &scene.bundle)]);
    replica.wait_until_unready(&format!("bundle {}: {}: refused: data-loss", loser.bundle, loser.name));
    wait_until("the other bundle", || metric("ready", &grower) == Some(1.0));
    expect_repair(&grower);
    assert_eq!([&loser, &grower].map(Scene::stamped_version), ["1.0.0", "2.0.0"]);
    assert_eq!([metric("ready", &loser), metric("crd_refused", &loser)], [Some(0.0), Some(1.0)]);
    assert_eq!([metric("crd_refused", &grower), metric("refusals_total", &grower)], [None, None]);
    let lines = replica.log_lines();
    assert_eq!(lines.iter().find(|it| it["rule"] == "data-loss").unwrap()["span"]["bundle"], loser.bundle);

    let metrics = replica.http.get("/metrics");
    let (mut comments, series): (Vec<&str>, Vec<&str>) =
        metrics.as_str().unwrap().lines().partition(|it| it.starts_with('#'));
    assert!(series.iter().all(|line| line.contains("bundle=\"scene-")), "{series:#?}");
    // Prometheus rejects a metric that is declared twice.
    let declared = comments.len();
    comments.sort_unstable();
    comments.dedup();
    assert_eq!(comments.len(), declared);
}

#[test]
fn migration_that_hangs_delays_no_other_bundles_repair() {
    let ((mover, migrating), (grower, healthy)) = (retiring(), growing());
    let (proxy, object) = (mover.proxy(), format!("{}/a", mover.widgets_path("v1")));
    let ((reached, is_reached), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let hang = move || (reached.send(()), released.lock().unwrap().recv());
    proxy.before(move |it| it.is_write() && it.path.starts_with(&object), hang);
    // With one request at a time, a queue that the bundles shared would be full.
    let run = together("run --concurrency 1 --timeout 10m", &[migrating, healthy]);

    let replica = start(run.kubeconfig(&proxy.kubeconfig));

    is_reached.recv_timeout(PATIENCE).unwrap();
    wait_until("the other bundle", || replica.metric("ready", &[("bundle", &grower.bundle)]) == Some(1.0));
    expect_repair(&grower);
    assert_eq!(mover.versions_in_etcd(), "v1alpha1");
    drop(release);
    replica.wait_until_ready();
    assert_eq!(mover.versions_in_etcd(), "v1");
}

#[test]
fn each_bundle_has_the_lease_that_a_controller_of_its_own_would_have() {
    let (kept, moved) = (Scene::new(), Scene::new());
    let entries = [&kept, &moved].map(|scene| scene.entry("1.0.0", &[&scene.widgets("v1*")]));
    let mut both = start(together("run", &entries));
    both.wait_until_ready();
    assert_eq!([holder(&kept), holder(&moved)], [both.identity.as_str(); 2]);

    let newer = start(moved.release("run", "2.0.0", &[&moved.widgets("v1*").field("tint")]));

    newer.wait_until_ready();
    assert_eq!([holder(&kept), holder(&moved)], [both.identity.as_str(), &newer.identity]);
    let leads = |scene: &Scene| both.metric("leader", &[("bundle", &scene.bundle)]);
    assert_eq!([leads(&kept), leads(&moved)], [Some(1.0), Some(0.0)]);
    both.signal(Signal::TERM);
    wait_until("the exit", || both.has_exited());
    assert_eq!(both.exit_code(), Some(0));
    assert!(holder(&kept).as_str().is_none_or(str::is_empty));
    assert_eq!(holder(&moved), newer.identity);
}

#[test]
fn gate_waits_for_every_bundle() {
    let (quick, slow) = (Scene::new(), Scene::new());
    let entries = [&quick, &slow].map(|scene| scene.entry("1.0.0", &[&scene.widgets("v1*")]));
    let entries = [entries[0].clone(), with(entries[1].clone(), "verifyOnly", json!("*"))];
    let address = format!("127.0.0.1:{}", free_port());
    let spec = json!({"user": "tenant", "resourceAttributes": {"verb": "list", "resource": "pods"}});
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
    let verdict = || Api::new(&format!("http://{address}")).create("/authorize", &review)["status"].clone();

    let _replica = start(together("run", &entries).arg("--gate-listen").arg(&address));

    wait_until("the second bundle's turn", || verdict()["reason"].as_str().unwrap().contains(&slow.name));
    assert!(quick.api.has_crd(&quick.name));
    slow.api.install("someone", &slow.widgets("v1*").0);
    wait_until("the gate to open", || verdict()["denied"].is_null());
}

#[test]
fn rollback_or_one_lease_for_all_is_bad_input() {
    let [one, other] = [Scene::new(), Scene::new()].map(|scene| scene.entry("1.0.0", &[&scene.widgets("v1*")]));
    let rolling_back = [one.clone(), with(other.clone(), "allow", json!("downgrade"))];

    together("run", &rolling_back).run().exits(2).says("bundles.yaml:3: run does not accept --allow downgrade");
    together("manifests deployment --inline", &rolling_back).run().exits(2).says("does not accept");
    together("run --leader-elect-resource-name ours", &[one, other]).run().exits(2).says("a Lease of its own");
}
