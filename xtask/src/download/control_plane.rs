//! `hack/control-plane`: etcd, kube-apiserver and their clients.

use std::{
    ffi::OsString,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;

use super::{cache::Entry, conda::Conda, verified};
use crate::{
    host::{Machine, absolute, path_setting, setting},
    outcome::{answer, log, refuse_arguments},
    program::{Run, is_executable},
};

const USAGE: &str = "\
Prints the folder that holds etcd, etcdctl, kube-apiserver and kubectl, and fetches them on first use.

Usage: hack/control-plane

The first source that is available wins:
  1. the folder in KUBEBUILDER_ASSETS, as it is
  2. conda-forge, through micromamba, mamba or conda, if it has a build for this machine; this adds helm and kubeadm
  3. the Kubernetes and etcd release downloads, checked against their published checksums (Linux only)

Environment:
  KUBERNETES_VERSION      default 1.34.3
  CRD_BOOTSTRAP_CACHE     default $XDG_CACHE_HOME/crd-bootstrap, or ~/.cache/crd-bootstrap
  KUBERNETES_RELEASE_URL  a mirror of the Kubernetes downloads
  ETCD_RELEASE_URL        a mirror of the etcd downloads";

const KUBERNETES_VERSION: &str = "1.34.3";
const CONDA_ETCD_VERSION: &str = "3.4.16";
const CONDA_HELM_VERSION: &str = "4.2.0";
/// Newer than conda-forge's, because etcd 3.4 refuses to start on arm64.
const RELEASE_ETCD_VERSION: &str = "3.5.21";
const KUBERNETES_RELEASE_URL: &str = "https://dl.k8s.io/release";
const ETCD_RELEASE_URL: &str = "https://github.com/etcd-io/etcd/releases/download";

pub fn main(arguments: &[OsString]) -> Result<()> {
    refuse_arguments(USAGE, arguments)?;
    answer(folder()?.display())
}

pub fn folder() -> Result<PathBuf> {
    if let Some(assets) = path_setting("KUBEBUILDER_ASSETS") {
        return check_assets(&assets);
    }
    let version = kubernetes_version()?;
    let machine = Machine::this()?;
    let entry = |source: String| Entry::new("control-plane", format!("kubernetes-{version}-{source}"));

    let conda = Conda::find();
    let from_conda = entry(format!("etcd-{CONDA_ETCD_VERSION}-helm-{CONDA_HELM_VERSION}-conda-{}", machine.hardware))?;
    // Asking conda takes seconds, and every test binary runs this.
    let absent = from_conda.beside("absent");
    let conda_to_ask = conda.as_ref().filter(|_| from_conda.is_filled() || !absent.exists());
    if let Some(conda) = conda_to_ask {
        if from_conda.is_filled() || conda.offers(&from_conda.path(), &conda_packages(&version))? {
            return fill(&from_conda, |prefix| install_from_conda(conda, &version, prefix));
        }
        log(format_args!("conda-forge offers no complete control plane for {machine}; trying the release downloads"));
    }

    let Some(architecture) = machine.linux_architecture() else {
        let advice = if conda.is_some() { "try another KUBERNETES_VERSION" } else { "install micromamba" };
        bail!("downloads cover Linux on amd64 and arm64, not {machine}: {advice}, or set KUBEBUILDER_ASSETS");
    };
    let from_releases = entry(format!("etcd-{RELEASE_ETCD_VERSION}-release-{architecture}"))?;
    let folder = fill(&from_releases, |prefix| install_from_releases(architecture, &version, prefix))?;
    // Only now, since conda also says no when the network is down.
    if conda_to_ask.is_some() {
        fs::write(&absent, "")?;
        log(format_args!("to ask conda-forge again, delete {}", absent.display()));
    }
    Ok(folder)
}

fn check_assets(assets: &Path) -> Result<PathBuf> {
    for program in ["etcd", "kube-apiserver", "kubectl"] {
        ensure!(
            is_executable(&assets.join(program)),
            "KUBEBUILDER_ASSETS ({}) has no executable {program}: add it, or unset the variable",
            assets.display()
        );
    }
    absolute(assets)
}

fn kubernetes_version() -> Result<String> {
    let given = setting("KUBERNETES_VERSION").unwrap_or(KUBERNETES_VERSION.into());
    let version = given.strip_prefix('v').unwrap_or(&given);
    ensure!(is_full_version(version), "KUBERNETES_VERSION must be a full version such as 1.34.3, not '{version}'");
    Ok(version.into())
}

/// Such as 1.34.3 or 1.35.0-rc.1.
fn is_full_version(version: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_lowercase());
    let is_release = |text: &str| text.split('.').count() == 3 && text.split('.').all(is_number);
    match version.split_once('-') {
        None => is_release(version),
        Some((release, stage)) => {
            is_release(release)
                && stage.split_once('.').is_some_and(|(name, number)| is_word(name) && is_number(number))
        }
    }
}

