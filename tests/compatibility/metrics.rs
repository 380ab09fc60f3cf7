//! `metrics.txt` is what `scrape` returned, with `CRD_BOOTSTRAP_BINARY` set to the old binary.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{fixture, scene_named, start, support::*};

/// The metrics of a leader that has a client certificate, a refusal and a rival, so that none is left out.
fn scrape() -> String {
    let scene = scene_named(ControlPlane::shared(), "metrics");
    let (widgets, gadgets) = (scene.widgets("v1*"), scene.gadgets("v1*"));
    scene.apply("1.0.0", &[&widgets]).exits(0);
    scene.api.install("someone", &scene.gadgets("v1* v2").0);
    let user = scene.cluster.client_certificate("metrics", "system:masters", 4_000_000_000);
    let run = scene.release("run", "1.0.0", &[&widgets, &gadgets]).kubeconfig(&scene.cluster.kubeconfig_for(&user));
    let leader = start(&scene, run);
    wait_until("a fight", || {
        scene.api.merge(&crd_path(&scene.name), "rival", &json!({"spec": {"names": {"shortNames": ["wd"]}}}));
        ["crd_contested", "crd_refused", "missing_permissions"].iter().all(|name| leader.metric(name, &[]).is_some())
    });
    leader.http.get("/metrics").as_str().unwrap().to_owned()
}

/// Each metric's type, and each series without its value.
fn series(metrics: &str) -> BTreeSet<&str> {
    let types = metrics.lines().filter(|line| line.starts_with("# TYPE"));
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    types.chain(samples.map(|line| line.rsplit_once(' ').unwrap().0)).collect()
}

#[test]
fn metrics_keep_their_names_types_and_labels() {
    let (old, new) = (fixture("metrics.txt"), scrape());
    let gone = &series(&old) - &series(&new);
    assert!(gone.is_empty(), "{gone:#?} are not in:\n{new}");
}
