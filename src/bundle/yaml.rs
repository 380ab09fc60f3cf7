//! YAML text to trees that keep each node's line and each scalar as it was written, within fixed limits.
//!
//! Whether `On` or `0644` is text depends on the schema around it, so typing waits for `scalars`.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::BundleError;

/// Real CRDs nest about 30 deep. JSON parsers stop at 128.
const MAX_DEPTH: usize = 100;
const MAX_NODES_IN_DOCUMENT: usize = 4_000_000;
/// The memory that a file's aliases may stand for, once expanded.
const MAX_ALIAS_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(super) struct Node<'a> {
    pub line: usize,
    pub content: Content<'a>,
}

#[derive(Clone, Debug)]
pub(super) enum Content<'a> {
    /// Unquoted: a number, boolean, null or text.
    Plain(Cow<'a, str>),
    Text(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    Map(Rc<[(Cow<'a, str>, Node<'a>)]>),
}

impl<'a> Node<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn entries(&self) -> &[(Cow<'a, str>, Node<'a>)] {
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
    const SCALAR: usize = 64;
    const COLLECTION: Self = Self { bytes: 512, depth: 1 };

    fn include(&mut self, child: Self) {
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// Reads one document at a time, so that a long stream never sits in memory as a tree.
pub(super) struct Documents<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node<'a>, Extent)>,
    nodes: usize,
    alias_bytes: usize,
}

impl<'a> Documents<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { parser: Parser::new_from_str(text), anchors: HashMap::new(), nodes: 0, alias_bytes: 0 }
    }

    pub fn next_document(&mut self) -> Result<Option<Node<'a>>, BundleError> {
        self.anchors.clear();
        self.nodes = 0;
        loop {
            match self.event()? {
                (Event::StreamEnd, _) => return Ok(None),
                (event, line) if event.is_node() => return Ok(Some(self.node(event, line, 0)?.0)),
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Result<(Event<'a>, usize), BundleError> {
        loop {
            match self.parser.next_event() {
                None => return Ok((Event::StreamEnd, 0)),
                Some(Err(error)) => {
                    return Err(BundleError::at(error.marker().line(), format!("not valid YAML: {}", error.info())));
                }
                Some(Ok((event @ (Event::StreamEnd | Event::SequenceEnd | Event::MappingEnd), span))) => {
                    return Ok((event, span.start.line()));
                }
                Some(Ok((event, span))) if event.is_node() => return Ok((event, span.start.line())),
                Some(Ok(_)) => {}
            }
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<(Node<'a>, Extent), BundleError> {
        self.nodes += 1;
        if self.nodes > MAX_NODES_IN_DOCUMENT {
            let message = format!("more than {MAX_NODES_IN_DOCUMENT} values in one document; split it with ---");
            return Err(BundleError::at(line, message));
        }
        check_depth(depth, line)?;
        let anchor = event.anchor_id();
        let (content, extent) = match event {
            Event::Alias(id) => return self.alias(id, line, depth),
            Event::Scalar(text, style, _, tag) => {
                let extent = Extent { bytes: Extent::SCALAR + text.len(), depth: 0 };
                let is_text = tag.map_or(style != ScalarStyle::Plain, |tag| {
                    !matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                (if is_text { Content::Text(text) } else { Content::Plain(text) }, extent)
            }
            Event::SequenceStart(..) => self.list(depth)?,
            Event::MappingStart(..) => self.map(depth)?,
            _ => return Err(BundleError::at(line, "not valid YAML: a value is missing")),
        };
        let node = Node { line, content };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        Ok((node, extent))
    }

    fn alias(&mut self, id: usize, line: usize, depth: usize) -> Result<(Node<'a>, Extent), BundleError> {
        let (node, extent) =
            self.anchors.get(&id).ok_or_else(|| BundleError::at(line, "this alias refers to a value that holds it"))?;
        check_depth(depth + extent.depth, line)?;
        self.alias_bytes += extent.bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            let message = format!("aliases expand to more than {} MiB; use fewer", MAX_ALIAS_BYTES >> 20);
            return Err(BundleError::at(line, message));
        }
        Ok((node.clone(), *extent))
    }

    fn list(&mut self, depth: usize) -> Result<(Content<'a>, Extent), BundleError> {
        let (mut items, mut extent) = (Vec::new(), Extent::COLLECTION);
        loop {
            let (event, line) = self.event()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok((Content::List(items.into()), extent));
            }
            let (item, size) = self.node(event, line, depth + 1)?;
            extent.include(size);
            items.push(item);
        }
    }

    fn map(&mut self, depth: usize) -> Result<(Content<'a>, Extent), BundleError> {
        let (mut entries, mut merged, mut extent) = (Vec::new(), Vec::new(), Extent::COLLECTION);
        loop {
            let (event, line) = self.event()?;
            if matches!(event, Event::MappingEnd) {
                break;
            }
            let (key, size) = self.node(event, line, depth + 1)?;
            extent.include(size);
            let (event, _) = self.event()?;
            // A value is found by its key's line.
            let (value, size) = self.node(event, line, depth + 1)?;
            extent.include(size);
            match key.content {
                Content::Plain(key) if key == "<<" => merged.push(value),
                Content::Plain(key) | Content::Text(key) => entries.push((key, value)),
                _ => return Err(BundleError::at(line, "not valid YAML for Kubernetes: a key must be text")),
            }
        }
        // A stable sort leaves the later of two equal keys second.
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        if let Some([(key, first), (_, second)]) = entries.array_windows().find(|[one, other]| one.0 == other.0) {
            let message = format!("duplicate key {key:?}, also on line {}; remove one", first.line);
            return Err(BundleError::at(second.line, message));
        }
        merge(&mut entries, &merged)?;
        Ok((Content::Map(entries.into()), extent))
    }
}

/// Adds what `<<` brings in. A map's own keys win, then those of the earlier source.
fn merge<'a>(entries: &mut Vec<(Cow<'a, str>, Node<'a>)>, merged: &[Node<'a>]) -> Result<(), BundleError> {
    if merged.is_empty() {
        return Ok(());
    }
    let mut present: HashSet<Cow<'a, str>> = entries.iter().map(|(key, _)| key.clone()).collect();
    for node in merged {
        let sources = if let Content::List(sources) = &node.content { sources } else { std::slice::from_ref(node) };
        for source in sources {
            if !matches!(source.content, Content::Map(_)) {
                return Err(BundleError::at(node.line, "not valid YAML: << takes a map or a list of maps"));
            }
            entries.extend(source.entries().iter().filter(|(key, _)| present.insert(key.clone())).cloned());
        }
    }
    Ok(())
}

fn check_depth(depth: usize, line: usize) -> Result<(), BundleError> {
    if depth > MAX_DEPTH {
        return Err(BundleError::at(line, format!("nested more than {MAX_DEPTH} levels deep; flatten it")));
    }
    Ok(())
}
