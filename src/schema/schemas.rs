//! The two whole schemas of a comparison, for questions that a single change cannot answer.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use super::{Node, Path, Segment, Side, defaulted, successor::Leads, types::Type};
use crate::model::Version;

pub(crate) struct Schemas {
    pub(super) old: Arc<Value>,
    pub(super) new: Arc<Value>,
    pub(super) prunes: [bool; 2],
    /// The `apiVersion` of the new schema.
    pub(super) api_version: String,
    /// Every version of both definitions.
    pub(super) versions: Vec<Version>,
    pub(super) leads: OnceLock<Leads>,
    /// The release of Kubernetes that judges values, if that is known.
    pub(super) minor: Option<u32>,
}

impl Schemas {
    pub fn of(old: Side<'_>, new: Side<'_>) -> Self {
        let prunes = [old, new].map(|side| !side.0.preserves_unknown_fields());
        let api_version = format!("{}/{}", new.0.group(), new.1);
        let versions = old.0.versions.iter().chain(&new.0.versions).cloned().collect();
        Self {
            old: old.schema(),
            new: new.schema(),
            prunes,
            api_version,
            versions,
            leads: OnceLock::new(),
            minor: None,
        }
    }

    pub fn on_release(self, minor: Option<u32>) -> Self {
        Self { minor, ..self }
    }

    pub(super) fn roots(&self) -> [Node<'_>; 2] {
        [Node::root(&self.old, self.prunes[0]), Node::root(&self.new, self.prunes[1])]
    }

    pub(super) fn new_node(&self, path: &Path) -> Option<Node<'_>> {
        self.roots()[1].at(path)
    }

    /// `object` as the new schema's validation meets it: pruned, then defaulted.
    pub(super) fn read(&self, object: &Value) -> Value {
        let mut object = pruned(object, self.roots()[1]);
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        if let Some(api_version) = object.get_mut("apiVersion") {
            *api_version = self.api_version.as_str().into();
        }
        defaulted(object, &self.new)
    }

    /// Whether a value can be stored at `path` today.
    pub fn had(&self, path: &Path) -> bool {
        self.roots()[0].at(path).is_some()
    }

    pub fn was_required(&self, path: &Path) -> bool {
        let Some((parent, name)) = path.split_field() else { return false };
        let required = self.roots()[0].at(&parent).and_then(|parent| parent.get("required").as_array());
        required.is_some_and(|names| names.iter().any(|it| it == name))
    }

    /// Whether `rule`, which is at `path`, names a field that cannot be stored today.
    pub fn reads_new_field(&self, path: &Path, rule: &str) -> bool {
        let ([old, new], mut added) = (self.roots().map(|root| root.at(path)), Vec::new());
        new.into_iter().for_each(|new| find_added(path, old, new, &mut added));
        let words: Vec<&str> = rule.split(|it: char| !it.is_alphanumeric()).collect();
        added.iter().filter_map(Path::split_field).any(|(_, name)| words.contains(&name))
    }

    /// Whether a value of the new type can be stored at `path` today.
    pub fn took_new_type(&self, path: &Path) -> bool {
        let [old, new] = self.roots().map(|root| root.at(path).map(Type::of));
        old.zip(new).is_some_and(|(old, new)| old.includes(new))
    }
}

pub(super) fn pruned(value: &Value, node: Node<'_>) -> Value {
    match value {
        _ if node.takes_anything() => value.clone(),
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(name, value)| {
                let field = node.field(name).filter(|field| !value.is_null() || field.keeps_null())?;
                Some((name.clone(), pruned(value, field)))
            });
            kept.collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.iter().map(|item| pruned(item, node.items())).collect(),
        scalar => scalar.clone(),
    }
}

/// The declared fields that `new` keeps and `old` does not.
pub(super) fn find_added(path: &Path, old: Option<Node<'_>>, new: Node<'_>, added: &mut Vec<Path>) {
    for name in new.get("properties").as_object().into_iter().flat_map(Map::keys) {
        let (path, old) = (path.join(Segment::Field(name.clone())), old.and_then(|old| old.field(name)));
        let Some(new) = new.field(name) else { continue };
        if old.is_none() {
            added.push(path.clone());
        }
        find_added(&path, old, new, added);
    }
    if new.get("type") == "array" {
        find_added(&path.join(Segment::Items), old.map(|old| old.items()), new.items(), added);
    }
}
