//! A backup's files on disk: private, synced, and complete only once the index is there.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use super::INDEX_FILE;

/// If it is dropped before its first `commit`, it is removed.
pub(super) struct Folder {
    path: PathBuf,
    is_committed: bool,
}

/// A file that is being written, in a folder of its own. If it is dropped unfinished, both are removed.
pub(super) struct Draft {
    pub file: BufWriter<File>,
    folder: Folder,
}

impl Folder {
    /// It fails if `path` exists, so that no earlier backup is ever overwritten.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        path.parent().map_or(Ok(()), |parent| private_folder().recursive(true).create(parent))?;
        private_folder().create(&path).map(|()| Self { path, is_committed: false })
    }

    pub fn begin(&self, name: &str) -> io::Result<Draft> {
        let path = self.path.join(name);
        let folder = Self::create(path.parent().unwrap_or(&path).to_owned())?;
        Ok(Draft { file: BufWriter::new(private_file(&path)?), folder })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        write_synced(&self.path.join(name), bytes)
    }

    /// Puts `index` in place, atomically.
    pub fn commit(&mut self, index: &[u8]) -> io::Result<()> {
        let draft = self.path.join(format!(".{INDEX_FILE}"));
        write_synced(&draft, index)?;
        fs::rename(&draft, self.path.join(INDEX_FILE))?;
        sync_folder(&self.path)?;
        // The folders above may be new too. Errors are ignored, because we can open any folder that we created.
        self.path.ancestors().skip(1).for_each(|folder| drop(sync_folder(folder)));
        self.is_committed = true;
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !self.is_committed {
            drop(fs::remove_dir_all(&self.path));
        }
    }
}

impl Draft {
    pub fn finish(mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_all()?;
        sync_folder(&self.folder.path)?;
        self.folder.is_committed = true;
        Ok(())
    }
}

fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder
}

fn private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create(true).truncate(true).open(path)
}

fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = private_file(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all())
}

/// Only Unix can open a folder.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
