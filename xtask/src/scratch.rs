//! Temporary folders, which a signal does not leave behind.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use tempfile::{Builder, TempDir};

use crate::{host::absolute, interrupt};

/// Only its owner can enter it.
pub fn folder(parent: &Path, prefix: &str) -> Result<TempDir> {
    interrupt::defer()?;
    let folder = Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(absolute(parent)?);
    folder.with_context(|| format!("could not make a folder in {}: check that it is writable", parent.display()))
}
