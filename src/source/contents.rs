//! Sorts the documents of one file into CRDs, the bundle's name and version, and things to skip.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use super::{
    faults,
    file::Source,
    into_apply,
    kustomize::{self, Patch},
    manifest::check_api_version,
    moves,
    pipe::HELM_TEMPLATE,
    yaml::{AliasBudget, Documents, Node},
};
use crate::{
    model::{BundleError, BundleVersion, Manifest, Move, check_bundle_name},
    text::{count, list, printable},
};

const MAX_THREADS: usize = 4;

#[derive(Default)]
pub(super) struct Contents {
    pub manifests: Vec<Manifest>,
    pub name: Option<String>,
    pub version: Option<BundleVersion>,
    /// Each with its line.
    pub moves: Vec<(Move, usize)>,
    pub notes: Vec<String>,
    pub fragments: Vec<Fragment>,
    pub is_kustomization: bool,
    pub patches: Vec<Patch>,
    skipped: BTreeMap<String, usize>,
}

/// Part of a CRD: one of kustomize's patches, or else a mistake.
pub(super) struct Fragment {
    pub crd: String,
    /// Why it is no CRD by itself.
    pub error: BundleError,
}

impl Contents {
    fn of(source: &Source, aliases: &AliasBudget) -> Result<Self, BundleError> {
        let text = source.read().map_err(|error| error.in_file(&source.name))?;
        let parsed = Self::parse(source, &text, aliases).or_else(|error| {
            let (rest, faults) = faults::blank_others(&text);
            let mut contents = if faults.is_empty() { Err(error) } else { Self::parse(source, &rest, aliases) }?;
            let note = |fault: BundleError| format!("{}; skipped, as it is no CRD", fault.in_file(&source.name));
            contents.notes.extend(faults.into_iter().map(note));
            Ok(contents)
        });
        parsed.map_err(|error| explain(error, &text).in_file(&source.name))
    }

    fn parse(source: &Source, text: &str, aliases: &AliasBudget) -> Result<Self, BundleError> {
        let mut contents = Self::default();
        let mut documents = Documents::new(text, aliases)?;
        while let Some(document) = documents.next_document()? {
            let skipped = contents.skipped_count();
            let added = contents.add(&document, source);
            // Charts often repeat a label in objects of other kinds.
            let is_skipped =
                contents.skipped_count() > skipped && document.get("items").is_none() && document.items().is_empty();
            documents.duplicate.take().filter(|_| !is_skipped).map_or(added, Err)?;
        }
        if !contents.skipped.is_empty() {
            let kinds = list(contents.skipped.iter().map(|(kind, number)| count(*number, &format!("{kind} document"))));
            contents.note(source, &format!("skipped {kinds}: a bundle holds only CRDs"));
        }
        Ok(contents)
    }

    fn skipped_count(&self) -> usize {
        self.skipped.values().sum()
    }

    fn add(&mut self, document: &Node<'_>, source: &Source) -> Result<(), BundleError> {
        let items = document.get("items").map(Node::items);
        match (document.get("kind").and_then(Node::text), items) {
            _ if document.is_null() => {}
            (Some("CustomResourceDefinition"), _) => self.add_crd(document, source)?,
            (Some("CustomResourceDefinitionList"), Some(items)) => {
                check_api_version(document)?;
                items.iter().try_for_each(|item| self.add_crd(item, source))?;
            }
            (Some("List"), Some(items)) => items.iter().try_for_each(|item| self.add(item, source))?,
            (None, _) if !document.items().is_empty() => {
                document.items().iter().try_for_each(|item| self.add(item, source))?;
            }
            (kind, _) if kustomize::is_kustomization(kind, &source.name) => {
                self.is_kustomization = true;
                self.patches.extend(kustomize::patches(document, &source.name));
                if !kustomize::only_lists_files(document) {
                    let build = format!("kustomize build DIR {}", into_apply());
                    self.note(source, &format!("its patches are not applied; to use them, run: {build}"));
                }
            }
            _ if kustomize::is_transformer(document) => self.patches.extend(kustomize::patches(document, &source.name)),
            _ if is_damaged_crd(document) => {
                return Err(BundleError::at(document.line_of(&["kind"]), "expected kind: CustomResourceDefinition"));
            }
            (None, _) if source.names_bundle => self.identify(document)?,
            (kind, _) => *self.skipped.entry(kind.unwrap_or("other").to_owned()).or_default() += 1,
        }
        Ok(())
    }

