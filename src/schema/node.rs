//! One place in a schema, seen as the API server's pruning sees it.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::{Path, Segment, defaulted};

/// The fields that every resource has, declared or not.
static RESOURCE_FIELDS: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let metadata = json!({"type": "object", "properties": {"name": text, "generateName": text}});
    json!({"apiVersion": text, "kind": text, "metadata": metadata})
});

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    /// Null where no schema applies.
    pub schema: &'a Value,
    keeps: Keeps,
    pub is_resource: bool,
}

/// Which undeclared fields survive.
#[derive(Clone, Copy, PartialEq)]
enum Keeps {
    None,
    /// `x-kubernetes-preserve-unknown-fields`: pruning starts again inside declared fields.
    Here,
    Everywhere,
}

impl<'a> Node<'a> {
    /// Takes any value. Compared with it, every constraint of another schema shows as a change.
    pub const ANYTHING: Self = Self { schema: &Value::Null, keeps: Keeps::Everywhere, is_resource: true };

    pub fn root(schema: &'a Value, prunes: bool) -> Self {
        Self { is_resource: true, ..Self::new(schema, if prunes { Keeps::None } else { Keeps::Everywhere }) }
    }

    fn new(schema: &'a Value, inherited: Keeps) -> Self {
        let preserves = schema["x-kubernetes-preserve-unknown-fields"] == true;
        Self {
            // `additionalProperties: true` is no schema either.
            schema: if schema.is_object() { schema } else { &Value::Null },
            keeps: if preserves && inherited == Keeps::None { Keeps::Here } else { inherited },
            is_resource: schema["x-kubernetes-embedded-resource"] == true,
        }
    }

    /// A keyword's value, or null.
    pub(super) fn get(&self, keyword: &str) -> &'a Value {
        &self.schema[keyword]
    }

    pub(super) fn keywords(&self) -> impl Iterator<Item = &'a str> {
        self.schema.as_object().into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// The default as a read shows it: with the defaults inside it filled in.
    pub(super) fn default_value(&self) -> Option<Value> {
        Some(defaulted(self.schema.get("default")?.clone(), self.schema))
    }

    pub(super) fn has_schema(&self) -> bool {
        !self.schema.is_null()
    }

    /// Whether anything at all is kept and valid here.
    pub(super) fn takes_anything(&self) -> bool {
        !self.has_schema() && self.keeps != Keeps::None
    }

    /// Whether a null here survives.
    pub(super) fn keeps_null(&self) -> bool {
        !self.has_schema()
            || self.get("nullable") == true
            || self.keeps == Keeps::Everywhere && self.get("type").is_null()
    }

    pub(super) fn field_names(&self) -> impl Iterator<Item = &'a String> {
        let implicit = self.is_resource.then(|| RESOURCE_FIELDS.as_object()).flatten();
        self.get("properties").as_object().into_iter().chain(implicit).flat_map(Map::keys)
    }

    /// `None` if the field is pruned.
    pub(super) fn field(&self, name: &str) -> Option<Self> {
        let declared = self.get("properties").get(name);
        match RESOURCE_FIELDS.get(name).filter(|_| self.is_resource) {
            Some(implicit) => Some(Self::new(declared.unwrap_or(implicit), Keeps::Everywhere)),
            None => declared.map(|schema| self.child(schema)).or_else(|| self.other_keys()),
        }
    }

    /// `None` if undeclared keys are pruned.
    pub(super) fn other_keys(&self) -> Option<Self> {
        match self.get("additionalProperties") {
            Value::Null => (self.keeps != Keeps::None).then(|| Self::new(&Value::Null, Keeps::Everywhere)),
            schema => Some(self.child(schema)),
        }
    }

    /// A list that preserves unknown fields passes that on to its items.
    pub(super) fn items(&self) -> Self {
        Self::new(self.get("items"), self.keeps)
    }

    /// `None` if what is there is pruned.
    pub(super) fn at(self, path: &Path) -> Option<Self> {
        path.segments().iter().try_fold(self, |node, segment| match segment {
            Segment::Field(name) => node.field(name),
            Segment::OtherKeys { .. } => node.other_keys(),
            Segment::Items => Some(node.items()),
        })
    }

    fn child(&self, schema: &'a Value) -> Self {
        Self::new(schema, if self.keeps == Keeps::Everywhere { Keeps::Everywhere } else { Keeps::None })
    }
}
