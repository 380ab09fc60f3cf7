//! `hack/release`: the files that a user downloads.

mod archive;
mod image;
mod index;
mod licences;

use std::{env, ffi::OsString, fs::Permissions, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use fs_err as fs;

use self::image::ContainerTool;
use crate::{
    host::{Machine, absolute},
    outcome::{log, usage},
    scratch,
};

const USAGE: &str = "\
Builds what a user downloads, for this machine's architecture.

Usage: hack/release [--index] FOLDER
  --index  build nothing, and only write the last two files, for the archives of every architecture in FOLDER

  crd-bootstrap-VERSION-linux-ARCH.tar.gz   the static binary, with completions and licences
  crd-bootstrap-VERSION-linux-ARCH.oci.tar  the image, with the same binary
  crd-bootstrap.yaml                        the krew manifest
  SHA256SUMS

It needs GNU tar, and all that hack/image does, with buildah or podman.

Environment, besides that of hack/image:
  RELEASE_URL  where the files will be published. Without it, krew can install them only with --archive";

pub fn main(checkout: &Path, arguments: &[OsString]) -> Result<()> {
    let (is_index_only, arguments) = match arguments {
        [first, rest @ ..] if first == "--index" => (true, rest),
        all => (false, all),
    };
    let folder = match arguments {
        [folder] if !folder.to_string_lossy().starts_with('-') => absolute(folder)?,
        _ => return Err(usage(USAGE, arguments.first())),
    };
    let version = package_version(checkout)?;
    fs::create_dir_all(&folder).context("could not make the release's folder: name a writable one")?;
    if !is_index_only {
        build(checkout, &version, &folder)?;
    }
    index::write(&folder, &version)?;
    log(format_args!("{} holds {version}", folder.display()));
    Ok(())
}

/// What the name of each architecture's files starts with.
fn name_prefix(version: &str) -> String {
    format!("crd-bootstrap-{version}-linux-")
}

fn package_version(checkout: &Path) -> Result<String> {
    let manifest = fs::read_to_string(checkout.join("Cargo.toml"))?;
    let version = manifest.lines().find_map(|line| line.strip_prefix("version = \"")?.split('"').next());
    version.map(String::from).context("Cargo.toml has no line such as version = \"0.1.0\": add one")
}

fn build(checkout: &Path, version: &str, folder: &Path) -> Result<()> {
    let machine = Machine::this()?;
    let architecture = machine.linux_architecture().with_context(|| {
        format!("releases are for Linux on amd64 and arm64, not {machine}: run this on one of those")
    })?;
    let tool = ContainerTool::find()?;
    let name = name_prefix(version) + architecture;

    // Nothing reaches the folder until all is built.
    let work = scratch::folder(&env::temp_dir(), "release.")?;
    let content = work.path().join(&name);
    fs::create_dir(&content)?;
    let image = format!("localhost/crd-bootstrap:{version}");
    tool.build(checkout, &image, &content)?;
    tool.save(&image, &work.path().join(format!("{name}.oci.tar")))?;
    archive::fill(checkout, &content)?;
    archive::pack(checkout, work.path(), &name)?;

    for file in [format!("{name}.tar.gz"), format!("{name}.oci.tar")] {
        fs::copy(work.path().join(&file), folder.join(&file))?;
        fs::set_permissions(folder.join(&file), Permissions::from_mode(0o644))?;
    }
    Ok(())
}
