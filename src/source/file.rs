//! One file of a bundle, on disk or in memory.

use std::{
    borrow::Cow,
    fmt::Display,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::size::read_limited;
use crate::model::BundleError;

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// What messages call it.
    pub name: String,
    /// Whether it is the `bundle.yaml` at the top of a folder, or one named outright.
    pub names_bundle: bool,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    File(PathBuf),
    Bytes(Arc<Cow<'static, [u8]>>),
    /// A link in an archive, to nothing in it.
    DeadLink,
}

impl Source {
    pub fn file(path: PathBuf) -> Self {
        Self { name: path.display().to_string(), names_bundle: false, content: Content::File(path) }
    }

    pub fn bytes(name: String, bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        Self { name, names_bundle: false, content: Content::Bytes(Arc::new(bytes.into())) }
    }

    /// Reads it now, since a pipe can be read only once.
    pub fn named_outright(path: &Path) -> Result<Self, BundleError> {
        if path == Path::new("-") {
            let name = "standard input";
            let bytes = read_limited(std::io::stdin().lock(), 0, unreadable);
            return Ok(Self::bytes(name.into(), bytes.map_err(|error| error.in_file(name))?));
        }
        let file = Self::file(path.to_owned());
        let bytes = file.read_bytes()?.into_owned();
        let names_bundle = is_bundle_file(path) || file.name.ends_with(".bundle.yaml");
        Ok(Self { names_bundle, ..Self::bytes(file.name, bytes) })
    }

    /// 0 if it cannot be read.
    pub fn size(&self) -> u64 {
        match &self.content {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::File(path) => path.metadata().map_or(0, |metadata| metadata.len()),
            Content::DeadLink => 0,
        }
    }

    /// `None` unless it is on disk.
    pub fn path(&self) -> Option<&Path> {
        if let Content::File(path) = &self.content { Some(path) } else { None }
    }

    pub fn is_dead_link(&self) -> bool {
        matches!(self.content, Content::DeadLink) || self.path().is_some_and(|path| !path.exists())
    }

    pub fn read_bytes(&self) -> Result<Cow<'_, [u8]>, BundleError> {
        match &self.content {
            Content::Bytes(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::File(path) => File::open(path)
                .map_err(unreadable)
                .and_then(|file| read_limited(file, self.size(), unreadable))
                .map(Cow::Owned)
                .map_err(|error| error.in_file(&self.name)),
            Content::DeadLink => {
                let message = "this link leads to no file in the archive; pack it with tar --dereference";
                Err(BundleError::new(message).in_file(&self.name))
            }
        }
    }

    pub fn read(&self) -> Result<String, BundleError> {
        decode(&self.read_bytes()?)
    }
}

/// UTF-8, or UTF-16 after a byte order mark, as Windows PowerShell's `>` writes it.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, BundleError> {
    let (text, encoding, is_broken) = encoding_rs::UTF_8.decode(bytes);
    if let Some((at, fault)) = text.char_indices().find(|&(_, it)| it == '\0' || is_broken && it == '\u{fffd}') {
        // UTF-16 without its mark is full of NULs.
        let cause = if fault == '\0' { " (it has a NUL byte)" } else { "" };
        let message = format!("not {} text{cause}; save it as UTF-8", encoding.name());
        return Err(BundleError::at(text[..at].matches('\n').count() + 1, message));
    }
    // `cat *.yaml` leaves each file's byte order mark at the start of a line.
    Ok(text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect())
}

pub(super) fn unreadable(error: impl Display) -> BundleError {
    BundleError::new(format!("cannot be read: {error}; check the path and its permissions"))
}

pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|it| extensions.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

pub(super) fn is_manifest(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml", "json"])
}

pub(super) fn is_bundle_file(path: &Path) -> bool {
    let plain = if has_extension(path, &["gz"]) { path.with_extension("") } else { path.to_owned() };
    is_manifest(&plain) && plain.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("bundle"))
}
