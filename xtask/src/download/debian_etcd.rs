//! `hack/debian-etcd`: an etcd that is newer than conda-forge's.

use std::{ffi::OsString, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use super::{
    apt::{self, Apt},
    cache::Entry,
};
use crate::{
    host::Machine,
    outcome::{answer, log, pass_on, refuse_arguments},
    program::Run,
};

const USAGE: &str = "\
Prints the path of Debian trixie's etcd, and fetches it on first use. It needs apt, and no root.

Usage: TEST_ASSET_ETCD=$(hack/debian-etcd) hack/test

From etcd 3.5.13 the API server answers lists from its watch cache, as current clusters do. Conda-forge's is older.
The package comes from the Debian mirror that this machine uses, and apt checks it against Debian's keys. Nothing
is installed, and the machine's own package lists stay as they are.

Environment:
  CRD_BOOTSTRAP_CACHE  default $XDG_CACHE_HOME/crd-bootstrap, or ~/.cache/crd-bootstrap";

const SUITE: &str = "trixie";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const ADVICE: &str = "set TEST_ASSET_ETCD to etcd 3.5.13 or later";

pub fn main(arguments: &[OsString]) -> Result<()> {
    refuse_arguments(USAGE, arguments)?;
    ensure!(apt::is_available(), "this needs apt: elsewhere, {ADVICE}");
    let entry = Entry::new("control-plane", format!("etcd-debian-{SUITE}-{}", Machine::this()?.hardware))?;
    answer(entry.fill(install)?.join("etcd").display())
}

fn install(prefix: &Path) -> Result<()> {
    let mirror = apt::mirror()?
        .filter(|_| Path::new(KEYRING).is_file())
        .with_context(|| format!("apt has no Debian mirror or keyring: {ADVICE}"))?;
    log(format_args!("downloading etcd from Debian {SUITE}"));
    let explain = |error| pass_on(error, format_args!("apt could not download {SUITE}'s etcd: try again, or {ADVICE}"));
    let apt = Apt::with_source(prefix, &format!("deb [signed-by={KEYRING}] {mirror} {SUITE} main")).map_err(explain)?;
    apt.download("etcd-server").map_err(explain)?;
    apt.extract("etcd", prefix)?;
    let version = Command::new(prefix.join("etcd")).arg("--version").read();
    version.map(drop).with_context(|| format!("{SUITE}'s etcd does not run here: {ADVICE}"))
}
