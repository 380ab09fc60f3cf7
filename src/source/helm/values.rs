//! A chart's values: the user's files as one map, and the switches for CRDs among them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{
    model::BundleError,
    source::{
        file::Source,
        folder::Folder,
        yaml::{AliasBudget, Documents, scalars},
    },
};

/// Helm never sees the paths: it would split one at a comma, and download one that looks like a URL.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Value, BundleError> {
    let mut values = json!({});
    for path in paths {
        if path.to_string_lossy().contains("://") && !path.exists() {
            return Err(BundleError::new("values are not downloaded; save them in a file, and give that"));
        }
        let source = Source::named_outright(path)?;
        if source.size() == 0 && !path.is_file() {
            let message = "no values came from this pipe, which can be read only once; give a file";
            return Err(BundleError::new(message).in_file(&source.name));
        }
        add_file(&mut values, &source).map_err(|error| error.in_file(&source.name))?;
    }
    Ok(values)
}

fn add_file(values: &mut Value, source: &Source) -> Result<(), BundleError> {
    let (text, aliases) = (source.read()?, AliasBudget::default());
    let mut documents = Documents::new(&text, &aliases)?;
    while let Some(document) = documents.next_document()? {
        match scalars::object_to_json(&document, &mut Vec::new()) {
            Value::Null => {}
            map @ Value::Object(_) => merge(values, map),
            _ => return Err(BundleError::at(document.line, "expected a map of the chart's values")),
        }
    }
    Ok(())
}

/// As Helm merges files. Unlike in a merge patch, a null stays: it deletes the chart's default.
fn merge(values: &mut Value, later: Value) {
    match (values, later) {
        (Value::Object(values), Value::Object(later)) => {
            later.into_iter().for_each(|(key, value)| merge(values.entry(key).or_insert(Value::Null), value));
        }
        (values, later) => *values = later,
    }
}

/// The settings that seem to turn CRDs on, such as `crds.enabled: true`.
pub(super) fn switches(chart: &Folder, given: &Value) -> Vec<String> {
    let mut values = json!({});
    // Helm has read this file, and a fault that only we see costs no more than a hint.
    let _ = chart.files.get(Path::new("values.yaml")).map(|defaults| add_file(&mut values, defaults));
    merge(&mut values, given.clone());
    switches_below(&[], &values)
}

fn switches_below(path: &[&str], value: &Value) -> Vec<String> {
    let (name, key) = (path.join("."), path.last().map(|key| key.to_lowercase()).unwrap_or_default());
    let says = |words: &[&str]| words.iter().any(|word| key.contains(word));
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, it)| switches_below(&[path, &[key]].concat(), it)).collect(),
        _ if !name.to_lowercase().contains("crd") => Vec::new(),
        Value::Bool(true) if says(&["skip", "disable"]) => vec![format!("{name}: false")],
        Value::Bool(false) if says(&["skip", "disable"]) => Vec::new(),
        Value::Bool(false) if key.starts_with("crd") || says(&["enable", "install", "create", "include", "deploy"]) => {
            vec![format!("{name}: true")]
        }
        _ => Vec::new(),
    }
}
