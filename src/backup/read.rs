//! Opens backups, and proves them complete before anything is read from them.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{BackupError, CRD_FILE, FOLDER_PREFIX, FORMAT_VERSION, INDEX_FILE, Index, LIST_END, OBJECTS_FILE, Part};
use crate::{
    bundle::{Definition, hex, is_dns_subdomain},
    plan::{Live, Object},
};

pub(crate) struct Backup {
    pub folder: PathBuf,
    pub index: Index,
}

impl Backup {
    /// The backup that `folder` is, or those that it holds, newest first.
    pub fn open_all(folder: &Path) -> Result<Vec<Self>, BackupError> {
        let is_complete = |folder: &Path| folder.join(INDEX_FILE).exists();
        if is_complete(folder) {
            return Ok(vec![Self::open(folder)?]);
        }
        let entries =
            fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>());
        let mut inside = entries
            .map_err(|error| BackupError::new(folder, format!("cannot be read: {error}. Give a backup's folder")))?;
        inside.retain(|it| {
            is_complete(it)
                || it.is_dir() && it.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
        });
        inside.sort_by(|one, other| other.cmp(one));
        // An earlier one that was cut short came before no write, and the run that followed it saved everything again.
        match inside.first() {
            Some(newest) if is_complete(newest) => {
                let (complete, incomplete): (Vec<_>, Vec<_>) = inside.iter().partition(|it| is_complete(it));
                for folder in incomplete {
                    tracing::warn!("skipping {}, which has no {INDEX_FILE}", folder.display());
                }
                complete.into_iter().map(|it| Self::open(it)).collect()
            }
            newest => Err(BackupError::new(
                newest.map_or(folder, PathBuf::as_path),
                format!(
                    "there is no {INDEX_FILE}, so this is no backup, or an incomplete one. Give a complete backup's own folder"
                ),
            )),
        }
    }

    fn open(folder: &Path) -> Result<Self, BackupError> {
        let path = folder.join(INDEX_FILE);
        let json: Value =
            fs::read(&path).and_then(|it| Ok(serde_json::from_slice(&it)?)).map_err(|error| damaged(&path, error))?;
        if json["formatVersion"].as_u64().is_some_and(|version| version > FORMAT_VERSION.into()) {
            let message = format!(
                "has format version {}, and this release reads {FORMAT_VERSION}. Use a later crd-bootstrap",
                json["formatVersion"]
            );
            return Err(BackupError::new(&path, message));
        }
        let index: Index = serde_json::from_value(json).map_err(|error| damaged(&path, error))?;
        let backup = Self { folder: folder.to_owned(), index };
        for part in &backup.index.parts {
            if !is_dns_subdomain(&part.crd) || !is_dns_subdomain(&part.version) {
                return Err(damaged(&path, "it has a name that no CRD or version can have"));
            }
            verify(&backup.file(part, CRD_FILE), &part.crd_sha256)?;
            verify(&backup.file(part, OBJECTS_FILE), &part.objects_sha256)?;
        }
        Ok(backup)
    }

    /// The CRD as it was.
    pub fn definition(&self, part: &Part) -> Result<Definition, BackupError> {
        let path = self.file(part, CRD_FILE);
        let json = fs::read(&path).map_err(|error| damaged(&path, error))?;
        Live::parse(&json).map(|live| live.definition).map_err(|error| damaged(&path, error))
    }

    /// One at a time, in the order in which they were saved.
    pub fn objects(
        &self,
        part: &Part,
    ) -> Result<impl Iterator<Item = Result<Object, BackupError>> + use<>, BackupError> {
        let path = self.file(part, OBJECTS_FILE);
        let lines = BufReader::new(File::open(&path).map_err(|error| damaged(&path, error))?).lines().skip(1);
        let items = lines.take_while(|line| !line.as_ref().is_ok_and(|line| line == LIST_END));
        Ok(items.map(move |line| {
            let object = line.and_then(|line| Ok(serde_json::from_str(line.trim_end_matches(','))?));
            object.map_err(|error| damaged(&path, error))
        }))
    }

    fn file(&self, part: &Part, name: &str) -> PathBuf {
        self.folder.join(part.folder_name()).join(name)
    }
}

fn verify(path: &Path, sha256: &str) -> Result<(), BackupError> {
    let hash = || -> io::Result<String> {
        let (mut file, mut hash) = (BufReader::new(File::open(path)?), Sha256::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hash.update(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        Ok(hex(&hash.finalize()))
    };
    match hash().map_err(|error| damaged(path, error))? == sha256 {
        true => Ok(()),
        false => Err(damaged(path, "it is truncated or has been changed")),
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> BackupError {
    BackupError::new(
        path,
        format!("the backup is damaged or incomplete: {cause}. Nothing in it can be trusted, so use another copy"),
    )
}
