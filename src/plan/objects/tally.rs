//! Counts objects, and remembers the first few by name.

use std::{collections::HashSet, fmt};

use super::ObjectName;
use crate::{
    plan::{Finding, Policy, Rule, schema::hash},
    text::{count, first_few, printable},
};

const NAMES_KEPT: usize = 10;

/// An object counts once, however many versions it is read at.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    seen: HashSet<u64>,
    first: Vec<String>,
    keeps_all: bool,
}

impl Tally {
    pub fn new(policy: &Policy) -> Self {
        Self { keeps_all: policy.names_all_objects, ..Self::default() }
    }

    pub fn add(&mut self, name: &ObjectName) {
        if self.seen.insert(hash(name)) && (self.keeps_all || self.first.len() < NAMES_KEPT) {
            self.first.push(printable(&name.to_string()));
        }
    }

    pub fn len(&self) -> usize {
        self.seen.len()
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    /// Those that it remembers, as `namespace/name`.
    pub fn names(&self) -> &[String] {
        &self.first
    }

    pub fn finding(&self, rule: Rule, message: impl AsRef<str>) -> Finding {
        Finding { objects: self.first.clone(), object_count: self.len(), ..Finding::new(rule, message) }
    }
}

/// "14 objects (a/x, a/y, b/z and 11 more)".
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", count(self.len(), "object"), first_few(&self.first, self.len()))
    }
}
