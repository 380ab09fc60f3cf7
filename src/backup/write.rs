//! Writes a backup: private, synced, and complete only once its index is there.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use k8s_openapi::jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{
    BackupError, CRD_FILE, FOLDER_PREFIX, FORMAT_VERSION, INDEX_FILE, Index, LIST_END, LIST_START, OBJECTS_FILE, Part,
};
use crate::{
    bundle::{ApiVersion, BundleId, hex, to_json},
    plan::{Live, Object, restore::LostPath},
};

/// If it is dropped before its first `commit`, its folder is removed.
pub(crate) struct Writer {
    folder: PathBuf,
    index: Index,
    parts_begun: usize,
    is_committed: bool,
}

pub(crate) struct PartWriter {
    pub part: Part,
    folder: PathBuf,
    objects: BufWriter<File>,
    hash: Sha256,
}

impl Writer {
    /// Makes a new folder in `parent`, so that no earlier backup is ever overwritten.
    pub fn create(parent: &Path, bundle: &BundleId, cluster: Option<String>) -> Result<Self, BackupError> {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let folder = parent.join(format!("{FOLDER_PREFIX}{time}-{:04x}", fastrand::u16(..)));
        let made = private_folder().recursive(true).create(parent).and_then(|()| private_folder().create(&folder));
        made.map_err(|error| unwritable(parent, &error))?;
        let (bundle, bundle_version) = (bundle.name.clone(), bundle.version.as_ref().map(ToString::to_string));
        let index = Index { format_version: FORMAT_VERSION, cluster, bundle, bundle_version, parts: Vec::new() };
        Ok(Self { folder, index, parts_begun: 0, is_committed: false })
    }

    /// `None` until it is complete.
    pub fn folder(&self) -> Option<&Path> {
        self.is_committed.then_some(&self.folder)
    }

    pub fn begin(&mut self, live: &Live, version: &ApiVersion, is_whole: bool) -> Result<PartWriter, BackupError> {
        self.parts_begun += 1;
        let definition = to_json(&live.definition);
        let part = Part {
            number: self.parts_begun,
            crd: live.name().to_owned(),
            crd_uid: live.uid.clone(),
            version: version.to_string(),
            is_whole,
            crd_sha256: hex(&Sha256::digest(&definition)),
            ..Part::default()
        };
        let folder = self.folder.join(part.folder_name());
        let open = || {
            private_folder().create(&folder)?;
            write_synced(&folder.join(CRD_FILE), &definition)?;
            private_file(&folder.join(OBJECTS_FILE))
        };
        let objects = BufWriter::new(open().map_err(|error| unwritable(&folder, &error))?);
        let mut writer = PartWriter { part, folder, objects, hash: Sha256::new() };
        writer.write(&[LIST_START])?;
        Ok(writer)
    }

    pub fn add(&mut self, part: Part) {
        self.index.parts.push(part);
    }

    /// For losses that show only after the objects have been saved.
    pub fn add_lost_paths(&mut self, crd: &str, paths: &[LostPath]) {
        self.index.parts.iter_mut().filter(|part| part.crd == crd).for_each(|part| part.add_lost_paths(paths));
    }

    /// Puts an index of the parts so far in place, atomically.
    pub fn commit(&mut self) -> Result<(), BackupError> {
        let (draft, index) = (self.folder.join(format!(".{INDEX_FILE}")), self.folder.join(INDEX_FILE));
        let write = || {
            write_synced(&draft, &serde_json::to_vec_pretty(&self.index)?)?;
            fs::rename(&draft, &index)?;
            sync_folder(&self.folder)
        };
        write().map_err(|error| unwritable(&index, &error))?;
        // The folders above may be new too. One that cannot be opened is not.
        self.folder.ancestors().skip(1).for_each(|folder| drop(sync_folder(folder)));
        self.is_committed = true;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.is_committed {
            drop(fs::remove_dir_all(&self.folder));
        }
    }
}

impl Part {
    pub fn add_lost_paths(&mut self, paths: &[LostPath]) {
        for path in paths {
            if !self.lost_paths.contains(path) {
                self.lost_paths.push(path.clone());
            }
        }
    }
}

impl PartWriter {
    pub fn save(&mut self, object: &Object) -> Result<(), BackupError> {
        let separator = if self.part.object_count == 0 { "\n" } else { ",\n" };
        self.part.object_count += 1;
        // In JSON a line break is only ever white space.
        self.write(&[separator, &object.text().replace(['\n', '\r'], "")])
    }

    pub fn finish(mut self) -> Result<Part, BackupError> {
        self.write(&["\n", LIST_END, "\n"])?;
        let synced = self
            .objects
            .flush()
            .and_then(|()| self.objects.get_ref().sync_all())
            .and_then(|()| sync_folder(&self.folder));
        synced.map_err(|error| unwritable(&self.folder, &error))?;
        Ok(Part { objects_sha256: hex(&self.hash.finalize()), ..self.part })
    }

    fn write(&mut self, texts: &[&str]) -> Result<(), BackupError> {
        texts.iter().try_for_each(|text| {
            self.hash.update(text);
            self.objects.write_all(text.as_bytes()).map_err(|error| unwritable(&self.folder, &error))
        })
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

fn unwritable(path: &Path, error: &io::Error) -> BackupError {
    BackupError::new(path, format!("the backup cannot be written: {error}. Give a folder that can be, with room"))
}
