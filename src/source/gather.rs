//! Opens a bundle's inputs, and chooses the files in them that are read.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    Rendering,
    chart::{CHART_FILE, Chart, Gap},
    file::{Source, has_extension, is_bundle_file, is_manifest},
    folder::Folder,
    helmignore,
    packing::{self, Unpacked},
    size::{SizeBudget, check_file_size},
    yaml::tree,
};
use crate::{
    model::{BundleError, Manifest, Selection},
    text::{first_few, printable},
};

#[derive(Default)]
pub(super) struct Gathered {
    pub sources: Vec<Source>,
    /// The CRDs that helm or kubectl made.
    pub rendered: Vec<Manifest>,
    /// The charts that are an input by themselves. They give the bundle's name and version if nothing else does.
    pub charts: Vec<Chart>,
    /// Also counts a chart inside a folder.
    pub has_chart: bool,
    pub notes: Vec<String>,
    /// Set if a folder holds several bundles.
    pub advice: Option<String>,
    pub tools: Option<Tools>,
    pub budget: SizeBudget,
}

/// What helm and kubectl are run with. The library has none.
pub(super) struct Tools {
    pub rendering: Rendering,
    pub selection: Selection,
    pub webhook_namespace: Option<String>,
    /// The files of `rendering`, once they are read.
    pub values: Option<serde_json::Value>,
}

impl Gathered {
    /// A file that was named by itself, packed or not.
    pub fn add_file(&mut self, source: &Source) -> Result<(), BundleError> {
        match packing::open(source, &mut self.budget)? {
            Unpacked::File(file) => self.sources.push(file),
            Unpacked::Folder(files) => self.add_archive(files, &source.name)?,
        }
        Ok(())
    }

    pub fn add_archive(&mut self, files: Folder, origin: &str) -> Result<(), BundleError> {
        self.add_folder(files.unwrapped(), origin)
    }

    pub fn add_folder(&mut self, mut folder: Folder, origin: &str) -> Result<(), BundleError> {
        let plain = folder.manifests();
        self.advice = self.advice.take().or_else(|| advice_on_inner_bundles(&plain, origin));
        self.count(&plain)?;
        let charts = take_charts(&mut folder);
        #[cfg(feature = "cli")]
        if self.tools.is_some()
            && charts.is_empty()
            && let Some(crds) = super::kustomize::build(&folder)?
        {
            self.rendered.extend(crds);
            self.sources.extend(plain.into_iter().filter(|source| source.names_bundle && !has_kind(source)));
            return Ok(());
        }
        self.note_skipped(&folder);
        self.sources.extend(folder.manifests());
        charts.into_iter().try_for_each(|(path, files)| self.add_chart(files, path == Path::new("")))
    }

    /// Adds a note for each archive or dead link that is skipped, because it may hold CRDs.
    fn note_skipped(&mut self, folder: &Folder) {
        let is_subchart = |path: &Path| {
            let chart = path.parent().filter(|it| it.ends_with("charts")).and_then(Path::parent);
            chart.is_some_and(|chart| folder.files.contains_key(&chart.join(CHART_FILE)))
        };
        for (path, file) in folder.files.iter().filter(|(path, _)| !is_manifest(path)) {
            if is_packed(path) && !is_subchart(path) {
                self.note(format!("{}: skipped: an archive is read only if it has a -f of its own", file.name));
            } else if file.is_dead_link() {
                self.note(format!("{}: skipped: this link leads nowhere, so CRDs may be missing", file.name));
            }
        }
    }

