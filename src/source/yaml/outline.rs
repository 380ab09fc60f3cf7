//! Where each key, value and comment of a text is, in bytes.

use std::ops::Range;

use super::tokens::{Kind, Token, Tokens};

pub(crate) struct Outline {
    /// From its first character to its last, without its tag or anchor.
    pub bytes: Range<usize>,
    pub entries: Vec<Entry>,
    pub items: Vec<Outline>,
    /// Whether it is in brackets of its own.
    pub is_flow: bool,
    /// Whether it is or holds an anchor or an alias.
    pub has_anchor: bool,
}

pub(crate) struct Entry {
    pub name: String,
    pub key: Range<usize>,
    pub after_colon: usize,
    /// Where whatever is before it ends.
    pub floor: usize,
    /// Whether its map is in brackets.
    pub is_in_flow: bool,
    pub value: Outline,
}

impl Outline {
    /// A list of the documents. `text` must have passed the loader, which limits its depth.
    pub fn of(text: &str) -> Option<Self> {
        let mut reader = Reader { text, tokens: Tokens::new(text).ok()?, end: 0 };
        let mut all = Self::leaf(0..text.len(), false);
        while let Some(token) = Some(reader.next()?).filter(|it| !matches!(it.kind, Kind::End)) {
            all.items.push(reader.node(token)?);
        }
        all.has_anchor = all.items.iter().any(|it| it.has_anchor);
        Some(all)
    }

    fn leaf(bytes: Range<usize>, has_anchor: bool) -> Self {
        Self { bytes, entries: Vec::new(), items: Vec::new(), is_flow: false, has_anchor }
    }

    pub fn is_scalar(&self) -> bool {
        !self.is_flow && self.entries.is_empty() && self.items.is_empty()
    }

    /// Of two with one name, the later counts.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.entries.iter().rposition(|it| it.name == name)
    }

    /// `None` also for what an alias or a merge brings in.
    pub fn at(&self, keys: &[String]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| match node.position(key) {
            Some(index) => Some(&node.entries[index].value),
            None => node.items.get(key.parse::<usize>().ok()?),
        })
    }

    /// `None` also for an item of a list.
    pub fn entry(&self, keys: &[String]) -> Option<&Entry> {
        let (name, parent) = keys.split_last()?;
        let map = self.at(parent)?;
        map.entries.get(map.position(name)?)
    }

    /// Each from its `#` to the end of its line, in order.
    pub fn comments(&self, text: &str) -> Vec<Range<usize>> {
        let mut scalars = Vec::new();
        self.scalars(&mut scalars);
        let mut comments: Vec<Range<usize>> = Vec::new();
        for (at, _) in text.match_indices('#') {
            let scalar = scalars.get(scalars.partition_point(|it| it.end <= at));
            let is_taken = scalar.into_iter().chain(comments.last()).any(|it| it.contains(&at));
            if !is_taken && text[..at].chars().next_back().is_none_or(char::is_whitespace) {
                comments.push(at..at + text[at..].find(['\r', '\n']).unwrap_or(text.len() - at));
            }
        }
        comments
    }

    fn scalars(&self, found: &mut Vec<Range<usize>>) {
        found.extend(self.is_scalar().then(|| self.bytes.clone()));
        self.items.iter().for_each(|item| item.scalars(found));
        for entry in &self.entries {
            found.push(entry.key.clone());
            entry.value.scalars(found);
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    tokens: Tokens<'a>,
    /// Of the last character that was no comment or white space.
    end: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<Token<'a>> {
        self.tokens.next().ok()
    }

    fn node(&mut self, token: Token<'a>) -> Option<Outline> {
        let (start, has_anchor) = (token.bytes.start, token.anchor.is_some() || matches!(token.kind, Kind::Alias(_)));
        let mut node = Outline::leaf(start..start, has_anchor);
        if !matches!(token.kind, Kind::List | Kind::Map) {
            // A block scalar's span takes in the blank lines after it, and an absent value's is another token's.
            let written = self.text.get(token.bytes)?.trim_end_matches([' ', '\t', '\r', '\n']);
            let is_absent =
                matches!(&token.kind, Kind::Plain(text) if text.is_empty() || text == "~" && written != "~");
            node.bytes =
                if is_absent || written.is_empty() { self.end..self.end } else { start..start + written.len() };
            self.end = node.bytes.end;
            return Some(node);
        }
        node.is_flow = self.text.get(token.bytes.clone())?.starts_with(['{', '[']);
        self.end = if node.is_flow { start + 1 } else { self.end };
        loop {
            let (floor, child) = (self.end, self.next()?);
            match (&child.kind, &token.kind) {
                (Kind::End, _) => {
                    self.end = if node.is_flow { child.bytes.start + 1 } else { self.end };
                    break;
                }
                (_, Kind::List) => node.items.push(self.node(child)?),
                (key, _) => {
                    let name =
                        if let Kind::Plain(name) | Kind::Text(name) = key { name.to_string() } else { String::new() };
                    let key = self.node(child)?;
                    let colon = self.text[self.end..].trim_start().strip_prefix(':');
                    self.end = colon.map_or(self.end, |rest| self.text.len() - rest.len());
                    let (after_colon, value) = (self.end, self.next()?);
                    node.has_anchor |= key.has_anchor;
                    let value = self.node(value)?;
                    node.entries.push(Entry {
                        name,
                        key: key.bytes,
                        after_colon,
                        floor,
                        is_in_flow: node.is_flow,
                        value,
                    });
                }
            }
        }
        node.has_anchor |= node.entries.iter().map(|it| &it.value).chain(&node.items).any(|it| it.has_anchor);
        let first_key = node.entries.first().filter(|_| !node.is_flow).map(|it| it.key.start);
        node.bytes = first_key.unwrap_or(start).min(self.end)..self.end;
        Some(node)
    }
}
