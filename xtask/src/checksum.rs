//! A file's SHA-256.

use std::{path::Path, process::Command};

use anyhow::Result;
use fs_err::File;

use crate::program::Run;

/// By coreutils, since this crate is built without optimisation.
pub fn sha256(file: &Path) -> Result<String> {
    let line = Command::new("sha256sum").stdin(File::open(file)?.into_file()).read()?;
    Ok(line.split(' ').next().unwrap_or_default().into())
}
