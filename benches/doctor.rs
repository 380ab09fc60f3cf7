//! `doctor` beside the bare reads of the same CRDs and objects: `cargo bench --bench doctor`.
//!
//! - `DOCTOR_CRDS`: a file or folder of CRDs, in place of 200 generated ones
//! - `DOCTOR_EXAMPLE`: a file whose first document is the object to store copies of. In each, `NUMBER` becomes its own
//! - `DOCTOR_OBJECTS`: how many copies; 20,000 by default
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{env, time::Instant};

use measure::{Usage, create_many};
use serde_json::{Value, json};
use support::{Api, ControlPlane, Crd, Scene, crd_path, documents};

const RUNS: usize = 5;

fn main() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let generated = || {
        let crds: Vec<Crd> = (0..199).map(|it| Crd::new(&format!("kind{it}s"), &scene.group, "v1*")).collect();
        scene.file(&crds.iter().chain([&scene.widgets("v1*").field("note")]).collect::<Vec<_>>())
    };
    let source = env::var_os("DOCTOR_CRDS").map_or_else(generated, Into::into);
    let names: Vec<Value> = cluster.cli("apply").from(source).report().exits(0).crds();
    let crds: Vec<Value> = names.iter().map(|crd| scene.api.crd(crd["name"].as_str().unwrap())).collect();

    let count: usize = env::var("DOCTOR_OBJECTS").map_or(20_000, |count| count.parse().unwrap());
    let example = env::var_os("DOCTOR_EXAMPLE").map(|path| documents(path).remove(0));
    let example = example.unwrap_or_else(|| scene.widget("v1", "", &json!({"note": "x".repeat(1000)})));
    create_many(count, |number| {
        let mut object: Value =
            serde_json::from_str(&example.to_string().replace("NUMBER", &number.to_string())).unwrap();
        object["metadata"] = json!({"name": format!("copy-{number}")});
        scene.api.apply("owner", &object);
    });

    let reads: Vec<(String, String)> = crds.iter().map(paths).collect();
    // The server builds a CRD's storage at the first request for its objects.
    read_all(scene.api, &reads);
    println!("{} CRDs, {count} objects", reads.len());
    for _ in 0..RUNS {
        write_to_etcd(scene.api);
        let bare = read_all(scene.api, &reads);
        write_to_etcd(scene.api);
        let Usage { seconds, megabytes } = Usage::of(&scene, cluster.cli("doctor"));
        println!(
            "bare reads {bare:>6.2} s, doctor {seconds:>6.2} s: {:.2} times, in {megabytes:.1} MB",
            seconds / bare
        );
    }
}

/// After any write, each CRD's cache must catch up before it answers a list. Otherwise only one side would pay for that.
fn write_to_etcd(api: &Api) {
    api.create("/api/v1/namespaces/default/configmaps", &json!({"metadata": {"generateName": "write-"}}));
}

/// Of the CRD, and of its objects in the storage version.
fn paths(crd: &Value) -> (String, String) {
    let text = |pointer| crd.pointer(pointer).unwrap().as_str().unwrap();
    let [group, version, plural] = ["/spec/group", "/status/storedVersions/0", "/spec/names/plural"].map(text);
    (crd_path(text("/metadata/name")), format!("/apis/{group}/{version}/{plural}"))
}

/// Gets each CRD and lists its objects in pages of 500, as kubectl does, four CRDs at a time. It parses nothing but the
/// token for the next page.
fn read_all(api: &Api, reads: &[(String, String)]) -> f64 {
    let started = Instant::now();
    create_many(reads.len(), |index| {
        let (crd, objects) = &reads[index];
        api.text(crd);
        let mut token = String::new();
        loop {
            let page = api.text(&format!("{objects}?limit=500&continue={token}"));
            let rest = page.rsplit_once(r#""continue":""#).map_or("", |(_, rest)| rest);
            token = rest.split('"').next().unwrap().to_owned();
            if token.is_empty() {
                break;
            }
        }
    });
    started.elapsed().as_secs_f64()
}