    fn add_chart(&mut self, mut files: Folder, is_top: bool) -> Result<(), BundleError> {
        helmignore::apply(&mut files)?;
        self.note_skipped(&files);
        let mut chart = Chart::read(files.clone(), &mut self.budget)?;
        chart.sources.iter_mut().for_each(|source| source.names_bundle &= is_top);
        let is_fatal = |gap: &mut Gap| self.tools.is_none() || matches!(gap, Gap::Other(_));
        if let Some(gap) = chart.gaps.extract_if(.., is_fatal).next() {
            return Err(gap.explain());
        }
        #[cfg(feature = "cli")]
        self.render(&mut chart, &files)?;
        if chart.sources.is_empty() && self.rendered.is_empty() {
            self.note(format!("{}: the chart has nothing in crds/", chart.file));
        }
        self.sources.append(&mut chart.sources);
        chart.notes.drain(..).for_each(|note| self.note(note));
        self.has_chart = true;
        self.charts.extend(is_top.then_some(chart));
        Ok(())
    }

    /// A chart with all its CRDs in `crds/` needs helm only for values, which may switch a subchart off.
    #[cfg(feature = "cli")]
    fn render(&mut self, chart: &mut Chart, files: &Folder) -> Result<(), BundleError> {
        use super::helm::{Request, read_values};

        let is_needed = |tools: &&mut Tools| !chart.gaps.is_empty() || !tools.rendering.values.is_empty();
        let Some(tools) = self.tools.as_mut().filter(is_needed) else { return Ok(()) };
        let values = tools.values.take().map_or_else(|| read_values(&tools.rendering.values), Ok)?;
        let request = Request {
            release: tools.rendering.release.as_ref(),
            values: tools.values.insert(values),
            selection: &tools.selection,
            webhook_namespace: tools.webhook_namespace.as_deref(),
        };
        let (crds, notes) = request.render(chart, files)?;
        self.rendered.extend(crds);
        chart.sources.retain(|source| source.names_bundle && !has_kind(source));
        chart.notes = notes.iter().map(|note| format!("{}: {note}", chart.file)).collect();
        Ok(())
    }

    /// Checks the sizes of files on disk before any is parsed. Those in memory were counted when they were read.
    fn count(&mut self, sources: &[Source]) -> Result<(), BundleError> {
        sources.iter().filter(|source| source.path().is_some()).try_for_each(|source| {
            let size = source.size();
            check_file_size(size).and_then(|()| self.budget.spend(size)).map_err(|error| error.in_file(&source.name))
        })
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(printable(&note));
    }
}

/// Tells a manifest that is called `bundle.yaml` from one that names the bundle.
fn has_kind(source: &Source) -> bool {
    tree::with_first_document(source, |it| it.get("kind").is_some()).is_ok_and(|it| it == Some(true))
}

fn is_packed(path: &Path) -> bool {
    let inner = path.with_extension("");
    has_extension(path, &["tgz", "tar"])
        || has_extension(path, &["gz"]) && (is_manifest(&inner) || has_extension(&inner, &["tar"]))
}

/// The outermost charts, each with its path.
fn take_charts(folder: &mut Folder) -> Vec<(PathBuf, Folder)> {
    let tops = folder.files.keys().filter(|path| path.ends_with(CHART_FILE)).filter_map(|path| path.parent());
    let tops: BTreeSet<PathBuf> = tops.map(Path::to_owned).collect();
    let charts = tops.into_iter().map(|top| (folder.split_off(&top), top));
    charts.filter(|(files, _)| !files.files.is_empty()).map(|(files, top)| (top, files)).collect()
}

fn advice_on_inner_bundles(sources: &[Source], origin: &str) -> Option<String> {
    let inner = sources.iter().filter(|source| !source.names_bundle && is_bundle_file(Path::new(&source.name)));
    let name_in = |source| tree::with_first_document(source, |it| Some(it.get("name")?.text()?.to_owned()));
    let names: BTreeSet<String> = inner.filter_map(|source| name_in(source).ok()??).collect();
    (names.len() > 1).then(|| {
        printable(&format!(
            "{origin} holds the bundles {}, and -f takes them for one; to keep them apart, list them in a file for \
             --bundles",
            first_few(&names, names.len())
        ))
    })
}
