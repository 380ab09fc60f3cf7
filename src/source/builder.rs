//! Gathers sources into a `Bundle`.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt::Display,
    path::{Path, PathBuf},
};

use include_dir::Dir;
use serde::Serialize;

use super::{
    Download, Rendering,
    chart::Chart,
    contents::{Fragment, read_all},
    file::Source,
    folder::Folder,
    gather::{Gathered, Tools},
    moves,
    packing::is_packed,
    pin::{check_pin, digest_of},
    version, webhook,
};
use crate::{
    model::{
        Bundle, BundleError, BundleId, BundleVersion, Manifest, Move, Selection, check_bundle_name, check_namespace,
    },
    text::{first_few, list},
};

/// Says where a [`Bundle`]'s CRDs come from. Nothing is read until [`build`](Self::build).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BundleBuilder {
    inputs: Vec<Input>,
    name: Option<String>,
    version: Option<String>,
    selection: Selection,
    moves: Vec<Move>,
    /// The digest that a file given by its path must have.
    pin: Option<String>,
    /// With it, helm and kubectl may be run.
    rendering: Option<Rendering>,
    /// Whether `rendering` was meant for another bundle too, so that it need not be of use here.
    shares_rendering: bool,
    webhook_namespace: Option<String>,
}

#[derive(Clone, Debug)]
enum Input {
    Path(PathBuf),
    Embedded(&'static Dir<'static>),
    Given(Result<Source, BundleError>),
    Download(Download),
}

impl Bundle {
    /// Starts a bundle with no CRDs, called `default`, with no version.
    pub fn builder() -> BundleBuilder {
        BundleBuilder::default()
    }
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

    /// Adds a file, a folder with all below it, or `-` for standard input. A folder may be a Helm chart, if
    /// its CRDs need no rendering. With the `fetch` feature, a file may be a packaged chart, a tar archive or
    /// gzipped.
    pub fn path(self, path: impl Into<PathBuf>) -> Self {
        self.with(Input::Path(path.into()))
    }

    /// Adds YAML or JSON, or whatever else a file given to [`path`](Self::path) may hold. Errors call it `origin`.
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

    /// Adds moves to those of a `bundle.yaml`.
    pub fn moves(mut self, moves: impl IntoIterator<Item = Move>) -> Self {
        self.moves.extend(moves);
        self
    }

    /// Points each conversion webhook's Service, and its CA injection annotation, at this namespace.
    pub fn webhook_namespace(self, namespace: impl Into<String>) -> Self {
        Self { webhook_namespace: Some(namespace.into()), ..self }
    }

    /// Reads and checks everything.
    ///
    /// # Errors
    /// The first fault found, with its file and line.
    pub fn build(mut self) -> Result<Bundle, BundleError> {
        let name = self.name.as_deref().map(check_bundle_name).transpose()?;
        let version = self.version.as_deref().map(str::parse).transpose()?;
        if let Some(namespace) = self.webhook_namespace.as_ref()
            && let Err(advice) = check_namespace(namespace)
        {
            return Err(BundleError::new(format!("the webhook namespace {namespace:?} is not valid; {advice}")));
        }
        let (mut gathered, source_digest) = self.gather()?;
        let is_for_chart = |it: &Rendering| it.release.is_some() || !it.values.is_empty();
        if self.rendering.as_ref().is_some_and(is_for_chart) && !gathered.has_chart && !self.shares_rendering {
            return Err(BundleError::new(
                "--values and --helm-release are for a Helm chart, and no source has a Chart.yaml; drop them, or give \
                 the chart",
            ));
        }
        let advice = gathered.advice.take();
        match self.assemble(gathered, name, version) {
            Ok(mut bundle) => {
                bundle.notes.extend(advice);
                Ok(Bundle { source_digest, ..bundle })
            }
            Err(mut error) => {
                error.message.extend(advice.map(|advice| format!(". Also, {advice}")));
                Err(error)
            }
        }
    }

    pub(crate) fn pin(self, digest: Option<String>) -> Self {
        Self { pin: digest, ..self }
    }

    pub(crate) fn rendering(self, rendering: Rendering) -> Self {
        Self { rendering: Some(rendering), ..self }
    }

    pub(crate) fn sharing_rendering(self) -> Self {
        Self { shares_rendering: true, ..self }
    }

    pub(crate) fn download(self, download: Download) -> Self {
        self.with(Input::Download(download))
    }

