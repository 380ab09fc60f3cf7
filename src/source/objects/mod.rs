//! Finds the manifests of some CRDs' objects in a user's files, among whatever else those hold.

mod layout;
mod patch;

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::layout::Layout;
pub(super) use self::patch::Patch;
use super::{
    contents::explain,
    file::{Content, Source},
    folder::Folder,
    kustomize,
    size::SizeBudget,
    yaml::{AliasBudget, Documents, Node, chunks, scalars::object_to_json},
};
use crate::{
    model::{BundleError, FileLine, Manifest, ObjectManifest, ObjectManifests, Skipped, Unfinished},
    text::printable,
};

/// One file, with what it holds of the CRDs' objects.
pub(super) struct Scanned<'a> {
    pub source: &'a Source,
    pub path: &'a Path,
    pub text: &'a str,
    pub finds: Vec<Find>,
}

pub(super) struct Find {
    pub crd: String,
    pub at: FileLine,
    /// The bytes of the text between `---` that holds it.
    pub chunk: Range<usize>,
    pub what: Found,
}

pub(super) enum Found {
    Object {
        manifest: ObjectManifest,
        /// The index of its document in the chunk, and then the keys that lead to it.
        keys: Vec<String>,
        is_patch: bool,
    },
    Template,
    /// An entry of a kustomization.
    Patch(Patch),
}

/// Reads files, folders and `-`, and keeps the objects of `crds`.
pub(crate) fn read<'a>(
    paths: &[PathBuf],
    crds: impl Iterator<Item = &'a Manifest>,
) -> Result<ObjectManifests, BundleError> {
    let mut all = ObjectManifests::default();
    scan(paths, crds, |file| {
        for Find { crd, at, what, .. } in file.finds {
            let of_kind = all.0.entry(crd).or_default();
            match what {
                Found::Object { manifest, is_patch: false, .. } => of_kind.manifests.push(manifest),
                Found::Template => of_kind.skipped.push(Skipped { at, reason: Unfinished::Template }),
                _ => of_kind.skipped.push(Skipped { at, reason: Unfinished::Patch }),
            }
        }
        Ok(())
    })?;
    Ok(all)
}

/// Gives each file to `visit`, once.
pub(super) fn scan<'a>(
    paths: &[PathBuf],
    crds: impl Iterator<Item = &'a Manifest>,
    mut visit: impl FnMut(Scanned<'_>) -> Result<(), BundleError>,
) -> Result<(), BundleError> {
    let kinds = crds.map(|crd| ((crd.spec().group(), crd.spec().kind()), crd.name())).collect();
    let (aliases, mut budget, mut seen) = (AliasBudget::default(), SizeBudget::default(), HashSet::new());
    let mut reader = Reader { kinds, aliases: &aliases, layout: Layout::default(), finds: Vec::new() };
    for path in paths {
        let mut has_manifests = false;
        for source in files(path)? {
            budget.spend(source.size()).map_err(|_| too_large(path))?;
            let text = source.read().map_err(|error| error.in_file(&source.name))?;
            has_manifests |= text.contains("apiVersion");
            if seen.insert(Path::new(&source.name).canonicalize().unwrap_or_else(|_| source.name.clone().into())) {
                reader.read(&source, &text).map_err(|error| explain(error, &text).in_file(&source.name))?;
                let path = if let Content::File(inside) = &source.content { inside } else { path };
                visit(Scanned { source: &source, path, text: &text, finds: std::mem::take(&mut reader.finds) })?;
            }
        }
        // A command that failed before a pipe must not pass for one whose manifests all apply.
        if !has_manifests {
            let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
            return Err(BundleError::new("has no manifest of any kind; give .yaml, .yml or .json files").in_file(&name));
        }
    }
    Ok(())
}

fn files(path: &Path) -> Result<Vec<Source>, BundleError> {
    if path.is_dir() && path != Path::new("-") {
        Ok(Folder::on_disk(path)?.manifests())
    } else {
        Ok(vec![Source::named_outright(path)?])
    }
}

