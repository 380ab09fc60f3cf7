//! Finds the files of a bundle, and reads each as text.

use std::{
    borrow::Cow,
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use include_dir::{Dir, DirEntry};
use walkdir::WalkDir;

use super::{BundleError, encoding::decode};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// What messages call it.
    pub name: String,
    /// Whether it is the `bundle.yaml` at the top of a folder, or one named outright.
    pub names_bundle: bool,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    File(PathBuf),
    Stdin,
    Bytes(Cow<'static, [u8]>),
}

impl Source {
    pub fn bytes(name: String, bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        Self { name, names_bundle: false, content: Content::Bytes(bytes.into()) }
    }

    /// A file, whatever it is called; the manifests in and below a folder; or `-`.
    pub fn find(path: &Path) -> Result<Vec<Self>, BundleError> {
        if path == Path::new("-") {
            return Ok(vec![Self { name: "standard input".into(), names_bundle: false, content: Content::Stdin }]);
        }
        if path.to_str().is_some_and(|it| it.starts_with("https://") || it.starts_with("http://")) {
            let error = BundleError::new("URLs are not fetched; run: curl -fsSL URL | crd-bootstrap apply -f -");
            return Err(error.in_file(&path.display().to_string()));
        }
        let (mut sources, mut folders) = (Vec::new(), HashSet::new());
        // Hidden entries include a ConfigMap mount's `..data`, whose files are linked from beside it.
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
            (entry.depth() == 0 || !is_hidden(entry.path()))
                && (!entry.file_type().is_dir() || folders.insert(entry.path().canonicalize().ok()))
        });
        for entry in walk {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.depth() == 0 || (entry.file_type().is_file() && is_manifest(entry.path())) => {
                    sources.push(Self {
                        name: entry.path().display().to_string(),
                        names_bundle: entry.depth() <= 1 && is_bundle_file(entry.path()),
                        content: Content::File(entry.into_path()),
                    });
                }
                Ok(_) => {}
                Err(error) => {
                    let at = error.path().unwrap_or(path);
                    let leads_nowhere = error.depth() > 0 && !is_manifest(at) && at.is_symlink() && !at.exists();
                    if let Some(cause) = error.io_error().filter(|_| !leads_nowhere) {
                        return Err(unreadable(cause).in_file(&at.display().to_string()));
                    }
                }
            }
        }
        Ok(sources)
    }

    pub fn embedded(folder: &'static Dir<'static>) -> Vec<Self> {
        let mut sources = Vec::new();
        let mut pending: Vec<&'static DirEntry<'static>> = folder.entries().iter().collect();
        while let Some(entry) = pending.pop() {
            match entry {
                _ if is_hidden(entry.path()) => {}
                DirEntry::Dir(inner) => pending.extend(inner.entries()),
                DirEntry::File(file) if is_manifest(file.path()) => sources.push(Self {
                    name: file.path().display().to_string(),
                    names_bundle: file.path().parent() == Some(folder.path()) && is_bundle_file(file.path()),
                    content: Content::Bytes(file.contents().into()),
                }),
                DirEntry::File(_) => {}
            }
        }
        sources.sort_by(|one, other| one.name.cmp(&other.name));
        sources
    }

    pub fn read(&self) -> Result<Cow<'_, str>, BundleError> {
        decode(match &self.content {
            Content::Bytes(bytes) => Cow::Borrowed(&**bytes),
            Content::Stdin => read_limited(std::io::stdin().lock(), 0)?.into(),
            Content::File(path) => {
                let file = File::open(path).map_err(|error| unreadable(&error))?;
                let size = file.metadata().map_or(0, |metadata| metadata.len());
                read_limited(file, size)?.into()
            }
        })
    }
}

fn read_limited(reader: impl Read, known_size: u64) -> Result<Vec<u8>, BundleError> {
    let too_large = || BundleError::new(format!("larger than {} MiB; split it into files", MAX_FILE_BYTES >> 20));
    if known_size > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(known_size as usize);
    let size = reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if size as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn unreadable(error: &std::io::Error) -> BundleError {
    BundleError::new(format!("cannot be read: {error}; check the path and its permissions"))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it.eq_ignore_ascii_case(known)))
}

fn is_bundle_file(path: &Path) -> bool {
    is_manifest(path) && path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("bundle"))
}
