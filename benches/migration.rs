//! How checking and migrating scale with the number and size of objects: `cargo bench --bench migration`.
//!
//! `MIGRATION_COUNTS` replaces the counts: the two rows, then the small and the large objects of the mixed row.
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use measure::{Usage, create_many};
use serde_json::json;
use support::{ControlPlane, Crd, Scene, crd_path, wait_until};

const SMALL: usize = 1_000;
const LARGE: usize = 1_000_000;

fn main() {
    let counts = std::env::var("MIGRATION_COUNTS").unwrap_or("2000,20000,600,150".into());
    let counts: Vec<usize> = counts.split(',').map(|count| count.parse().unwrap()).collect();
    let [few, many, small, large] = counts.try_into().expect("MIGRATION_COUNTS takes four numbers");

    println!("objects     check   peak memory   bare patches   migration   ratio   peak memory   writes per object");
    for count in [few, many] {
        let bare = bare_pass(count);
        let cluster = ControlPlane::start();
        let scene = seed(&cluster, count, 0);
        let check = upgrade(&scene, "plan");
        let saving = (count == many).then(|| saving(&scene));
        let earlier_writes = writes(&scene);
        let migration = upgrade(&scene, "apply");

        assert_eq!((scene.versions_in_etcd().as_str(), scene.stored().len()), ("v1", count));
        println!(
            "{count:>7} {:>7.2} s {:>10.1} MB {bare:>12.1} s {:>9.1} s {:>7.2} {:>10.1} MB {:>19.2}",
            check.seconds,
            check.megabytes,
            migration.seconds,
            migration.seconds / bare,
            migration.megabytes,
            (writes(&scene) - earlier_writes) / count as f64,
        );
        for (place, Usage { seconds, megabytes }) in saving.into_iter().flatten() {
            println!("        saving them {place}: {seconds:.1} s, {megabytes:.1} MB");
        }
    }

    let cluster = ControlPlane::start();
    let scene = seed(&cluster, small, large);
    let (check, migration) = (upgrade(&scene, "plan"), upgrade(&scene, "apply"));
    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1"]));
    println!(
        "{small} objects of 1 KB, then {large} of 1 MB: peak memory {:.1} MB to check, {:.1} MB to migrate",
        check.megabytes, migration.megabytes
    );
}

fn widgets(scene: &Scene, versions: &str) -> Crd {
    scene.widgets(versions).field("note")
}

/// In the order in which they are listed.
fn name(number: usize) -> String {
    format!("w{number:06}")
}

/// Stores widgets in v1alpha1. They are written through v1, so their managedFields need no repair.
fn seed(cluster: &ControlPlane, small: usize, large: usize) -> Scene<'_> {
    let scene = Scene::on(cluster);
    // Dropping `unused` makes the check read every object in full.
    scene.apply("1.0.0", &[&widgets(&scene, "v1alpha1* v1").field("unused")]).exits(0);
    create_many(small + large, |number| {
        // Text that hardly compresses.
        let note: String = (0..if number < small { SMALL } else { LARGE }).map(|_| fastrand::alphanumeric()).collect();
        let widget = scene.widget("v1", &name(number), &json!({"size": number, "note": note}));
        scene.api.create(&scene.widgets_path("v1"), &widget);
    });
    scene
}

/// What a migration's backup costs by itself.
fn saving(scene: &Scene) -> [(&'static str, Usage); 2] {
    scene.api.create("/api/v1/namespaces", &json!({"metadata": {"name": "saved"}}));
    let places = [("in a folder", scene.cluster.scratch_file("backups")), ("in Secrets", "secrets://saved".into())];
    places
        .map(|(place, to)| (place, Usage::of(scene, scene.cluster.cli("backup").arg(&scene.name).arg("--to").arg(to))))
}

/// The seconds that it takes to move `count` objects with one empty patch each, at the binary's default concurrency.
fn bare_pass(count: usize) -> f64 {
    let cluster = ControlPlane::start();
    let scene = seed(&cluster, count, 0);
    let versions = widgets(&scene, "v1alpha1 v1*").field("unused").0["spec"]["versions"].take();
    scene.api.merge(&crd_path(&scene.name), "bench", &json!({"spec": {"versions": versions}}));
    let path = scene.widgets_path("v1");
    let patch = |number| drop(scene.api.merge(&format!("{path}/{}", name(number)), "bench", &json!({})));
    wait_until("the server to store in v1", || {
        patch(0);
        let first = cluster.stored(&format!("{}/widgets/default/{}", scene.group, name(0))).remove(0);
        first["apiVersion"] == format!("{}/v1", scene.group)
    });
    // Only the watch cache answers this, so it has loaded by then.
    scene.api.get(&format!("{path}?resourceVersion=0&labelSelector=none"));

    let started = Instant::now();
    create_many(count, patch);
    let seconds = started.elapsed().as_secs_f64();

    assert_eq!(scene.versions_in_etcd(), "v1");
    seconds
}

/// How many requests to write a widget the server has answered, dry runs aside.
fn writes(scene: &Scene) -> f64 {
    let metrics = scene.api.get("/metrics");
    let is_write = |line: &&str| {
        line.starts_with("apiserver_request_total{")
            && [r#"resource="widgets""#, r#"dry_run="""#].iter().all(|label| line.contains(label))
            && ["PATCH", "APPLY", "PUT"].iter().any(|verb| line.contains(&format!(r#"verb="{verb}""#)))
    };
    let lines = metrics.as_str().unwrap().lines().filter(is_write);
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// Runs `command` for a release with only v1. `Scene::cli` would shorten the default waits.
fn upgrade(scene: &Scene, command: &str) -> Usage {
    let cli = scene.cluster.cli(command).flags("--migrate --bundle-version 2.0.0 --bundle-name").arg(&scene.bundle);
    Usage::of(scene, cli.from(scene.file(&[&widgets(scene, "v1*")])))
}
