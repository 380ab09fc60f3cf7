//! The time and memory that backing up and restoring take: `cargo bench --bench undo`.
//!
//! `UNDO_OBJECTS` replaces the number of objects.
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use measure::{Usage, create_many};
use serde_json::json;
use support::{ControlPlane, Scene, wait_until};

fn main() {
    let count: usize = std::env::var("UNDO_OBJECTS").map_or(20_000, |count| count.parse().unwrap());
    let (cluster, folder) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let scene = Scene::on(&cluster);
    let (narrow, path) = (scene.widgets("v1*"), scene.widgets_path("v1"));
    let wide = narrow.clone().field("note");
    let show = |what: &str, cli| {
        let Usage { seconds, megabytes } = Usage::of(&scene, cli);
        println!("{what:<40} {seconds:>6.1} s {megabytes:>6.1} MB");
        seconds
    };
    scene.apply("1.0.0", &[&wide]).exits(0);
    create_many(count, |number| {
        drop(scene.api.create(&path, &scene.widget("v1", &format!("w{number}"), &json!({"note": "x".repeat(1000)}))))
    });
    println!("{count} objects of 1 KB");

    show("backup", scene.release("backup", "1.0.0", &[&wide]).arg("--to").arg(folder.path().join("whole")));
    let losses = folder.path().join("losses");
    show(
        "apply --allow data-loss --backup",
        scene.release("apply --allow data-loss", "2.0.0", &[&narrow]).arg("--backup").arg(&losses),
    );

    let bare = |what: &str, send: &(dyn Fn(&str) + Sync)| {
        let started = Instant::now();
        create_many(count, |number| send(&format!("{path}/w{number}")));
        let seconds = started.elapsed().as_secs_f64();
        println!("{what:<40} {seconds:>6.1} s");
        seconds
    };
    let resize = |object: &str, size: u32| scene.api.merge(object, "client", &json!({"spec": {"size": size}}));
    let before = bare("one bare patch of each", &|object| drop(resize(object, 1)));
    scene.apply("3.0.0", &[&wide]).exits(0);
    let probe = scene.widget("v1", "probe", &json!({"note": "x"}));
    wait_until("the field", || scene.api.create(&format!("{path}?dryRun=All"), &probe)["spec"]["note"] == "x");
    let restore = show("restore", cluster.cli("restore").arg(&losses));
    assert!(scene.stored().iter().all(|widget| widget["spec"]["note"].is_string() && widget["spec"]["size"] == 1));

    // The host's speed drifts, so this is timed on both sides of the restore.
    let patches = (before + bare("one bare patch of each, again", &|object| drop(resize(object, 2)))) / 2.0;
    let floor = bare("a restore's three requests, bare", &|object| {
        let patch = json!({"spec": {"size": 3}});
        assert_eq!(
            scene.api.call("PATCH", &format!("{object}?dryRun=All"), "application/merge-patch+json", Some(&patch)).0,
            200
        );
        let mut entries = scene.api.merge(object, "restorer", &patch)["metadata"]["managedFields"].take();
        entries.as_array_mut().unwrap().retain(|it| it["manager"] != "restorer");
        scene.api.merge(object, "restorer", &json!({"metadata": {"managedFields": entries}}));
    });
    println!(
        "restore takes {:.2} times the bare patches, and its bare requests {:.2}",
        restore / patches,
        floor / patches
    );
}
