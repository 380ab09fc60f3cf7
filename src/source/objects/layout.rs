//! Tells from the folders around a file whether Helm or kustomize would finish it.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use crate::source::{chart::CHART_FILE, file::Source, kustomize, yaml::tree::with_first_document};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default)]
pub(super) struct Layout {
    /// By folder: the files that its kustomization names as patches.
    patches: HashMap<PathBuf, HashSet<PathBuf>>,
}

impl Layout {
    pub fn is_template(&self, file: &Path) -> bool {
        let is_chart = |folder: &Path| folder.ends_with("templates") && folder.with_file_name(CHART_FILE).is_file();
        absolute(file).is_some_and(|file| file.ancestors().any(is_chart))
    }

    /// A kustomization can name only files below its own folder.
    pub fn is_patch(&mut self, file: &Path) -> bool {
        let Some(file) = absolute(file) else { return false };
        let names_it = |folder: &Path| {
            self.patches.entry(folder.to_owned()).or_insert_with(|| patch_files(folder)).contains(&file)
        };
        file.ancestors().skip(1).any(names_it)
    }
}

/// `None` for a pipe.
fn absolute(file: &Path) -> Option<PathBuf> {
    std::path::absolute(file).ok().filter(|it| it.is_file()).map(|it| kustomize::plain(&it))
}

fn patch_files(folder: &Path) -> HashSet<PathBuf> {
    let named_in = |file: PathBuf| {
        let paths = with_first_document(&Source::file(file), |kustomization| {
            let paths = kustomize::entries(kustomization).filter_map(kustomize::text_of);
            paths.map(|path| kustomize::plain(&folder.join(path))).collect()
        });
        paths.ok().flatten()
    };
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).filter(|it| it.is_file()).find_map(named_in).unwrap_or_default()
}
