//! Runs that are killed, timed out or told to stop.

use std::{fs, time::Duration};

use rustix::process::Signal;
use serde_json::json;

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

/// Kills `cli` once etcd holds `count` widgets in v1.
pub fn kill_after_moving(scene: &Scene, cli: Cli, count: usize) {
    let mut process = start(scene, cli);
    wait_until("objects to move", || {
        assert!(!process.has_exited(), "it never got there:\n{}", process.log());
        moved(scene).len() >= count
    });
    process.kill();
}

#[test]
fn rerun_after_a_kill_does_not_write_the_moved_objects_again() {
    let (scene, is_slow) = (Scene::new(), Flag::raised());
    // Written through v1, so no managedFields need repair.
    seed_with(&scene, &coloured(&scene, "v1alpha1* v1"), "v1", 30);
    let _webhook = slowing(&scene, Duration::from_millis(300), &is_slow);
    kill_after_moving(&scene, migrate(&scene).flags("--concurrency 1"), 8);
    let (proxy, done, stopped) = (scene.proxy(), moved(&scene), scene.live());
    is_slow.set(false);

    migrate(&scene).kubeconfig(&proxy.kubeconfig).report().exits(0);

    let is_repeated = |name: &&String| proxy.count(|it| is_rewrite(it) && it.path.contains(&format!("/{name}?"))) > 0;
    assert_eq!(done.iter().filter(is_repeated).count(), 0, "how many of {done:?} were written again");
    assert!(stopped["metadata"]["annotations"][PROGRESS].is_string());
    assert_migrated(&scene);
    assert_intact(&scene, 30);
}

#[test]
fn runs_with_a_timeout_too_short_for_one_pass_finish_between_them() {
    // Each run searches every kind for references, and other tests' webhooks would slow that down.
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    seed_with(&scene, &coloured(&scene, "v1alpha1* v1"), "v1", 24);
    // A pass takes 12 s.
    let _webhook = slowing(&scene, Duration::from_millis(500), &Flag::raised());
    let run = || migrate(&scene).flags("--concurrency 1 --timeout 8s").report();

    run().exits(1);
    let is_finished = (0..8).any(|_| {
        let outcome = run();
        assert!([0, 1].contains(&outcome.code), "{outcome:?}");
        outcome.code == 0
    });

    assert!(is_finished, "{} of 24 have moved", moved(&scene).len());
    assert_migrated(&scene);
    assert_intact(&scene, 24);
}

#[test]
fn migration_left_half_done_with_the_old_version_unserved_is_finished() {
    // The digest in the stamps covers these names.
    let mut scene = Scene::new();
    (scene.bundle, scene.group) = ("half-migrated".into(), "half-migrated.example.com".into());
    scene.name = format!("widgets.{}", scene.group);
    seed(&scene, 3);
    scene.api.apply_file("crd-bootstrap", &case("half-migrated/interim.yaml"));
    wait_until("one object to move", || {
        let path = scene.widgets_path("v1") + "/w0";
        scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({})));
        moved(&scene) == ["w0"]
    });

    migrate(&scene).report().exits(0).does("update");

    assert_migrated(&scene);
    assert_intact(&scene, 3);
    scene.put("v1", "w2", &spec_of(2));
}

/// `command` for a release with a pattern that takes many minutes to try on the stored objects.
fn with_slow_pattern(scene: &Scene, command: &str) -> Cli {
    scene.apply("1.0.0", &[&coloured(scene, "v1*")]).exits(0);
    for name in ["a", "b", "c"] {
        scene.put("v1", name, &json!({"colour": "a".repeat(1_000_000)}));
    }
    let pattern = json!({"type": "string", "pattern": "a{1000}b|[ab]{1000}c|[ac]{1000}d|[ad]{1000}e"});
    scene.release(command, "2.0.0", &[&scene.widgets("v1*").property(None, "colour", &pattern)])
}

#[test]
fn timeout_is_heard_during_a_slow_pattern() {
    let scene = Scene::new();
    let mut process = start(&scene, with_slow_pattern(&scene, "apply --timeout 3s"));

    assert_exits(&mut process, 1);

    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn sigterm_is_heard_during_a_slow_pattern() {
    for command in ["apply", "run --leader-elect=false --listen 127.0.0.1:0"] {
        let scene = Scene::new();
        let mut process = start(&scene, with_slow_pattern(&scene, command));
        wait_until("the evaluation", || {
            assert!(!process.has_exited(), "{}", process.log());
            processor_time(&process) > Duration::from_millis(1500)
        });

        process.signal(Signal::TERM);

        process.exit_code();
        assert_eq!(scene.stamped_version(), "1.0.0");
    }
}

fn processor_time(process: &Process) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let ticks: u64 = stat.rsplit_once(") ").unwrap().1.split(' ').nth(11).unwrap().parse().unwrap();
    Duration::from_millis(ticks * 10)
}
