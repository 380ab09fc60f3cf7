//! Waiting for writes that began before storage moved, and no longer than that.

use std::{
    net::Shutdown,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{relay::*, requests::*, webhooks::*, widgets::*};
use crate::support::*;

const HOLD: Duration = Duration::from_secs(8);
/// Outlasts `HOLD`.
const DRAIN_TIME: &str = "12s";

#[track_caller]
fn assert_held_create_moved(scene: &Scene, held: &HeldCreate, outcome: Outcome) {
    held.finish();
    outcome.exits(0);
    assert_migrated(scene);
    let object = in_etcd(scene, "held");
    assert_eq!(object["spec"], spec_of(9));
    assert!(owns(&object, "owner", "size"), "{object}");
}

#[test]
fn create_that_a_webhook_holds_across_a_migration_is_moved() {
    let scene = Scene::new();
    seed(&scene, 2);
    let held = HeldCreate::prepare(&scene, HOLD);
    held.begin(&scene, &spec_of(9));

    let outcome = upgrade(&scene, &format!("apply --migrate --drain-time {DRAIN_TIME}")).report();

    assert_held_create_moved(&scene, &held, outcome);
    assert_intact(&scene, 2);
}

#[test]
fn create_that_a_webhook_holds_in_a_crd_that_looks_empty_is_moved() {
    let scene = Scene::new();
    seed(&scene, 0);
    let held = HeldCreate::prepare(&scene, HOLD);
    held.begin(&scene, &spec_of(9));

    let outcome = upgrade(&scene, &format!("apply --drain-time {DRAIN_TIME}")).report();

    assert_held_create_moved(&scene, &held, outcome);
}

#[test]
fn create_that_begins_just_before_storage_moves_is_moved() {
    let scene = lasting_scene();
    seed(scene, 2);
    let (proxy, held) = (scene.proxy(), Arc::new(HeldCreate::prepare(scene, HOLD)));
    let create = held.clone();
    proxy.before(moves_storage, move || create.begin(scene, &spec_of(9)));

    let outcome =
        upgrade(scene, &format!("apply --migrate --drain-time {DRAIN_TIME}")).kubeconfig(&proxy.kubeconfig).report();

    assert_held_create_moved(scene, &held, outcome);
}

#[test]
fn rerun_waits_for_a_create_through_the_version_that_a_killed_run_has_just_unserved() {
    let scene = lasting_scene();
    seed(scene, 2);
    let (proxy, held) = (scene.proxy(), Arc::new(HeldCreate::prepare(scene, HOLD)));
    let create = held.clone();
    let unserves = |request: &Request| moves_storage(request) && request.body.contains(r#""served":false"#);
    proxy.before(unserves, move || create.begin(scene, &spec_of(9)));
    let mut process = start(scene, migrate(scene).kubeconfig(&proxy.kubeconfig));
    wait_until("v1alpha1 to be unserved", || live_version(scene, "v1alpha1")["served"] == false);
    process.kill();

    let outcome = upgrade(scene, &format!("apply --migrate --settle-time {DRAIN_TIME}")).report();

    assert_held_create_moved(scene, &held, outcome);
}

#[test]
fn watch_that_is_cut_early_is_not_taken_for_the_drain() {
    let scene = lasting_scene();
    seed(scene, 2);
    let (proxy, held) = (scene.proxy(), Arc::new(HeldCreate::prepare(scene, HOLD)));
    let (kubeconfig, watches) = expose_watches(scene, &proxy, "/widgets?");
    let (create, open) = (held.clone(), watches.clone());
    proxy.before(moves_storage, move || {
        create.begin(scene, &spec_of(9));
        open.lock().unwrap().iter().for_each(|watch| drop(watch.shutdown(Shutdown::Both)));
    });

    let outcome =
        upgrade(scene, &format!("apply --migrate --drain-time {DRAIN_TIME}")).kubeconfig(&kubeconfig).report();

    assert_held_create_moved(scene, &held, outcome);
    assert!(!watches.lock().unwrap().is_empty(), "there was no watch to cut");
}

#[test]
fn http2_connection_that_is_cut_is_not_taken_for_the_drain() {
    let scene = Scene::new();
    seed(&scene, 0);
    let (wire, held) = (Wire::start(scene.cluster, Duration::ZERO), HeldCreate::prepare(&scene, HOLD));
    held.begin(&scene, &spec_of(9));
    let cli = upgrade(&scene, &format!("apply --drain-time {DRAIN_TIME}")).kubeconfig(&wire.kubeconfig);
    let run = thread::spawn(|| cli.report());

    wait_until("storage to move", || live_version(&scene, "v1")["storage"] == true);
    // A lower bound: a watch that ends within a second is distrusted for that alone.
    thread::sleep(Duration::from_millis(1100));
    wire.used_connections().iter().for_each(|it| it.cut());

    assert_held_create_moved(&scene, &held, run.join().unwrap());
}

#[test]
fn with_one_api_server_there_is_no_fixed_wait() {
    let scene = Scene::new();
    seed(&scene, 3);

    assert_exits(&mut start(&scene, upgrade(&scene, "apply --migrate --drain-time 10m")), 0);

    assert_migrated(&scene);
    assert_intact(&scene, 3);
}

#[test]
fn with_no_right_to_watch_a_held_create_is_waited_out() {
    let scene = Scene::new();
    seed(&scene, 2);
    let kubeconfig = user_without_watch(&scene, &[&scene.widgets("v1*")]);
    let held = HeldCreate::prepare(&scene, HOLD);
    held.begin(&scene, &spec_of(9));

    let outcome =
        upgrade(&scene, &format!("apply --migrate --drain-time {DRAIN_TIME}")).kubeconfig(&kubeconfig).report();

    assert_held_create_moved(&scene, &held, outcome);
}

#[test]
fn with_several_api_servers_the_wait_is_paid_once_for_all_crds() {
    const WAIT: Duration = Duration::from_secs(15);
    let cluster = ControlPlane::start();
    announce_second_server(&cluster);
    let scene = Scene::on(&cluster);
    // A wait for each would outlast the test's patience.
    let plurals: Vec<String> = (0..=PATIENCE.as_secs() / WAIT.as_secs()).map(|it| format!("kind{it}s")).collect();
    let release = |command: &str, version, versions| {
        let crds: Vec<Crd> = plurals.iter().map(|plural| Crd::new(plural, &scene.group, versions)).collect();
        scene.release(command, version, &crds.iter().collect::<Vec<_>>())
    };
    release("apply", "1.0.0", "v1alpha1*").report().exits(0);
    for number in 0..plurals.len() {
        let mut object = scene.widget("v1alpha1", "a", &json!({"size": 1}));
        object["kind"] = format!("Kind{number}").into();
        scene.api.apply("owner", &object);
    }
    let (proxy, first_rewrite) = (scene.proxy(), Arc::new(OnceLock::new()));
    let noted = first_rewrite.clone();
    proxy.before(is_rewrite, move || noted.set(Instant::now()));
    let (command, started) = (format!("apply --migrate --concurrency 1 --drain-time {WAIT:?}"), Instant::now());

    assert_exits(&mut start(&scene, release(&command, "2.0.0", "v1*").kubeconfig(&proxy.kubeconfig)), 0);

    // A lower bound, which no slow machine can break.
    assert!(*first_rewrite.get().unwrap() - started >= WAIT, "it did not wait");
    let stored = cluster.stored(&format!("{}/", scene.group));
    assert_eq!(stored.iter().filter(|it| it["apiVersion"] == format!("{}/v1", scene.group)).count(), plurals.len());
}

#[test]
fn rerun_does_not_pay_the_wait_again() {
    let (scene, is_slow) = (Scene::new(), Flag::raised());
    seed(&scene, 30);
    let kubeconfig = user_without_watch(&scene, &[&scene.widgets("v1*")]);
    let _webhook = slowing(&scene, Duration::from_millis(300), &is_slow);
    let migrate =
        |time| upgrade(&scene, &format!("apply --migrate --concurrency 1 --drain-time {time}")).kubeconfig(&kubeconfig);
    super::progress::kill_after_moving(&scene, migrate("2s"), 8);
    is_slow.set(false);

    assert_exits(&mut start(&scene, migrate("10m")), 0);

    assert_migrated(&scene);
    assert_intact(&scene, 30);
}
