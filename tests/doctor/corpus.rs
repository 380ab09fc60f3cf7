//! A cluster with every real project's newest release and its example objects.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::*;

fn folders(parent: PathBuf) -> Vec<PathBuf> {
    fs::read_dir(parent).into_iter().flatten().map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect()
}

fn newest(parent: PathBuf) -> Option<PathBuf> {
    let version = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix('v')?.parse::<semver::Version>().ok();
    folders(parent).into_iter().filter(|path| version(path).is_some()).max_by_key(version)
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn real_projects_with_their_example_objects_raise_no_false_alarm() {
    let (cluster, mut objects) = (ControlPlane::start(), 0);
    // The other channel of Gateway API has the same names.
    let projects: Vec<PathBuf> =
        folders(corpus()).into_iter().filter(|it| !it.ends_with("gateway-api-experimental")).collect();
    for (project, release) in projects.iter().filter_map(|project| Some((project, newest(project.clone())?))) {
        let outcome = cluster.cli("apply --bundle-name").arg(project.file_name().unwrap()).from(&release).report();
        assert!(outcome.code == 0 || outcome.rules("error") == ["server-rejected"], "{release:?}: {}", outcome.stdout);
    }
    for examples in projects.iter().filter_map(|project| newest(project.join("objects"))) {
        let files = walkdir::WalkDir::new(examples).into_iter().flatten().filter(|it| it.file_type().is_file());
        for mut object in files.flat_map(|file| documents(file.path())).filter(|it| it["kind"].is_string()) {
            let resources = cluster.api.find(&format!("/apis/{}", object["apiVersion"].as_str().unwrap()));
            let is_served =
                |list: Value| list["resources"].as_array().unwrap().iter().any(|it| it["kind"] == object["kind"]);
            if resources.is_some_and(is_served) {
                object["metadata"] = json!({"name": format!("example-{objects}")});
                objects += usize::from(cluster.api.try_apply("owner", &object).0 == 201);
            }
        }
    }

    let outcome = cluster.cli("doctor").report().exits(0);

    println!("{} CRDs, {objects} objects", outcome.crds().len());
    let counted: u64 = outcome.crds().iter().filter_map(|crd| crd["objectCount"].as_u64()).sum();
    assert!(outcome.crds().len() > 50 && counted > 10, "too little to prove anything");
    for crd in outcome.crds().iter().filter(|crd| crd["health"] != "healthy") {
        for finding in crd["findings"].as_array().unwrap() {
            println!("{} {}", crd["name"], finding["message"]);
            assert!(is_true(&cluster, crd["name"].as_str().unwrap(), finding), "{crd}");
        }
    }
}

/// Nothing here runs the webhook that kpack's manifests name, and Cluster API's leave theirs out.
fn is_true(cluster: &ControlPlane, crd: &str, finding: &Value) -> bool {
    let (plural, group) = crd.split_once('.').unwrap();
    let loses_a_value = |object: &Value| {
        let name = object.as_str().unwrap().trim_start_matches("default/");
        let path = |version| format!("/apis/{group}/{version}/namespaces/default/{plural}/{name}");
        let before = cluster.api.get(&path("v1beta2"));
        cluster.api.merge(&path("v1beta1"), "client", &json!({}));
        cluster.api.get(&path("v1beta2"))["spec"] != before["spec"]
    };
    match (group, finding["rule"].as_str().unwrap()) {
        ("kpack.io", "webhook-unreachable") => {
            cluster.api.find("/api/v1/namespaces/kpack/services/kpack-webhook").is_none()
        }
        ("cluster.x-k8s.io", "data-loss") => finding["objects"].as_array().unwrap().iter().all(loses_a_value),
        (_, "dangling-path") => {
            let pointer = finding["path"].as_str().unwrap().replace('.', "/properties/");
            let lacks_it = |version: &Value| version["schema"]["openAPIV3Schema"].pointer(&pointer).is_none();
            cluster.api.crd(crd)["spec"]["versions"].as_array().unwrap().iter().any(lacks_it)
        }
        _ => false,
    }
}
