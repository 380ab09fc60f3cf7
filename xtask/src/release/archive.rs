//! The archive of the binary, with its completions, manual and licences.

use std::{
    path::Path,
    process::{Command, Stdio},
    time::UNIX_EPOCH,
};

use anyhow::{Context, Result};
use fs_err::{self as fs, File};

use super::licences;
use crate::{outcome::pass_on, program::Run};

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "crd-bootstrap.bash"), ("fish", "crd-bootstrap.fish"), ("zsh", "_crd-bootstrap")];

/// Adds the rest to `content`, which holds the binary.
pub fn fill(checkout: &Path, content: &Path) -> Result<()> {
    fs::create_dir(content.join("completions"))?;
    for (shell, file) in COMPLETIONS {
        Command::new(content.join("crd-bootstrap"))
            .args(["completions", shell])
            .stdout(File::create(content.join("completions").join(file))?.into_file())
            .run()
            .map_err(|error| pass_on(error, format_args!("the binary wrote no completions for {shell}: see above")))?;
    }
    Command::new("cp").args(["-r", "LICENSE", "README.md", "docs"]).arg(content).current_dir(checkout).run()?;
    let licences = licences::third_party(checkout)
        .map_err(|error| pass_on(error, "could not gather the licences: check that cargo fetch --locked works"))?;
    Ok(fs::write(content.join("THIRD-PARTY-LICENSES"), licences)?)
}

/// Packs the folder `name` in `work` as `name.tar.gz` there, with nothing of the builder's account, umask or clock.
pub fn pack(checkout: &Path, work: &Path, name: &str) -> Result<()> {
    let tar = format!("{name}.tar");
    Command::new("tar")
        .args(["-cf", &tar, "--sort", "name", "--owner", "0", "--group", "0", "--numeric-owner"])
        .args(["--mode", "u=rwX,go=rX", "--mtime", &format!("@{}", commit_time(checkout)?), name])
        .current_dir(work)
        .run()
        .map_err(|error| pass_on(error, "could not pack the archive: check that tar is GNU tar"))?;
    let compressed = Command::new("gzip").args(["--no-name", &tar]).current_dir(work).run();
    compressed.map(drop).context("could not compress the archive: see the messages above")
}

/// The present, where the source is not in git.
fn commit_time(checkout: &Path) -> Result<String> {
    let time =
        Command::new("git").args(["log", "-1", "--format=%ct"]).current_dir(checkout).stderr(Stdio::null()).read();
    time.or_else(|_| Ok(UNIX_EPOCH.elapsed()?.as_secs().to_string()))
}
