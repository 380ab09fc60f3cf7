//! Finds the patches that a kustomization would apply to CRDs. Without them a CRD is not what its project ships.

#[cfg(feature = "cli")]
mod build;

use std::path::{Component, Path, PathBuf};

use regex::Regex;

#[cfg(feature = "cli")]
pub(super) use self::build::build;
use super::{into_apply, yaml::Node};
use crate::{
    model::{BundleError, is_dns_subdomain},
    text::quote,
};

const CRD_KIND: &str = "CustomResourceDefinition";

/// One entry of a kustomization.
pub(super) struct Patch {
    subject: Subject,
    kustomization: String,
    line: usize,
}

enum Subject {
    AnyCrd,
    /// Whatever has this name.
    Name(String),
    /// Whatever this file says.
    File(PathBuf),
}

pub(super) fn is_kustomization(kind: Option<&str>, file: &str) -> bool {
    let is_named_so = Path::new(file).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"));
    kind.map_or(is_named_so, |kind| kind == "Kustomization" || is_named_so && kind == "Component")
}

/// Whether it changes nothing, and brings in nothing from outside its folder.
pub(super) fn only_lists_files(kustomization: &Node<'_>) -> bool {
    let is_inside = |path: &str| !path.contains("..") && !path.contains(':') && !path.starts_with('/');
    kustomization.entries().iter().all(|(key, value)| match &**key {
        "apiVersion" | "kind" | "metadata" => true,
        "resources" => value.items().iter().all(|it| it.text().is_some_and(is_inside)),
        _ => value.text().is_none() && value.items().is_empty() && value.entries().is_empty(),
    })
}

pub(super) fn patches(kustomization: &Node<'_>, file: &str) -> Vec<Patch> {
    let folder = Path::new(file).parent().unwrap_or(Path::new(""));
    entries(kustomization)
        .filter_map(|it| Some(Patch { subject: subject(it, folder)?, kustomization: file.to_owned(), line: it.line }))
        .collect()
}

pub(super) fn entries<'n, 'a>(kustomization: &'n Node<'a>) -> impl Iterator<Item = &'n Node<'a>> {
    let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"].map(|key| kustomization.get(key));
    lists.into_iter().flatten().flat_map(Node::items).chain(Some(kustomization).filter(|it| is_transformer(it)))
}

/// A file's path, or the patch itself.
pub(super) fn text_of<'n>(entry: &'n Node<'_>) -> Option<&'n str> {
    entry.get("path").or(entry.get("patch")).unwrap_or(entry).text()
}

/// A patch in a document of its own, which `transformers` names.
pub(super) fn is_transformer(document: &Node<'_>) -> bool {
    let kind = document.get("kind").and_then(Node::text);
    matches!(kind, Some("PatchTransformer" | "PatchJson6902Transformer"))
}

fn subject(entry: &Node<'_>, folder: &Path) -> Option<Subject> {
    if let Some(target) = entry.get("target").filter(|target| !target.is_null()) {
        let [kind, group, name] = ["kind", "group", "name"].map(|key| target.get(key).and_then(Node::text));
        return match (kind, name) {
            _ if group.is_some_and(|group| !selects(group, "apiextensions.k8s.io")) => None,
            (Some(kind), _) => selects(kind, CRD_KIND).then_some(Subject::AnyCrd),
            (None, Some(name)) if is_dns_subdomain(name) => Some(Subject::Name(name.to_owned())),
            (None, _) => Some(Subject::AnyCrd),
        };
    }
    let text = text_of(entry)?;
    let is_inline = text.contains('\n') || text.starts_with('{');
    if is_inline {
        text.contains(CRD_KIND).then_some(Subject::AnyCrd)
    } else if [".yaml", ".yml", ".json"].iter().any(|it| text.ends_with(it)) {
        Some(Subject::File(plain(&folder.join(text))))
    } else {
        // Such a file is not read, so it may patch anything.
        Some(Subject::AnyCrd)
    }
}

/// A target's fields are regular expressions.
pub(super) fn selects(pattern: &str, text: &str) -> bool {
    // Most are plain names, and each is tried on every CRD.
    if pattern.chars().all(char::is_alphanumeric) {
        return pattern == text;
    }
    Regex::new(&format!("^(?:{pattern})$")).map_or(true, |it| it.is_match(text))
}

impl Patch {
    /// `fragments` are the files that hold part of a CRD.
    pub fn check(&self, is_crd: impl Fn(&str) -> bool, fragments: &[&str]) -> Result<(), BundleError> {
        let is_for_crd = match &self.subject {
            Subject::AnyCrd => true,
            Subject::Name(name) => is_crd(name),
            Subject::File(path) => fragments.iter().any(|file| plain(Path::new(file)) == *path),
        };
        if !is_for_crd {
            return Ok(());
        }
        let folder =
            Path::new(&self.kustomization).parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        let message = format!(
            "this patch changes a CRD, which may otherwise lack its conversion webhook and lose values. Only the command \
             builds a kustomization, and only one at the top of its folder. Give it that folder, or run: kustomize \
             build {} {}",
            quote(&folder.to_string_lossy()),
            into_apply()
        );
        Err(BundleError::at(self.line, message).in_file(&self.kustomization))
    }
}

/// Without `.` and `..`.
pub(super) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components().filter(|it| *it != Component::CurDir) {
        if component == Component::ParentDir && plain.file_name().is_some() {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
