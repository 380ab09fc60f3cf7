//! Which values an update takes from which objects, for a backup.

use std::collections::BTreeSet;

use super::{Inspection, Object};
use crate::{
    bundle::ApiVersion,
    plan::{
        Live, Policy, Update,
        schema::{Effect, Loss, LostPath},
    },
};

pub(crate) struct Losses(Inspection);

impl Losses {
    pub fn new(live: &Live, update: &Update, policy: &Policy) -> Self {
        Self(Inspection::with_risks(live, update, policy, |risk| risk.detector.change.is_loss()))
    }

    /// The versions that show the values at risk.
    pub fn versions(&self) -> impl Iterator<Item = &ApiVersion> {
        self.0.risks_by_version.keys()
    }

    /// `object` was read through `version`. One that cannot be parsed may lose anything.
    pub fn of(&self, version: &ApiVersion, object: &Object) -> Vec<LostPath> {
        let Some(matcher) = self.0.matcher(version) else { return Vec::new() };
        let hits = matcher.hits(object).map(|hits| hits.into_iter().map(|(index, _)| index).collect());
        let hits: BTreeSet<usize> = hits.or_else(|| self.0.risks_by_version.get(version).cloned()).unwrap_or_default();
        let changes = hits.into_iter().map(|index| &self.0.risks[index].detector.change);
        changes.map(|change| LostPath::new(&change.path, change.effect == Effect::Loses(Loss::Emptied))).collect()
    }
}
