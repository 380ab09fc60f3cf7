//! Real releases of real projects, from the folder in `CRD_CORPUS`.

mod gateway_api;
mod objects;

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::support::*;

/// The releases that no supported server can install, with the exit code that each must give.
const UNINSTALLABLE: &[(&str, i32)] = &[
    ("about-api/", 3),
    ("cert-manager-templated/", 3),
    ("cluster-api/v0.2.11", 2),
    ("hierarchical-namespaces/v0.", 2),
    ("kpack/v0.1.5", 2),
    ("yunikorn-k8shim/v0.10.0", 2),
];

fn folders(parent: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> =
        fs::read_dir(parent).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    folders.sort();
    folders
}

fn releases(project: &Path) -> Vec<PathBuf> {
    let version = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix('v')?.parse::<semver::Version>().ok();
    let mut releases: Vec<PathBuf> = folders(project).into_iter().filter(|path| version(path).is_some()).collect();
    releases.sort_by_key(version);
    releases
}

fn is_pinned_server() -> bool {
    std::env::var_os("KUBERNETES_VERSION").is_none() && std::env::var_os("KUBEBUILDER_ASSETS").is_none()
}

/// An old server rejects what only later ones know. That is the server's verdict, not a false refusal.
fn needs_later_server(outcome: &Outcome) -> bool {
    !is_pinned_server() && outcome.code == 3 && outcome.rules("error") == ["server-rejected"]
}

fn assert_second_apply_only_reads(cluster: &ControlPlane, release: &Path) {
    let proxy = Proxy::start(cluster);
    let actions = Cli::new("apply").from(release).kubeconfig(&proxy.kubeconfig).report().exits(0).actions();
    assert!(actions.iter().all(|action| action == "unchanged" || action == "orphan"), "{release:?}: {actions:?}");
    assert_eq!(proxy.count(Request::is_write), 0, "{release:?}");
    // An old server drops fields such as selectableFields, and only a dry run shows that to be no drift.
    assert!(proxy.count(Request::is_dry_run) == 0 || !is_pinned_server(), "{release:?}");
}

fn remove_all_crds(cluster: &ControlPlane) {
    cluster.api.delete(&crd_path(""));
    wait_until("an empty cluster", || cluster.api.items(&crd_path("")).is_empty());
}

/// Every other project, from the `first`: two servers use the time that each spends waiting.
fn upgrade_projects(first: usize) {
    let corpus = corpus();
    let (cluster, mut installed) = (ControlPlane::start(), 0);
    for project in folders(&corpus).into_iter().skip(first).step_by(2) {
        for release in releases(&project) {
            let name = release.strip_prefix(&corpus).unwrap().to_str().unwrap();
            let outcome = cluster.cli("apply").from(&release).report();
            if let Some((_, code)) = UNINSTALLABLE.iter().find(|(prefix, _)| name.starts_with(prefix)) {
                outcome.exits(*code).says(if *code == 2 { "v1beta1" } else { "server-rejected" });
            } else if needs_later_server(&outcome) {
                println!("{name} needs a later server");
            } else {
                let actions = outcome.exits(0).actions();
                assert!(!actions.contains(&"newer".to_owned()), "{name}: {actions:?}");
                assert_second_apply_only_reads(&cluster, &release);
                installed += 1;
            }
        }
        remove_all_crds(&cluster);
    }
    println!("{installed} releases installed");
    assert!(installed > 0);
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn half_of_the_projects_upgrade_through_every_release_with_no_flag() {
    upgrade_projects(0);
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn other_half_of_the_projects_upgrade_through_every_release_with_no_flag() {
    upgrade_projects(1);
}

/// Installs each release in turn, creating an object the moment that `apply` returns, then applies the older ones again.
fn upgrade_then_try_to_go_back(releases: &[PathBuf], objects: &str, object: &serde_json::Value) {
    let cluster = ControlPlane::start();
    for release in releases {
        let outcome = cluster.cli("apply").from(release).report();
        if needs_later_server(&outcome) {
            return;
        }
        outcome.exits(0);
        cluster.api.create(objects, object);
    }
    let proxy = Proxy::start(&cluster);
    for release in &releases[..releases.len() - 1] {
        let actions = Cli::new("apply").from(release).kubeconfig(&proxy.kubeconfig).report().exits(0).actions();
        assert!(actions.iter().all(|action| action == "newer" || action == "orphan"), "{release:?}: {actions:?}");
    }
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
    assert_eq!(cluster.api.items(objects).len(), releases.len());
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn prometheus_operator_goes_forward_and_never_back() {
    let corpus = corpus();
    let monitor = serde_json::json!({
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "ServiceMonitor",
        "metadata": {"generateName": "shop-"},
        "spec": {"selector": {}, "endpoints": [{"port": "web"}]},
    });
    let releases = releases(&corpus.join("prometheus-operator"));
    assert_eq!(releases.len(), 3);
    upgrade_then_try_to_go_back(
        &releases,
        "/apis/monitoring.coreos.com/v1/namespaces/default/servicemonitors",
        &monitor,
    );
}

#[test]
#[ignore = "needs CRD_CORPUS, minutes, and 4 GB for the server"]
fn aws_provider_installs_within_the_default_timeout_and_a_second_apply_only_reads() {
    let corpus = corpus();
    let (cluster, folder) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let mut tar = std::process::Command::new("tar");
    assert!(
        tar.arg("-xf")
            .arg(corpus.join("provider-upjet-aws/v1.23.0.tar.xz"))
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );

    assert_eq!(cluster.cli("apply").from(folder.path()).report().exits(0).actions().len(), 974);
    assert_second_apply_only_reads(&cluster, folder.path());
}
