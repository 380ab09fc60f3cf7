//! The cache, whose entries are complete or absent. `hack/lib/common.sh` keeps the node's images in the same way.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use fs_err as fs;

use crate::{
    host::{absolute, path_setting},
    outcome::log,
    scratch,
};

pub struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// Every pin belongs in `name`, so that changing one fetches afresh.
    pub fn new(group: &str, name: String) -> Result<Self> {
        let user_cache = || path_setting("XDG_CACHE_HOME").or_else(|| Some(path_setting("HOME")?.join(".cache")));
        let root = path_setting("CRD_BOOTSTRAP_CACHE")
            .or_else(|| Some(user_cache()?.join("crd-bootstrap")))
            .context("HOME is not set, so there is no cache: set CRD_BOOTSTRAP_CACHE to a folder")?;
        Ok(Self { folder: absolute(root)?.join(group), name })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn is_filled(&self) -> bool {
        self.path().is_dir()
    }

    pub fn beside(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    /// Returns the entry's path. If it is absent, `install` must first create and fill the folder that it is given.
    ///
    /// The entry is a symlink, made last. A rename would be as atomic, but a conda environment must stay where it was
    /// created.
    pub fn fill(&self, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        if self.is_filled() {
            return Ok(self.path());
        }
        let _lock = self.lock().context("could not lock the cache: set CRD_BOOTSTRAP_CACHE to a writable folder")?;
        if self.is_filled() {
            return Ok(self.path());
        }
        let prefix = format!("{}.files.", self.name);
        self.remove_remains(&prefix)?;

        let mut files = scratch::folder(&self.folder, &prefix)?;
        let content = files.path().join("content");
        install(&content)?;
        fs::os::unix::fs::symlink(content.strip_prefix(&self.folder)?, self.path())?;
        files.disable_cleanup(true);
        Ok(self.path())
    }

    fn lock(&self) -> Result<File> {
        fs::create_dir_all(&self.folder)?;
        let file = fs::File::create(self.beside("lock"))?.into_file();
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                log(format_args!("waiting for another run to fill {}", self.path().display()));
                file.lock()?;
            }
            result => result?,
        }
        Ok(file)
    }

    /// Under the lock, these can only be from a killed run or a half-deleted cache.
    fn remove_remains(&self, prefix: &str) -> Result<()> {
        for item in fs::read_dir(&self.folder)? {
            let item = item?;
            if item.file_name().to_string_lossy().starts_with(prefix) {
                // The killed run's installer may still be writing there.
                let _ = fs::remove_dir_all(item.path());
            }
        }
        if self.path().is_symlink() {
            fs::remove_file(self.path())?;
        }
        Ok(())
    }
}
