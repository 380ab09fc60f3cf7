//! Finds the objects whose managedFields name a version that stays, and that would no longer hold all their fields.

use std::collections::BTreeSet;

use crate::{
    change::Update,
    model::{ApiVersion, Live, Object, Policy, Rule, Tally},
    rules::{Finding, VersionChange},
    schema::Misfit,
};

pub(super) struct OutgrownVersion {
    version: ApiVersion,
    misfit: Misfit,
    fields: BTreeSet<String>,
    objects: Tally,
}

impl OutgrownVersion {
    /// A webhook converts for server-side apply, and a migration moves every entry.
    pub fn find_all(live: &Live, update: &Update, policy: &Policy) -> Vec<Self> {
        let (old, new) = (live.spec(), &update.target.spec);
        if old.has_webhook() || new.has_webhook() || update.migrates() || update.puts_back_fields() {
            return Vec::new();
        }
        let outgrown = |version: &ApiVersion| {
            let misfit = Misfit::new(old, new, version)?;
            Some(Self { version: version.clone(), misfit, fields: BTreeSet::new(), objects: Tally::new(policy) })
        };
        let versions = old.versions.iter().map(|version| &version.name);
        versions.filter(|it| new.access_version() != Some(it)).filter_map(outgrown).collect()
    }

    pub fn record(&mut self, object: &Object) {
        if object.managed_versions().any(|named| named == self.version)
            && let Some(field) = self.misfit.field_of(&object.to_value())
        {
            self.fields.insert(field.text());
            self.objects.add(&object.name());
        }
    }

    pub fn has_objects(&self) -> bool {
        !self.objects.is_empty()
    }

    pub fn finding(&self) -> Finding {
        let cause =
            VersionChange::Outgrown { version: self.version.clone(), fields: self.fields.iter().cloned().collect() };
        Finding::new(Rule::StaleManagedFields, cause).about(&self.objects)
    }
}
