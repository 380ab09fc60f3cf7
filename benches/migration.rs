//! How checking and migrating scale with the number and size of objects: `cargo bench --bench migration`.
//!
//! `MIGRATION_COUNTS` replaces the counts: the two rows, then the small and the large objects of the mixed row.
//! With `-- moves` it only compares a move with a plain migration, at the second count.
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{fs, time::Instant};

use measure::{Usage, create_many};
use serde_json::json;
use support::{Cli, ControlPlane, Crd, Scene, crd_path, wait_until};

const SMALL: usize = 1_000;
const LARGE: usize = 1_000_000;

/// How the objects were written. A field that someone applies is handed back sooner, at the cost of one more write.
#[derive(Clone, Copy, Debug)]
enum Written {
    Created,
    Applied,
}

fn main() {
    let counts = std::env::var("MIGRATION_COUNTS").unwrap_or("2000,20000,600,150".into());
    let counts: Vec<usize> = counts.split(',').map(|count| count.parse().unwrap()).collect();
    let [few, many, small, large] = counts.try_into().expect("MIGRATION_COUNTS takes four numbers");

    if !std::env::args().any(|it| it == "moves") {
        scaling(few, many);
        mixed(small, large);
    }
    moving(many, Written::Created);
    moving(many, Written::Applied);
}

fn scaling(few: usize, many: usize) {
    println!("objects     check   peak memory   bare patches   migration   ratio   peak memory   writes per object");
    for count in [few, many] {
        let bare = bare_pass(count);
        let cluster = ControlPlane::start();
        let scene = seed(&cluster, count, 0, Written::Created);
        let check = upgrade(&scene, "plan");
        let saving = (count == many).then(|| saving(&scene));
        let earlier = Requests::so_far(&scene);
        let migration = upgrade(&scene, "apply");

        assert_eq!((scene.versions_in_etcd().as_str(), scene.stored().len()), ("v1", count));
        println!(
            "{count:>7} {:>7.2} s {:>10.1} MB {bare:>12.1} s {:>9.1} s {:>7.2} {:>10.1} MB {:>19.2}",
            check.seconds,
            check.megabytes,
            migration.seconds,
            migration.seconds / bare,
            migration.megabytes,
            (Requests::so_far(&scene).writes - earlier.writes) / count as f64,
        );
        for (place, Usage { seconds, megabytes }) in saving.into_iter().flatten() {
            println!("        saving them {place}: {seconds:.1} s, {megabytes:.1} MB");
        }
    }
}

fn mixed(small: usize, large: usize) {
    let cluster = ControlPlane::start();
    let scene = seed(&cluster, small, large, Written::Created);
    let (check, migration) = (upgrade(&scene, "plan"), upgrade(&scene, "apply"));
    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1"]));
    println!(
        "{small} objects of 1 KB, then {large} of 1 MB: peak memory {:.1} MB to check, {:.1} MB to migrate",
        check.megabytes, migration.megabytes
    );
}

/// The same migration twice, each on a server of its own. The second also renames a field of every object.
fn moving(count: usize, written: Written) {
    println!(
        "{count:>7} {written:?}      time   ratio   peak memory   per object: dry runs   writes   reads   list pages in all"
    );
    let mut plain = None;
    for (label, field) in [("plain migration", "note"), ("with a move", "remark")] {
        let cluster = ControlPlane::start();
        let scene = seed(&cluster, count, 0, written);
        let (folder, earlier) = (cluster.scratch_file("release"), Requests::so_far(&scene));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("crd.json"), scene.widgets("v1*").field(field).0.to_string()).unwrap();
        let mut cli = release(&scene, "apply").from(&folder);
        if field != "note" {
            let moves = json!([{"crd": scene.name, "from": ".spec.note", "to": format!(".spec.{field}")}]);
            fs::write(folder.join("bundle.yaml"), json!({"moves": moves}).to_string()).unwrap();
            // Whatever has created the widgets counts as a controller.
            cli = cli.flags("--allow old-client");
        }

        let Usage { seconds, megabytes } = Usage::of(&scene, cli);

        let now = Requests::so_far(&scene);
        let kept = scene.stored().iter().filter(|it| it["spec"][field].is_string()).count();
        assert_eq!((scene.versions_in_etcd().as_str(), kept), ("v1", count));
        let each = |part: fn(&Requests) -> f64| (part(&now) - part(&earlier)) / count as f64;
        println!(
            "{label:<15} {seconds:>7.1} s {:>7.2} {megabytes:>10.1} MB {:>22.2} {:>8.2} {:>7.2} {:>19}",
            seconds / *plain.get_or_insert(seconds),
            each(|it| it.dry_runs),
            each(|it| it.writes),
            each(|it| it.reads),
            now.pages - earlier.pages,
        );
    }
}

fn widgets(scene: &Scene, versions: &str) -> Crd {
    scene.widgets(versions).field("note")
}

/// In the order in which they are listed.
fn name(number: usize) -> String {
    format!("w{number:06}")
}

/// Stores widgets in v1alpha1. They are written through v1, so their managedFields need no repair.
fn seed(cluster: &ControlPlane, small: usize, large: usize, written: Written) -> Scene<'_> {
    let scene = Scene::on(cluster);
    // Dropping `unused` makes the check read every object in full.
    scene.apply("1.0.0", &[&widgets(&scene, "v1alpha1* v1").field("unused")]).exits(0);
    create_many(small + large, |number| {
        // Text that hardly compresses.
        let note: String = (0..if number < small { SMALL } else { LARGE }).map(|_| fastrand::alphanumeric()).collect();
        let widget = scene.widget("v1", &name(number), &json!({"size": number, "note": note}));
        let path = scene.widgets_path("v1");
        match written {
            Written::Created => drop(scene.api.create(&path, &widget)),
            // `Api::apply` would ask discovery each time.
            Written::Applied => {
                let path = format!("{path}/{}?fieldManager=bench", name(number));
                assert_eq!(scene.api.call("PATCH", &path, "application/apply-patch+yaml", Some(&widget)).0, 201);
            }
        }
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
    let scene = seed(&cluster, count, 0, Written::Created);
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

/// The requests about widgets that the server has answered.
struct Requests {
    dry_runs: f64,
    writes: f64,
    reads: f64,
    pages: f64,
}

impl Requests {
    fn so_far(scene: &Scene) -> Self {
        let metrics = scene.api.text("/metrics");
        let requests = |verb: &str, dry_run: &str| {
            let labels =
                [r#"resource="widgets""#.into(), format!(r#"verb="{verb}""#), format!(r#"dry_run="{dry_run}""#)];
            let lines = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{"));
            let lines = lines.filter(|line| labels.iter().all(|label| line.contains(label)));
            lines.fold(0.0, |sum, line| sum + line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        };
        let writes = |dry_run| ["PATCH", "APPLY", "PUT"].iter().map(|verb| requests(verb, dry_run)).sum();
        Self { dry_runs: writes("All"), writes: writes(""), reads: requests("GET", ""), pages: requests("LIST", "") }
    }
}

/// Runs `command` for a release with only v1.
fn upgrade(scene: &Scene, command: &str) -> Usage {
    Usage::of(scene, release(scene, command).from(scene.file(&[&widgets(scene, "v1*")])))
}

/// `Scene::cli` would shorten the default waits.
fn release(scene: &Scene, command: &str) -> Cli {
    scene.cluster.cli(command).flags("--migrate --bundle-version 2.0.0 --bundle-name").arg(&scene.bundle)
}
