//! One thing that a rule found.

use std::fmt;

use serde::Serialize;

use super::{Rule, rule::Kind};
use crate::text::printable;

/// Whether a finding stops the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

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
    /// Whether it reports a validation that could not be evaluated on `objects`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_evaluated: bool,
    /// Whether it was accepted with `allow`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    /// From `doctor`: a shell command that mends it, where one is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether no object or client is known to be hit, so that people need not read it.
    #[serde(skip)]
    pub(crate) is_minor: bool,
}

impl Finding {
    pub(crate) fn new(rule: Rule, message: impl AsRef<str>) -> Self {
        let severity =
            if matches!(rule.kind(), Kind::Warning | Kind::Notice) { Severity::Warning } else { Severity::Error };
        let message = printable(message.as_ref());
        let (objects, object_count) = (Vec::new(), 0);
        Self {
            rule,
            severity,
            message,
            path: None,
            objects,
            object_count,
            not_evaluated: false,
            allowed: false,
            fix: None,
            is_minor: false,
        }
    }

    /// A warning, of a rule that refuses in other cases.
    pub(crate) fn warning(rule: Rule, message: impl AsRef<str>) -> Self {
        Self { severity: Severity::Warning, ..Self::new(rule, message) }
    }

    pub(crate) fn at(self, path: &str) -> Self {
        Self { path: Some(printable(path)), ..self }
    }

    pub(crate) fn with_severity(self, is_error: bool) -> Self {
        Self { severity: if is_error { Severity::Error } else { Severity::Warning }, ..self }
    }

    pub(crate) fn fixed_by(self, command: impl Into<Option<String>>) -> Self {
        Self { fix: command.into().as_deref().map(printable), ..self }
    }

    pub(crate) fn minor(self) -> Self {
        Self { is_minor: true, ..self }
    }

    /// Whether only `--all-findings` and JSON show it.
    #[cfg(feature = "cli")]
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
