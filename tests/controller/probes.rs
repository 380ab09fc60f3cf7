//! A leader's webhook probes, and those that it finds.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::STEADY;
use crate::support::*;

fn definition(scene: &Scene) -> [Value; 2] {
    let live = scene.live();
    [live["spec"].clone(), live["metadata"]["annotations"].clone()]
}

/// Installs release 1.0.0 with one widget. The returned CRD moves storage behind `webhook`, which is down.
fn before_a_dead_webhook(scene: &Scene, webhook: &Webhook) -> Crd {
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 1}));
    webhook.set_up(false);
    scene.widgets("v1alpha1 v1*").set("spec/conversion", webhook.conversion())
}

fn wait_for_probe(scene: &Scene) {
    wait_until("the probe", || scene.live()["spec"]["conversion"]["strategy"] == "Webhook");
}

#[test]
fn sigterm_during_a_leaders_probe_puts_the_crd_back() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let next = before_a_dead_webhook(&scene, &webhook);
    let before = definition(&scene);
    let run = scene.release("run --settle-time 10m --timeout 20m", "2.0.0", &[&next]).flags(STEADY);
    let mut leader = Replica::start(run, &scene.cluster.scratch_file("replica.log"));
    wait_for_probe(&scene);

    leader.signal(Signal::TERM);

    assert_eq!((leader.exit_code(), definition(&scene)), (Some(0), before));
    assert_eq!(scene.holder(), "");
}

#[test]
fn undo_that_is_rejected_is_retried_slowly_and_missing_crds_are_still_created() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let next = before_a_dead_webhook(&scene, &webhook);
    let mut apply =
        scene.release("apply --settle-time 10m", "2.0.0", &[&next]).spawn(&scene.cluster.scratch_file("log"));
    wait_for_probe(&scene);
    apply.kill();
    let is_undo = |request: &Request| request.is_crd_write() && request.path.contains("/widgets.");
    let (proxy, gadgets) = (scene.proxy(), scene.gadgets("v1*"));
    proxy.intercept(move |request| is_undo(request).then_some(Fault::Status(422)));

    let leader = scene.replica_with(STEADY, &proxy.kubeconfig, "3.0.0", &[&scene.widgets("v1alpha1*"), &gadgets]);

    // With delays that double from a second, this many attempts take a quarter of an hour.
    let is_hasty = || proxy.count(is_undo) >= 20;
    wait_until("the gadgets", || is_hasty() || proxy.count(is_undo) > 0 && scene.api.has_crd(&gadgets.name()));
    scene.wait_for_renewals(15);
    assert_eq!((scene.api.has_crd(&gadgets.name()), is_hasty()), (true, false), "{} attempts", proxy.count(is_undo));
    assert_ne!(leader.readiness(), "ok");

    proxy.stop_intercepting();
    leader.wait_until_ready();
    assert_eq!(scene.live()["spec"]["conversion"]["strategy"], "None");
}
