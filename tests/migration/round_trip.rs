//! What is found, and taken back, once storage has moved behind a conversion webhook.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::json;

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

fn behind(webhook: &Webhook, crd: Crd) -> Crd {
    crd.set("spec/conversion", webhook.conversion())
}

/// `w1` has its colour twice, so that only a round trip shows the loss of one.
fn seed_with_twin_value(scene: &Scene) {
    seed_with(scene, &coloured(scene, "v1alpha1*").field("trim"), "v1alpha1", 3);
    scene.put("v1alpha1", "w1", &json!({"size": 1, "colour": COLOUR, "trim": COLOUR}));
}

#[test]
fn migration_that_drops_a_value_which_another_field_also_has_is_refused() {
    let (scene, webhook) = (Scene::new(), converting(|object| lose_colour(object, "w1")));
    seed_with_twin_value(&scene);
    let release = behind(&webhook, coloured(&scene, "v1*").field("trim"));

    let outcome = scene.release("apply --migrate", "2.0.0", &[&release]).report();

    assert_intact(&scene, 3);
    assert_eq!(scene.versions_in_etcd(), "v1alpha1");
    outcome.refuses("data-loss").says("default/w1");
}

#[test]
fn lossy_round_trip_of_one_crd_takes_back_the_widening_of_its_sibling() {
    let (scene, webhook) = (Scene::new(), converting(|object| lose_colour(object, "w1")));
    seed_with_twin_value(&scene);
    let gadgets = scene.gadgets("v1alpha1*");
    scene.apply("1.1.0", &[&coloured(&scene, "v1alpha1*").field("trim"), &gadgets]).exits(0);
    let mut gadget = scene.widget("v1alpha1", "g", &json!({"size": 1}));
    gadget["kind"] = "Gadget".into();
    scene.api.apply("owner", &gadget);
    let stored_gadgets = || scene.cluster.stored(&format!("{}/gadgets/", scene.group));
    let (before, stored, proxy) = (scene.api.crd(&gadgets.name()), stored_gadgets(), scene.proxy());
    let release = [&behind(&webhook, coloured(&scene, "v1*").field("trim")), &scene.gadgets("v1*")];

    let outcome = scene.release("apply --migrate", "2.0.0", &release).kubeconfig(&proxy.kubeconfig).report();

    assert!(proxy.count(|it| moves_storage(it) && it.path.contains("/gadgets.")) > 0, "it was never widened");
    assert_eq!(stored_gadgets(), stored);
    let now = scene.api.crd(&gadgets.name());
    for part in ["/spec", "/metadata/annotations", "/status/storedVersions"] {
        assert_eq!(now.pointer(part), before.pointer(part), "{part}");
    }
    assert_intact(&scene, 3);
    outcome.refuses("data-loss");
}

#[test]
fn rewrite_while_the_webhook_is_down_never_stores_an_object_without_its_owner() {
    let (scene, webhook) = (lasting_scene(), Arc::new(converting(|_| {})));
    seed_with(scene, &behind(&webhook, coloured(scene, "v1alpha1* v1")), "v1alpha1", 6);
    let release = behind(&webhook, coloured(scene, "v1alpha1 v1*"));
    let (proxy, disowned) = (scene.proxy(), Arc::new(Mutex::new(Vec::new())));
    let (failing, found, rewrites) = (webhook.clone(), disowned.clone(), AtomicUsize::new(0));
    proxy.before_each(is_rewrite, move |_| {
        found.lock().unwrap().extend(scene.stored().into_iter().filter(|object| !owns(object, "owner", "size")));
        match rewrites.fetch_add(1, Ordering::SeqCst) {
            2 => failing.set_up(false),
            3 => failing.set_up(true),
            _ => {}
        }
    });

    let cli = scene.release("apply --migrate --concurrency 1 --settle-time 10s", "2.0.0", &[&release]);
    let outcome = cli.kubeconfig(&proxy.kubeconfig).report();

    assert!(disowned.lock().unwrap().is_empty(), "etcd held {disowned:?}");
    assert_intact(scene, 6);
    outcome.exits(0);
    assert_eq!(scene.versions_in_etcd(), "v1");
}

#[test]
fn storage_comes_back_from_behind_a_lossy_webhook_without_waiting_for_the_drain() {
    let (scene, webhook) = (Scene::new(), converting(|object| lose_colour(object, "w1")));
    seed(&scene, 3);
    let release = behind(&webhook, coloured(&scene, "v1*"));
    let kubeconfig = user_without_watch(&scene, &[&release]);
    let cli = scene.release("apply --migrate --drain-time 10m", "2.0.0", &[&release]).kubeconfig(&kubeconfig);

    let mut process = start(&scene, cli);

    wait_until("storage to move and come back", || {
        let log = process.log();
        assert!(!process.has_exited() && !log.contains("for writes that began before storage moved"), "{log}");
        let has_moved = scene.live()["status"]["storedVersions"].as_array().unwrap().contains(&json!("v1"));
        has_moved && live_version(&scene, "v1alpha1")["storage"] == true
    });
    let (path, label) = (scene.widgets_path("v1alpha1") + "/w1", json!({"metadata": {"labels": {"touched": "yes"}}}));
    wait_until("the server to adopt that", || {
        let dry_run = format!("{path}?dryRun=All");
        scene.api.call("PATCH", &dry_run, "application/merge-patch+json", Some(&label)).1["spec"]["colour"] == COLOUR
    });
    scene.api.merge(&path, "client", &label);
    assert_intact(&scene, 3);
}

#[test]
fn plain_move_that_is_killed_before_its_round_trip_is_checked_and_taken_back_by_the_next_run() {
    let (scene, webhook) = (Scene::new(), converting(|object| lose_colour(object, "w1")));
    seed(&scene, 3);
    let apply = || scene.release("apply", "2.0.0", &[&behind(&webhook, coloured(&scene, "v1alpha1 v1*"))]);
    let (proxy, has_moved) = (scene.proxy(), Flag::default());
    proxy.intercept(move |request| {
        let hangs = has_moved.is_raised();
        has_moved.set(hangs || moves_storage(request));
        hangs.then_some(Fault::Hang)
    });
    let mut process = start(&scene, apply().kubeconfig(&proxy.kubeconfig));
    wait_until("a request after the move", || proxy.requests().iter().rev().skip(1).any(moves_storage));
    process.kill();
    assert_eq!(live_version(&scene, "v1")["storage"], true);

    let outcome = apply().report();

    assert_eq!(live_version(&scene, "v1alpha1")["storage"], true, "{outcome:?}");
    outcome.refuses("data-loss");
    apply().report().refuses("data-loss");
    assert_intact(&scene, 3);
}

#[test]
fn leader_does_not_move_storage_onto_a_lossy_webhook_a_second_time() {
    let (scene, webhook) = (Scene::new(), converting(|object| lose_colour(object, "w1")));
    seed(&scene, 3);
    let (proxy, release) = (scene.proxy(), behind(&webhook, coloured(&scene, "v1alpha1 v1*")));
    let run = scene.release("run --leader-elect=false --resync-period 300ms", "2.0.0", &[&release]);
    let replica = Replica::start(run.kubeconfig(&proxy.kubeconfig), &scene.cluster.scratch_file("replica.log"));
    replica.wait_until_unready("data-loss");
    let rounds = || replica.metric("reconcile_duration_seconds_count", &[]).unwrap();
    let earlier = rounds();

    wait_until("more rounds", || rounds() >= earlier + 3.0);

    assert_eq!(proxy.count(moves_storage), 1);
    replica.wait_until_unready("data-loss");
}
