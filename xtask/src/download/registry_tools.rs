//! `hack/registry-tools`: a registry, and the clients that fill it.

use std::{ffi::OsString, path::Path};

use anyhow::{Context, Result};

use super::{
    apt::{self, Apt},
    cache::Entry,
    conda::Conda,
};
use crate::{
    host::Machine,
    outcome::{answer, host_cannot, log, refuse_arguments},
};

const USAGE: &str = "\
Prints the folder that holds helm, oras, flux and docker-registry, and fetches them on first use. It needs no root.

Usage: hack/registry-tools

The clients come from conda-forge, through micromamba, mamba or conda. The registry is Debian's package, unpacked and
not installed, because installing it starts a service. Without apt or conda, this exits 77.

Environment:
  CRD_BOOTSTRAP_CACHE  default $XDG_CACHE_HOME/crd-bootstrap, or ~/.cache/crd-bootstrap";

const HELM_VERSION: &str = "4.2.0";
const ORAS_VERSION: &str = "1.2.3";
const FLUX_VERSION: &str = "2.8.8";

pub fn main(arguments: &[OsString]) -> Result<()> {
    refuse_arguments(USAGE, arguments)?;
    let conda = Conda::find().filter(|_| apt::is_available()).ok_or_else(|| {
        host_cannot("the tests that need a registry or helm are skipped: they need apt, and micromamba, mamba or conda")
    })?;
    let name = format!("helm-{HELM_VERSION}-oras-{ORAS_VERSION}-flux-{FLUX_VERSION}-{}", Machine::this()?.hardware);
    answer(Entry::new("registry-tools", name)?.fill(|prefix| install(&conda, prefix))?.join("bin").display())
}

fn install(conda: &Conda, prefix: &Path) -> Result<()> {
    log("installing helm, oras and flux from conda-forge, and docker-registry from apt");
    let packages =
        [format!("kubernetes-helm=={HELM_VERSION}"), format!("oras=={ORAS_VERSION}"), format!("flux=={FLUX_VERSION}")];
    conda
        .install(prefix, &packages)
        .with_context(|| format!("{conda} could not install helm, oras and flux: check that it reaches conda-forge"))?;
    let apt = Apt::new(prefix)?;
    apt.download("docker-registry").context("apt could not download docker-registry: run apt-get update")?;
    apt.extract("docker-registry", &prefix.join("bin"))
}
