//! Gathers sources into a `Bundle`.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use include_dir::Dir;
use serde::Serialize;

use super::{
    Bundle, BundleError, BundleId, Manifest, Selection,
    contents::{Contents, Fragment},
    identity,
    source::Source,
    tree::AliasBudget,
};
use crate::text::{first_few, list};

const MAX_THREADS: usize = 4;

/// Says where a [`Bundle`]'s CRDs come from. Nothing is read until [`build`](Self::build).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BundleBuilder {
    inputs: Vec<Input>,
    name: Option<String>,
    version: Option<String>,
    selection: Selection,
}

#[derive(Clone, Debug)]
enum Input {
    Path(PathBuf),
    Embedded(&'static Dir<'static>),
    Given(Result<Source, BundleError>),
}

impl BundleBuilder {
    /// Names the bundle, in place of the `name` in a `bundle.yaml`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Gives the bundle a semantic version, in place of the `version` in a `bundle.yaml`.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Adds a folder embedded with `include_dir!`. Its `bundle.yaml` comes before any found on disk.
    pub fn embedded(self, folder: &'static Dir<'static>) -> Self {
        self.with(Input::Embedded(folder))
    }

    /// Adds a file, a folder with all below it, or `-` for standard input.
    pub fn path(self, path: impl Into<PathBuf>) -> Self {
        self.with(Input::Path(path.into()))
    }

    /// Adds YAML or JSON. Errors call it `origin`.
    pub fn yaml(self, origin: impl Into<String>, text: impl Into<Vec<u8>>) -> Self {
        self.with(Input::Given(Ok(Source::bytes(origin.into(), text.into()))))
    }

    /// Adds a CRD held as a value, such as the one from kube's `CustomResourceExt::crd()`. Errors call it by its
    /// place among the inputs: `input 2`.
    pub fn crd(self, crd: &impl Serialize) -> Self {
        let origin = format!("input {}", self.inputs.len() + 1);
        let json = serde_json::to_vec(crd).map_err(|error| BundleError::new(error.to_string()).in_file(&origin));
        self.with(Input::Given(json.map(|json| Source::bytes(origin, json))))
    }

    /// Keeps only the CRDs whose names match this glob, or another given here. It must match some CRD, as must the
    /// next two.
    pub fn include(mut self, glob: impl Into<String>) -> Self {
        self.selection.include.push(glob.into());
        self
    }

