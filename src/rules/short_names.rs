//! Short names that a resource of another group has too. The server checks names only within a group.

use super::Finding;
use crate::model::{Live, ResourceNames, Rule, Spec};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SharedName {
    pub name: String,
    /// The resource that kubectl prefers, of the others that have the name.
    pub other: String,
    /// Whether kubectl prefers that one to ours. `None` until ours is in discovery.
    pub is_shadowed: Option<bool>,
}

/// Those of `spec` that the CRD does not have yet.
pub(crate) fn claimed(spec: &Spec, live: Option<&Live>) -> Vec<String> {
    let held = live.map(|live| ResourceNames::of(live.spec()).short_names).unwrap_or_default();
    ResourceNames::of(spec).short_names.into_iter().filter(|name| !held.contains(name)).collect()
}

pub(crate) fn findings(spec: &Spec, live: Option<&Live>, all: &[ResourceNames]) -> Vec<Finding> {
    let shared = claimed(spec, live).into_iter().filter_map(|name| shared(spec, name, all));
    shared.map(|it| Finding::new(Rule::NameShadowed, SharedName { is_shadowed: None, ..it })).collect()
}

/// `all` is in discovery's order. kubectl takes any full name first, and then the first short one.
pub(super) fn shared(spec: &Spec, name: String, all: &[ResourceNames]) -> Option<SharedName> {
    let in_full = all.iter().filter(|it| it.plural == name || it.singular == name);
    let mut holders = in_full.chain(all.iter().filter(|it| it.short_names.contains(&name)));
    let other = holders.clone().find(|it| it.group != spec.group())?.full_name();
    let is_shadowed = holders.next().map(|first| first.group != spec.group());
    Some(SharedName { name, other, is_shadowed })
}
