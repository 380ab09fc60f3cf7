//! Compares two schemas, and says which changes could hurt an object.

mod change;
mod keywords;
mod node;
mod path;
mod structure;
#[cfg(test)]
mod tests;
mod types;
mod validation;
mod widen;

pub(super) use change::{Change, Detector, Effect};
use node::Node;
pub(super) use path::Path;
pub(super) use structure::defaulted;
pub(super) use widen::{rules, strip, widened, without_defaults};

use crate::bundle::{ApiVersion, Spec};

/// One version's schema in one definition.
#[derive(Clone, Copy)]
pub(super) struct Side<'a>(pub &'a Spec, pub &'a ApiVersion);

/// What would happen to values that fit `old`, under `new`. Loosening is no change.
pub(super) fn compare(old: Side<'_>, new: Side<'_>) -> Vec<Change> {
    let (Some(from), Some(to)) = (old.0.version(old.1), new.0.version(new.1)) else { return Vec::new() };
    let prunes = [old.0, new.0].map(|spec| !spec.preserves_unknown_fields());
    let text = [from, to].map(|version| version.schema.as_ref().map(|schema| schema.text()));
    if text[0] == text[1] && prunes[0] == prunes[1] {
        return Vec::new();
    }
    let mut walk = structure::Walk::default();
    let (from, to) = (from.open_api_schema(), to.open_api_schema());
    walk.compare(&Path::default(), Node::root(&from, prunes[0]), Node::root(&to, prunes[1]));
    walk.changes
}
