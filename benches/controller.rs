//! The controller's repair time, handover time and memory, with default timings: `cargo bench --bench controller`.
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{fs, path::Path, time::Instant};

use measure::{create_many, memory};
use rustix::process::Signal;
use serde_json::{Value, json};
use support::{ControlPlane, Crd, Replica, crd_path, wait_until};

const CRD: &str = "clusterproperties.about.k8s.io";
const REPAIRS: usize = 200;
const PROJECTS: [(&str, &str); 8] = [
    ("cert-manager", "v1.21.1"),
    ("cluster-api", "v1.14.0"),
    ("external-snapshotter", "v8.6.0"),
    ("gateway-api", "v1.6.1"),
    ("karpenter", "v1.14.1"),
    ("knative-serving", "v1.23.0"),
    ("prometheus-operator", "v0.93.0"),
    ("source-controller", "v1.9.1"),
];

/// With the argument `bundles`, only the first part runs.
fn main() {
    match std::env::var_os("CRD_CORPUS") {
        Some(corpus) => many_bundles(corpus.as_ref()),
        None => println!("skipped eight projects in one process: it needs CRD_CORPUS"),
    }
    if !std::env::args().any(|argument| argument == "bundles") {
        one_bundle();
    }
}

fn many_bundles(corpus: &Path) {
    let cluster = ControlPlane::start();
    let entry = |(name, release)| json!({"name": name, "version": release, "from": corpus.join(name).join(release)});
    let file = cluster.scratch_file("bundles.yaml");
    fs::write(&file, json!({"bundles": PROJECTS.map(entry)}).to_string()).unwrap();
    let run = cluster.cli("run --resync-period 300ms --bundles").arg(&file);
    let replica = Replica::start(run, &cluster.scratch_file("log"));
    let resident = |when: &str| {
        let [now, peak] = ["VmRSS", "VmHWM"].map(|field| memory(replica.id(), field).unwrap());
        println!("resident with eight projects, {when}: {now:.1} MB, and {peak:.1} MB at the peak");
    };
    replica.wait_until_ready();
    resident("after installing them");
    let rounds = || replica.metric("reconcile_duration_seconds_count", &[("bundle", "prometheus-operator")]).unwrap();
    for _ in 0..20 {
        let earlier = rounds();
        wait_until("a resync that reads every CRD", || rounds() > earlier);
    }
    resident("after 20 resyncs that read every CRD");
}

fn one_bundle() {
    let cluster = ControlPlane::start();
    let mut leader = start(&cluster);
    let resident =
        |when: &str, replica: &Replica| println!("resident {when}: {:.1} MB", memory(replica.id(), "VmRSS").unwrap());
    resident("when idle", &leader);

    let mut changes = cluster.api.watch(&format!("{}?fieldSelector=metadata.name={CRD}", crd_path("")));
    let is_edited = |event: &Value| event["object"]["spec"]["names"]["shortNames"].is_array();
    summarise("repair of an edit", REPAIRS, |round| {
        // Another manager each time, or it would be a fight and the controller would back off.
        cluster.api.merge(
            &crd_path(CRD),
            &format!("editor-{round}"),
            &json!({"spec": {"names": {"shortNames": ["cp"]}}}),
        );
        changes.find(is_edited).unwrap();
        changes.find(|event| !is_edited(event)).unwrap();
    });
    summarise("repair of a deletion", REPAIRS, |_| {
        cluster.api.delete(&crd_path(CRD));
        changes.find(|event| event["type"] == "ADDED").unwrap();
        changes
            .find(|event| event["object"]["status"]["conditions"].to_string().contains("InitialNamesAccepted"))
            .unwrap();
    });
    resident(&format!("after {} repairs", 2 * REPAIRS), &leader);

    for (signal, name) in [(Signal::TERM, "SIGTERM"), (Signal::KILL, "SIGKILL")] {
        let times = (0..5).map(|_| {
            let follower = start(&cluster);
            // So that the signal falls anywhere between two looks at the Lease.
            std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(..2000)));
            let started = Instant::now();
            leader.signal(signal);
            while !follower.is_leader() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            leader = follower;
            started.elapsed().as_secs_f64()
        });
        report(&format!("handover after {name}"), times.collect());
    }

    let (ready, schema) = (start(&cluster), json!({"type": "string", "description": "x".repeat(20_000)}));
    create_many(1000, |number| {
        let foreign = Crd::new("widgets", &format!("g{number}.example.com"), "v1*").property(None, "note", &schema);
        cluster.api.create(&crd_path(""), &foreign.0);
    });
    resident("in a follower after 1,000 foreign CRDs were added", &ready);
    resident("in the leader after 1,000 foreign CRDs were added", &leader);
    drop((ready, leader));
    cluster.api.remove_crd(CRD);
    resident("after starting and installing among 1,000 foreign CRDs", &start(&cluster));
}

fn start(cluster: &ControlPlane) -> Replica {
    let replica = Replica::start(cluster.cli("run"), &cluster.scratch_file("log"));
    wait_until("readiness", || replica.readiness() == "ok");
    replica
}

fn summarise(what: &str, rounds: usize, mut act: impl FnMut(usize)) {
    let time = |round| {
        let started = Instant::now();
        act(round);
        started.elapsed().as_secs_f64()
    };
    report(what, (0..rounds).map(time).collect());
}

fn report(what: &str, mut seconds: Vec<f64>) {
    seconds.sort_by(f64::total_cmp);
    println!(
        "{what}: median {:.3} s, worst {:.3} s, of {}",
        seconds[seconds.len() / 2],
        seconds[seconds.len() - 1],
        seconds.len()
    );
}
