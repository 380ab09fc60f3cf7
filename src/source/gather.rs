//! Opens a bundle's inputs, and chooses the files in them that are read.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use super::{
    chart::{CHART_FILE, Chart, Gap},
    contents::read_all,
    file::{Source, has_extension, is_bundle_file, is_manifest},
    folder::Folder,
    packing::{self, Unpacked},
    size::{SizeBudget, check_file_size},
    yaml::tree,
};
use crate::{
    model::BundleError,
    text::{first_few, printable, quote},
};

#[derive(Default)]
pub(super) struct Gathered {
    pub sources: Vec<Source>,
    /// The packaged charts. They give the bundle's name and version if nothing else does.
    pub charts: Vec<Chart>,
    pub notes: Vec<String>,
    /// Set if a folder holds several bundles.
    pub advice: Option<String>,
    pub given_name: Option<String>,
    pub given_version: Option<String>,
    pub budget: SizeBudget,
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
        let files = files.unwrapped();
        if !files.files.contains_key(Path::new(CHART_FILE)) {
            return self.add_folder(files, origin);
        }
        self.note_skipped(&files);
        let mut chart = Chart::read(files, &mut self.budget)?;
        // The advised pipe loses the chart's name and version, so flags must keep the CRDs in the same bundle.
        let version =
            self.given_version.as_ref().or(chart.version.as_ref()).map(|it| format!(" --bundle-version {}", quote(it)));
        let name = self.given_name.as_ref().unwrap_or(&chart.name);
        let flags = format!(" --bundle-name {}{}", quote(name), version.unwrap_or_default());
        self.add_chart(&mut chart, &flags)?;
        self.charts.push(chart);
        Ok(())
    }

    pub fn add_folder(&mut self, mut folder: Folder, origin: &str) -> Result<(), BundleError> {
        let plain = folder.manifests();
        self.advice = self.advice.take().or_else(|| advice_on_inner_bundles(&plain, origin));
        self.count(&plain)?;
        self.note_skipped(&folder);
        let charts = take_charts(&mut folder);
        // If the plain files already parse as CRDs, they are all taken, even those outside a chart's crds/.
        if !charts.is_empty() && read_all(&plain).is_ok_and(|files| files.iter().any(|it| !it.manifests.is_empty())) {
            return self.add_beside_plain_files(charts, plain);
        }
        self.sources.extend(folder.manifests());
        for (path, files) in charts {
            let mut chart = Chart::read(files, &mut self.budget)?;
            chart.sources.iter_mut().for_each(|source| source.names_bundle &= path == Path::new(""));
            self.add_chart(&mut chart, "")?;
        }
        Ok(())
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
            } else if file.is_on_disk() && !Path::new(&file.name).exists() {
                self.note(format!("{}: skipped: this link leads nowhere, so CRDs may be missing", file.name));
            }
        }
    }

    fn add_chart(&mut self, chart: &mut Chart, flags: &str) -> Result<(), BundleError> {
        if let Some(gap) = chart.gaps.drain(..).next() {
            return Err(gap.explain(flags));
        }
        if chart.sources.is_empty() {
            self.note(format!("{}: the chart has nothing in crds/", chart.file));
        }
        self.sources.append(&mut chart.sources);
        chart.notes.drain(..).for_each(|note| self.note(note));
        Ok(())
    }

    /// Takes the plain files and the CRDs of packaged subcharts, and notes where Helm would install something else.
    fn add_beside_plain_files(
        &mut self,
        charts: Vec<(PathBuf, Folder)>,
        plain: Vec<Source>,
    ) -> Result<(), BundleError> {
        let read: HashSet<String> = plain.iter().map(|source| source.name.clone()).collect();
        self.sources.extend(plain);
        for (_, files) in charts {
            let has_packages = files.files.keys().any(|path| path.iter().any(|it| it == "charts") && is_packed(path));
            let gaps = match Chart::read(files, &mut self.budget) {
                Ok(chart) => {
                    self.sources.extend(chart.sources.into_iter().filter(|source| !read.contains(&source.name)));
                    chart.notes.into_iter().for_each(|note| self.note(note));
                    chart.gaps
                }
                Err(error) if has_packages => return Err(error),
                Err(error) => vec![Gap::Other(error)],
            };
            for gap in gaps {
                let is_read = matches!(&gap, Gap::Unrendered { file, .. } if read.contains(file));
                let outcome = if is_read { "taken as it is written" } else { "CRDs may be missing" };
                self.note(format!("{outcome}: {}", gap.explain("")));
            }
        }
        Ok(())
    }

    /// Checks the sizes of files on disk before any is parsed. Those in memory were counted when they were read.
    fn count(&mut self, sources: &[Source]) -> Result<(), BundleError> {
        sources.iter().filter(|source| source.is_on_disk()).try_for_each(|source| {
            let size = source.size();
            check_file_size(size).and_then(|()| self.budget.spend(size)).map_err(|error| error.in_file(&source.name))
        })
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(printable(&note));
    }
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
