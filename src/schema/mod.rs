//! Compares two schemas, and says which changes could hurt an object.

mod absent;
#[cfg(feature = "cel")]
mod cel;
mod change;
mod detector;
mod json_path;
mod keywords;
mod merge;
mod misfit;
pub(crate) mod moves;
mod node;
mod path;
mod range;
mod ratchet;
mod readings;
mod retrial;
mod scale;
mod schemas;
mod strict;
mod structure;
mod successor;
#[cfg(test)]
mod tests;
mod types;
mod validation;
mod validator;
mod widen;

pub(crate) use absent::{absent, owned_paths};
pub(crate) use change::{Constraint, Effect, Loss, SchemaChange};
pub(crate) use detector::{Candidate, Detector, Impact};
pub(crate) use json_path::points_at_nothing;
pub(crate) use merge::{LostPath, Merged, holds, merge};
pub(crate) use misfit::{Misfit, misfits};
pub(crate) use path::Path;
pub(crate) use range::{NumberFormat, UnfitBound, unfit_bounds};
pub(crate) use readings::{Fingerprint, Readings};
pub(crate) use retrial::retrials;
pub(crate) use schemas::Schemas;
pub(crate) use strict::{Objection, Strict};
pub(crate) use structure::{OBJECT_META, defaulted};
pub(crate) use validator::{Validator, Violation};
pub(crate) use widen::{
    keeping_values, preserving_only, preserving_places, strip, validation_rules, widened, without_defaults,
    without_defaults_at, without_validation,
};

use std::sync::Arc;

use crate::model::{ApiVersion, Spec, Version};
use node::Node;
use path::Segment;

/// One version's schema in one definition.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a>(pub &'a Spec, pub &'a ApiVersion);

impl Side<'_> {
    /// Null if there is no such version.
    fn schema(self) -> Arc<serde_json::Value> {
        self.0.version(self.1).map(Version::shared_schema).unwrap_or_default()
    }
}

/// What would happen to values that fit `old`, under `new`. Loosening is no change.
pub(crate) fn compare(old: Side<'_>, new: Side<'_>) -> Vec<SchemaChange> {
    let (Some(from), Some(to)) = (old.0.version(old.1), new.0.version(new.1)) else { return Vec::new() };
    let prunes = [old.0, new.0].map(|spec| !spec.preserves_unknown_fields());
    let text = [from, to].map(|version| version.schema.as_ref().map(|schema| schema.text()));
    let (known, mut demands) = (scale::demands(from), scale::demands(to));
    demands.retain(|demand| !known.contains(demand));
    if text[0] == text[1] && prunes[0] == prunes[1] {
        return demands;
    }
    let schemas = Schemas::of(old, new);
    let [old, new] = schemas.roots();
    [structure::changes(old, new), demands].concat()
}

/// `object` without the fields that `schema` does not declare.
pub(crate) fn pruned(object: &serde_json::Value, schema: &serde_json::Value) -> serde_json::Value {
    schemas::pruned(object, Node::root(schema, true))
}

/// Each CEL rule of a version, as the change that would add it.
pub(crate) fn cel_rules(side: Side<'_>) -> Vec<SchemaChange> {
    let mut changes = structure::changes(Node::ANYTHING, Node::root(&side.schema(), true));
    changes.retain(SchemaChange::is_cel);
    changes
}

/// Whether `spec` may have a format that only some releases of Kubernetes check.
pub(crate) fn depends_on_release(spec: &Spec) -> bool {
    let mut schemas = spec.versions.iter().filter_map(|it| it.schema.as_ref());
    schemas.any(|it| [r#""int32""#, r#""float""#, r#""k8s"#].iter().any(|name| it.text().contains(name)))
}