fn too_large(path: &Path) -> BundleError {
    let limit = super::size::MAX_BUNDLE_BYTES >> 20;
    BundleError::new(format!("more than {limit} MiB of manifests; give fewer at a time"))
        .in_file(&path.display().to_string())
}

struct Reader<'a> {
    /// Each CRD's name, by group and kind.
    kinds: HashMap<(&'a str, &'a str), &'a str>,
    aliases: &'a AliasBudget,
    layout: Layout,
    finds: Vec<Find>,
}

/// One of a file's `chunks`.
struct Chunk<'a> {
    source: &'a Source,
    text: &'a str,
    /// How many lines come before it.
    offset: usize,
    /// How many bytes do.
    start: usize,
}

impl<'a> Reader<'a> {
    fn read(&mut self, source: &Source, text: &str) -> Result<(), BundleError> {
        let is_in_chart = self.layout.is_template(Path::new(&source.name));
        let all = chunks(text).scan(0, |end, (offset, text)| {
            *end += text.len();
            Some(Chunk { source, text, offset, start: *end - text.len() })
        });
        for chunk in all.filter(|it| ["kind", "patches", "fieldPaths"].iter().any(|word| it.text.contains(word))) {
            let is_template = chunk.text.contains("{{") || chunk.text.contains("{%");
            let parsed = if is_in_chart && text.contains("{{") { Err(None) } else { self.parse(&chunk).map_err(Some) };
            let (Err(error), Some((crd, line))) = (parsed, self.mentioned_in(chunk.text)) else { continue };
            match error.filter(|_| !is_template) {
                Some(error) => return Err(BundleError { line: error.line.map(|it| it + chunk.offset), ..error }),
                None => self.keep(crd, &chunk, line, Found::Template),
            }
        }
        Ok(())
    }

    fn parse(&mut self, chunk: &Chunk<'_>) -> Result<(), BundleError> {
        let mut documents = Documents::new(chunk.text, self.aliases)?;
        for index in 0_usize.. {
            let Some(document) = documents.next_document()? else { break };
            self.add(&document, &[index.to_string()], chunk)?;
        }
        Ok(())
    }

