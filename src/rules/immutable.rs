//! The fields that an established CRD cannot change.

use serde_json::Value;

use super::Finding;
use crate::model::{Live, Rule, Spec, Tally};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Immutable {
    pub field: &'static str,
    pub old: Value,
    pub new: Value,
    /// Whether the finding's objects are all that the CRD has.
    pub is_counted: bool,
}

pub(crate) fn is_changed(live: &Live, target: &Spec) -> bool {
    !findings(live, target, None).is_empty()
}

/// `objects` is `None` if they were not counted.
pub(super) fn findings(live: &Live, new: &Spec, objects: Option<&Tally>) -> Vec<Finding> {
    let old = live.spec();
    let fields =
        [("scope", old.field("scope"), new.field("scope")), ("names.kind", &old.names()["kind"], &new.names()["kind"])];
    let finding = |(field, old, new): (_, &Value, &Value)| {
        let cause = Immutable { field, old: old.clone(), new: new.clone(), is_counted: objects.is_some() };
        objects.into_iter().fold(Finding::new(Rule::ServerRejected, cause), Finding::about)
    };
    fields.into_iter().filter(|(_, old, new)| old != new && live.is_established).map(finding).collect()
}
