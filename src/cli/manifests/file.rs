//! Replaces a file in one step.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, anyhow};

use crate::cli::BadArguments;

/// Kubelet runs whatever it finds in its folder, half-written or not, except for dotfiles.
pub(super) fn replace(path: &Path, text: &str) -> Result<()> {
    let bad = |why: &str| BadArguments(format!("cannot write {}: {why}", path.display()));
    let old = fs::symlink_metadata(path).ok();
    // Renaming over a link or a device, such as /dev/stdout, would destroy it.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(bad("it is not a regular file; give --out another path, or leave it out to print").into());
    }
    let partial = path.with_file_name(format!(".crd-bootstrap-{:016x}", fastrand::u64(..)));
    let mut file = File::create_new(&partial)
        .map_err(|error| bad(&format!("{error}; check that its folder exists and that you may write there")))?;
    let mut finish = || -> io::Result<()> {
        old.iter().try_for_each(|old| file.set_permissions(old.permissions()))?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    finish().map_err(|error| {
        let _ = fs::remove_file(&partial);
        anyhow!("cannot write {}, which is as it was: {error}", path.display())
    })
}
