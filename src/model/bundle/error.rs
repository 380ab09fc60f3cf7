//! Why a bundle could not be loaded, and where.

use std::fmt;

use crate::text::printable;

/// A manifest, name or version that cannot be used. It prints as `file:line: cause`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct BundleError {
    /// The file at fault, if there is one.
    pub file: Option<String>,
    /// The line in that file, counted from 1.
    pub line: Option<usize>,
    /// The cause, and what to do about it.
    pub message: String,
}

impl BundleError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { file: None, line: None, message: printable(&message.into()) }
    }

    pub(crate) fn at(line: usize, message: impl Into<String>) -> Self {
        Self::new(message).on_line(line)
    }

    pub(crate) fn on_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn in_file(self, file: &str) -> Self {
        Self { file: Some(printable(file)), ..self }
    }
}

impl fmt::Display for BundleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.message),
            (Some(file), None) => write!(f, "{file}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}
