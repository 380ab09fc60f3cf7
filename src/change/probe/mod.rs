//! A definition that lets the API server try a conversion webhook, or the rules of the next storage version, without
//! moving storage; and its way back.
//!
//! The way back is written on the CRD with the probe, so that it survives the prober's death. Stamps stay as they are.

pub(crate) mod relaxed;
pub(crate) mod trial;

use std::collections::BTreeMap;

pub(crate) use self::{relaxed::Relaxation, trial::hides_defaults};
use super::{Update, migration::for_both_forms};
use crate::{
    model::{ApiVersion, Definition, KEY_PREFIX, Live, PROBE_ANNOTATION, ProbeRecord, Spec, Version, is_spare, spare},
    schema::{keeping_values, strip, widened, without_defaults},
};

impl ProbeRecord {
    /// For a probe that only adds `version`.
    fn adding(version: &ApiVersion, live: &Live) -> Self {
        let conversion = live.spec().field("conversion").clone();
        Self {
            version: version.clone(),
            served: None,
            conversion,
            absent_annotations: Vec::new(),
            replaced: BTreeMap::new(),
            hidden_version: None,
            lenders: None,
        }
    }

    /// Gives `new` the place of the version of its name, whose schema goes into a spare.
    fn replace(&mut self, spec: &mut Spec, new: &Version) {
        let Some(old) = spec.version_mut(&new.name) else { return };
        let old = std::mem::replace(old, without_descriptions(new));
        self.replaced.insert(old.name.clone(), old.served);
        spec.versions.push(Version { name: spare(&old.name), served: false, storage: false, ..old });
    }

    /// Adds the update's new annotations. One may be what asks an injector for the webhook's CA.
    fn annotate(&mut self, probe: &mut Definition, live: &Live, update: &Update) {
        let is_new = |key: &String| !key.starts_with(KEY_PREFIX) && !live.definition.annotations.contains_key(key);
        for (key, value) in update.target.annotations.iter().filter(|(key, _)| is_new(key)) {
            self.absent_annotations.push(key.clone());
            probe.annotations.insert(key.clone(), value.clone());
        }
    }

    fn onto(&self, mut definition: Definition) -> Option<Definition> {
        definition.annotations.insert(PROBE_ANNOTATION.into(), serde_json::to_string(self).ok()?);
        Some(definition)
    }
}

/// The live definition with the update's conversion, serving its storage version; for a migration, with that version's
/// final rules. It narrows no schema, so that a user's write during the probe loses nothing. `None` if the live
/// definition can be tried as it stands.
pub(crate) fn definition(live: &Live, update: &Update) -> Option<Definition> {
    let next = update.next_spec();
    let storage = next
        .versions
        .iter()
        .find(|version| version.storage)
        .filter(|_| !update.is_in_place() && !update.is_rescue())?;
    let storage = &for_both_forms(storage.clone(), live, update);
    let (mut probe, mut before) = (live.without_probe(), ProbeRecord::adding(&storage.name, live));
    let needs_rules = |old: &Version| update.migrates() && has_other_rules(old, storage);
    let has_conversion = before.conversion == *next.field("conversion") && live.probing.is_none();
    let is_as_wanted = |old: &Version| old.served && has_conversion && !needs_rules(old);
    match live.spec().version(&storage.name) {
        None => probe.spec.versions.push(Version { served: true, storage: false, ..storage.clone() }),
        Some(old) if is_as_wanted(old) => return None,
        // A record that names the storage version means that someone has moved storage since, so this names the spare.
        Some(old) if old.storage || needs_rules(old) => {
            before.replace(
                &mut probe.spec,
                &Version {
                    served: true,
                    storage: old.storage,
                    ..for_both_forms(widened(storage, [old]), live, update)
                },
            );
            before.version = spare(&old.name);
        }
        Some(old) => {
            before.served = Some(old.served);
            probe.spec.version_mut(&old.name)?.served = true;
        }
    }
    // With no webhook, what clients write through the next version is stored under the present one's schema.
    if let Some(present) =
        live.spec().versions.iter().find(|it| it.storage && it.name != storage.name && !next.has_webhook())
    {
        let wide = for_both_forms(widened(present, [&without_defaults(storage)]), live, update);
        if wide != *present {
            before.replace(&mut probe.spec, &wide);
        }
    }
    probe.spec.fields.insert("conversion".into(), next.field("conversion").clone());
    before.annotate(&mut probe, live, update);
    before.onto(probe)
}

