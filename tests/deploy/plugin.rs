//! `kubectl crd-bootstrap`, through the real kubectl, with no `crd-bootstrap` on the PATH.

use std::{os::unix::fs::symlink, process::Command};

use serde_json::json;

use crate::support::*;

fn shell(scene: &Scene, line: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    symlink(Cli::new("").command.get_program(), folder.path().join("kubectl-crd_bootstrap")).unwrap();
    symlink(binaries().join("kubectl"), folder.path().join("kubectl")).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", folder.path()).env("HOME", folder.path()).current_dir(&folder);
    let output = shell.env("KUBECONFIG", &scene.cluster.kubeconfig).args(["-c", line]).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap(), stdout, stderr }
}

#[test]
fn help_and_usage_errors_name_the_plugin() {
    let scene = Scene::new();
    for command in ["", "apply", "manifests rbac", "completions"] {
        let help = shell(&scene, &format!("kubectl crd-bootstrap {command} --help")).exits(0);

        let help = help.says(&format!("Usage: kubectl crd-bootstrap {command}")).never_says("  crd-bootstrap ");
        help.never_says("| crd-bootstrap ").never_says("(crd-bootstrap ").never_says("--user kubectl");
    }
    shell(&scene, "kubectl crd-bootstrap apply --nonsense").exits(2).says("Usage: kubectl crd-bootstrap apply");
    Cli::new("apply --help").run().exits(0).says("Usage: crd-bootstrap apply").never_says("kubectl crd-bootstrap");
}

#[test]
fn commands_that_the_plugin_prints_run_as_they_stand() {
    let scene = Scene::new();
    let bundle = |versions| format!("--from {}", scene.file(&[&scene.widgets(versions)]).display());
    let status = shell(&scene, &format!("kubectl crd-bootstrap status {}", bundle("v1beta1*"))).exits(1);
    let advice = status.stderr.trim().rsplit_once("install with: ").unwrap().1;
    shell(&scene, advice).exits(0);
    scene.put("v1beta1", "blue", &json!({"size": 1}));
    shell(&scene, &format!("kubectl crd-bootstrap apply {}", bundle("v1beta1 v1*"))).exits(0);

    let doctor = shell(&scene, &format!("kubectl crd-bootstrap doctor {} -o json", scene.name));
    shell(&scene, doctor.findings()[0]["fix"].as_str().unwrap()).exits(0);

    assert_eq!(scene.versions_in_etcd(), "v1");
}

#[test]
fn manifests_are_the_same_under_either_name() {
    let scene = Scene::new();
    for command in ["manifests deployment", "manifests guard --writes", "bundle export", "--version"] {
        let as_plugin = shell(&scene, &format!("kubectl crd-bootstrap {command}")).exits(0);

        assert_eq!(as_plugin.stdout, Cli::new(command).run().stdout);
    }
}
