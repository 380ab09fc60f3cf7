//! What the stored objects ask of an update, once they have been inspected.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    model::{ApiVersion, Object},
    schema::Path,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub may_exist: bool,
    /// Whether a migration that keeps the definition has nothing to do for them.
    pub is_needless: bool,
    /// Whether one has a value that a move carries.
    pub has_moves: bool,
    /// Whether a conversion webhook must be tried first.
    pub needs_probe: bool,
    /// Whether an object written after the check could be hurt.
    pub needs_watch: bool,
    /// Whether an object has a value that would be lost.
    pub has_losses: bool,
    /// Whether a loss is accepted, so that a value written late must be saved and cannot refuse the update.
    pub accepts_losses: bool,
    /// Whether objects are compared before and after the write.
    pub needs_comparison: bool,
    pub doubts: Doubts,
    /// The defaults to store in objects first.
    pub pins: OldDefaults,
}

/// What only the API server can answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doubts {
    /// The versions through which each object must be dry-run, because we cannot evaluate what decides its writes.
    pub versions: BTreeSet<ApiVersion>,
    /// Defaults that go, and that an object may show without having stored them.
    pub defaults: OldDefaults,
    /// Whether requests that clients make today would depend on another conversion webhook.
    pub conversion: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct OldDefaults(pub Vec<(Path, Value)>);

impl OldDefaults {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn show_in(&self, object: &Object) -> bool {
        let object = object.to_value();
        self.0.iter().any(|(path, old)| path.any(&object, |value| value == old))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path)
    }
}
