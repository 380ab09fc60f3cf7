//! Which values an update takes from which objects, for a backup.

use std::collections::BTreeSet;

use super::{Inspection, fingerprint, risks::Risk};
use crate::{
    change::Update,
    model::{ApiVersion, Live, Object, Policy, hash},
    schema::{Effect, Loss, LostPath},
};

pub(crate) struct Losses(Inspection);

impl Losses {
    pub fn new(live: &Live, update: &Update, policy: &Policy) -> Self {
        Self(Inspection::with_risks(live, update, policy, Risk::takes_values))
    }

    /// Those of the update's last step, without any that would refuse it.
    pub fn accepted(live: &Live, update: &Update, policy: &Policy) -> Self {
        Self(Inspection::with_risks(live, &update.last_step(live), policy, |risk| {
            risk.is_accepted(live.name(), policy)
        }))
    }

    pub fn are_all_in_status(&self) -> bool {
        self.0.risks.iter().all(|risk| risk.detector.change.path.is_in_status())
    }

    /// A hash for each manager that may own a pruned value of `object`. With `is_exact`, each of its writes changes that.
    pub fn owners_in(&self, object: &Object, is_exact: bool) -> Vec<u64> {
        let pruned = || self.0.risks.iter().map(|risk| &risk.detector.change).filter(|change| change.is_pruning());
        let entries = object.managed_fields().into_iter();
        let owners = entries.filter(|entry| pruned().any(|change| change.path.is_owned(&entry["fieldsV1"], is_exact)));
        owners
            .map(|it| if is_exact { fingerprint(object, &it) } else { hash((object.uid(), &it["manager"])) })
            .collect()
    }

    /// The versions that show the values at risk.
    pub fn versions(&self) -> impl Iterator<Item = &ApiVersion> {
        self.0.risks_by_version.keys()
    }

    /// `object` was read through `version`. One that cannot be parsed may lose anything.
    pub fn of(&self, version: &ApiVersion, object: &Object) -> Vec<LostPath> {
        let Some(matcher) = self.0.matcher(version) else { return Vec::new() };
        let hits = matcher.hits(object).map(|hits| hits.impacts.into_iter().map(|(index, _)| index).collect());
        let hits: BTreeSet<usize> = hits.or_else(|| self.0.risks_by_version.get(version).cloned()).unwrap_or_default();
        let changes = hits.into_iter().map(|index| &self.0.risks[index].detector.change);
        changes.map(|change| LostPath::new(&change.path, change.effect == Effect::Loses(Loss::Emptied))).collect()
    }
}
