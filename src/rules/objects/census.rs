//! Counts a CRD's objects, and the versions that their managedFields name. The planner and `doctor` both take it.

use std::collections::BTreeMap;

use super::Usage;
use crate::model::{ApiVersion, Object, Policy, Spec, Tally};

pub(crate) struct Census {
    pub objects: Tally,
    /// By each version that managedFields name.
    pub by_version: BTreeMap<ApiVersion, Tally>,
    /// The objects whose managedFields name any of the `suspect` versions.
    pub suspects: Tally,
    suspect: Vec<ApiVersion>,
    /// One for each version whose clients are wanted.
    pub usage: Vec<Usage>,
    pub has_dependents: bool,
    empty: Tally,
}

impl Census {
    pub fn new(suspect: Vec<ApiVersion>, policy: &Policy) -> Self {
        let (empty, usage) = (Tally::new(policy), Vec::new());
        Self {
            objects: empty.clone(),
            by_version: BTreeMap::new(),
            suspects: empty.clone(),
            suspect,
            usage,
            has_dependents: false,
            empty,
        }
    }

    pub fn record(&mut self, object: &Object) {
        let name = object.name();
        self.objects.add(&name);
        self.has_dependents |= !object.owner_references().is_empty();
        self.usage.iter_mut().for_each(|usage| usage.record(object));
        for version in object.managed_versions() {
            self.by_version.entry(version).or_insert_with(|| self.empty.clone()).add(&name);
        }
        if self.is_suspect(object) {
            self.suspects.add(&name);
        }
    }

    pub fn is_suspect(&self, object: &Object) -> bool {
        object.managed_versions().any(|named| self.suspect.contains(&named))
    }

    /// `open` counts the API server's watches of a version.
    pub fn record_watches(&mut self, live: &Spec, open: impl Fn(&ApiVersion) -> usize) {
        for usage in &mut self.usage {
            // One watch of the preferred version is the garbage collector's.
            usage.watches = open(&usage.version).saturating_sub((live.preferred() == Some(&usage.version)).into());
        }
    }
}
