//! Finds a Helm chart's CRDs: those in `crds/`, its subcharts' too, and any that only Helm could render.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::bytes::Regex;

use super::{
    file::{Source, has_extension, is_bundle_file, is_manifest},
    folder::Folder,
    packing::{self, Unpacked},
    pipe::HELM_TEMPLATE,
    size::SizeBudget,
    yaml::{Node, tree},
};
use crate::model::BundleError;

pub(super) const CHART_FILE: &str = "Chart.yaml";
const MAX_DEPTH: usize = 16;

pub(super) struct Chart {
    /// Its `Chart.yaml`, as messages call it.
    pub file: String,
    pub name: String,
    pub version: Option<String>,
    pub app_version: Option<String>,
    /// The files in `crds/`, and a `bundle.yaml` at the top.
    pub sources: Vec<Source>,
    /// Why `sources` may not be all of its CRDs.
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

pub(super) enum Gap {
    /// A CRD outside `crds/`.
    Unrendered {
        file: String,
        line: usize,
        /// Whether that file may render otherwise for a real cluster.
        asks_cluster: bool,
    },
    Other(BundleError),
}

struct Dependency {
    name: String,
    is_optional: bool,
    file: String,
    line: usize,
}

impl Chart {
    /// `folder` has a `Chart.yaml` at its top.
    pub fn read(folder: Folder, budget: &mut SizeBudget) -> Result<Self, BundleError> {
        Self::read_at(0, folder, budget)
    }

    fn read_at(depth: usize, mut folder: Folder, budget: &mut SizeBudget) -> Result<Self, BundleError> {
        let (mut chart, dependencies) = Self::describe(&folder)?;
        if depth > MAX_DEPTH {
            let message = format!("subcharts are nested more than {MAX_DEPTH} deep; flatten them");
            return Err(BundleError::new(message).in_file(&chart.file));
        }
        let subcharts = take_subcharts(&mut folder, budget)?;
        for (path, mut source) in folder.files {
            source.names_bundle = depth == 0 && path.iter().count() == 1 && is_bundle_file(&path);
            if source.names_bundle || path.starts_with("crds") && is_manifest(&path) {
                chart.sources.push(source);
            } else if may_be_rendered(&path) {
                chart.gaps.extend(find_crd(&source));
            }
        }
        let mut present = BTreeSet::new();
        for subchart in subcharts {
            let subchart = Self::read_at(depth + 1, subchart, budget)?;
            if !subchart.sources.is_empty() && dependencies.iter().any(|it| it.is_optional && it.name == subchart.name)
            {
                chart.notes.push(format!(
                    "{}: the CRDs of the optional subchart {} are taken; to leave them out, use --exclude, or give \
                     the release's --values",
                    chart.file, subchart.name
                ));
            }
            chart.sources.extend(subchart.sources);
            chart.gaps.extend(subchart.gaps);
            chart.notes.extend(subchart.notes);
            present.insert(subchart.name);
        }
        for Dependency { name, file, line, .. } in dependencies.iter().filter(|it| !present.contains(&it.name)) {
            let message =
                format!("the subchart {name} is not in charts/, and may have CRDs; run: helm dependency build");
            chart.gaps.push(Gap::Other(BundleError::at(*line, message).in_file(file)));
        }
        Ok(chart)
    }

