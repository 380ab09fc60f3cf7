//! Backups, in a folder or in Secrets. `docs/undo.md` describes the format.

mod folder;
mod location;
mod read;
mod secrets;
mod write;

use std::{fmt::Display, path::Path};

pub(crate) use location::Location;
pub(crate) use read::Backup;
pub(crate) use secrets::{Secret, selector};
use serde::{Deserialize, Serialize};
pub(crate) use write::{PartWriter, Writer};

use crate::{
    model::{ApiVersion, Move},
    schema::LostPath,
    text::printable,
};

const FORMAT_VERSION: u32 = 1;
/// Written last. Its name keeps kubectl from taking it for a manifest.
const INDEX_FILE: &str = "backup.index";
const CRD_FILE: &str = "crd.json";
const OBJECTS_FILE: &str = "objects.json";
/// Each backup's name starts with this, and goes on with the time.
const NAME_PREFIX: &str = "backup-";

/// The objects file is a List with one item on each line between these two.
const LIST_START: &str = r#"{"apiVersion":"v1","kind":"List","items":["#;
const LIST_END: &str = "]}";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Index {
    format_version: u32,
    /// The uid of `kube-system`, if that could be read.
    pub cluster: Option<String>,
    pub bundle: String,
    pub bundle_version: Option<String>,
    /// Oldest first.
    pub parts: Vec<Part>,
    /// The files that each hold the record of a Helm release, as it was before a migration mended it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helm_records: Vec<String>,
}

/// Objects of one CRD, as one of its versions showed them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Part {
    number: usize,
    pub crd: String,
    pub crd_uid: String,
    version: String,
    /// Whether it has every object, and not only those that lose a value.
    pub is_whole: bool,
    /// Whether the CRD was being deleted, and its objects with it. Earlier releases did not record that.
    pub was_terminating: Option<bool>,
    pub lost_paths: Vec<LostPath>,
    /// Those that the run went on to make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
    pub object_count: usize,
    crd_sha256: String,
    pub objects_sha256: String,
}

impl Part {
    pub fn version(&self) -> ApiVersion {
        self.version.as_str().into()
    }

    /// No object's name is ever part of a path. A CRD's is a DNS name, which may be too long for a file's.
    fn file(&self, name: &str) -> String {
        format!("{}-{:.200}/{name}", self.number, self.crd)
    }
}

/// A backup that cannot be written, or cannot be used. It prints as `path: cause`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackupError(String);

impl BackupError {
    pub(crate) fn new(path: &Path, message: impl Display) -> Self {
        Self(printable(&format!("{}: {message}", path.display())))
    }
}
