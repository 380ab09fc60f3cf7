//! YAML and JSON text to trees that know their lines, and those to JSON.

pub(crate) mod outline;
pub(crate) mod scalars;
mod tokens;
pub(crate) mod tree;

use serde_json::Value;

pub(crate) use self::tree::{AliasBudget, Documents, Node};

/// A list of all documents, as kubectl reads them. `None` if `text` is not valid.
pub(crate) fn values(text: &str) -> Option<Value> {
    let (aliases, mut all) = (AliasBudget::default(), Vec::new());
    let mut documents = Documents::new(text, &aliases).ok()?;
    while let Some(document) = documents.next_document().ok()? {
        all.push(scalars::object_to_json(&document, &mut Vec::new()));
    }
    Some(all.into())
}

/// The texts between `---`, each after the number of lines before it. As for kubectl, a fault in one is none of its
/// neighbours'.
pub(crate) fn chunks(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_marker = |at: &usize| text[at + 3..].chars().next().is_none_or(char::is_whitespace);
    let ends = text.match_indices("\n---").map(|(at, _)| at + 1).filter(is_marker).chain([text.len()]);
    ends.scan((0, 0), |(start, offset), end| {
        let chunk = (*offset, &text[*start..end]);
        (*start, *offset) = (end, *offset + chunk.1.matches('\n').count());
        Some(chunk)
    })
}
