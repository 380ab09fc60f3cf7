//! Which source `hack/control-plane` takes, and what it refuses.

use std::{fs, path::Path};

use crate::{sandbox::*, site::*};

#[test]
fn downloads_with_good_checksums_are_installed() {
    let sandbox = Sandbox::new();
    let folder = succeed(&mut Site::start(&sandbox).control_plane());
    assert_eq!(folder, sandbox.path("cache/control-plane/kubernetes-1.34.3-etcd-3.5.21-release-amd64/bin"));
    assert_eq!(says(&folder, "kube-apiserver"), "kube-apiserver 1.34.3 amd64");
    assert_eq!(says(&folder, "kubectl"), "kubectl 1.34.3 amd64");
    assert_eq!(says(&folder, "etcd"), "etcd amd64");
    assert_eq!(says(&folder, "etcdctl"), "etcdctl amd64");
}

#[test]
fn version_and_architecture_choose_the_download() {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    succeed(&mut site.control_plane());
    site.publish("1.30.3", "arm64");
    sandbox.stand_in("tools/uname", "Linux aarch64");
    let folder = succeed(site.control_plane().env("KUBERNETES_VERSION", "v1.30.3"));
    assert_eq!(says(&folder, "kubectl"), "kubectl 1.30.3 arm64");
    assert_eq!(says(&folder, "etcd"), "etcd arm64");
}

#[track_caller]
fn assert_refused_after(change: &str, message: &str) {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    sandbox.shell(change);
    fail(&mut site.control_plane(), 1, message);
    sandbox.assert_nothing_cached();
}

#[test]
fn bad_kubernetes_checksum_leaves_nothing_cached() {
    assert_refused_after("echo damage >>site/kubernetes/v1.34.3/bin/linux/amd64/kubectl", "checksum mismatch");
}

#[test]
fn bad_etcd_checksum_leaves_nothing_cached() {
    assert_refused_after(&format!("echo damage >>{ETCD_RELEASE}/etcd-v3.5.21-linux-amd64.tar.gz"), "checksum mismatch");
}

#[test]
fn unlisted_checksum_leaves_nothing_cached() {
    assert_refused_after(&format!("echo '0000  another.tar.gz' >{ETCD_RELEASE}/SHA256SUMS"), "has no checksum");
}

#[test]
fn unpublished_version_leaves_nothing_cached() {
    let sandbox = Sandbox::new();
    fail(Site::start(&sandbox).control_plane().env("KUBERNETES_VERSION", "1.99.0"), 1, "could not download");
    sandbox.assert_nothing_cached();
}

#[test]
fn conda_wins_over_downloads() {
    let sandbox = Sandbox::new();
    sandbox.fake_conda("mamba", "");
    let folder = succeed(sandbox.hack("control-plane").env("KUBERNETES_VERSION", "1.30.3"));
    assert_eq!(folder, sandbox.path("cache/control-plane/kubernetes-1.30.3-etcd-3.4.16-helm-4.2.0-conda-x86_64/bin"));
    says(&folder, "etcd");
    assert!(sandbox.read("conda.log").contains("--override-channels --channel conda-forge kubernetes-server==1.30.3"));
}

#[test]
fn downloads_stand_in_where_conda_has_no_build() {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    sandbox.fake_conda("micromamba", "");
    sandbox.write("conda-has-no-build", "");
    site.publish("1.34.3", "arm64");
    sandbox.stand_in("tools/uname", "Linux aarch64");
    let mut command = site.control_plane();
    let folder = succeed(&mut command);
    assert_eq!(says(&folder, "kube-apiserver"), "kube-apiserver 1.34.3 arm64");
    drop(site);
    assert_eq!(succeed(&mut command), folder);
    assert_eq!(sandbox.read("conda-questions.log"), "asked\n");
}

#[test]
fn conda_is_asked_again_after_an_outage() {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    sandbox.fake_conda("micromamba", "");
    sandbox.write("conda-has-no-build", "");
    fail(site.control_plane().env("KUBERNETES_VERSION", "1.99.0"), 1, "could not download");
    fs::remove_file(sandbox.path("conda-has-no-build")).unwrap();
    assert!(succeed(site.control_plane().env("KUBERNETES_VERSION", "1.99.0")).contains("-conda-"));
}

#[test]
fn conda_failure_leaves_nothing_cached() {
    let sandbox = Sandbox::new();
    sandbox.fake_conda("conda", "exit 1");
    fail(&mut sandbox.hack("control-plane"), 1, "could not install");
    sandbox.assert_nothing_cached();
}

#[test]
fn incomplete_installation_leaves_nothing_cached() {
    let sandbox = Sandbox::new();
    sandbox.fake_conda("conda", r#"chmod -x "$2/bin/etcdctl""#);
    fail(&mut sandbox.hack("control-plane"), 1, "the installation has no etcdctl");
    sandbox.assert_nothing_cached();
}

#[test]
fn kubebuilder_assets_wins() {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    succeed(&mut site.control_plane());
    sandbox.fake_conda("micromamba", "");
    for program in ["etcd", "kube-apiserver", "kubectl"] {
        sandbox.stand_in(&format!("assets/{program}"), program);
    }
    assert_eq!(succeed(site.control_plane().env("KUBEBUILDER_ASSETS", "assets")), sandbox.path("assets"));
    assert!(Path::new(&succeed(site.control_plane().env("KUBEBUILDER_ASSETS", ""))).starts_with(sandbox.path("cache")));
}

#[test]
fn incomplete_kubebuilder_assets_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.stand_in("assets/etcd", "etcd");
    fail(sandbox.hack("control-plane").env("KUBEBUILDER_ASSETS", "assets"), 1, "has no executable kube-apiserver");
    fail(sandbox.hack("control-plane").env("KUBEBUILDER_ASSETS", "absent"), 1, "(absent) has no executable etcd");
}

#[test]
fn partial_version_is_an_error() {
    fail(Sandbox::new().hack("control-plane").env("KUBERNETES_VERSION", "1.34"), 1, "must be a full version");
}

#[test]
fn other_platforms_are_told_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.stand_in("tools/uname", "Darwin arm64");
    fail(&mut sandbox.hack("control-plane"), 1, "not Darwin arm64: install micromamba");
}
