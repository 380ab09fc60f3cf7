//! Tokens to trees that keep each node's line and each scalar as it was written, within fixed limits.
//!
//! Whether `On` or `0644` is text depends on the schema around it, so typing waits for `scalars`.

use std::{
    borrow::Cow,
    collections::HashMap,
    rc::Rc,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::tokens::{Kind, Token, Tokens};
use crate::{model::BundleError, source::file::Source};

/// Real CRDs nest about 30 deep. JSON parsers stop at 128.
const MAX_DEPTH: usize = 100;
const MAX_NODES_IN_DOCUMENT: usize = 4_000_000;
/// The memory that a bundle's aliases may stand for, once expanded.
const MAX_ALIAS_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Node<'a> {
    pub line: usize,
    pub content: Content<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Content<'a> {
    /// Unquoted: a number, boolean, null or text.
    Plain(Cow<'a, str>),
    Text(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// Sorted by key.
    Map(Rc<[Entry<'a>]>),
}

type Entry<'a> = (Cow<'a, str>, Node<'a>);

impl<'a> Node<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        let entries = self.entries();
        entries.binary_search_by_key(&key, |(name, _)| name).ok().map(|index| &entries[index].1)
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub fn items(&self) -> &[Node<'a>] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Plain(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// The line of the deepest node on `path` that exists.
    pub fn line_of(&self, path: &[&str]) -> usize {
        path.split_first().and_then(|(key, rest)| Some(self.get(key)?.line_of(rest))).unwrap_or(self.line)
    }
}

/// What a node costs when it is copied out in full.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: usize,
    depth: usize,
}

impl Extent {
    const COLLECTION: Self = Self { bytes: 512, depth: 1 };

    fn of_scalar(text: &str) -> Self {
        Self { bytes: 64 + text.len(), depth: 0 }
    }

    fn include(&mut self, child: Self) {
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// What aliases have expanded to so far. All files of a bundle share one, as their CRDs are all kept.
#[derive(Default)]
pub(crate) struct AliasBudget(AtomicUsize);

impl AliasBudget {
    fn spend(&self, bytes: usize, line: usize) -> Result<(), BundleError> {
        if self.0.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_ALIAS_BYTES {
            let message = format!("the bundle's aliases expand to more than {} MiB; use fewer", MAX_ALIAS_BYTES >> 20);
            return Err(BundleError::at(line, message));
        }
        Ok(())
    }
}

/// Reads one document at a time, so that a long stream never sits in memory as a tree.
pub(crate) struct Documents<'a> {
    tokens: Tokens<'a>,
    anchors: HashMap<usize, (Node<'a>, Extent)>,
    nodes: usize,
    aliases: &'a AliasBudget,
    /// The last document's first duplicate key below its top. The later value counts, as with kubectl.
    pub duplicate: Option<BundleError>,
}

impl<'a> Documents<'a> {
    pub fn new(text: &'a str, aliases: &'a AliasBudget) -> Result<Self, BundleError> {
        Ok(Self { tokens: Tokens::new(text)?, anchors: HashMap::new(), nodes: 0, aliases, duplicate: None })
    }

    pub fn next_document(&mut self) -> Result<Option<Node<'a>>, BundleError> {
        self.anchors.clear();
        (self.nodes, self.duplicate) = (0, None);
        Ok(self.node(0)?.map(|(node, _)| node))
    }

    /// `None` at the end of the list, map or stream that is being read.
    fn node(&mut self, depth: usize) -> Result<Option<(Node<'a>, Extent)>, BundleError> {
        let Token { kind, line, anchor, .. } = self.tokens.next()?;
        if !matches!(kind, Kind::End) {
            self.count(line)?;
            check_depth(depth, line)?;
        }
        let (extent, content) = match kind {
            Kind::End => return Ok(None),
            Kind::Alias(id) => self.alias(id, line, depth)?,
            Kind::Plain(text) => (Extent::of_scalar(&text), Content::Plain(text)),
            Kind::Text(text) => (Extent::of_scalar(&text), Content::Text(text)),
            Kind::List => self.list(depth)?,
            Kind::Map => self.map(depth)?,
        };
        let node = Node { line, content };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        Ok(Some((node, extent)))
    }

    fn count(&mut self, line: usize) -> Result<(), BundleError> {
        self.nodes += 1;
        if self.nodes > MAX_NODES_IN_DOCUMENT {
            let message = format!("more than {MAX_NODES_IN_DOCUMENT} values in one document; split it with ---");
            return Err(BundleError::at(line, message));
        }
        Ok(())
    }

    fn alias(&self, id: usize, line: usize, depth: usize) -> Result<(Extent, Content<'a>), BundleError> {
        let (node, extent) =
            self.anchors.get(&id).ok_or_else(|| BundleError::at(line, "this alias refers to a value that holds it"))?;
        check_depth(depth + extent.depth, line)?;
        self.aliases.spend(extent.bytes, line)?;
        Ok((*extent, node.content.clone()))
    }

    fn list(&mut self, depth: usize) -> Result<(Extent, Content<'a>), BundleError> {
        let (mut items, mut extent) = (Vec::new(), Extent::COLLECTION);
        while let Some((item, size)) = self.node(depth + 1)? {
            extent.include(size);
            items.push(item);
        }
        Ok((extent, Content::List(items.into())))
    }

    fn map(&mut self, depth: usize) -> Result<(Extent, Content<'a>), BundleError> {
        let (mut entries, mut merged, mut extent) = (Vec::new(), Vec::new(), Extent::COLLECTION);
        while let Some((key, key_size)) = self.node(depth + 1)? {
            let missing = || BundleError::at(key.line, "not valid YAML: a value is missing");
            let (mut value, value_size) = self.node(depth + 1)?.ok_or_else(missing)?;
            // An error about a value points at the line of its key.
            value.line = key.line;
            extent.include(key_size);
            extent.include(value_size);
            match key.content {
                Content::Plain(key) if key == "<<" => merged.push(value),
                Content::Plain(key) | Content::Text(key) => entries.push((key, value)),
                _ => return Err(BundleError::at(key.line, "not valid YAML for Kubernetes: a key must be text")),
            }
        }
        sort(&mut entries);
        if let Some([(key, first), (_, second)]) = entries.array_windows().find(|[one, other]| one.0 == other.0) {
            let advice = if depth == 0 { "remove one, or put --- between two documents" } else { "remove one" };
            let message = format!("duplicate key {key:?}, also on line {}; {advice}", first.line);
            let error = BundleError::at(second.line, message);
            // Two documents that have run together could be of any kind.
            if depth == 0 {
                return Err(error);
            }
            self.duplicate.get_or_insert(error);
            entries.reverse();
            entries.dedup_by(|earlier, later| earlier.0 == later.0);
            entries.reverse();
        }
        merge(&mut entries, &merged)?;
        Ok((extent, Content::Map(entries.into())))
    }
}

/// `None` if the file has no document.
pub(crate) fn with_first_document<T>(
    source: &Source,
    read: impl FnOnce(&Node<'_>) -> T,
) -> Result<Option<T>, BundleError> {
    let first = || Ok(Documents::new(&source.read()?, &AliasBudget::default())?.next_document()?.as_ref().map(read));
    first().map_err(|error: BundleError| error.in_file(&source.name))
}

/// Of two equal keys, the earlier stays first.
fn sort(entries: &mut [Entry<'_>]) {
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
}

/// Adds what `<<` brings in. A map's own keys win, then those of the earlier source.
fn merge<'a>(entries: &mut Vec<Entry<'a>>, merged: &[Node<'a>]) -> Result<(), BundleError> {
    if merged.is_empty() {
        return Ok(());
    }
    for node in merged {
        let sources = if let Content::List(sources) = &node.content { sources } else { std::slice::from_ref(node) };
        for source in sources {
            let Content::Map(more) = &source.content else {
                return Err(BundleError::at(node.line, "not valid YAML: << takes a map or a list of maps"));
            };
            entries.extend_from_slice(more);
        }
    }
    sort(entries);
    entries.dedup_by(|later, earlier| later.0 == earlier.0);
    Ok(())
}

fn check_depth(depth: usize, line: usize) -> Result<(), BundleError> {
    if depth > MAX_DEPTH {
        return Err(BundleError::at(line, format!("nested more than {MAX_DEPTH} levels deep; flatten it")));
    }
    Ok(())
}
