//! The downloads that need apt: `hack/lint-tools`, `hack/registry-tools` and `hack/debian-etcd`.

use crate::sandbox::*;

/// Each package holds every program, which prints the package's name.
fn with_conda_and_apt() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.fake_conda("micromamba", "");
    sandbox.script("tools/apt-cache", "exit 100");
    sandbox.script("tools/apt-get", r#"echo chatter; echo "${@: -1}" >"${@: -1}_1.0_amd64.deb""#);
    let extract = r#"
        mkdir -p "$3/usr/bin"
        for program in promtool docker-registry; do
          printf '#!/bin/sh\necho %s\n' "$(<"$2")" >"$3/usr/bin/$program"
          chmod +x "$3/usr/bin/$program"
        done"#;
    sandbox.script("tools/dpkg-deb", extract);
    sandbox
}

#[test]
fn registry_tools_come_from_conda_and_apt() {
    let sandbox = with_conda_and_apt();
    let folder = succeed(&mut sandbox.hack("registry-tools"));
    assert_eq!(folder, sandbox.path("cache/registry-tools/helm-4.2.0-oras-1.2.3-flux-2.8.8-x86_64/bin"));
    assert_eq!(says(&folder, "docker-registry"), "docker-registry");
    assert!(sandbox.read("conda.log").ends_with("conda-forge kubernetes-helm==4.2.0 oras==1.2.3 flux==2.8.8\n"));
    assert_eq!(sandbox.shell("find cache -name apt"), "");
}

#[test]
fn promtool_comes_from_its_own_package_where_there_is_one() {
    let old = with_conda_and_apt();
    assert_eq!(says(&succeed(&mut old.hack("lint-tools")), "promtool"), "prometheus");
    let new = with_conda_and_apt();
    new.stand_in("tools/apt-cache", "Package: promtool");
    assert_eq!(says(&succeed(&mut new.hack("lint-tools")), "promtool"), "promtool");
}

#[test]
fn apt_failure_leaves_nothing_cached() {
    let sandbox = with_conda_and_apt();
    sandbox.script("tools/apt-get", "exit 100");
    for command in ["lint-tools", "registry-tools"] {
        fail(&mut sandbox.hack(command), 1, "run apt-get update");
    }
    sandbox.assert_nothing_cached();
}

#[test]
fn host_without_apt_or_conda_exits_77() {
    for missing in ["apt-get", "micromamba"] {
        let sandbox = with_conda_and_apt();
        sandbox.shell(&format!("rm tools/{missing}"));
        for command in ["lint-tools", "registry-tools"] {
            fail(&mut sandbox.hack(command), 77, "apt, and micromamba, mamba or conda");
        }
    }
}

#[test]
fn debian_etcd_says_what_to_do_without_apt_or_a_mirror() {
    let sandbox = Sandbox::new();
    fail(&mut sandbox.hack("debian-etcd"), 1, "debian-etcd: this needs apt: elsewhere, set TEST_ASSET_ETCD");
    sandbox.script("tools/apt-get", "");
    fail(&mut sandbox.hack("debian-etcd"), 1, "apt has no Debian mirror or keyring: set TEST_ASSET_ETCD");
    sandbox.assert_nothing_cached();
}