    fn add(&mut self, document: &Node<'_>, keys: &[String], chunk: &Chunk<'_>) -> Result<(), BundleError> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| document.get(key).and_then(Node::text));
        let group = api_version.and_then(|it| Some(it.split_once('/')?.0));
        if let Some(&crd) = group.zip(kind).and_then(|it| self.kinds.get(&it)) {
            self.add_object(crd, document, keys, chunk);
        } else if let Some((group, kind)) = group.zip(kind).filter(|(group, kind)| self.is_misspelt(group, kind)) {
            let message = format!("{group} has no kind {kind:?}; correct its spelling");
            return Err(BundleError::at(document.line_of(&["kind"]), message));
        } else if let Some(items) = document.get("items").filter(|_| kind.is_some_and(|it| it.ends_with("List"))) {
            self.add_items(items, &[keys, &["items".into()]].concat(), chunk)?;
        } else if kustomize::is_kustomization(kind, &chunk.source.name) || kustomize::is_transformer(document) {
            // Flux has them in the spec.
            let entries = [Some(document), document.get("spec")].into_iter().flatten().flat_map(kustomize::entries);
            entries.for_each(|entry| self.add_patch(entry, chunk));
            let replacements = document.get("replacements").into_iter().flat_map(Node::items);
            replacements.for_each(|it| self.add_replacement(it, chunk));
        } else if kind.is_none() && document.get("targets").is_some() {
            self.add_replacement(document, chunk);
        } else if document.text().is_some() || kind.is_some() && api_version.is_none_or(|it| it.contains(['{', '$'])) {
            return Err(BundleError::at(document.line, "expected a manifest, with an apiVersion and a kind"));
        }
        self.add_items(document, keys, chunk)
    }

    /// Another kind of the same group may belong to another bundle.
    fn is_misspelt(&self, group: &str, kind: &str) -> bool {
        let is_like =
            |ours: &str| ours.eq_ignore_ascii_case(kind) || !kind.chars().all(|it| it.is_ascii_alphanumeric());
        self.kinds.keys().any(|it| it.0 == group && is_like(it.1))
    }

    fn add_items(&mut self, list: &Node<'_>, keys: &[String], chunk: &Chunk<'_>) -> Result<(), BundleError> {
        let mut items = list.items().iter().enumerate();
        items.try_for_each(|(index, item)| self.add(item, &[keys, &[index.to_string()]].concat(), chunk))
    }

    fn add_object(&mut self, crd: &str, document: &Node<'_>, keys: &[String], chunk: &Chunk<'_>) {
        let is_patch = document.get("$patch").is_some() || self.layout.is_patch(Path::new(&chunk.source.name));
        // Its values are encrypted.
        if document.get("sops").is_some() {
            return self.keep(crd, chunk, document.line, Found::Template);
        }
        let mut lines = Vec::new();
        let json = object_to_json(document, &mut lines).to_string().into();
        let lines = lines.into_iter().map(|line| line + chunk.offset as u32).collect();
        let manifest = ObjectManifest { file: Arc::from(printable(&chunk.source.name)), json, lines };
        self.keep(crd, chunk, document.line, Found::Object { manifest, keys: keys.to_vec(), is_patch });
    }

    /// One that is written out in a kustomization, or whose file is a list of operations. Others count as their files.
    fn add_patch(&mut self, entry: &Node<'_>, chunk: &Chunk<'_>) {
        let mentioned = || Some(self.mentioned_in(kustomize::text_of(entry)?)?.0);
        if let Some(crd) = entry.get("target").and_then(|it| self.selected_by(it)).or_else(mentioned) {
            self.keep(crd, chunk, entry.line, Found::Patch(Patch::of(entry, &chunk.source.name)));
        }
    }

    /// One of kustomize's `replacements`, which may have a file of its own.
    fn add_replacement(&mut self, replacement: &Node<'_>, chunk: &Chunk<'_>) {
        for target in replacement.get("targets").into_iter().flat_map(Node::items) {
            if let Some(crd) = target.get("select").and_then(|it| self.selected_by(it)) {
                self.keep(crd, chunk, target.line, Found::Patch(Patch::of_replacement(target)));
            }
        }
    }

    /// `None` also for a selector that names neither a group nor a kind.
    fn selected_by(&self, selector: &Node<'_>) -> Option<&'a str> {
        let patterns = ["group", "kind"].map(|key| selector.get(key).and_then(Node::text));
        let is_selected = |&(group, kind): &(&str, &str)| {
            patterns.iter().zip([group, kind]).all(|(pattern, it)| pattern.is_none_or(|by| kustomize::selects(by, it)))
        };
        self.kinds.iter().filter(|(it, _)| patterns != [None, None] && is_selected(it)).map(|(_, crd)| *crd).min()
    }

    /// For text that cannot be parsed: the CRD of which it seems to hold an object, and the line that says so.
    fn mentioned_in(&self, text: &str) -> Option<(&'a str, usize)> {
        let has_own_group =
            text.lines().any(|it| it.contains("apiVersion") && it.contains(['{', '$']) && !it.contains('/'));
        let crd_in = |line: &str| {
            let mut words = line.split('#').next()?.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            let named = words.find(|it| *it == "kind").and_then(|_| words.next())?;
            let is_meant = |(group, kind): &(&str, &str)| {
                let is_like = kind.eq_ignore_ascii_case(named) || !named.is_ascii();
                is_like && (has_own_group || text.contains(&format!("{group}/")))
            };
            self.kinds.iter().filter(|(it, _)| is_meant(it)).map(|(_, crd)| *crd).min()
        };
        text.lines().zip(1..).find_map(|(line, number)| Some((crd_in(line)?, number)))
    }

    fn keep(&mut self, crd: &str, chunk: &Chunk<'_>, line: usize, what: Found) {
        let at = FileLine { file: printable(&chunk.source.name), line: chunk.offset + line };
        self.finds.push(Find { crd: crd.to_owned(), at, chunk: chunk.start..chunk.start + chunk.text.len(), what });
    }
}