    fn add_crd(&mut self, document: &Node<'_>, source: &Source) -> Result<(), BundleError> {
        let name = document.get("metadata").and_then(|it| it.get("name")?.text());
        let has_group = document.get("spec").is_some_and(|spec| spec.get("group").is_some());
        match (Manifest::from_yaml(document, &source.name), name) {
            (Err(error), Some(name)) if !has_group => {
                self.fragments.push(Fragment { crd: name.to_owned(), error: error.in_file(&source.name) });
            }
            (manifest, _) => self.manifests.push(manifest?),
        }
        Ok(())
    }

    fn identify(&mut self, document: &Node<'_>) -> Result<(), BundleError> {
        if document.entries().is_empty() {
            return Err(BundleError::at(document.line, "expected the bundle's name: and version:"));
        }
        for (key, value) in document.entries() {
            let text = value.text().unwrap_or_default();
            let located = |error: BundleError| error.on_line(value.line);
            match &**key {
                "name" => self.name = Some(check_bundle_name(text).map_err(located)?),
                "version" => self.version = Some(text.parse().map_err(located)?),
                "moves" => self.moves = moves::read(value)?,
                _ => {
                    return Err(BundleError::at(
                        value.line,
                        format!("unknown key {key:?}; use name, version and moves"),
                    ));
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, source: &Source, note: &str) {
        self.notes.push(printable(&format!("{}: {note}", source.name)));
    }
}

/// Parses files side by side, and returns their contents in order, or the fault in the earliest.
pub(super) fn read_all(sources: &[Source]) -> Result<Vec<Contents>, BundleError> {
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

/// For what helm or kubectl printed. Nothing is kept of other documents, not even a note.
pub(super) fn crds_in(sources: &[Source]) -> Result<Vec<Manifest>, BundleError> {
    let mut crds = Vec::new();
    for contents in read_all(sources)? {
        contents.fragments.into_iter().try_for_each(|fragment| Err(fragment.error))?;
        crds.extend(contents.manifests);
    }
    Ok(crds)
}

/// Skipping such a document would install a bundle with a CRD missing.
fn is_damaged_crd(document: &Node<'_>) -> bool {
    let api_version = document.get("apiVersion").and_then(Node::text);
    api_version.is_some_and(|it| it.starts_with("apiextensions.k8s.io/"))
        || document.text().is_some_and(|text| text.contains("CustomResourceDefinition"))
}

/// Adds the likely cause, where a parser's complaint says nothing useful.
pub(super) fn explain(mut error: BundleError, text: &str) -> BundleError {
    let lines = || text.lines().take(error.line.unwrap_or(0));
    let is_action = |line: &str| line.trim_start().starts_with("{{") || line.contains(": {{") || line.contains("- {{");
    let is_pasted = |line: &str| line.trim_start_matches(' ').starts_with('\u{a0}') || line.contains(":\u{a0}");
    if error.message.starts_with("not valid YAML") && lines().any(is_action) {
        error.message += &format!(
            ". This looks like an unrendered Helm template; give the whole chart, or run: {HELM_TEMPLATE} {}",
            into_apply()
        );
    } else if let Some(index) = lines().position(is_pasted) {
        error.message += &format!(". Line {} has a no-break space, which YAML does not take for a space", index + 1);
    }
    error
}
