//! A backup's files as Secrets. Each file is compressed, they are joined, and the whole is cut into pieces that fit.
//!
//! Secrets are only ever created. A backup that grows gets further pieces and a further index, and the last one counts.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, Read, Write},
    ops::Range,
    sync::Arc,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
pub(crate) use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, Serialize};

use super::INDEX_FILE;
use crate::model::BUNDLE_LABEL;

/// The limit on a compressed backup. API servers keep all Secrets in memory, and etcd's default quota is 2 GiB.
const MAX_BYTES: usize = 24 << 20;
/// A Secret holds 1 MiB.
const PIECE_BYTES: usize = 900 << 10;
const TYPE: &str = "crd-bootstrap/backup";
/// Its value is the backup's name.
const BACKUP_LABEL: &str = "crd-bootstrap/backup";
/// Its value is `data` or `index`.
const CONTENT_LABEL: &str = "crd-bootstrap/content";
const KEY: &str = "gz";

pub(super) type Gzip = GzEncoder<Vec<u8>>;

/// What an index Secret holds.
#[derive(Default, Serialize, Deserialize)]
struct Table {
    pieces: usize,
    /// Where each file lies in the joined pieces.
    files: BTreeMap<String, Range<usize>>,
}

#[derive(Default)]
pub(super) struct Packer {
    namespace: String,
    name: String,
    bundle: String,
    table: Table,
    indexes: usize,
    length: usize,
    /// The end of the joined files, which is in no piece yet.
    rest: Vec<u8>,
    /// In the order in which they must be created.
    pub unsent: VecDeque<Secret>,
}

/// The files of one backup, still compressed.
pub(super) struct Packed {
    table: Table,
    bytes: Arc<[u8]>,
}

/// The label selector for the Secrets of one backup, or of all.
pub(crate) fn selector(backup: Option<&str>) -> String {
    backup.map_or_else(|| BACKUP_LABEL.to_owned(), |name| format!("{BACKUP_LABEL}={name}"))
}

pub(super) fn gzip() -> Gzip {
    GzEncoder::new(Vec::new(), Compression::new(4))
}

fn compressed(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut file = gzip();
    file.write_all(bytes).and_then(|()| file.finish())
}

pub(super) fn check_room(needed: usize, room: usize) -> io::Result<()> {
    if needed > room {
        let why = format!("it would pass {} MiB compressed, the limit for a backup in Secrets", MAX_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, why));
    }
    Ok(())
}

impl Packer {
    pub fn new(namespace: &str, name: &str, bundle: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), bundle: bundle.into(), ..Self::default() }
    }

    pub fn room(&self) -> usize {
        MAX_BYTES.saturating_sub(self.length)
    }

    pub fn write(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(name, compressed(bytes)?)
    }

    pub fn add(&mut self, name: &str, mut compressed: Vec<u8>) -> io::Result<()> {
        check_room(compressed.len(), self.room())?;
        self.table.files.insert(name.to_owned(), self.length..self.length + compressed.len());
        self.length += compressed.len();
        // In this order a large file is moved, and not copied.
        compressed.splice(..0, self.rest.drain(..));
        self.rest = compressed;
        Ok(())
    }

    /// Queues all that has been added, and then an index of it.
    pub fn commit(&mut self, index: &[u8]) -> io::Result<()> {
        self.write(INDEX_FILE, index)?;
        let (first, count) = (self.table.pieces, self.rest.len().div_ceil(PIECE_BYTES));
        let queued = self.unsent.len();
        // From the end, so that the memory is given back as it goes.
        for number in (0..count).rev() {
            let piece = self.rest.split_off(number * PIECE_BYTES);
            self.rest.shrink_to_fit();
            self.unsent.insert(queued, self.secret("data", first + number, piece));
        }
        self.table.pieces += count;
        self.unsent.push_back(self.secret("index", self.indexes, compressed(&serde_json::to_vec(&self.table)?)?));
        self.indexes += 1;
        Ok(())
    }

    /// An empty Secret named like the first index. A dry-run create shows whether the backup can be made, or exists.
    pub fn sample(&self) -> Secret {
        self.secret("index", 0, Vec::new())
    }

    fn secret(&self, content: &str, number: usize, bytes: Vec<u8>) -> Secret {
        let labels = [(BACKUP_LABEL, &*self.name), (CONTENT_LABEL, content), (BUNDLE_LABEL, &self.bundle)];
        Secret {
            metadata: ObjectMeta {
                name: Some(secret_name(&self.name, content, number)),
                namespace: Some(self.namespace.clone()),
                labels: Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()),
                ..ObjectMeta::default()
            },
            type_: Some(TYPE.into()),
            immutable: Some(true),
            data: Some([(KEY.to_owned(), ByteString(bytes))].into()),
            string_data: None,
        }
    }
}

