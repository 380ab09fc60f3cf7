//! How checking and migrating scale with the number of objects: `cargo bench --bench migration`.
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    thread,
    time::{Duration, Instant},
};

use measure::{create_many, memory};
use serde_json::json;
use support::{Cli, ControlPlane, Scene};

fn main() {
    println!("objects   check   peak memory   check and migrate   peak memory");
    let [small, large] = [2_000, 20_000].map(|count| {
        let cluster = ControlPlane::start();
        let scene = Scene::on(&cluster);
        // Dropping `unused` makes every object be read in full.
        scene.apply("1.0.0", &[&scene.widgets("v1alpha1*").field("note").field("unused")]).exits(0);
        create_many(count, |number| {
            let widget =
                scene.widget("v1alpha1", &format!("w{number}"), &json!({"size": number, "note": "x".repeat(1000)}));
            scene.api.create(&scene.widgets_path("v1alpha1"), &widget);
        });
        // The fixed wait for other API servers would hide how the rest scales.
        let upgrade =
            |command| scene.release(command, "2.0.0", &[&scene.widgets("v1*").field("note")]).flags("--migrate");

        let (check, migration) =
            (run(&cluster, upgrade("plan --settle-time 1ms")), run(&cluster, upgrade("apply --settle-time 1ms")));

        assert_eq!((scene.versions_in_etcd().as_str(), scene.stored().len()), ("v1", count));
        println!("{count:>7} {:>5.2} s {:>10.1} MB {:>17.1} s {:>10.1} MB", check.0, check.1, migration.0, migration.1);
        (check.0, migration.0)
    });
    println!("  ratio {:>7.1} {:>33.1}", large.0 / small.0, large.1 / small.1);
}

/// Seconds, and peak megabytes.
fn run(cluster: &ControlPlane, cli: Cli) -> (f64, f64) {
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut process = cli.spawn(&cluster.scratch_file("log"));
    while !process.has_exited() {
        peak = memory(process.id(), "VmHWM").unwrap_or(peak);
        thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(process.exit_code(), Some(0), "{}", process.log());
    (started.elapsed().as_secs_f64(), peak)
}
