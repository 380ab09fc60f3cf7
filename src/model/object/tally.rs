//! Counts objects, and remembers the first few by name.

use std::{collections::HashSet, fmt};

use super::ObjectName;
use crate::{
    model::{Policy, hash},
    text::{count, first_few, printable},
};

const NAMES_KEPT: usize = 10;

/// An object counts once, however many versions it is read at.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    seen: HashSet<u64>,
    objects: Objects,
    keeps_all: bool,
}

/// What a tally has come to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Objects {
    /// The first few, as `namespace/name`.
    pub names: Vec<String>,
    pub count: usize,
}

impl Tally {
    pub fn new(policy: &Policy) -> Self {
        Self { keeps_all: policy.names_all_objects, ..Self::default() }
    }

    pub fn add(&mut self, name: &ObjectName) {
        if self.seen.insert(hash(name)) && (self.keeps_all || self.objects.count < NAMES_KEPT) {
            self.objects.names.push(printable(&name.to_string()));
        }
        self.objects.count = self.seen.len();
    }

    pub fn len(&self) -> usize {
        self.objects.count
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    pub fn objects(&self) -> Objects {
        self.objects.clone()
    }
}

/// "14 objects (a/x, a/y, b/z and 11 more)".
impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", count(self.count, "object"), first_few(&self.names, self.count))
    }
}
