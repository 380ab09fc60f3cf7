//! Downloads a file and checks it against its published checksum.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{checksum::sha256, outcome::log, program::Run};

const ADVICE: &str = "check the version and the network, or name a mirror (see --help)";

pub fn download(url: &str, checksums_url: &str, file: &Path) -> Result<()> {
    log(format_args!("downloading {url}"));
    let checksums =
        curl(checksums_url).read().with_context(|| format!("could not download {checksums_url}: {ADVICE}"))?;
    let name = url.rsplit('/').next().unwrap_or(url);
    let expected = checksum_of(name, &checksums)
        .with_context(|| format!("{checksums_url} has no checksum for {name}: {ADVICE}"))?;
    curl(url).arg("--output").arg(file).run_aside().with_context(|| format!("could not download {url}: {ADVICE}"))?;
    let actual = sha256(file)?;
    ensure!(actual == expected, "checksum mismatch for {url}: expected {expected}, got {actual}: try another mirror");
    Ok(())
}

fn curl(url: &str) -> Command {
    let mut command = Command::new("curl");
    command.args(["--fail", "--silent", "--show-error", "--location", "--retry", "3", "--connect-timeout", "20"]);
    command.args(["--speed-limit", "1024", "--speed-time", "60", url]);
    command
}

/// Kubernetes publishes a bare hash for each file, and etcd one list of hashes and names.
fn checksum_of<'a>(name: &str, checksums: &'a str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let hash = words.next()?;
        words.next().is_none_or(|it| it == name).then_some(hash)
    })
}
