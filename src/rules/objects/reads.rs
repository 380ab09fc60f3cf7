//! Which lists an inspection needs, and what it means if one cannot be read.

use super::Inspection;
use crate::{
    model::{ApiVersion, Depth},
    rules::{Unreadable, immutable},
};

impl Inspection {
    /// The lists to read. There are none for a change that can hurt no object.
    pub fn reads(&mut self) -> Vec<(ApiVersion, Depth)> {
        // A CRD that has never been served has no objects, and no path at which to ask.
        if !self.live.is_established {
            return Vec::new();
        }
        let mut reads: Vec<_> = self.risks_by_version.keys().map(|version| (version.clone(), Depth::Content)).collect();
        let access = self.live.spec().access_version().cloned();
        if let Some(version) = access.filter(|it| !self.outgrown.is_empty() && !self.risks_by_version.contains_key(it))
        {
            reads.push((version, Depth::Content));
        }
        if reads.iter().any(|(version, _)| !self.can_do_without(version)) {
            return reads;
        }
        let needs_names = !self.census.usage.is_empty()
            || immutable::is_changed(&self.live, &self.update.target.spec)
            || self.is_whole && self.changes_webhook();
        // Only a whole list shows an object that is stranded.
        let depth = if self.strands_versions() || self.removes_conversion() || self.update.is_in_place() || needs_names
        {
            Depth::Metadata
        } else if !self.hidden.is_empty()
            || self.update.migrates()
            || self.moves_storage_behind_webhook()
            || self.could_surprise
        {
            Depth::Existence
        } else {
            return reads;
        };
        match self.live.spec().access_version() {
            Some(version) => reads.push((version.clone(), depth)),
            None => self.unreadable(Unreadable::NothingServed),
        }
        reads
    }

    /// Whether `version` is read only for warnings. That may take a webhook which the other reads do not need.
    fn can_do_without(&self, version: &ApiVersion) -> bool {
        let mut risks = self.risks_by_version.get(version).into_iter().flatten();
        self.live.spec().access_version() != Some(version)
            && self.carriage.is_none()
            && !risks.any(|&index| self.risks[index].must_be_checked())
    }

    pub fn list_failed(&mut self, version: &ApiVersion, why: Unreadable) {
        self.is_forbidden |= matches!(why, Unreadable::Forbidden(_));
        if self.can_do_without(version) { self.unread.push(version.clone()) } else { self.unreadable(why) }
    }
}
