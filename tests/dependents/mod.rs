//! What depends on a CRD besides its stored objects: files, owners, Helm releases and admission.

mod admission;
mod files;
mod helm;
mod oracle;
mod owners;

use crate::support::*;

/// Installs a case's `before.yaml` as release 1.0.0.
fn install(scene: &Scene, case: &str) {
    scene.run_case("apply", "1.0.0", &format!("{case}/before.yaml")).exits(0);
}

fn upgrade(scene: &Scene, command: &str, case: &str) -> Outcome {
    scene.run_case(command, "2.0.0", &format!("{case}/after.yaml"))
}

fn things(scene: &Scene) -> String {
    format!("things.{}", scene.group)
}

/// Removes the old version as another installer would.
fn remove_version_unchecked(scene: &Scene, case: &str) {
    scene.api.apply_file("other", &scene.case(&format!("{case}/after.yaml")));
    wait_until("the version to go", || scene.api.find(&format!("/apis/{}/v1beta1/things", scene.group)).is_none());
}

/// Runs a printed command.
fn follow(scene: &Scene, finding: &serde_json::Value) {
    let ours = std::path::Path::new(Cli::new("").command.get_program()).parent().unwrap().to_owned();
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", finding["fix"].as_str().unwrap()]).env("KUBECONFIG", &scene.cluster.kubeconfig);
    shell.env("PATH", format!("{}:{}", ours.display(), binaries().display()));
    let output = shell.env("XDG_STATE_HOME", scene.cluster.scratch_file("state")).output().unwrap();
    assert!(output.status.success(), "{finding}: {output:?}");
}
