//! Old versions that objects are stored in, or that their managedFields name. A migration mends all of it.

use serde_json::{Value, json};

use super::{Ailment, Examination, Migration, Obstacle, Remedy, symptoms::Misfits};
use crate::{
    change::migration::{self, rescue},
    model::{ApiVersion, ObjectName, Rule, Tally, is_by_hand},
    rules::Finding,
    schema::{SchemaChange, Side, compare},
};

impl Examination<'_> {
    pub(super) fn storage_findings(&self) -> Vec<Finding> {
        let stale_managers = self.unserved_in_use().map(|(version, objects)| self.stale_managers(version, objects));
        let misfits = self.symptoms.misfits.iter().map(|(version, misfits)| self.misfits(version, misfits));
        let unfinished = self.unfinished_rescue().or_else(|| self.unfinished_migration());
        unfinished.or_else(|| self.stale_stored_versions()).into_iter().chain(stale_managers).chain(misfits).collect()
    }

    pub(super) fn needs_migration(&self) -> bool {
        matches!(self.obstacle, Some(Obstacle::Stranded(..))) || !self.storage_findings().is_empty()
    }

    pub(super) fn stranded(&self, version: &ApiVersion, names: &[ObjectName]) -> Finding {
        let (spec, mut objects) = (self.live.spec(), Tally::new(self.policy));
        names.iter().for_each(|name| objects.add(name));
        let remedy = if self.live.terminating {
            let added = rescue::keeping_all(version, spec);
            Remedy::Patch(json!([{"op": "add", "path": "/spec/versions/-", "value": added}]))
        } else if spec.has_webhook() {
            Remedy::MigrateUnverified
        } else {
            Remedy::MIGRATE
        };
        let cause =
            Ailment::Stranded { version: version.clone(), group: spec.group().into(), plural: spec.plural().into() };
        Finding::new(Rule::StoredVersionRemoved, cause).about(&objects).fixed_by(remedy)
    }

    fn stale_stored_versions(&self) -> Option<Finding> {
        let (live, storage, may_have_objects) = (&self.live, self.live.spec().storage()?, self.may_have_objects());
        let trimmer = live.trimmed_by().filter(|manager| is_by_hand(manager) && may_have_objects);
        let mut versions = if trimmer.is_some() { live.possibly_stored() } else { live.stored_versions.clone() };
        versions.retain(|version| version != storage);
        (!versions.is_empty()).then(|| {
            let trimmed_by = trimmer.filter(|_| live.stored_versions.len() == 1);
            let cause = Ailment::StaleStoredVersions { versions, trimmed_by, may_have_objects };
            Finding::new(Rule::StaleStoredVersions, cause).about(&self.census.objects).fixed_by(self.migration())
        })
    }

    /// The versions that must be served before a migration can check what their objects hold.
    fn hidden(&self) -> Vec<ApiVersion> {
        let (spec, mut old) = (self.live.spec(), self.live.possibly_stored());
        old.retain(|version| spec.storage() != Some(version));
        let differs = |version: &ApiVersion| {
            spec.storage()
                .is_some_and(|to| compare(Side(spec, version), Side(spec, to)).iter().any(SchemaChange::is_loss))
        };
        let is_hidden =
            |it: &&ApiVersion| !spec.serves(it) && (migration::unchecked(&self.live).contains(it) || differs(it));
        old.iter().filter(|_| self.may_have_objects()).filter(is_hidden).cloned().collect()
    }

    pub(super) fn migration(&self) -> Remedy {
        let hidden = self.hidden();
        let serving = |served: bool| hidden.iter().flat_map(|version| self.serving(version, served)).collect();
        let how = match self.is_stamped() {
            _ if hidden.is_empty() => Migration::Plain,
            true => Migration::OfRelease(self.stamped(true)),
            false => Migration::Between(serving(true), serving(false)),
        };
        Remedy::Migrate { hidden, how }
    }

    /// JSON patch operations. They fail if the versions have changed since we read them.
    pub(super) fn serving(&self, version: &ApiVersion, served: bool) -> [Value; 2] {
        let (pointer, is_unchanged) = self.pointer_to(version);
        [is_unchanged, json!({"op": "replace", "path": format!("{pointer}/served"), "value": served})]
    }

    /// The JSON pointer of `version`, and the operation that tests it.
    pub(super) fn pointer_to(&self, version: &ApiVersion) -> (String, Value) {
        let index = self.live.spec().versions.iter().position(|it| it.name == *version).unwrap_or_default();
        let pointer = format!("/spec/versions/{index}");
        let test = json!({"op": "test", "path": format!("{pointer}/name"), "value": version});
        (pointer, test)
    }

    fn misfits(&self, version: &ApiVersion, Misfits { objects, fields }: &Misfits) -> Finding {
        let cause = Ailment::Misfits { version: version.clone(), fields: fields.iter().cloned().collect() };
        Finding::new(Rule::StaleManagedFields, cause).about(objects).fixed_by(self.migration())
    }

    fn stale_managers(&self, version: &ApiVersion, objects: &Tally) -> Finding {
        let is_gone = self.live.spec().version(version).is_none();
        let cause = Ailment::StaleManagers { version: version.clone(), is_gone };
        Finding::new(Rule::StaleManagedFields, cause).about(objects).with_severity(is_gone).fixed_by(self.migration())
    }
}
