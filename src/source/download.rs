//! Lays out what was fetched from a URL or a registry as the files and folders that it was made from.

use std::path::{Path, PathBuf};

use super::{
    chart::find_crd,
    file::{Source, has_extension, is_bundle_file, is_manifest},
    folder::Folder,
    gather::Gathered,
    packing::{self, Unpacked, inner_path, is_packed},
};
use crate::model::BundleError;

#[derive(Clone, Debug)]
pub(crate) struct Download {
    /// What messages call it.
    pub name: String,
    pub digest: String,
    pub parts: Vec<Part>,
}

/// The body of a URL, or a layer of an artifact.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// The path that it was pushed from.
    pub path: Option<String>,
    /// Whether it was a folder then. Its archive's entries start with `path`.
    pub is_folder: bool,
    pub bytes: Vec<u8>,
}

impl Download {
    pub(super) fn move_to(&mut self, gathered: &mut Gathered) -> Result<(), BundleError> {
        let (mut folder, is_alone) = (Folder::default(), self.parts.len() == 1);
        for Part { path, is_folder, bytes } in self.parts.drain(..) {
            let name = path.iter().fold(self.name.clone(), |name, path| format!("{name}/{path}"));
            if is_alone {
                check_body(&bytes).map_err(|error| error.in_file(&name))?;
            }
            let stands_alone = is_alone || is_packed(&bytes) && !is_folder;
            let mut source = Source::bytes(name, bytes);
            let path = path.and_then(|path| inner_path(Path::new(""), &path));
            let is_misnamed_crd = |path: &Path| {
                !is_folder && !is_manifest(path) && !has_extension(path, &["md"]) && find_crd(&source).is_some()
            };
            match path.filter(|path| !stands_alone && !is_misnamed_crd(path)) {
                Some(path) => add_layer(&mut folder, path, &source, gathered)?,
                None => {
                    source.names_bundle = is_bundle_file(Path::new(&source.name));
                    gathered.add_file(&source)?;
                }
            }
        }
        gathered.add_archive(folder, &self.name)
    }
}

/// The layers make one folder, so that a chart or a kustomization among them is seen as one.
fn add_layer(folder: &mut Folder, path: PathBuf, layer: &Source, gathered: &mut Gathered) -> Result<(), BundleError> {
    let files = match packing::open(layer, &mut gathered.budget)? {
        Unpacked::Folder(inner) => inner.files,
        Unpacked::File(file) => {
            if !is_manifest(&path) {
                gathered.note(format!("{}: skipped: its name does not end in .yaml, .yml or .json", file.name));
            }
            [(path, file)].into()
        }
    };
    match files.into_iter().find_map(|(path, file)| folder.files.insert(path, file)) {
        Some(first) => Err(BundleError::new("is in two layers; push it once").in_file(&first.name)),
        None => Ok(()),
    }
}

/// A 200 does not prove that the body is the file: it may be a web page, a login form or an empty upload.
fn check_body(bytes: &[u8]) -> Result<(), BundleError> {
    let start: Vec<u8> = bytes.trim_ascii_start().iter().take(16).map(u8::to_ascii_lowercase).collect();
    if start.starts_with(b"<!doctype html") || start.starts_with(b"<html") {
        return Err(BundleError::new("is a web page; give the address of the raw file"));
    }
    if start.is_empty() { Err(BundleError::new("is empty; check the address")) } else { Ok(()) }
}
