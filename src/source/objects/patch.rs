//! What an entry of a kustomization would set in an object.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    model::pointer,
    source::{
        file::Source,
        kustomize,
        yaml::{self, Node},
    },
};

pub(in crate::source) struct Patch {
    /// The API version to which its `target` is limited.
    pub version: Option<String>,
    body: Body,
}

enum Body {
    Inline(String),
    File(PathBuf),
    /// A replacement's, such as `spec.rows.[name=a].tint`.
    FieldPaths(Vec<String>),
}

impl Patch {
    pub(super) fn of(entry: &Node<'_>, kustomization: &str) -> Self {
        let text = kustomize::text_of(entry).or_else(|| entry.get("jsonOp")?.text()).unwrap_or_default();
        let body = match text.contains('\n') || text.starts_with(['{', '[']) {
            true => Body::Inline(text.to_owned()),
            false => Body::File(Path::new(kustomization).with_file_name("").join(text)),
        };
        Self { version: entry.get("target").and_then(|it| it.get("version")?.text()).map(str::to_owned), body }
    }

    pub(super) fn of_replacement(target: &Node<'_>) -> Self {
        let paths = target.get("fieldPaths").into_iter().flat_map(Node::items).filter_map(Node::text);
        let version = target.get("select").and_then(|it| it.get("version")?.text()).map(str::to_owned);
        Self { version, body: Body::FieldPaths(paths.map(str::to_owned).collect()) }
    }

    /// Parts of objects: one for each document, and for each path of a JSON patch. `None` if it cannot be read.
    pub fn fragments(&self) -> Option<Vec<Value>> {
        let documents = match &self.body {
            Body::FieldPaths(paths) => return paths.iter().map(|it| nested(&as_pointer(it)?, Value::Null)).collect(),
            Body::Inline(text) => yaml::values(text)?,
            Body::File(path) => {
                yaml::values(&Source::file(Some(path).filter(|it| it.is_file())?.clone()).read().ok()?)?
            }
        };
        let mut fragments = Vec::new();
        for document in documents.as_array()?.iter().filter(|it| !it.is_null()) {
            let Some(operations) = document.as_array() else {
                let mut fields = document.as_object()?.clone();
                // A file's own is converted with that file.
                fields.retain(|key, _| key != "apiVersion" || matches!(self.body, Body::Inline(_)));
                fragments.push(fields.into());
                continue;
            };
            for operation in operations {
                fragments.push(nested(operation["path"].as_str()?, operation["value"].clone())?);
                fragments.extend(operation["from"].as_str().and_then(|path| nested(path, Value::Null)));
            }
        }
        Some(fragments)
    }
}

/// Any item of a list stands as its first.
fn as_pointer(field_path: &str) -> Option<String> {
    let parts = Regex::new(r"\[[^\]]*\]|(?:\\\.|[^.])+").ok()?;
    let key = |part: &str| match part == "*" || part.starts_with('[') && part.contains('=') {
        true => "0".to_owned(),
        false => part.trim_matches(['[', ']']).replace("\\.", "."),
    };
    Some(pointer(&parts.find_iter(field_path).map(|it| key(it.as_str())).collect::<Vec<_>>()).to_string())
}

fn nested(pointer: &str, value: Value) -> Option<Value> {
    let tokens: Vec<_> = jsonptr::Pointer::parse(pointer).ok()?.tokens().collect();
    let wrap = |inside, token: &jsonptr::Token<'_>| match token.to_index() {
        Ok(_) => json!([inside]),
        Err(_) => json!({token.decoded(): inside}),
    };
    Some(tokens.iter().rfold(value, wrap)).filter(Value::is_object)
}
