//! `doctor`: each fault is planted and named, the printed command is run, and `doctor` is then quiet.

mod admission;
mod corpus;
mod lifecycle;
mod managers;
mod migrate_all;
mod objects;
mod output;
mod owners;
mod rescue;
mod storage;
mod surroundings;
mod unfinished;
mod webhooks;

use std::{path::Path, process::Command};

use crate::support::*;
use serde_json::{Value, json};

/// For the CRDs of `scene`.
fn doctor(scene: &Scene, flags: &str) -> Cli {
    scene.cluster.cli("doctor").arg(format!("*.{}", scene.group)).flags(flags)
}

/// Waits until `doctor` has findings of exactly `rules`, and returns the first. The server's caches can lag.
#[track_caller]
fn finds(scene: &Scene, code: i32, rules: &str) -> Value {
    let (started, mut outcome) = (std::time::Instant::now(), doctor(scene, "").report());
    let found = |outcome: &Outcome| [outcome.rules("error"), outcome.rules("warning")].concat().join(" ");
    while (outcome.code, &*found(&outcome)) != (code, rules) && started.elapsed() < PATIENCE / 4 {
        outcome = doctor(scene, "").report();
    }
    assert_eq!((outcome.code, &*found(&outcome)), (code, rules), "{}", outcome.stdout);
    outcome.findings().into_iter().next().unwrap_or_default()
}

#[track_caller]
fn is_quiet(scene: &Scene) {
    finds(scene, 0, "");
    doctor(scene, "--strict").run().exits(0).says("all healthy");
}

/// Runs a finding's command in a shell, as a user would.
#[track_caller]
fn mend(scene: &Scene, finding: &Value, variables: &[(&str, &str)]) {
    let fix = finding["fix"].as_str().unwrap_or_else(|| panic!("no command in {finding}"));
    let ours = Path::new(Cli::new("").command.get_program()).parent().unwrap().to_owned();
    let path = format!("{}:{}:{}", ours.display(), binaries().display(), std::env::var("PATH").unwrap());
    let home = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.env_clear().env("PATH", path).env("HOME", home.path()).env("KUBECONFIG", &scene.cluster.kubeconfig);
    let output = shell.envs(variables.iter().copied()).current_dir(&home).args(["-c", fix]).output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{fix}\n{}", String::from_utf8_lossy(&said));
}

/// Installs `crd` as another tool would, and waits until requests meet it.
fn install(scene: &Scene, crd: &Crd) {
    let collection = |live: &Value| {
        let served = live["spec"]["versions"].as_array()?.iter().find(|it| it["served"] == true)?;
        let plural = live["spec"]["names"]["plural"].as_str()?;
        Some(format!("/apis/{}/{}/{plural}?fieldSelector=metadata.name=none", scene.group, served["name"].as_str()?))
    };
    // A watch ends once the server has finished with the definition that it was opened under.
    let before = scene.api.find(&crd_path(&crd.name()));
    let watch = before.as_ref().and_then(collection).map(|path| scene.api.watch(&path));
    let after = scene.api.install("installer", &crd.0);
    if before.is_some_and(|before| before["metadata"]["generation"] != after["metadata"]["generation"]) {
        watch.into_iter().flatten().for_each(drop);
    }
    // Otherwise a migration would wait for writes that began before this change.
    let mut entries = scene.api.crd(&crd.name())["metadata"]["managedFields"].clone();
    entries.as_array_mut().unwrap().iter_mut().for_each(|entry| entry["time"] = "2020-01-01T00:00:00Z".into());
    scene.api.merge(&crd_path(&crd.name()), "installer", &json!({"metadata": {"managedFields": entries}}));
}

/// Takes versions out of `storedVersions`, and moves no object.
fn trim(scene: &Scene, manager: &str, versions: &[&str]) {
    scene.api.merge(&(crd_path(&scene.name) + "/status"), manager, &json!({"status": {"storedVersions": versions}}));
}

/// The well-known way to lose objects: all that are stored in another version than v1 are stranded under `last`.
fn strand(scene: &Scene, last: &Crd) {
    let mut both = scene.live();
    let versions = both["spec"]["versions"].as_array_mut().unwrap();
    versions.retain(|version| version["name"] != "v1");
    versions.iter_mut().for_each(|version| version["storage"] = false.into());
    versions.extend(last.0["spec"]["versions"].as_array().unwrap().clone());
    install(scene, &last.clone().set("spec/versions", json!(versions)));
    trim(scene, "kubectl-patch", &["v1"]);
    install(scene, last);
}

fn specs(scene: &Scene) -> Vec<Value> {
    scene.stored().iter().map(|widget| widget["spec"].clone()).collect()
}
