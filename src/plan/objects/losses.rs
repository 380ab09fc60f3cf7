//! Which values an update takes from which objects, for a backup.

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

    /// `object` was read through `version`.
    pub fn of(&self, version: &ApiVersion, object: &Object) -> Vec<LostPath> {
        let hits = self.0.matcher(version).and_then(|matcher| matcher.hits(object)).unwrap_or_default();
        let changes = hits.into_iter().map(|(index, _)| &self.0.risks[index].detector.change);
        changes.map(|change| LostPath::new(&change.path, change.effect == Effect::Loses(Loss::Emptied))).collect()
    }
}
