//! Keeps downloads on disk, so that they need the network only once.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::{Settings, location::is_digest};
use crate::source::pin::digest_of;

/// The file that holds the digest of a source's last download.
const LAST: &str = "last";

/// What becomes of a download that no digest pins.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Unpinned {
    #[default]
    Forget,
    /// For one that is about to be pinned.
    Keep,
    /// Also takes the last download for what the source still has. Nothing may be installed or pinned from that.
    Reuse,
}

/// One folder for each source. With the digest as the only key, a new URL with an old digest would load the old
/// release and report no mismatch.
pub(super) struct Cache {
    folder: Option<PathBuf>,
    unpinned: Unpinned,
}

impl Cache {
    pub const NONE: Self = Self { folder: None, unpinned: Unpinned::Forget };

    pub fn new(settings: &Settings<'_>, pin: Option<&str>, source: &str) -> Self {
        let root = settings.cache.as_ref().filter(|_| pin.is_some() || settings.unpinned != Unpinned::Forget);
        let folder = root.map(|root| root.join(file_name(&digest_of(source.as_bytes()))));
        Self { folder, unpinned: settings.unpinned }
    }

    /// The digest to look for.
    pub fn wanted(&self, pin: Option<&str>) -> Option<String> {
        let last = self.path(LAST).filter(|_| self.unpinned == Unpinned::Reuse);
        pin.map(str::to_owned).or_else(|| fs::read_to_string(last?).ok().filter(|it| is_digest(it)))
    }

    /// The wanted digest, and its bytes.
    pub fn find(&self, pin: Option<&str>) -> Option<(String, Vec<u8>)> {
        let digest = self.wanted(pin)?;
        self.read(&digest).map(|bytes| (digest, bytes))
    }

    /// A damaged file counts as absent.
    pub fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let path = self.path(digest)?;
        let bytes = fs::read(&path).ok().filter(|bytes| digest_of(bytes) == digest)?;
        tracing::debug!("read {} from the cache", path.display());
        Some(bytes)
    }

    /// As `write`, for what the source's own digest names.
    pub fn keep(&self, digest: &str, bytes: &[u8]) {
        if self.write(digest, bytes) {
            self.remember(digest);
        }
    }

    /// Moves `folder` here, in place of one that is damaged.
    pub fn keep_folder(&self, digest: &str, folder: &Path) {
        let Some(path) = self.path(digest) else { return };
        let _ = fs::remove_dir_all(&path);
        if fs::rename(folder, path).is_ok() {
            self.remember(digest);
        }
    }

    fn remember(&self, digest: &str) {
        if self.unpinned != Unpinned::Forget {
            self.write(LAST, digest.as_bytes());
        }
    }

    /// Whether it was written.
    pub fn write(&self, digest: &str, bytes: &[u8]) -> bool {
        let Some(folder) = self.folder() else { return false };
        write_whole(folder, file_name(digest), bytes).inspect_err(|error| warn(folder, error)).is_ok()
    }

    pub fn path(&self, digest: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(file_name(digest)))
    }

    /// Makes it. It is private, because the download may have needed a password.
    pub fn folder(&self) -> Option<&Path> {
        let folder = self.folder.as_deref()?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder).inspect_err(|error| warn(folder, error)).ok()?;
        Some(folder)
    }
}

fn warn(folder: &Path, error: &io::Error) {
    tracing::warn!("the download cannot be cached in {}: {error}; set XDG_CACHE_HOME", folder.display());
}

fn write_whole(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let partial = folder.join(format!("{name}.{:x}.partial", fastrand::u64(..)));
    fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, folder.join(name))).inspect_err(|_| {
        let _ = fs::remove_file(&partial);
    })
}

fn file_name(digest: &str) -> &str {
    digest.trim_start_matches("sha256:")
}
