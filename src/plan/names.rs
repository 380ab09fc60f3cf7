//! Whether the names that a CRD asks for are free in its group. The server accepts a clash, then never serves it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{Finding, Live, Policy, Rule, Step};

/// The server keeps two pools of names in each group.
const POOLS: [&[&str]; 2] = [&["plural", "singular", "shortNames"], &["kind", "listKind"]];

/// The groups in which some step claims a name that it does not hold yet.
pub(crate) fn groups_with_claims(steps: &[Step]) -> BTreeSet<String> {
    steps.iter().filter(|step| claims(step).next().is_some()).map(|step| group(&step.name).to_owned()).collect()
}

/// Refuses each step that claims a name held, or claimed, by another step or by one of `neighbours`.
pub(crate) fn check(steps: &mut [Step], neighbours: &[Live], policy: &Policy) {
    let mut holders: HashMap<(&str, usize, &str), Vec<&str>> = HashMap::new();
    let members = steps.iter().filter_map(|step| {
        let wanted = step.target().map(|target| target.spec.names());
        Some((step.name.as_str(), wanted.or(step.live.as_ref().map(|live| &live.accepted_names))?))
    });
    for (crd, held) in members.chain(neighbours.iter().map(|live| (live.name(), &live.accepted_names))) {
        for (pool, _, name) in names(held) {
            holders.entry((group(crd), pool, name)).or_default().push(crd);
        }
    }
    let conflicts = |step: &Step| -> Vec<Finding> {
        let conflict = |(pool, field, name): (usize, &str, &str)| {
            let other = holders.get(&(group(&step.name), pool, name))?.iter().find(|holder| **holder != step.name);
            // The server also counts the names that the CRD itself holds in another role.
            let itself = names(held_by(step))
                .any(|held| (held.0, held.2) == (pool, name))
                .then_some("this CRD, in another role");
            let message = format!(
                "{name:?} in spec.names.{field} is taken by {}. The server would accept the CRD and never serve it \
                 under these names. Choose another name.",
                other.copied().or(itself)?
            );
            Some(Finding::new(Rule::NameConflict, message))
        };
        claims(step).filter_map(conflict).collect()
    };
    let found: Vec<_> = steps.iter().map(conflicts).collect();
    for (step, findings) in steps.iter_mut().zip(found) {
        step.raise(findings, policy);
    }
}

pub(crate) fn group(crd: &str) -> &str {
    crd.split_once('.').map_or("", |(_, group)| group)
}

fn claims(step: &Step) -> impl Iterator<Item = (usize, &'static str, &str)> {
    let wanted = step.target().map_or(&Value::Null, |target| target.spec.names());
    names(wanted).filter(|claim| !names(held_by(step)).any(|held| held == *claim))
}

fn held_by(step: &Step) -> &Value {
    step.live.as_ref().filter(|live| !live.terminating).map_or(&Value::Null, |live| &live.accepted_names)
}

/// Each name with its pool and the field that it stands in.
fn names(names: &Value) -> impl Iterator<Item = (usize, &'static str, &str)> {
    let fields = POOLS.iter().enumerate().flat_map(|(pool, fields)| fields.iter().map(move |field| (pool, *field)));
    fields.flat_map(|(pool, field)| {
        let values = names[field].as_array().map_or(std::slice::from_ref(&names[field]), Vec::as_slice);
        values.iter().filter_map(Value::as_str).filter(|name| !name.is_empty()).map(move |name| (pool, field, name))
    })
}
