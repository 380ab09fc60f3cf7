//! Finds the schema changes that lie on some object's way, and the version at which to look for each.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    bundle::{ApiVersion, Spec},
    plan::{
        Live, Update,
        schema::{Change, Detector, Effect, Path, Side, compare},
    },
};

/// One change, in every version that has it.
pub(super) struct Risk {
    pub detector: Arc<Detector>,
    /// The versions whose new schema brings the change.
    pub versions: BTreeSet<ApiVersion>,
    /// The stored versions whose objects meet it. Empty if it touches only how other versions are served.
    pub stored: BTreeSet<ApiVersion>,
    /// Whether it is only a difference between two versions, worth a word only if an object is hit.
    pub is_between_versions: bool,
}

impl Risk {
    /// Whether it could cost a stored object a value outside `.status`.
    pub fn could_lose(&self) -> bool {
        let change = &self.detector.change;
        change.is_loss() && !change.path.is_in_status() && !self.stored.is_empty()
    }
}

pub(super) fn find(live: &Live, update: &Update, stored: &[ApiVersion]) -> Vec<Risk> {
    let (old, new) = (live.spec(), update.next_spec());
    let mut risks = Vec::new();
    for version in old.versions.iter().map(|version| &version.name) {
        // Behind a webhook, objects are converted on their way into a new storage version that is served already.
        let holds_objects =
            stored.contains(version) || new.has_webhook() && new.storage() == Some(version) && old.serves(version);
        if holds_objects || new.serves(version) {
            for change in compare(Side(old, version), Side(new, version)) {
                add(&mut risks, change, version, holds_objects.then_some(version), false);
            }
        }
    }
    if new.has_webhook() {
        return risks;
    }
    // With no webhook, a write prunes by the schema of the version that it goes through, then by the storage version's.
    let rewritten_through = new.access_version().filter(|_| update.migrates);
    let destinations: BTreeSet<&ApiVersion> = new.storage().into_iter().chain(rewritten_through).collect();
    for from in stored {
        let existing = existing_differences(old, from, update.migrates);
        for to in destinations.iter().filter(|to| **to != from) {
            for change in compare(Side(old, from), Side(new, to)).into_iter().filter(|it| !existing.contains(it)) {
                add(&mut risks, change, to, Some(from), true);
            }
        }
    }
    risks
}

/// What a write does to objects stored in `from` even today. It is not this change's doing, unless a migration makes
/// that write.
fn existing_differences(old: &Spec, from: &ApiVersion, migrates: bool) -> Vec<Change> {
    let Some(storage) = old.storage().filter(|_| !old.has_webhook()) else { return Vec::new() };
    let mut changes = compare(Side(old, from), Side(old, storage));
    changes.retain(|change| !(migrates && change.is_loss()));
    changes
}

fn add(risks: &mut Vec<Risk>, change: Change, version: &ApiVersion, stored: Option<&ApiVersion>, between: bool) {
    if between && !matches!(change.effect, Effect::Loses(_) | Effect::Rejects(_)) {
        return;
    }
    let detector = Arc::new(Detector::new(change));
    let index = risks.iter().position(|risk| risk.detector.change == detector.change).unwrap_or_else(|| {
        risks.push(Risk { detector, versions: BTreeSet::new(), stored: BTreeSet::new(), is_between_versions: true });
        risks.len() - 1
    });
    let risk = &mut risks[index];
    risk.versions.insert(version.clone());
    risk.stored.extend(stored.cloned());
    risk.is_between_versions &= between;
}

/// The served version that shows what objects stored in `stored` hold at each of `paths`.
pub(super) fn read_version<'a>(spec: &'a Spec, stored: &'a ApiVersion, paths: &[&Path]) -> Option<&'a ApiVersion> {
    if spec.serves(stored) {
        return Some(stored);
    }
    spec.served().find(|served| {
        let hidden = compare(Side(spec, stored), Side(spec, served));
        // A webhook may move anything anywhere, unless the two schemas leave it nowhere else to go.
        let hides = |change: &Change| spec.has_webhook() || paths.iter().any(|path| path.overlaps(&change.path));
        !hidden.iter().any(|change| change.is_loss() && hides(change))
    })
}
