//! The files in and below a folder, whether it is on disk, embedded or in an archive.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use include_dir::{Dir, DirEntry};
use walkdir::WalkDir;

use super::{
    chart::CHART_FILE,
    file::{Source, is_bundle_file, is_hidden, is_manifest, unreadable},
};
use crate::model::BundleError;

#[derive(Clone, Debug, Default)]
pub(super) struct Folder {
    /// By their paths within it.
    pub files: BTreeMap<PathBuf, Source>,
}

impl Folder {
    pub fn on_disk(root: &Path) -> Result<Self, BundleError> {
        let (mut files, mut folders) = (BTreeMap::new(), HashSet::new());
        let mut add = |path: &Path| {
            files.insert(path.strip_prefix(root).unwrap_or(path).to_owned(), Source::file(path.to_owned()));
        };
        // Hidden entries include a ConfigMap mount's `..data`, whose files are linked from beside it.
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
            // Each folder is read once, except in a chart, where a file's path says what becomes of it.
            let is_in_chart =
                || entry.path().ancestors().take(entry.depth() + 1).any(|it| it.join(CHART_FILE).exists());
            let mut is_new = || is_in_chart() || folders.insert(entry.path().canonicalize().ok());
            (entry.depth() == 0 || !is_hidden(entry.path())) && (!entry.file_type().is_dir() || is_new())
        });
        for entry in walk {
            match entry {
                Ok(entry) if entry.file_type().is_file() => add(entry.path()),
                Ok(_) => {}
                Err(error) => {
                    let at = error.path().unwrap_or(root);
                    if error.depth() > 0 && at.is_symlink() && !at.exists() {
                        // A dead link is a fault only if it is read.
                        add(at);
                    } else if let Some(cause) = error.io_error() {
                        return Err(unreadable(cause).in_file(&at.display().to_string()));
                    }
                }
            }
        }
        Ok(Self { files })
    }

    pub fn embedded(root: &'static Dir<'static>) -> Self {
        let mut files = BTreeMap::new();
        let mut pending: Vec<&'static DirEntry<'static>> = root.entries().iter().collect();
        while let Some(entry) = pending.pop() {
            let path = entry.path();
            match entry {
                _ if is_hidden(path) => {}
                DirEntry::Dir(inner) => pending.extend(inner.entries()),
                DirEntry::File(file) => {
                    let source = Source::bytes(path.display().to_string(), file.contents());
                    files.insert(path.strip_prefix(root.path()).unwrap_or(path).to_owned(), source);
                }
            }
        }
        Self { files }
    }

    /// Its YAML and JSON files.
    pub fn manifests(&self) -> Vec<Source> {
        let is_top_bundle_file = |path: &Path| path.iter().count() == 1 && is_bundle_file(path);
        let manifests = self.files.iter().filter(|(path, _)| is_manifest(path));
        manifests.map(|(path, source)| Source { names_bundle: is_top_bundle_file(path), ..source.clone() }).collect()
    }

    /// Takes out what is below `inner`.
    pub fn split_off(&mut self, inner: &Path) -> Self {
        let from_there = self.files.range(inner.to_owned()..).map(|(path, _)| path);
        let paths: Vec<PathBuf> = from_there.take_while(|path| path.starts_with(inner)).cloned().collect();
        let take = |path: &PathBuf| Some((path.strip_prefix(inner).ok()?.to_owned(), self.files.remove(path)?));
        Self { files: paths.iter().filter(|path| *path != inner).filter_map(take).collect() }
    }

    /// Without the folders that wrap all of its files, as an archive's top folder does.
    pub fn unwrapped(mut self) -> Self {
        let mut paths = self.files.keys().filter_map(|path| path.parent());
        let first = paths.next().unwrap_or(Path::new("")).to_owned();
        let wrapper = paths.fold(first, |common, path| {
            common.iter().zip(path).take_while(|(one, other)| one == other).map(|(name, _)| name).collect()
        });
        self.split_off(&wrapper)
    }
}
