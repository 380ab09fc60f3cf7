//! Who could delete a CRD with its objects, and who has changed it behind a bundle's back.

use serde_json::json;

use super::{Ailment, Examination, Remedy, Stamped};
use crate::{
    model::{DIGEST_ANNOTATION, Rule, Stamps, leaves},
    rules::{
        CONFIRM_DELETE_ANNOTATION, Finding,
        foreign_owner::{self, helm_release},
        prune,
    },
};

impl Examination<'_> {
    /// Whether it matters which guards are in force.
    pub fn could_be_deleted(&self) -> bool {
        helm_release(&self.live).is_some() || !self.live.owners.is_empty()
    }

    pub(super) fn owner_findings(&self) -> Vec<Finding> {
        let reconciler = foreign_owner::reconciler(&self.live).filter(|_| self.is_stamped());
        let reconciler = reconciler.map(|cause| Finding::new(Rule::ForeignOwner, cause));
        self.deleters().into_iter().chain(self.drifted()).chain(reconciler).collect()
    }

    pub(super) fn stamped(&self, migrates: bool) -> Stamped {
        let Stamps { bundle, version, .. } = Stamps::of(&self.live.definition);
        Stamped { bundle: bundle.unwrap_or_default().to_owned(), version: version.map(str::to_owned), migrates }
    }

    fn deleters(&self) -> Vec<Finding> {
        let is_deleted = |_: &&str| self.chart().is_none_or(|chart| chart.deletes.contains(self.name()));
        let helm = helm_release(&self.live)
            .filter(is_deleted)
            .map(|release| (Ailment::OwnedByHelm(release.to_owned()), Remedy::Guard));
        let owner = (!self.live.owners.is_empty()).then(|| {
            (Ailment::Owned(self.live.owners.clone()), Remedy::Patch(json!({"metadata": {"ownerReferences": null}})))
        });
        let finding = |(cause, remedy): (Ailment, Remedy)| {
            let finding = Finding::new(Rule::ForeignOwner, cause).about(&self.census.objects).fixed_by(remedy);
            if self.may_have_objects() { finding } else { finding.minor() }
        };
        helm.into_iter().chain(owner).filter(|_| !self.is_guarded()).map(finding).collect()
    }

    fn is_guarded(&self) -> bool {
        let is_confirmed =
            self.live.definition.annotations.get(CONFIRM_DELETE_ANNOTATION).is_some_and(|it| it == self.name());
        let of_bundle = Stamps::of(&self.live.definition).bundle.map(|bundle| format!("crd-bootstrap-{bundle}"));
        !is_confirmed
            && of_bundle.into_iter().chain([prune::guard_name(self.name())]).any(|it| self.guards.contains(&it))
    }

    fn drifted(&self) -> Option<Finding> {
        let (live, ownership) = (&self.live, self.live.ownership());
        let is_applied = ownership.is_ours(&["metadata", "annotations", DIGEST_ANNOTATION]);
        let mut rivals = Some(live.overwriters()).filter(|_| is_applied && !live.is_being_rescued())?;
        // Others may fill in the conversion.
        for (path, _) in
            leaves(&live.spec().fields, &["spec".into()]).iter().filter(|(path, _)| path[1] != "conversion")
        {
            rivals.extend(ownership.others(path).filter(|_| !ownership.is_ours(path)).map(str::to_owned));
        }
        rivals.sort();
        rivals.dedup();
        let remedy = Remedy::ApplyAgain(self.stamped(false));
        (!rivals.is_empty()).then(|| Finding::new(Rule::Drifted, Ailment::Drifted(rivals)).fixed_by(remedy))
    }
}
