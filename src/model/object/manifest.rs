//! The manifests of objects that a user keeps in files, as `--objects` names them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::Serialize;
use serde_json::Value;

/// By CRD.
#[derive(Debug, Default)]
pub(crate) struct ObjectManifests(pub BTreeMap<String, OfKind>);

#[derive(Debug, Default)]
pub(crate) struct OfKind {
    pub manifests: Vec<ObjectManifest>,
    pub skipped: Vec<Skipped>,
}

/// Kept as text: as values it would take many times its size.
#[derive(Debug)]
pub(crate) struct ObjectManifest {
    pub file: Arc<str>,
    pub json: Box<str>,
    /// The line of each value, parents first and keys in order.
    pub lines: Box<[u32]>,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct FileLine {
    /// The path as it was given, or `standard input`.
    pub file: String,
    /// From 1.
    pub line: usize,
}

/// Something in a file that is no whole object yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Skipped {
    #[serde(flatten)]
    pub at: FileLine,
    pub reason: Unfinished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unfinished {
    Template,
    Patch,
}

impl ObjectManifest {
    pub fn to_value(&self) -> Value {
        // The loader's limit on depth is below the parser's.
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// That of the deepest value on the way of `keys` that exists. `value` is this manifest's.
    pub fn line_of(&self, mut value: &Value, keys: &[String]) -> FileLine {
        let mut index = 0;
        for key in keys {
            let position = match value {
                Value::Object(fields) => fields.keys().position(|it| it == key),
                _ => key.parse().ok(),
            };
            let Some((position, child)) = position.and_then(|it| Some((it, children(value).nth(it)?))) else { break };
            index += 1 + children(value).take(position).map(size).sum::<usize>();
            value = child;
        }
        FileLine { file: self.file.to_string(), line: self.lines.get(index).map_or(0, |line| *line as usize) }
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|fields| fields.values()).chain(value.as_array().into_iter().flatten())
}

fn size(value: &Value) -> usize {
    1 + children(value).map(size).sum::<usize>()
}

impl fmt::Display for FileLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
