//! `hack/lint-tools`: actionlint and promtool.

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
Prints the folder that holds actionlint and promtool, and fetches them on first use. It needs no root.

Usage: hack/lint-tools

actionlint comes from conda-forge, through micromamba, mamba or conda. promtool is taken out of Debian's package,
because installing that starts a service. Without apt or conda, this exits 77.

Environment:
  CRD_BOOTSTRAP_CACHE  default $XDG_CACHE_HOME/crd-bootstrap, or ~/.cache/crd-bootstrap";

const ACTIONLINT_VERSION: &str = "1.7.12";

pub fn main(arguments: &[OsString]) -> Result<()> {
    refuse_arguments(USAGE, arguments)?;
    let conda = Conda::find().filter(|_| apt::is_available()).ok_or_else(|| {
        host_cannot("the alerts and the workflows are not checked: that needs apt, and micromamba, mamba or conda")
    })?;
    let name = format!("actionlint-{ACTIONLINT_VERSION}-promtool-{}", Machine::this()?.hardware);
    answer(Entry::new("lint-tools", name)?.fill(|prefix| install(&conda, prefix))?.join("bin").display())
}

fn install(conda: &Conda, prefix: &Path) -> Result<()> {
    log("installing actionlint from conda-forge, and promtool from apt");
    conda
        .install(prefix, &[format!("actionlint=={ACTIONLINT_VERSION}")])
        .with_context(|| format!("{conda} could not install actionlint: check that it reaches conda-forge"))?;
    // It has a package of its own after Debian 12.
    let package = if apt::has_package("promtool") { "promtool" } else { "prometheus" };
    let apt = Apt::new(prefix)?;
    apt.download(package).with_context(|| format!("apt could not download {package}: run apt-get update"))?;
    apt.extract("promtool", &prefix.join("bin"))
}
