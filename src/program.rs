//! What the user types to start this program, for the commands that messages suggest.

use std::{fmt, sync::OnceLock};

pub(crate) const OWN_NAME: &str = "crd-bootstrap";

/// `crd-bootstrap`, unless the command line has said otherwise.
pub(crate) static PROGRAM: Program = Program(OnceLock::new());

pub(crate) struct Program(OnceLock<String>);

impl Program {
    /// Only the first call counts.
    pub fn set(&self, words: &str) {
        self.0.get_or_init(|| words.to_owned());
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.get().map_or(OWN_NAME, String::as_str))
    }
}