    fn assemble(
        self,
        Gathered { sources, rendered, charts, has_chart, mut notes, .. }: Gathered,
        mut name: Option<String>,
        mut version: Option<BundleVersion>,
    ) -> Result<Bundle, BundleError> {
        let files = read_all(&sources)?;
        let has_kustomization = files.iter().any(|contents| contents.is_kustomization);
        let (mut manifests, mut fragments, mut patches) = (BTreeMap::new(), Vec::new(), Vec::new());
        // A bundle.yaml with a version says that the bundle is numbered apart from its CRDs.
        let is_version_checked = version.is_some() && files.iter().all(|contents| contents.version.is_none());
        let (mut declared, is_rendered) = (Vec::new(), !rendered.is_empty());
        rendered.into_iter().try_for_each(|manifest| insert(&mut manifests, manifest))?;
        for (source, contents) in sources.iter().zip(files) {
            if self.name.is_none() {
                agree(&mut name, contents.name, "name", &source.name, "bundle.yaml")?;
            }
            if self.version.is_none() {
                agree(&mut version, contents.version, "version", &source.name, "bundle.yaml")?;
            }
            declared.extend(contents.moves.into_iter().map(|(it, line)| (it, &source.name, line)));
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
        if self.webhook_namespace.is_some_and(|namespace| !webhook::point_at(&namespace, manifests.values_mut())) {
            notes.push("the webhook namespace changes nothing: no CRD has a conversion webhook with a Service".into());
        }
        for (it, file, line) in declared {
            moves::add(&mut manifests, it).map_err(|error| error.on_line(line).in_file(file))?;
        }
        self.moves.into_iter().try_for_each(|it| moves::add(&mut manifests, it))?;
        if name.is_none() {
            name = agreed_by(&charts, "name", |chart| Some(check_bundle_name(&chart.name)))?;
        }
        if version.is_none() {
            version = agreed_by(&charts, "version", |chart| chart.version.as_deref().map(str::parse))?;
        }
        let id = BundleId { name: name.unwrap_or_else(|| "default".into()), version };
        let selection = self.selection;
        selection.check(&manifests.keys().map(String::as_str).collect::<Vec<_>>())?;
        let left_out = manifests.extract_if(.., |name, _| !selection.chooses(name)).map(|(name, _)| name).collect();
        let manifests = manifests.into_values().collect();
        let bundle = Bundle { id, manifests, selection, left_out, notes, source_digest: None, is_rendered };
        match (bundle.id.version.as_ref().filter(|_| is_version_checked), &charts[..]) {
            (Some(given), [chart]) if self.inputs.len() == 1 => version::check_chart(given, chart)?,
            (Some(_), _) if !has_chart => version::check_crds(&bundle)?,
            _ => {}
        }
        Ok(bundle)
    }

    fn with(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }

    /// Opens the inputs. Also returns the digest of the only input, if that is pinned, packed or fetched.
    fn gather(&mut self) -> Result<(Gathered, Option<String>), BundleError> {
        let tools = self.rendering.clone().map(|rendering| Tools {
            rendering,
            selection: self.selection.clone(),
            webhook_namespace: self.webhook_namespace.clone(),
            values: None,
        });
        let mut gathered = Gathered { tools, ..Gathered::default() };
        let (mut embedded, mut digest) = (Vec::new(), None);
        let is_embedded = |input: &&Input| matches!(input, Input::Embedded(_));
        let others = self.inputs.len() - self.inputs.iter().filter(is_embedded).count();
        for input in &mut self.inputs {
            match input {
                Input::Download(download) => {
                    digest = Some(download.digest.clone()).filter(|_| others == 1);
                    download.move_to(&mut gathered)?;
                }
                Input::Embedded(folder) => embedded.extend(Folder::embedded(folder).manifests()),
                Input::Given(source) => gathered.add_file(&source.clone()?)?,
                Input::Path(path) if is_url(path) => {
                    let error = BundleError::new("URLs are not fetched; download it, and give its bytes");
                    return Err(error.in_file(&path.display().to_string()));
                }
                Input::Path(path) if path.is_dir() && path.as_os_str() != "-" => {
                    let name = path.display().to_string();
                    if self.pin.is_some() {
                        return Err(BundleError::new("a folder has no digest; pin an archive of it").in_file(&name));
                    }
                    gathered.add_folder(Folder::on_disk(path)?, &name)?;
                }
                Input::Path(path) => {
                    let source = Source::named_outright(path)?;
                    let bytes = source.read_bytes()?;
                    if self.pin.is_some() || others == 1 && is_packed(&bytes) {
                        let checked = check_pin(digest.insert(digest_of(&bytes)), self.pin.as_deref());
                        checked.map_err(|error| error.in_file(&source.name))?;
                    }
                    gathered.add_file(&source)?;
                }
            }
        }
        if others < self.inputs.len() {
            gathered.sources.iter_mut().for_each(|source| source.names_bundle = false);
            gathered.charts.clear();
            gathered.sources.splice(..0, embedded);
        }
        Ok((gathered, digest))
    }

    fn found_nothing(&self, notes: &[String]) -> BundleError {
        let places = self.inputs.iter().map(|input| match input {
            Input::Path(path) if path.as_os_str() == "-" => "standard input".to_owned(),
            Input::Path(path) => path.display().to_string(),
            Input::Download(download) => download.name.clone(),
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

fn is_url(path: &Path) -> bool {
    path.to_str().is_some_and(|it| ["https://", "http://", "oci://"].iter().any(|scheme| it.starts_with(scheme)))
}

fn agreed_by<T: PartialEq + Display>(
    charts: &[Chart],
    what: &str,
    read: impl Fn(&Chart) -> Option<Result<T, BundleError>>,
) -> Result<Option<T>, BundleError> {
    let mut agreed = None;
    for chart in charts {
        let found = read(chart).transpose().map_err(|mut error| {
            error.message += &format!(", or give --bundle-{what}");
            error.in_file(&chart.file)
        })?;
        agree(&mut agreed, found, what, &chart.file, "chart")?;
    }
    Ok(agreed)
}

/// Records the name or version that `file` gives, and fails if another file of this `kind` gave a different one.
fn agree<T: PartialEq + Display>(
    known: &mut Option<T>,
    found: Option<T>,
    what: &str,
    file: &str,
    kind: &str,
) -> Result<(), BundleError> {
    match (&*known, found) {
        (Some(known), Some(found)) if *known != found => Err(BundleError::new(format!(
            "gives the bundle {what} {found}, and another {kind} gives {known}; choose with --bundle-{what}, or keep \
             them apart with --bundles"
        ))
        .in_file(file)),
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