fn has_other_rules(old: &Version, new: &Version) -> bool {
    old.fields.get("subresources") != new.fields.get("subresources")
        || old.schema != new.schema && without_descriptions(old).schema != without_descriptions(new).schema
}

/// Descriptions are most of a schema, and the probe must fit in etcd with one schema more.
fn without_descriptions(version: &Version) -> Version {
    let mut schema = version.open_api_schema();
    strip(&mut schema, "description");
    version.clone().with_schema(schema)
}

/// For a probe that added a version: the probe with the old conversion and that version unserved, and the version.
pub(crate) fn winding_down(live: &Live) -> Option<(Definition, Version)> {
    let (probed, mut definition) = (live.probing.as_ref()?, live.without_probe());
    let is_added = |it: &&Version| live.spec().version(&it.name).is_none() && !is_spare(it);
    let added = probed.versions.iter().find(is_added)?;
    // With no webhook, server-side apply reads a stored object by the schema of each version that its managers name.
    let stored = probed.versions.iter().find(|version| version.storage && !live.spec().has_webhook());
    let unserved =
        Version { name: added.name.clone(), served: false, storage: false, ..stored.unwrap_or(added).clone() };
    let mut before = ProbeRecord::adding(&added.name, live);
    let replaced = live.spec().versions.iter().filter(|version| probed.version(&spare(&version.name)).is_some());
    before.replaced = replaced.map(|version| (version.name.clone(), version.served)).collect();
    definition.spec.versions.clone_from(&probed.versions);
    *definition.spec.version_mut(&added.name)? = unserved.clone();
    Some((before.onto(definition)?, unserved))
}

/// For a probe that gave the storage version new fields, which clients may have set: the definition from before it, with those.
pub(crate) fn keeping_new_fields(live: &Live) -> Option<Definition> {
    let mut definition = live.without_probe();
    let storage = definition.spec.versions.iter_mut().find(|version| version.storage)?;
    let wide = keeping_values(storage, live.actual_spec().version(&storage.name)?);
    (std::mem::replace(storage, wide) != *storage).then_some(definition)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{installed, release, served, update, versions};

    #[test]
    fn every_probe_serves_the_final_rules_and_holds_its_whole_way_back() {
        let cases = [
            ("v1alpha1*", "v1alpha1* v1 crd-bootstrap-v1alpha1-"),
            ("v1alpha1* v1", "v1alpha1* v1 crd-bootstrap-v1- crd-bootstrap-v1alpha1-"),
            ("v1alpha1* v1-", "v1alpha1* v1 crd-bootstrap-v1- crd-bootstrap-v1alpha1-"),
            ("v1alpha1 v1*", "v1alpha1 v1* crd-bootstrap-v1-"),
        ];
        for (before, during) in cases {
            let live = installed(&release("1.0.0", before, &["old"]));
            let probe = definition(&live, &update(&release("2.0.0", "v1*", &["new"]), &live, true)).unwrap();

            assert_eq!(versions(&probe.spec), during);
            let mut holders = probe.spec.versions.iter().filter(|it| it.storage || it.name.as_str() == "v1");
            assert!(holders.all(|version| version.schema.as_ref().unwrap().text().contains("new")));
            assert_eq!(served(&probe, &live.stored_versions, 2, serde_json::json!([])).definition, live.definition);
        }
    }

    #[test]
    fn version_that_is_served_with_the_final_rules_needs_no_probe() {
        let live = installed(&release("1.0.0", "v1alpha1* v1", &["size"]));
        assert_eq!(definition(&live, &update(&release("2.0.0", "v1*", &["size"]), &live, true)), None);
    }
}
