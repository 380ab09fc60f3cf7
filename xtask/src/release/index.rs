//! The krew manifest and the checksums, for every architecture in a folder.

use std::path::Path;

use anyhow::{Result, ensure};
use fs_err as fs;

use super::name_prefix;
use crate::{checksum::sha256, host::setting, outcome::log};

const MANIFEST: &str = "crd-bootstrap.yaml";

pub fn write(folder: &Path, version: &str) -> Result<()> {
    let prefix = name_prefix(version);
    let url = setting("RELEASE_URL").map(|it| format!("{}/", it.strip_suffix('/').unwrap_or(&it)));
    let (mut platforms, mut checksums) = (String::new(), String::new());
    for file in archives(folder, &prefix)? {
        let hash = sha256(&folder.join(&file))?;
        checksums += &format!("{hash}  {file}\n");
        if let Some(name) = file.strip_suffix(".tar.gz") {
            platforms += &platform(name, url.as_deref().unwrap_or_default(), &hash);
        }
    }
    ensure!(!platforms.is_empty(), "{} has no archive of {version}: run this without --index first", folder.display());

    fs::write(folder.join(MANIFEST), manifest(version, &platforms))?;
    checksums += &format!("{}  {MANIFEST}\n", sha256(&folder.join(MANIFEST))?);
    fs::write(folder.join("SHA256SUMS"), checksums)?;
    if url.is_none() {
        log("RELEASE_URL is not set, so the krew manifest works only with --archive");
    }
    Ok(())
}

/// Of the binaries and the images, in order.
fn archives(folder: &Path, prefix: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in fs::read_dir(folder)? {
        names.extend(item?.file_name().into_string());
    }
    names.retain(|name| name.strip_prefix(prefix).is_some_and(|rest| rest.contains(".tar")));
    names.sort();
    Ok(names)
}

fn manifest(version: &str, platforms: &str) -> String {
    format!(
        "apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: crd-bootstrap
spec:
  version: v{version}
  shortDescription: Check, install and upgrade CRDs safely
  description: |
    Checks the health of a cluster's CustomResourceDefinitions, and installs
    and upgrades them. Each change is checked against the stored objects, and
    one that would lose their data is refused.
  platforms:
{platforms}"
    )
}

fn platform(name: &str, url: &str, hash: &str) -> String {
    let architecture = name.rsplit('-').next().unwrap_or(name);
    format!(
        r#"    - selector:
        matchLabels: {{os: linux, arch: {architecture}}}
      uri: "{url}{name}.tar.gz"
      sha256: "{hash}"
      files:
        - {{from: {name}/crd-bootstrap, to: .}}
        - {{from: {name}/LICENSE, to: .}}
        - {{from: {name}/THIRD-PARTY-LICENSES, to: .}}
      bin: crd-bootstrap
"#
    )
}
