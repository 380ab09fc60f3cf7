//! Beside Argo CD, whose comparison is imitated, and beside the real Helm.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::printed::Printed;
use crate::support::*;

fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"]["argocd.argoproj.io/hook"].is_string()
}

/// Argo CD syncs by itself only if this holds: an object that is no hook is missing or would change.
fn is_out_of_sync(api: &Api, printed: &Printed) -> bool {
    printed.0.iter().filter(|object| !is_hook(object)).any(|object| {
        let path = api.path_of(object);
        let dry_run = format!("{path}?fieldManager=test&dryRun=All");
        api.find(&path) != Some(api.call("PATCH", &dry_run, "application/apply-patch+yaml", Some(object)).1)
    })
}

#[test]
fn argo_cd_sees_every_new_release_until_its_hook_has_passed() {
    let scene = Scene::new();
    let (first, edited) = (scene.widgets("v1*"), scene.widgets("v1*").field("tint"));
    let releases = [
        ("1.0.0", &first, ""),
        ("1.1.0", &first, ""),
        ("1.1.0", &edited, ""),
        ("1.1.0", &edited, "--image example.com/other:1"),
        ("1.1.0", &edited, "--inline"),
    ];
    for (version, crd, flags) in releases {
        let print = || Printed::by(scene.release("manifests job --hook argocd", version, &[crd]).flags(flags));
        // A namespace is synced ahead of whatever is in it.
        let (hooks, rest) = print().0.into_iter().partition(|it| is_hook(it) || it["kind"] == "Namespace");
        assert!(!is_hook(print().the("Namespace")), "each sync would delete the backups");

        Printed(hooks).apply(scene.api);
        assert!(is_out_of_sync(scene.api, &print()), "{version} {flags}");
        Printed(rest).apply(scene.api);
        assert!(!is_out_of_sync(scene.api, &print()), "{version} {flags}");
    }
}

/// Runs Helm on a chart with `crd` in its `crds/`, and returns its complaint, if any.
fn helm(scene: &Scene, words: &str, crd: &Crd) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("crds")).unwrap();
    fs::write(folder.path().join("Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}").unwrap();
    fs::write(folder.path().join("crds/crd.yaml"), crd.0.to_string()).unwrap();
    let mut helm = Command::new(binaries().join("helm"));
    helm.env_clear().env("HOME", scene.cluster.scratch_file("home")).env("KUBECONFIG", &scene.cluster.kubeconfig);
    let words = words.replace("NAME", &scene.bundle).replace("CHART", folder.path().to_str().unwrap());
    let output = helm.args(words.split(' ')).output().unwrap();
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

/// The claims of docs/upgrading.md.
#[test]
#[ignore = "needs helm"]
fn with_tools_helm_4_applies_a_charts_crds_at_every_install_and_the_write_guard_stops_it() {
    let scene = Scene::new();
    let (old, new) = (scene.widgets("v1*"), scene.widgets("v1*").field("tint"));
    let has_tint = || scene.live()["spec"].to_string().contains("tint");
    assert_eq!(helm(&scene, "install NAME CHART", &old), Ok(()));
    scene.apply("2.0.0", &[&new]).exits(0).does("update");
    scene.put("v1", "blue", &json!({"tint": "blue"}));

    let harmless = [
        "upgrade --install --force-conflicts NAME CHART",
        "uninstall NAME",
        "install NAME-a CHART --skip-crds",
        "install NAME-b CHART --server-side=false",
    ];
    for words in harmless {
        assert_eq!((helm(&scene, words, &old), has_tint()), (Ok(()), true), "{words}");
    }
    let conflict = helm(&scene, "install NAME-c CHART", &old).unwrap_err();
    assert!(conflict.contains(r#"conflict with "crd-bootstrap""#) && has_tint(), "{conflict}");
    assert_eq!((helm(&scene, "install NAME-d CHART --force-conflicts", &old), has_tint()), (Ok(()), false));

    scene.apply("2.0.0", &[&new]).exits(0).does("update");
    Printed::by(scene.release("manifests guard --writes", "2.0.0", &[&new])).apply(scene.api);
    let dry_run = format!("{}?fieldManager=test&force=true&dryRun=All", crd_path(&scene.name));
    wait_until("the guard", || {
        scene.api.call("PATCH", &dry_run, "application/apply-patch+yaml", Some(&old.0)).0 == 422
    });
    let denial = helm(&scene, "install NAME-e CHART --force-conflicts", &old).unwrap_err();
    assert!(denial.contains("only crd-bootstrap may change") && has_tint(), "{denial}");
}