fn secret_name(backup: &str, content: &str, number: usize) -> String {
    format!("{backup}-{content}-{number}")
}

/// The bytes of each backup's Secrets, by their names.
pub(super) fn by_backup(secrets: Vec<Secret>) -> BTreeMap<String, BTreeMap<String, Vec<u8>>> {
    let parts = |secret: Secret| {
        let backup = secret.metadata.labels?.remove(BACKUP_LABEL)?;
        Some((backup, secret.metadata.name?, secret.data?.remove(KEY)?.0))
    };
    let mut backups = BTreeMap::<String, BTreeMap<_, _>>::new();
    for (backup, name, bytes) in secrets.into_iter().filter(|it| it.type_.as_deref() == Some(TYPE)).filter_map(parts) {
        backups.entry(backup).or_default().insert(name, bytes);
    }
    backups
}

impl Packed {
    /// `None` if it has no index.
    pub fn of(backup: &str, mut secrets: BTreeMap<String, Vec<u8>>) -> io::Result<Option<Self>> {
        let number = |name: &String| name.strip_prefix(backup)?.strip_prefix("-index-")?.parse::<usize>().ok();
        let last = secrets.keys().filter_map(number).max();
        let Some(index) = last.and_then(|it| secrets.remove(&secret_name(backup, "index", it))) else {
            return Ok(None);
        };
        let (table, mut bytes): (Table, _) = (serde_json::from_reader(GzDecoder::new(&*index))?, Vec::new());
        for name in (0..table.pieces).map(|number| secret_name(backup, "data", number)) {
            let missing = || io::Error::other(format!("the Secret {name} is missing"));
            bytes.extend(secrets.remove(&name).ok_or_else(missing)?);
        }
        Ok(Some(Self { table, bytes: bytes.into() }))
    }

    pub fn open(&self, name: &str) -> io::Result<impl Read + Send + use<>> {
        let range = self.table.files.get(name).ok_or(io::ErrorKind::NotFound)?;
        let mut bytes = io::Cursor::new(self.bytes.clone());
        bytes.set_position(range.start as u64);
        Ok(GzDecoder::new(bytes.take(range.len() as u64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(length: usize) -> Vec<u8> {
        (0..length).map(|_| fastrand::u8(..)).collect()
    }

    fn read(packer: &Packer, name: &str) -> io::Result<Vec<u8>> {
        let secrets = by_backup(packer.unsent.clone().into()).remove("backup-1").unwrap();
        let mut bytes = Vec::new();
        Packed::of("backup-1", secrets)?.unwrap().open(name)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    #[test]
    fn files_come_back_across_pieces_and_commits_and_a_missing_piece_is_named() {
        let (mut packer, large) = (Packer::new("saved", "backup-1", "widgets"), noise(2 * PIECE_BYTES));
        packer.write("small", b"small").unwrap();
        packer.write("large", &large).unwrap();
        packer.commit(b"first").unwrap();
        packer.write("late", b"late").unwrap();
        packer.commit(b"second").unwrap();

        let names: Vec<_> = packer.unsent.iter().map(|it| it.metadata.name.as_ref().unwrap()[9..].to_owned()).collect();
        assert_eq!(names, ["data-0", "data-1", "data-2", "index-0", "data-3", "index-1"]);
        for (name, bytes) in [("small", &b"small"[..]), ("large", &large), ("late", b"late"), (INDEX_FILE, b"second")] {
            assert!(read(&packer, name).unwrap() == bytes, "{name}");
        }
        packer.unsent.remove(1);
        assert_eq!(read(&packer, "small").unwrap_err().to_string(), "the Secret backup-1-data-1 is missing");
    }
}
