//! The formats that limit a number, which the API server enforces from Kubernetes 1.36.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Node, Path, Segment};
use crate::model::Version;

/// Few schemas have such a bound, and this spares parsing the others.
static LARGE_BOUND: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(maximum|minimum|multipleOf)":-?([0-9]{10}|[0-9.]+e)"#).ok());

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NumberFormat {
    Int32,
    Float,
}

/// A bound that the field's own format cannot hold. The server then rejects every value there.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnfitBound {
    pub path: Path,
    pub keyword: &'static str,
    pub format: NumberFormat,
}

impl NumberFormat {
    /// The minor version.
    pub const ENFORCED_FROM: u32 = 36;

    /// With any other type, the server ignores the format.
    pub(super) fn of(node: Node<'_>) -> Option<Self> {
        match (node.get("type").as_str()?, node.get("format").as_str()?) {
            ("integer", "int32") => Some(Self::Int32),
            ("number", "float") => Some(Self::Float),
            _ => None,
        }
    }

    pub(super) fn excludes(self, value: &Value) -> bool {
        value.as_f64().is_some_and(|number| match self {
            Self::Int32 => number < i32::MIN.into() || number > i32::MAX.into(),
            Self::Float => (number as f32).is_infinite(),
        })
    }

    pub fn wider(self) -> &'static str {
        if self == Self::Int32 { "int64" } else { "double" }
    }
}

impl fmt::Display for NumberFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Int32 { "int32" } else { "float" })
    }
}

pub(crate) fn unfit_bounds(version: &Version) -> Vec<UnfitBound> {
    let mut found = Vec::new();
    if version.schema.as_ref().is_some_and(|it| LARGE_BOUND.as_ref().is_none_or(|large| large.is_match(it.text()))) {
        search(Path::default(), Node::root(&version.shared_schema(), true), &mut found);
    }
    found
}

fn search(path: Path, node: Node<'_>, found: &mut Vec<UnfitBound>) {
    let declared = || node.field_names().cloned();
    let fields = declared().filter_map(|name| Some((node.field(&name)?, Segment::Field(name))));
    let others = node.other_keys().map(|it| (it, Segment::OtherKeys { declared: declared().collect() }));
    for (child, segment) in fields.chain(others).chain([(node.items(), Segment::Items)]).filter(|it| it.0.has_schema())
    {
        search(path.join(segment), child, found);
    }
    let Some(format) = NumberFormat::of(node) else { return };
    let keyword = ["maximum", "minimum", "multipleOf"].into_iter().find(|it| format.excludes(node.get(it)));
    found.extend(keyword.map(|keyword| UnfitBound { path, keyword, format }));
}
