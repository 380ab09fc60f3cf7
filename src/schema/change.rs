//! One difference between two schemas.

use serde_json::Value;

use super::{NumberFormat, Path, Segment, types::Type};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SchemaChange {
    pub path: Path,
    /// Follows a version's name: "drops .spec.tint".
    pub summary: String,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Loses(Loss),
    Rejects(Constraint),
    /// `old` is null if there was none.
    ChangesDefault {
        old: Value,
    },
    /// A new field has a default.
    AddsDefault,
    /// It may matter, but the stored objects cannot show whether it does.
    Unknown,
}

/// Which values would be lost.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Loss {
    /// Every value except the old default, because no user set that.
    Pruned {
        default: Option<Value>,
    },
    /// Maps with any key, directly or inside lists.
    Emptied,
    Null,
    NotOfType(Type),
}

/// What values must now satisfy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constraint {
    /// A JSON Schema with only the tightened keyword.
    Schema(Value),
    Required(String),
    Cel {
        rule: String,
        is_old_self_optional: bool,
    },
    /// List items must differ in these keys. With no keys, whole items must differ.
    UniqueBy(Vec<String>),
    NotNull,
    /// Whether it counts depends on the release of Kubernetes.
    Range(NumberFormat),
    EmbeddedResource,
    /// For a `scale` subresource.
    Replicas,
    Selector,
}

impl SchemaChange {
    pub fn is_loss(&self) -> bool {
        matches!(self.effect, Effect::Loses(_))
    }

    /// Whether values vanish from reads, unlike those that only have the wrong type.
    pub fn is_pruning(&self) -> bool {
        matches!(self.effect, Effect::Loses(Loss::Pruned { .. } | Loss::Emptied | Loss::Null))
    }

    /// Whether the new schema lacks the field altogether.
    pub fn drops_field(&self) -> bool {
        matches!(self.effect, Effect::Loses(Loss::Pruned { .. }))
    }

    pub fn only_drops_null(&self) -> bool {
        self.effect == Effect::Loses(Loss::Null)
    }

    pub fn is_cel(&self) -> bool {
        matches!(self.effect, Effect::Rejects(Constraint::Cel { .. }))
    }

    /// The field that it is about. For `required` that is the missing field, while `path` is its parent.
    pub fn field(&self) -> Path {
        match &self.effect {
            Effect::Rejects(Constraint::Required(name)) => self.path.join(Segment::Field(name.clone())),
            _ => self.path.clone(),
        }
    }
}
