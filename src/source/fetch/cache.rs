//! Keeps pinned downloads on disk, so that they need the network only once.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::Location;
use crate::source::pin::digest_of;

/// One folder for each location. With the digest as the only key, a new URL with an old digest would load the old
/// release and report no mismatch.
pub(super) struct Cache(Option<PathBuf>);

impl Cache {
    /// With no `root`, it keeps nothing.
    pub fn new(root: Option<&Path>, location: &Location) -> Self {
        Self(root.map(|root| root.join(file_name(&digest_of(location.identity().as_bytes())))))
    }

    /// A damaged file counts as absent.
    pub fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let path = self.0.as_ref()?.join(file_name(digest));
        let bytes = fs::read(&path).ok().filter(|bytes| digest_of(bytes) == digest)?;
        tracing::debug!("read {} from the cache", path.display());
        Some(bytes)
    }

    pub fn write(&self, digest: &str, bytes: &[u8]) {
        let Some(folder) = &self.0 else { return };
        if let Err(error) = write_whole(folder, file_name(digest), bytes) {
            tracing::warn!("the download cannot be cached in {}: {error}; set XDG_CACHE_HOME", folder.display());
        }
    }
}

fn write_whole(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    // The folder is private, because the download may have needed a password.
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let partial = folder.join(format!("{name}.{:x}.partial", fastrand::u64(..)));
    fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, folder.join(name))).inspect_err(|_| {
        let _ = fs::remove_file(&partial);
    })
}

fn file_name(digest: &str) -> &str {
    digest.trim_start_matches("sha256:")
}