    /// Leaves out the CRDs whose names match this glob.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.selection.exclude.push(glob.into());
        self
    }

    /// Marks the CRDs that someone else installs. They are never written, and must serve every version and field that
    /// the bundle's have.
    pub fn verify_only(mut self, glob: impl Into<String>) -> Self {
        self.selection.verify_only.push(glob.into());
        self
    }

    /// Reads and checks everything.
    ///
    /// # Errors
    /// The first fault found, with its file and line.
    pub fn build(self) -> Result<Bundle, BundleError> {
        let mut name = self.name.as_deref().map(identity::check_name).transpose()?;
        let mut version = self.version.as_deref().map(str::parse).transpose()?;
        let sources = self.sources()?;
        let files = read_all(&sources)?;
        let has_kustomization = files.iter().any(|contents| contents.is_kustomization);
        let (mut manifests, mut fragments, mut notes) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut patches = Vec::new();
        for (source, contents) in sources.iter().zip(files) {
            if self.name.is_none() {
                agree(&mut name, contents.name, "name", source)?;
            }
            if self.version.is_none() {
                agree(&mut version, contents.version, "version", source)?;
            }
            notes.extend(contents.notes);
            fragments.extend(contents.fragments);
            patches.extend(contents.patches);
            contents.manifests.into_iter().try_for_each(|manifest| insert(&mut manifests, manifest))?;
        }
        let patch_files: Vec<&str> = fragments.iter().filter_map(|it| it.error.file.as_deref()).collect();
        patches.iter().try_for_each(|patch| patch.check(|name| manifests.contains_key(name), &patch_files))?;
        for Fragment { crd, error } in fragments {
            // Only a patch for a CRD that is here can be skipped without leaving one out.
            if !has_kustomization || !manifests.contains_key(&crd) {
                return Err(error);
            }
            notes.push(format!("{}: skipped a patch for {crd}", error.file.unwrap_or_default()));
        }
        if manifests.is_empty() {
            return Err(self.found_nothing(&notes));
        }
        let id = BundleId { name: name.unwrap_or_else(|| "default".into()), version };
        let selection = self.selection;
        selection.check(&manifests.keys().map(String::as_str).collect::<Vec<_>>())?;
        let left_out = manifests.extract_if(.., |name, _| !selection.chooses(name)).map(|(name, _)| name).collect();
        Ok(Bundle {
            id,
            manifests: manifests.into_values().collect(),
            selection,
            left_out,
            notes,
            #[cfg(feature = "cli")]
            source_digest: None,
        })
    }

    fn with(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }

    fn sources(&self) -> Result<Vec<Source>, BundleError> {
        let has_embedded = self.inputs.iter().any(|input| matches!(input, Input::Embedded(_)));
        let mut sources = Vec::new();
        for input in &self.inputs {
            match input {
                Input::Embedded(folder) => sources.extend(Source::embedded(folder)),
                Input::Given(source) => sources.push(source.clone()?),
                Input::Path(path) => sources.extend(Source::find(path)?.into_iter().map(|mut source| {
                    source.names_bundle &= !has_embedded;
                    source
                })),
            }
        }
        Ok(sources)
    }

    fn found_nothing(&self, notes: &[String]) -> BundleError {
        let places = self.inputs.iter().map(|input| match input {
            Input::Path(path) if path.as_os_str() == "-" => "standard input".to_owned(),
            Input::Path(path) => path.display().to_string(),
            Input::Embedded(_) => "the embedded folder".to_owned(),
            Input::Given(source) => source.as_ref().map(|source| source.name.clone()).unwrap_or_default(),
        });
        let mut message =
            "no CRD found; give .yaml, .yml or .json files with kind: CustomResourceDefinition".to_owned();
        if !notes.is_empty() {
            message += &format!(" ({})", first_few(notes, notes.len()));
        }
        let error = BundleError::new(message);
        if self.inputs.is_empty() { error } else { error.in_file(&list(places)) }
    }
}

/// Parses files side by side, and returns their contents in order, or the fault in the earliest.
fn read_all(sources: &[Source]) -> Result<Vec<Contents>, BundleError> {
    let (next, aliases) = (AtomicUsize::new(0), AliasBudget::default());
    let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < sources.len());
    let give_up = |_: &BundleError| next.store(sources.len(), Ordering::Relaxed);
    let parse = |index: usize| (index, Contents::of(&sources[index], &aliases).inspect_err(give_up));
    let work = || std::iter::from_fn(claim).map(parse).collect::<Vec<_>>();
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(sources.len());
    let mut read = thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let helpers: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
        let mut read = work();
        for helper in helpers {
            read.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        read
    });
    read.sort_by_key(|(index, _)| *index);
    read.into_iter().map(|(_, contents)| contents).collect()
}

fn agree<T: PartialEq + std::fmt::Display>(
    known: &mut Option<T>,
    found: Option<T>,
    what: &str,
    source: &Source,
) -> Result<(), BundleError> {
    match (&*known, found) {
        (Some(known), Some(found)) if *known != found => Err(BundleError::new(format!(
            "gives the bundle {what} {found}, and another bundle.yaml gives {known}; choose with --bundle-{what}"
        ))
        .in_file(&source.name)),
        (None, found) => {
            *known = found;
            Ok(())
        }
        (Some(_), _) => Ok(()),
    }
}

fn insert(manifests: &mut BTreeMap<String, Manifest>, manifest: Manifest) -> Result<(), BundleError> {
    match manifests.entry(manifest.name().to_owned()) {
        Entry::Vacant(entry) => {
            entry.insert(manifest);
        }
        Entry::Occupied(first) if first.get().digest == manifest.digest => {}
        Entry::Occupied(first) => {
            let (name, first) = (first.key(), first.get());
            let message =
                format!("{name} is defined differently at {}:{}; keep one of the two", first.file, first.line);
            return Err(BundleError::at(manifest.line, message).in_file(&manifest.file));
        }
    }
    Ok(())
}
