//! Builds a folder with `kubectl kustomize`, if its CRDs cannot be had from its files alone.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{entries, is_kustomization, only_lists_files, plain};
use crate::{
    model::{BundleError, Manifest},
    source::{
        contents::{crds_in, read_all},
        file::Source,
        folder::Folder,
        tool::{self, Scratch},
        yaml::{Node, tree::with_first_document},
    },
    text::shorten,
};

/// `None` if the folder has no kustomization at its top, or is to be read file by file.
pub(in crate::source) fn build(folder: &Folder) -> Result<Option<Vec<Manifest>>, BundleError> {
    let top = ["kustomization.yaml", "kustomization.yml"].iter().find_map(|name| folder.files.get(Path::new(name)));
    let Some(top) = top.filter(|_| is_needed(folder)) else { return Ok(None) };
    let fault = |message: String| BundleError::new(message).in_file(&top.name);
    let copy;
    // On disk, a kustomization may name folders beside its own.
    let path = match top.path().and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned())) {
        Some(path) => path,
        None => {
            check_self_contained(folder)?;
            copy = Scratch::of(folder)?;
            copy.path()
        }
    };
    let mut kubectl = Command::new("kubectl");
    kubectl.arg("kustomize").arg(path);
    let output = tool::run(kubectl, &[]).map_err(|error| {
        fault(format!("it must be built to get its CRDs, and {}; install it", tool::why_not_started("kubectl", &error)))
    })?;
    let output = output.map_err(|stderr| {
        // Later lines can hold a whole object.
        let cause = stderr.lines().find_map(|line| line.strip_prefix("error: ")).unwrap_or_default();
        fault(format!("kubectl kustomize fails: {}; run it on this folder to see more", shorten(cause, 400)))
    })?;
    let crds = crds_in(&[Source::bytes(format!("{} (built)", top.name), output)])?;
    if crds.is_empty() { Err(fault("it builds no CRD; list them under resources".into())) } else { Ok(Some(crds)) }
}

/// It is, if a patch changes a CRD, or if the CRDs can only be elsewhere.
fn is_needed(folder: &Folder) -> bool {
    let is_plain = |source| with_first_document(source, only_lists_files).is_ok_and(|it| it != Some(false));
    if kustomizations(folder).all(|(_, source)| is_plain(source)) {
        return false;
    }
    let Ok(files) = read_all(&folder.manifests()) else { return false };
    let crds: Vec<&str> = files.iter().flat_map(|it| &it.manifests).map(Manifest::name).collect();
    let fragments: Vec<&str> =
        files.iter().flat_map(|it| &it.fragments).flat_map(|it| it.error.file.as_deref()).collect();
    let mut patches = files.iter().flat_map(|it| &it.patches);
    crds.is_empty() || patches.any(|patch| patch.check(|name| crds.contains(&name), &fragments).is_err())
}

fn kustomizations(folder: &Folder) -> impl Iterator<Item = (&PathBuf, &Source)> {
    folder.files.iter().filter(|(_, source)| is_kustomization(None, &source.name))
}

/// An archive's digest must cover all that its CRDs are made of.
fn check_self_contained(folder: &Folder) -> Result<(), BundleError> {
    for (path, source) in kustomizations(folder) {
        let leaves = |entry: &&Node<'_>| {
            let named =
                entry.get("path").unwrap_or(entry).text().filter(|it| !it.contains('\n') && !it.starts_with('{'));
            let named = named.map(|it| plain(&path.with_file_name(it)));
            named.is_some_and(|named| !folder.files.keys().any(|file| file.starts_with(&named)))
        };
        let line = with_first_document(source, |document| {
            let lists = ["resources", "bases", "components", "transformers", "generators"].map(|key| document.get(key));
            lists.into_iter().flatten().flat_map(Node::items).chain(entries(document)).find(leaves).map(|it| it.line)
        })?;
        if let Some(line) = line.flatten() {
            let message = "this is not in the archive; unpack it, and give the folder";
            return Err(BundleError::at(line, message).in_file(&source.name));
        }
    }
    Ok(())
}
