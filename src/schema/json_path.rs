//! Follows the JSONPath of a printer column, a subresource or a selectable field through a schema.

use serde_json::Value;

use super::{Node, OBJECT_META};

/// Whether the server prunes what `path` points at. False for whatever is not understood.
pub(crate) fn points_at_nothing(schema: &Value, path: &str) -> bool {
    let (mut node, mut rest, mut names) = (Node::root(schema, true), path, Vec::new());
    while schema.is_object() {
        if let Some((name, after)) = field(rest) {
            let is_unknown_metadata = names == ["metadata"] && !OBJECT_META.contains(&name.as_str());
            let Some(child) = node.field(&name).filter(|_| !is_unknown_metadata) else { return true };
            (node, rest) = (child, after);
            names.push(name);
        } else if let Some(after) = subscript(rest).filter(|_| node.get("type") == "array") {
            (node, rest) = (node.items(), after);
        } else {
            break;
        }
    }
    false
}

/// The name in a leading `.name`, and what follows it.
fn field(path: &str) -> Option<(String, &str)> {
    let path = path.strip_prefix('.')?;
    let ends = |&(at, it): &(usize, char)| it == '[' || it == '.' && !path[..at].ends_with('\\');
    let (name, rest) = path.split_at(path.char_indices().find(ends).map_or(path.len(), |(at, _)| at));
    let name = name.replace("\\.", ".");
    let is_plain = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-_./".contains(it));
    is_plain.then_some((name, rest))
}

/// What follows a leading index or filter.
fn subscript(path: &str) -> Option<&str> {
    let end = if path.starts_with("[?(") { ")]" } else { "]" };
    Some(path.strip_prefix('[')?.split_once(end)?.1)
}
