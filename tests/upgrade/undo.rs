//! A probe that is not used is undone, and an undo that fails says so.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{
    seed,
    webhooks::{converted, definition},
};
use crate::support::*;

fn v1_in(crd: &Value) -> Value {
    let versions = crd["spec"]["versions"].as_array();
    versions.and_then(|all| all.iter().find(|it| it["name"] == "v1")).cloned().unwrap_or_default()
}

/// Installs release 1.0.0, and leaves the probe of a later one, whose webhook is down. Returns what was there before.
fn leave_probe(scene: &Scene, webhook: &Webhook) -> [Value; 3] {
    seed(scene, 1);
    let before = definition(scene);
    webhook.set_up(false);
    let apply = scene.release("apply --settle-time 10m", "2.0.0", &[&converted(scene, "v1alpha1 v1*", webhook)]);
    let mut apply = apply.spawn(&scene.cluster.scratch_file("log"));
    wait_until("the probe", || v1_in(&scene.live())["served"] == true);
    apply.kill();
    before
}

#[test]
fn list_that_fails_for_a_moment_does_not_keep_the_probes_version_defined() {
    let (scene, webhook): (&Scene, _) = (Box::leak(Box::new(Scene::new())), Webhook::renaming_size());
    let before = leave_probe(scene, &webhook);
    let (proxy, lists) = (scene.proxy(), AtomicUsize::new(0));
    // For a moment after the webhook has left the CRD, the server still calls it.
    let message = "conversion webhook for Widget failed: EOF";
    let failure = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 500, "message": message});
    proxy.intercept(move |request| {
        let is_list = request.method == "GET" && request.path.contains("/widgets?") && !request.is_watch();
        (is_list && v1_in(&scene.live())["served"] == false && lists.fetch_add(1, Ordering::SeqCst) < 2)
            .then(|| Fault::Answer(500, failure.to_string()))
    });

    let outcome =
        scene.release("apply", "1.0.0", &[&scene.widgets("v1alpha1*")]).kubeconfig(&proxy.kubeconfig).report();

    outcome.exits(0);
    assert_eq!(definition(scene), before);
}

#[test]
fn probe_that_passed_is_undone_if_the_real_write_is_rejected() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    seed(&scene, 1);
    let (before, proxy) = (definition(&scene), scene.proxy());
    proxy.intercept(|request| {
        (request.is_crd_write() && v1_in(&request.json())["storage"] == true).then_some(Fault::Status(422))
    });

    let apply = scene.release("apply", "2.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]);
    apply.kubeconfig(&proxy.kubeconfig).report().refuses("server-rejected");

    assert_eq!(definition(&scene), before);
}

#[test]
fn refusal_that_ends_an_earlier_runs_probe_does_not_say_that_nothing_was_changed() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let before = leave_probe(&scene, &webhook);
    let apply = || scene.release("apply", "3.0.0", &[&scene.widgets("v2*")]).run().exits(3);

    apply().says("an earlier run's probe was ended").never_says("Nothing was changed");

    assert_eq!(definition(&scene), before);
    apply().says("Nothing was changed");
}

#[test]
fn undo_that_is_rejected_is_reported_with_the_servers_reason_and_not_retried_as_a_conflict() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let before = leave_probe(&scene, &webhook);
    let proxy = scene.proxy();
    let denial =
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 422, "message": "frozen for audit"});
    proxy.intercept(move |request| request.is_crd_write().then(|| Fault::Answer(422, denial.to_string())));
    let apply = || scene.release("apply --timeout 15s", "1.0.0", &[&scene.widgets("v1alpha1*")]);

    let outcome = apply().kubeconfig(&proxy.kubeconfig).report();

    // A conflict is retried until the timeout, which is time for about a hundred attempts.
    let attempts = proxy.count(Request::is_crd_write);
    assert!(attempts < 10, "{attempts} attempts: {outcome:?}");
    assert!([1, 3].contains(&outcome.code), "{outcome:?}");
    assert!(outcome.crds()[0].to_string().contains("frozen for audit"), "{outcome:?}");

    apply().report().exits(0);
    assert_eq!(definition(&scene), before);
}
