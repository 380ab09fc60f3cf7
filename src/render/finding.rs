//! A finding in words.

use std::{fmt, sync::Arc};

use serde::Serialize;

use crate::{
    model::{FileLine, Rule},
    rules::Severity,
};

/// One thing that a rule found. It never holds a value from a user's object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// After `allow` and `strict` have had their say.
    pub severity: Severity,
    /// What is wrong, what it would cost, and what to do.
    pub message: String,
    /// The field concerned, such as `.spec.ports[*].name`, if there is one. `.` is the whole object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The first few objects concerned, as `namespace/name`.
    pub objects: Vec<String>,
    /// How many objects are concerned.
    pub object_count: usize,
    /// Every place in the user's files that it is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileLine>,
    /// Whether it reports a validation that could not be evaluated on `objects`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_evaluated: bool,
    /// Whether it was accepted with `allow`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    /// A shell command that mends it, where one is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether no object or client is known to be hit, so that people need not read it.
    #[serde(skip)]
    pub(crate) is_minor: bool,
    /// What people are shown in its place, if many CRDs have it.
    #[serde(skip)]
    pub(crate) shared: Option<Arc<Finding>>,
}

impl Finding {
    /// Whether only `--all-findings` and JSON show it.
    pub(crate) fn is_folded(&self) -> bool {
        self.is_minor && !self.is_error()
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}: {}", self.rule, if self.allowed { " (allowed)" } else { "" }, self.message)
    }
}
