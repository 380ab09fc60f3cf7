//! `--objects` against the server's strict dry runs, on the corpus's examples and seeded mutations of them.
//!
//! `ORACLE_SEED` and `ORACLE_CASES` choose other or more mutations.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

fn examples(project: &Path) -> Vec<(PathBuf, Value)> {
    let files = walkdir::WalkDir::new(project.join("objects")).sort_by_file_name().into_iter().flatten();
    let files = files.map(walkdir::DirEntry::into_path).filter(|it| it.extension().is_some_and(|it| it == "yaml"));
    files.flat_map(|file| documents(&file).into_iter().map(move |it| (file.clone(), it))).collect()
}

/// The server's answer to a strict create. `None` for a kind that no CRD defines.
fn is_rejected(api: &Api, crds: &[Value], object: &Value) -> Option<bool> {
    let api_version = object["apiVersion"].as_str()?;
    let is_its = |spec: &&Value| {
        spec["names"]["kind"] == object["kind"] && api_version.split('/').next() == spec["group"].as_str()
    };
    let spec = crds.iter().map(|crd| &crd["spec"]).find(is_its)?;
    let scope = if spec["scope"] == "Namespaced" { "/namespaces/default" } else { "" };
    let path =
        format!("/apis/{api_version}{scope}/{}?dryRun=All&fieldValidation=Strict", spec["names"]["plural"].as_str()?);
    let mut object = object.clone();
    object["metadata"].as_object_mut().map(|it| it.remove("namespace"));
    Some(api.call("POST", &path, "application/json", Some(&object)).0 != 201)
}

fn count(value: &Value) -> usize {
    1 + value
        .as_object()
        .into_iter()
        .flat_map(|it| it.values())
        .chain(value.as_array().into_iter().flatten())
        .map(count)
        .sum::<usize>()
}

/// Changes the value that is the `index`th in `value`.
fn mutate(rng: &mut Rng, value: &mut Value, mut index: usize) {
    if index > 0 {
        index -= 1;
        let children: Vec<&mut Value> = match &mut *value {
            Value::Object(fields) => fields.values_mut().collect(),
            other => other.as_array_mut().unwrap().iter_mut().collect(),
        };
        for child in children {
            match index.checked_sub(count(child)) {
                Some(rest) => index = rest,
                None => return mutate(rng, child, index),
            }
        }
    }
    let others = json!([null, "", "x", "A b/", "1m", 0, -1, 1.5, 70000, true, {}, []]);
    match (rng.u8(..4), value) {
        (0, Value::Object(fields)) => drop(fields.insert("stranger".into(), 1.into())),
        (1 | 2, Value::Object(fields)) if !fields.is_empty() => {
            let key = rng.choice(fields.keys().cloned().collect::<Vec<_>>()).unwrap();
            fields.remove(&key);
        }
        (0..=2, Value::Array(items)) if !items.is_empty() => items.push(items[0].clone()),
        (0, Value::String(text)) => text.push('x'),
        (_, value) => *value = rng.choice(others.as_array().unwrap()).unwrap().clone(),
    }
}

/// The files that findings of `severity` name.
fn named(outcome: &Outcome, is_wanted: impl Fn(&Value) -> bool) -> BTreeSet<(String, u64)> {
    let findings = outcome.findings().into_iter().filter(|it| it["rule"] == "manifest-rejected" && is_wanted(it));
    let places = findings.flat_map(|it| it["files"].as_array().unwrap().clone());
    places.map(|it| (it["file"].as_str().unwrap().to_owned(), it["line"].as_u64().unwrap())).collect()
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn no_verdict_differs_from_a_strict_dry_run() {
    let (cluster, mut rng) = (ControlPlane::start(), Rng::with_seed(setting("ORACLE_SEED", 1) as u64));
    let gateway_api = if crate::findings::is_old_server() { "v1.2.1" } else { "v1.6.1" };
    let releases = [
        ("gateway-api", gateway_api),
        ("prometheus-operator", "v0.93.0"),
        ("strimzi", "v0.47.0"),
        ("cluster-api", "v1.10.10"),
    ];
    for (project, release) in releases.map(|(project, release)| (corpus().join(project), release)) {
        cluster.cli("apply").from(project.join(release)).run().exits(0);
        let crds = cluster.api.items(&crd_path(""));
        let mut objects: Vec<Value> = examples(&project).into_iter().map(|(_, it)| it).collect();
        objects.retain(|it| it["spec"].is_object() && is_rejected(&cluster.api, &crds, it).is_some());
        for number in 0..setting("ORACLE_CASES", 300) {
            let mut object = objects[number % objects.len().min(60)].clone();
            let index = rng.usize(..count(&object["spec"]));
            mutate(&mut rng, &mut object["spec"], index);
            objects.push(object);
        }
        let file = cluster.scratch_file("objects.json");
        fs::write(&file, objects.iter().map(|it| format!("{it}\n")).collect::<String>()).unwrap();

        let outcome =
            cluster.cli("plan --read-only --objects").arg(&file).from(project.join(release)).report().exits(0);

        let ours: BTreeSet<u64> =
            named(&outcome, |it| it["notEvaluated"] != true).into_iter().map(|(_, line)| line).collect();
        let skipped = outcome.json()["manifests"]["skipped"].as_array().unwrap().clone();
        for (object, line) in objects.iter().zip(1..).filter(|(_, line)| !skipped.iter().any(|it| it["line"] == *line))
        {
            assert_eq!(Some(ours.contains(&line)), is_rejected(&cluster.api, &crds, object), "{object}");
        }
        println!("{}: {}", project.display(), outcome.json()["manifests"]);
        assert!(
            ours.len() * 10 > objects.len() && ours.len() * 10 < objects.len() * 9,
            "too one-sided to prove anything"
        );
    }
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn strimzis_upgrades_name_exactly_the_example_files_that_the_server_rejects_afterwards() {
    let (cluster, strimzi) = (ControlPlane::start(), corpus().join("strimzi"));
    let rejected = || -> BTreeSet<String> {
        let (crds, examples) = (cluster.api.items(&crd_path("")), examples(&strimzi).into_iter());
        examples
            .filter(|(_, it)| is_rejected(&cluster.api, &crds, it) == Some(true))
            .map(|(file, _)| file.display().to_string())
            .collect()
    };
    cluster.cli("apply").from(strimzi.join("v0.47.0")).run().exits(0);
    assert_eq!(rejected(), BTreeSet::new());
    for release in ["v0.51.0", "v1.2.0"].map(|it| strimzi.join(it)) {
        let plan = cluster.cli("plan --objects").arg(strimzi.join("objects")).from(&release).report();
        let ours: BTreeSet<String> =
            named(&plan, |it| it["severity"] == "error").into_iter().map(|(file, _)| file).collect();

        cluster.cli("apply --drain-time 1s").from(&release).run().exits(0);

        wait_until("the server to reject those files", || rejected() == ours);
        assert_eq!(plan.code, if ours.is_empty() { 0 } else { 3 });
    }
    assert!(rejected().len() > 20);
}
