//! Where a value goes in a release, as its author has written that.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Carries a value of each object to its place in this release. See the manual's page on moves.
///
/// ```
/// use crd_bootstrap::Move;
///
/// let rename = Move::new("widgets.example.com", ".spec.tint").to(".spec.look.colour");
/// let retype = Move::new("widgets.example.com", ".spec.wait").value("string(self) + 's'");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Move {
    pub(crate) crd: String,
    pub(crate) from: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) to: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<String>,
}

impl Move {
    /// For the value at the path `from`, in the objects of `crd`. It needs a [`to`](Self::to), a
    /// [`value`](Self::value) or both.
    pub fn new(crd: impl Into<String>, from: impl Into<String>) -> Self {
        Self { crd: crd.into(), from: from.into(), to: None, value: None }
    }

    /// The path that it goes to. Without one, it changes its type in place.
    pub fn to(self, path: impl Into<String>) -> Self {
        Self { to: Some(path.into()), ..self }
    }

    /// A CEL expression for the new value. `self` is the old one, and `object` the whole object.
    pub fn value(self, expression: impl Into<String>) -> Self {
        Self { value: Some(expression.into()), ..self }
    }
}

/// "the move of .spec.tint to .spec.colour".
impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the move of {}", self.from)?;
        self.to.iter().filter(|to| **to != self.from).try_for_each(|to| write!(f, " to {to}"))
    }
}
