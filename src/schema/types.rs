//! The JSON types that a schema accepts.

use std::fmt;

use serde_json::Value;

use super::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Any,
    Object,
    Array,
    String,
    Boolean,
    Integer,
    Number,
    IntOrString,
}

impl Type {
    pub(super) fn of(node: Node<'_>) -> Self {
        if node.get("x-kubernetes-int-or-string") == true {
            Self::IntOrString
        } else {
            Self::named(node.get("type").as_str())
        }
    }

    pub(super) fn named(name: Option<&str>) -> Self {
        match name {
            Some("object") => Self::Object,
            Some("array") => Self::Array,
            Some("string") => Self::String,
            Some("boolean") => Self::Boolean,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number,
            _ => Self::Any,
        }
    }

    /// Whether every value of `other` is one of ours.
    pub(super) fn includes(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Any, _) | (Self::Number, Self::Integer) | (Self::IntOrString, Self::Integer | Self::String)
            )
    }

    /// Every type accepts null, because `nullable` is checked separately.
    pub(super) fn accepts(self, value: &Value) -> bool {
        self.includes(match value {
            Value::Null => return true,
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::Array,
            Value::String(_) => Self::String,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Number,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any type"),
            Self::IntOrString => f.write_str("int-or-string"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}
