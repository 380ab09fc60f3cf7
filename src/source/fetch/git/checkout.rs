//! One commit's files in a private folder, which messages call by the repository's name.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{FETCHED, command::Git};
use crate::{
    model::{Bundle, BundleError},
    source::{fetch::Fault, pin::digest_of},
    text::printable,
};

/// Its files are deleted when it is dropped.
pub(crate) struct Checkout {
    /// Of the commit object, which names every file by its hash.
    pub(super) digest: String,
    name: String,
    root: PathBuf,
    /// The links that led to nothing in the repository. They now lead nowhere at all.
    cut: Vec<PathBuf>,
    /// Git has no empty folders, so each is a submodule.
    submodules: Vec<PathBuf>,
    _folder: TempDir,
}

impl Checkout {
    pub(super) fn of(repository: &Path, name: &str) -> Result<Self, Fault> {
        let commit = format!("{FETCHED}^{{commit}}");
        let digest = digest_of(&Git::new(repository, &["cat-file", "commit", &commit]).run()?);
        let folder = private_folder(&std::env::temp_dir()).map_err(no_room)?;
        let root = folder.path().canonicalize().map_err(no_room)?.join("files");
        fs::create_dir(&root).map_err(no_room)?;
        let mut git = Git::new(repository, &["-c", "core.sparseCheckout=false", "read-tree", "--reset", "-u", &commit]);
        git.command.env("GIT_WORK_TREE", &root).env("GIT_INDEX_FILE", root.with_file_name("index"));
        git.run()?;
        let (cut, submodules) = (Vec::new(), Vec::new());
        let mut checkout = Self { digest, name: name.to_owned(), root, cut, submodules, _folder: folder };
        checkout.confine().map_err(no_room)?;
        Ok(checkout)
    }

    /// Gives `build` the file or folder at `path`, and puts the repository's name into all that it says.
    pub fn load(
        &self,
        path: &Path,
        build: impl FnOnce(&Path) -> Result<Bundle, BundleError>,
    ) -> Result<Bundle, BundleError> {
        let chosen: PathBuf = self.root.join(path).components().collect();
        for (paths, what) in [(&self.cut, "a link to nothing in the repository"), (&self.submodules, "a submodule")] {
            for path in paths.iter().filter(|it| it.starts_with(&chosen) || chosen.starts_with(it)) {
                tracing::warn!("{}: not read: it is {what}", self.rename(&printable(&path.to_string_lossy())));
            }
        }
        let mut bundle = build(&chosen).map_err(|mut error| {
            error.file.iter_mut().chain([&mut error.message]).for_each(|text| *text = self.rename(text));
            error
        })?;
        let files = bundle.manifests.iter_mut().map(|manifest| &mut manifest.file);
        files.chain(&mut bundle.notes).for_each(|text| *text = self.rename(text));
        bundle.source_digest = Some(self.digest.clone());
        Ok(bundle)
    }

    fn rename(&self, text: &str) -> String {
        let (root, name) = (self.root.to_string_lossy(), printable(&self.name));
        text.replace(&format!("{root}/"), &format!("{name}:")).replace(&*root, &name)
    }

    /// Cuts each link that leaves the checkout, so that neither we nor helm nor kustomize can follow it.
    fn confine(&mut self) -> io::Result<()> {
        for entry in WalkDir::new(&self.root).min_depth(1) {
            let (entry, is_inside) = (entry?, |target: PathBuf| target.starts_with(&self.root));
            if entry.path_is_symlink() && !entry.path().canonicalize().is_ok_and(is_inside) {
                self.cut.push(entry.into_path());
            } else if entry.file_type().is_dir() && entry.path().read_dir()?.next().is_none() {
                self.submodules.push(entry.into_path());
            }
        }
        let nowhere = self.root.with_file_name("nowhere");
        self.cut.iter().try_for_each(|link| fs::remove_file(link).and_then(|()| symlink(&nowhere, link)))
    }
}

/// The repository may have needed a password.
pub(super) fn private_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("crd-bootstrap-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

pub(super) fn no_room(error: io::Error) -> Fault {
    Fault::Unfinished(format!("it cannot be checked out: {error}; set TMPDIR to a folder that can be written"))
}
