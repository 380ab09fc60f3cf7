//! Tells by a file's first bytes how it is packed. Names and media types are often wrong.

use std::path::{Path, PathBuf};

#[cfg(feature = "fetch")]
use super::archive::unpack;
use super::{file::Source, folder::Folder, size::SizeBudget};
use crate::model::BundleError;

pub(super) const MAX_PATH_BYTES: usize = 4096;

const OTHER_PACKINGS: [(&[u8], &str); 4] =
    [(b"PK\x03\x04", "zip"), (b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"BZh91AY&SY", "bzip2")];

pub(super) enum Unpacked {
    File(Source),
    Folder(Folder),
}

/// A file that is not packed comes back as it is.
pub(super) fn open(source: &Source, budget: &mut SizeBudget) -> Result<Unpacked, BundleError> {
    let bytes = source.read_bytes()?;
    let opened = if let Some(packing) = other_packing(&bytes) {
        Err(BundleError::new(format!("is packed with {packing}, and only gzip and tar are read; unpack it first")))
    } else if is_packed(&bytes) {
        unpack(source, budget)
    } else {
        budget.spend(source.size()).map(|()| Unpacked::File(source.clone()))
    };
    opened.map_err(|error| if error.file.is_some() { error } else { error.in_file(&source.name) })
}

#[cfg(not(feature = "fetch"))]
fn unpack(_: &Source, _: &mut SizeBudget) -> Result<Unpacked, BundleError> {
    Err(BundleError::new("is an archive; unpack it first, or build crd-bootstrap with its fetch feature"))
}

pub(super) fn is_packed(bytes: &[u8]) -> bool {
    is_gzip(bytes) || is_tar(bytes) || other_packing(bytes).is_some()
}

pub(super) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x1f\x8b")
}

pub(super) fn is_tar(bytes: &[u8]) -> bool {
    bytes.get(257..).is_some_and(|magic| magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0"))
}

fn other_packing(bytes: &[u8]) -> Option<&'static str> {
    OTHER_PACKINGS.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, name)| *name)
}

/// Where `written` leads from `folder`, or `None` if that is outside the archive. Windows tools write backslashes.
pub(super) fn inner_path(folder: &Path, written: &str) -> Option<PathBuf> {
    let mut path = folder.to_owned();
    for name in written.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => path.pop().then_some(())?,
            name => path.push(name),
        }
    }
    (1..=MAX_PATH_BYTES).contains(&path.as_os_str().len()).then_some(path)
}
