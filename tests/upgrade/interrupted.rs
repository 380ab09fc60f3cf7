//! A migration that is killed, or shares the cluster, ends in the same state.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

use serde_json::json;

use super::{assert_retired, migrate::is_rewrite, seed};
use crate::support::*;

/// Kills `apply` when it sends the request that `is_fatal` picks, given how many CRD writes came before.
pub fn kill_at(scene: &Scene, apply: Cli, is_fatal: impl Fn(&Request, usize) -> bool + Send + Sync + 'static) {
    let (proxy, writes, reached) = (scene.proxy(), AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    let flag = reached.clone();
    proxy.intercept(move |request| {
        let earlier_writes = writes.fetch_add(request.is_crd_write().into(), Ordering::SeqCst);
        flag.fetch_or(is_fatal(request, earlier_writes), Ordering::SeqCst);
        flag.load(Ordering::SeqCst).then_some(Fault::Hang)
    });
    let mut process = apply.kubeconfig(&proxy.kubeconfig).spawn(&scene.cluster.scratch_file("log"));
    wait_until("the step", || {
        assert!(!process.has_exited(), "it never got there:\n{}", process.log());
        reached.load(Ordering::SeqCst)
    });
    process.kill();
}

/// Kills a migration where `is_fatal` says, and lets the next run finish it.
fn kill_and_finish(is_fatal: impl Fn(&Request, usize) -> bool + Send + Sync + 'static) {
    let scene = Scene::new();
    // The final definition drops this field, so the objects are checked again before it is written.
    let old = scene.widgets("v1alpha1*").field("unused");
    seed(&scene, 8);
    scene.apply("1.1.0", &[&old]).exits(0);
    let apply = || scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")]);

    kill_at(&scene, apply(), is_fatal);

    let live = scene.live();
    let versions = live["spec"]["versions"].as_array().unwrap();
    let has = |name: &str, flag: &str| versions.iter().any(|it| it["name"] == name && it[flag] == true);
    let has_moved = scene.versions_in_etcd() == "v1";
    assert!(has_moved || has("v1alpha1", "served") && live["status"]["storedVersions"][0] == "v1alpha1", "{live}");
    let older = match (has("v1", "storage"), has("v1", "served")) {
        (true, _) => "newer",
        (false, true) => "update",
        (false, false) => "unchanged",
    };
    scene.release("plan", "1.1.0", &[&old]).report().does(older);
    apply().report().exits(0).does("update");
    apply().report().exits(0).does("unchanged");
    assert_eq!(scene.live()["metadata"]["annotations"].as_object().unwrap().len(), 2, "only the stamps are left");
    assert_retired(&scene, 8);
}

#[test]
fn migration_killed_at_each_step_is_finished_by_the_next_run() {
    // Probe, widen, note the drain, note the move, unserve, trim, write the final definition, remove the note.
    const CRD_WRITES: usize = 8;
    thread::scope(|scope| {
        for number in 0..CRD_WRITES {
            scope.spawn(move || kill_and_finish(move |request, writes| writes == number && request.is_crd_write()));
        }
    });
    kill_and_finish(|request, _| request.is_dry_run() && request.path.contains("/w5?"));
    kill_and_finish(|request, _| is_rewrite(request) && request.path.contains("/w5?"));
}

#[test]
fn interrupted_migration_is_resumed_even_if_the_outgoing_version_is_the_later_one() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1* v2alpha1")]).exits(0);
    scene.put("v2alpha1", "w0", &json!({"size": 0}));
    let apply = || scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")]);

    kill_at(&scene, apply(), |request, _| is_rewrite(request));

    apply().report().exits(0).does("update");
    assert_retired(&scene, 1);
}

/// Migrates with the real settle time, while a client creates and edits widgets through `writer` throughout.
fn migrate_under_load(scene: &Scene, writer: &Api) {
    seed(scene, 20);
    scene.apply("1.1.0", &[&scene.widgets("v1alpha1* v1")]).exits(0);
    let is_done = AtomicBool::new(false);
    let written = thread::scope(|scope| {
        let client = scope.spawn(|| {
            let mut written = std::collections::BTreeMap::new();
            for round in (0..20_000).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                let name = format!("busy{}", round % 40);
                writer.apply("client", &scene.widget("v1", &name, &json!({"size": round})));
                writer.merge(
                    &format!("{}/w{}", scene.widgets_path("v1"), round % 20),
                    "client",
                    &json!({"metadata": {"labels": {"round": round.to_string()}}}),
                );
                written.insert(name, round);
            }
            written
        });
        let outcome = scene.release("apply --migrate --settle-time 5s", "2.0.0", &[&scene.widgets("v1*")]).run();
        is_done.store(true, Ordering::SeqCst);
        outcome.exits(0);
        client.join().unwrap()
    });
    assert!(!written.is_empty());
    for (name, size) in written {
        assert_eq!(writer.get(&format!("{}/{name}", scene.widgets_path("v1")))["spec"]["size"], size);
    }
    assert_retired(scene, 20);
}

#[test]
fn migration_with_a_client_writing_throughout_loses_nothing() {
    let scene = Scene::new();
    migrate_under_load(&scene, scene.api);
}

#[test]
fn migration_with_two_api_servers_on_one_etcd_loses_nothing() {
    let cluster = ControlPlane::start();
    migrate_under_load(&Scene::on(&cluster), &cluster.second_server().api);
}

#[test]
fn unasked_retirement_is_resumed_after_a_client_has_used_the_new_version() {
    let scene = Scene::new();
    seed(&scene, 0);
    let apply = || scene.release("apply", "2.0.0", &[&scene.widgets("v1*")]);
    kill_at(&scene, apply(), |request, writes| writes == 1 && request.path == "/apis");
    scene.put("v1", "w0", &json!({"size": 0}));

    apply().report().exits(0).does("update");
    assert_retired(&scene, 1);
}
