//! Opens backups, and proves them complete before anything is read from them.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    BackupError, CRD_FILE, FORMAT_VERSION, INDEX_FILE, Index, LIST_END, NAME_PREFIX, OBJECTS_FILE, Part, Secret,
    secrets::{self, Packed},
};
use crate::model::{Definition, Live, Object, hex, is_dns_subdomain};

pub(crate) struct Backup {
    files: Files,
    pub index: Index,
}

struct Files {
    /// A folder, or the address of Secrets. Those of one place sort by time.
    location: PathBuf,
    packed: Option<Packed>,
}

/// A backup that is not opened yet. `Err` is the location of one that has no index.
type Candidate = Result<Files, PathBuf>;

impl Backup {
    /// The backup that `folder` is, or those that it holds, newest first.
    pub fn in_folder(folder: &Path) -> Result<Vec<Self>, BackupError> {
        let candidate = |location: PathBuf| match location.join(INDEX_FILE).exists() {
            true => Ok(Files { location, packed: None }),
            false => Err(location),
        };
        if let Ok(files) = candidate(folder.to_owned()) {
            return Ok(vec![Self::open(files)?]);
        }
        let entries =
            fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>());
        let mut inside = entries
            .map_err(|error| BackupError::new(folder, format!("cannot be read: {error}. Give a backup's folder")))?;
        inside.sort();
        let was_begun =
            |it: &Path| it.is_dir() && it.file_name().is_some_and(|it| it.to_string_lossy().starts_with(NAME_PREFIX));
        let candidates =
            inside.into_iter().map(candidate).filter(|it| it.as_ref().err().is_none_or(|it| was_begun(it)));
        Self::open_all(folder, candidates.collect())
    }

    /// The backups that `secrets` make up, newest first. `namespace` is their address.
    pub fn in_secrets(namespace: &Path, secrets: Vec<Secret>) -> Result<Vec<Self>, BackupError> {
        let mut candidates = Vec::new();
        for (name, secrets) in secrets::by_backup(secrets) {
            let location = PathBuf::from(format!("{}/{name}", namespace.display()));
            candidates.push(match Packed::of(&name, secrets).map_err(|it| damaged(&location, it))? {
                None => Err(location),
                packed => Ok(Files { location, packed }),
            });
        }
        Self::open_all(namespace, candidates)
    }

    /// Only the newest must be complete. A run whose backup was cut short wrote nothing, and the next saved everything.
    fn open_all(place: &Path, oldest_first: Vec<Candidate>) -> Result<Vec<Self>, BackupError> {
        if !oldest_first.last().is_some_and(Result::is_ok) {
            let newest = oldest_first.last().and_then(|it| it.as_ref().err()).map_or(place, PathBuf::as_path);
            let why = "so this is no backup, or an incomplete one. Name a complete backup";
            return Err(BackupError::new(newest, format!("there is no {INDEX_FILE}, {why}")));
        }
        let skip = |it: &PathBuf| tracing::warn!("skipping {}, which has no {INDEX_FILE}", it.display());
        oldest_first.into_iter().rev().filter_map(|it| it.inspect_err(skip).ok()).map(Self::open).collect()
    }

    fn open(files: Files) -> Result<Self, BackupError> {
        let path = files.location.join(INDEX_FILE);
        let json: Value = serde_json::from_reader(files.open(INDEX_FILE)?).map_err(|error| damaged(&path, error))?;
        if json["formatVersion"].as_u64().is_some_and(|version| version > FORMAT_VERSION.into()) {
            let message = format!(
                "has format version {}, and this release reads {FORMAT_VERSION}. Use a later crd-bootstrap",
                json["formatVersion"]
            );
            return Err(BackupError::new(&path, message));
        }
        let index: Index = serde_json::from_value(json).map_err(|error| damaged(&path, error))?;
        for part in &index.parts {
            if !is_dns_subdomain(&part.crd) || !is_dns_subdomain(&part.version) {
                return Err(damaged(&path, "it has a name that no CRD or version can have"));
            }
            files.verify(&part.file(CRD_FILE), &part.crd_sha256)?;
            files.verify(&part.file(OBJECTS_FILE), &part.objects_sha256)?;
        }
        Ok(Self { files, index })
    }

    pub fn location(&self) -> &Path {
        &self.files.location
    }

    /// The CRD as it was.
    pub fn definition(&self, part: &Part) -> Result<Definition, BackupError> {
        let (name, mut json) = (part.file(CRD_FILE), Vec::new());
        let path = self.location().join(&name);
        self.files.open(&name)?.read_to_end(&mut json).map_err(|error| damaged(&path, error))?;
        Live::parse(&json).map(|live| live.definition).map_err(|error| damaged(&path, error))
    }

    /// One at a time, in the order in which they were saved.
    pub fn objects(
        &self,
        part: &Part,
    ) -> Result<impl Iterator<Item = Result<Object, BackupError>> + use<>, BackupError> {
        let name = part.file(OBJECTS_FILE);
        let (path, lines) = (self.location().join(&name), self.files.open(&name)?.lines().skip(1));
        let items = lines.take_while(|line| !line.as_ref().is_ok_and(|line| line == LIST_END));
        Ok(items.map(move |line| {
            let object = line.and_then(|line| Ok(serde_json::from_str(line.trim_end_matches(','))?));
            object.map_err(|error| damaged(&path, error))
        }))
    }
}

impl Files {
    fn open(&self, name: &str) -> Result<BufReader<Box<dyn Read + Send>>, BackupError> {
        let path = self.location.join(name);
        let file = match &self.packed {
            Some(packed) => packed.open(name).map(|it| Box::new(it) as Box<dyn Read + Send>),
            None => File::open(&path).map(|it| Box::new(it) as _),
        };
        file.map(BufReader::new).map_err(|error| damaged(&path, error))
    }

    fn verify(&self, name: &str, sha256: &str) -> Result<(), BackupError> {
        let (path, mut file, mut hash) = (self.location.join(name), self.open(name)?, Sha256::new());
        while let bytes @ [_, ..] = file.fill_buf().map_err(|error| damaged(&path, error))? {
            hash.update(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        match hex(&hash.finalize()) == sha256 {
            true => Ok(()),
            false => Err(damaged(&path, "it is truncated or has been changed")),
        }
    }
}

fn damaged(path: &Path, cause: impl Display) -> BackupError {
    BackupError::new(
        path,
        format!("the backup is damaged or incomplete: {cause}. Nothing in it can be trusted, so use another copy"),
    )
}
