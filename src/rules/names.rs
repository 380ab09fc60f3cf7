//! Whether the names that a CRD asks for are free in its group. The server accepts a clash, then never serves it.

use std::collections::HashMap;

use serde_json::Value;

use super::Finding;
use crate::model::{Live, Rule, group};

/// The server keeps two pools of names in each group.
const POOLS: [&[&str]; 2] = [&["plural", "singular", "shortNames"], &["kind", "listKind"]];

/// A CRD that holds names, or asks for them.
#[derive(Clone, Copy)]
pub(crate) struct Claimant<'a> {
    pub crd: &'a str,
    /// The `spec.names` that it would get.
    pub wanted: Option<&'a Value>,
    pub live: Option<&'a Live>,
}

/// A name that a CRD asks for in one field of `spec.names`, and who has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NameTaken {
    pub name: String,
    pub field: &'static str,
    /// `None` for the CRD itself, in another field.
    pub holder: Option<String>,
}

/// Who holds or claims each name, by group and pool.
pub(crate) struct Registry<'a>(HashMap<(&'a str, usize, &'a str), Vec<&'a str>>);

impl<'a> Registry<'a> {
    pub fn new(claimants: impl IntoIterator<Item = Claimant<'a>>) -> Self {
        let mut holders: HashMap<_, Vec<&str>> = HashMap::new();
        for Claimant { crd, wanted, live } in claimants {
            for (pool, _, name) in wanted.or(live.map(|live| &live.accepted_names)).into_iter().flat_map(names) {
                holders.entry((group(crd), pool, name)).or_default().push(crd);
            }
        }
        Self(holders)
    }

    /// A finding for each name that `claimant` asks for and another CRD holds or asks for too.
    pub fn conflicts(&self, claimant: Claimant<'_>) -> Vec<Finding> {
        self.taken(claimant).into_iter().map(|it| Finding::new(Rule::NameConflict, it)).collect()
    }

    pub(super) fn taken(&self, claimant: Claimant<'_>) -> Vec<NameTaken> {
        let conflict = |(pool, field, name): (_, _, &str)| {
            let holders = self.0.get(&(group(claimant.crd), pool, name))?;
            let holder = holders.iter().find(|holder| **holder != claimant.crd).map(|it| (*it).to_owned());
            // The server also counts the names that the CRD itself holds in another role.
            let holds_it = names(claimant.held()).any(|held| (held.0, held.2) == (pool, name));
            (holder.is_some() || holds_it).then(|| NameTaken { name: name.to_owned(), field, holder })
        };
        claimant.claims().filter_map(conflict).collect()
    }
}

impl<'a> Claimant<'a> {
    /// Whether it asks for a name that it does not hold yet.
    pub fn has_claims(self) -> bool {
        self.claims().next().is_some()
    }

    fn claims(self) -> impl Iterator<Item = (usize, &'static str, &'a str)> {
        names(self.wanted.unwrap_or(&Value::Null)).filter(move |claim| !names(self.held()).any(|held| held == *claim))
    }

    fn held(self) -> &'a Value {
        self.live.filter(|live| !live.terminating).map_or(&Value::Null, |live| &live.accepted_names)
    }
}

/// Each name with its pool and the field that it stands in.
fn names(names: &Value) -> impl Iterator<Item = (usize, &'static str, &str)> {
    let fields = POOLS.iter().enumerate().flat_map(|(pool, fields)| fields.iter().map(move |field| (pool, *field)));
    fields.flat_map(|(pool, field)| {
        let values = names[field].as_array().map_or(std::slice::from_ref(&names[field]), Vec::as_slice);
        values.iter().filter_map(Value::as_str).filter(|name| !name.is_empty()).map(move |name| (pool, field, name))
    })
}