fn fill(entry: &Entry, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let prefix = entry.fill(|prefix| {
        install(prefix)?;
        for program in ["etcd", "etcdctl", "kube-apiserver", "kubectl"] {
            ensure!(
                is_executable(&prefix.join("bin").join(program)),
                "the installation has no {program}: try another KUBERNETES_VERSION, or set KUBEBUILDER_ASSETS"
            );
        }
        Ok(())
    })?;
    Ok(prefix.join("bin"))
}

fn conda_packages(version: &str) -> [String; 4] {
    [
        format!("kubernetes-server=={version}"),
        format!("kubernetes-client=={version}"),
        format!("etcd=={CONDA_ETCD_VERSION}"),
        format!("kubernetes-helm=={CONDA_HELM_VERSION}"),
    ]
}

fn install_from_conda(conda: &Conda, version: &str, prefix: &Path) -> Result<()> {
    log(format_args!("installing Kubernetes {version} and etcd {CONDA_ETCD_VERSION} from conda-forge"));
    conda.install(prefix, &conda_packages(version)).with_context(|| {
        format!(
            "{conda} could not install Kubernetes {version}: try another KUBERNETES_VERSION, or set KUBEBUILDER_ASSETS"
        )
    })
}

fn install_from_releases(architecture: &str, version: &str, prefix: &Path) -> Result<()> {
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;

    let site = setting("KUBERNETES_RELEASE_URL").unwrap_or(KUBERNETES_RELEASE_URL.into());
    for program in ["kube-apiserver", "kubectl"] {
        let url = format!("{site}/v{version}/bin/linux/{architecture}/{program}");
        verified::download(&url, &format!("{url}.sha256"), &bin.join(program))?;
        fs::set_permissions(bin.join(program), Permissions::from_mode(0o755))?;
    }

    let site = setting("ETCD_RELEASE_URL").unwrap_or(ETCD_RELEASE_URL.into());
    let release = format!("{site}/v{RELEASE_ETCD_VERSION}");
    let name = format!("etcd-v{RELEASE_ETCD_VERSION}-linux-{architecture}");
    let archive = prefix.join("etcd.tar.gz");
    verified::download(&format!("{release}/{name}.tar.gz"), &format!("{release}/SHA256SUMS"), &archive)?;
    Command::new("tar")
        .arg("-xzf")
        .arg(&archive)
        .arg("-C")
        .arg(&bin)
        .args(["--no-same-owner", "--strip-components", "1", &format!("{name}/etcd"), &format!("{name}/etcdctl")])
        .run_aside()
        .with_context(|| format!("could not unpack {name}.tar.gz: try another ETCD_RELEASE_URL"))?;
    Ok(fs::remove_file(archive)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_version_can_name_an_entry() {
        for version in [KUBERNETES_VERSION, "1.35.0-rc.1"] {
            assert!(is_full_version(version), "{version}");
        }
        for version in
            ["", "1.34", "1.34.", "1.34.3.1", "1.34.x", "1.35.0-rc", "1.35.0-.1", "1.35.0-rc.1/..", "v1.34.3"]
        {
            assert!(!is_full_version(version), "{version}");
        }
    }

    #[test]
    fn help_names_the_default_version() {
        assert!(USAGE.contains(&format!("default {KUBERNETES_VERSION}\n")));
    }
}