    fn describe(folder: &Folder) -> Result<(Self, Vec<Dependency>), BundleError> {
        let mut chart = None;
        let mut dependencies = Vec::new();
        // Charts of apiVersion v1 list their dependencies in the second file.
        for source in [CHART_FILE, "requirements.yaml"].iter().filter_map(|name| folder.files.get(Path::new(name))) {
            tree::with_first_document(source, |document| {
                let text = |node: &Node<'_>, key| node.get(key).and_then(Node::text).map(str::to_owned);
                for entry in document.get("dependencies").map(Node::items).unwrap_or_default() {
                    dependencies.push(Dependency {
                        name: text(entry, "name").unwrap_or_default(),
                        is_optional: entry.get("condition").or(entry.get("tags")).is_some(),
                        file: source.name.clone(),
                        line: entry.line,
                    });
                }
                chart.get_or_insert((text(document, "name"), text(document, "version"), text(document, "appVersion")));
            })?;
        }
        let file = folder.files.get(Path::new(CHART_FILE)).map(|it| it.name.clone()).unwrap_or_default();
        let Some((Some(name), version, app_version)) = chart else {
            return Err(BundleError::new("expected the chart's name: and version:").in_file(&file));
        };
        Ok((
            Self { file, name, version, app_version, sources: Vec::new(), gaps: Vec::new(), notes: Vec::new() },
            dependencies,
        ))
    }
}

impl Gap {
    pub fn asks_cluster(&self) -> bool {
        matches!(self, Self::Unrendered { asks_cluster: true, .. })
    }

    pub fn explain(self) -> BundleError {
        match self {
            Self::Unrendered { file, line, .. } => {
                let message = format!(
                    "the chart seems to have a CRD here, outside crds/, and the library renders no templates; give it \
                     what this prints: {HELM_TEMPLATE}"
                );
                BundleError::at(line, message).in_file(&file)
            }
            Self::Other(error) => error,
        }
    }
}

/// The folders and archives in `charts/`. Helm passes over names that start with an underscore.
fn take_subcharts(folder: &mut Folder, budget: &mut SizeBudget) -> Result<Vec<Folder>, BundleError> {
    let inside = folder.files.keys().filter_map(|path| path.strip_prefix("charts").ok()?.iter().next());
    let names: BTreeSet<PathBuf> = inside.map(PathBuf::from).collect();
    let mut subcharts = Vec::new();
    for name in names {
        let path = Path::new("charts").join(&name);
        if name.as_os_str().as_encoded_bytes().starts_with(b"_") {
            folder.split_off(&path);
        } else if folder.files.contains_key(&path.join(CHART_FILE)) {
            subcharts.push(folder.split_off(&path));
        } else if let Some(archive) = folder.files.get(&path).filter(|_| has_extension(&path, &["tgz", "gz", "tar"])) {
            let files = match packing::open(archive, budget)? {
                Unpacked::Folder(files) => files.unwrapped(),
                Unpacked::File(_) => Folder::default(),
            };
            if !files.files.contains_key(Path::new(CHART_FILE)) {
                return Err(BundleError::new("is no packaged chart; run: helm dependency build").in_file(&archive.name));
            }
            subcharts.push(files);
        }
    }
    Ok(subcharts)
}

/// A template can print any file of its chart, and many print CRDs from `files/`.
fn may_be_rendered(path: &Path) -> bool {
    let is_for_tests = ["tests", "ci"].iter().any(|folder| path.starts_with(folder));
    !is_for_tests && !has_extension(path, &["md"]) && !path.ends_with("NOTES.txt")
}

/// A template is no YAML until it is rendered, so this goes by its text.
pub(super) fn find_crd(source: &Source) -> Option<Gap> {
    static SIGN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"(?-u)\b(kind["': \t]+CustomResourceDefinition|apiVersion["': \t]+apiextensions\.k8s\.io/)"#).ok()
    });
    let bytes = match source.read_bytes() {
        Ok(bytes) => bytes,
        Err(error) => return Some(Gap::Other(error)),
    };
    let mut start = 1;
    for (index, line) in bytes.split(|&byte| byte == b'\n').enumerate() {
        if line.starts_with(b"---") {
            start = index + 2;
        }
        if !line.trim_ascii_start().starts_with(b"#") && SIGN.as_ref().is_none_or(|sign| sign.is_match(line)) {
            let text = String::from_utf8_lossy(&bytes);
            let asks_cluster = [".Capabilities.", "lookup \""].iter().any(|it| text.contains(it));
            return Some(Gap::Unrendered { file: source.name.clone(), line: start.min(index + 1), asks_cluster });
        }
    }
    None
}
