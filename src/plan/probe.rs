//! A definition that lets the API server try a conversion webhook, or the rules of the next storage version, without
//! moving storage; and its way back.
//!
//! The way back is written on the CRD with the probe, so that it survives the prober's death. Stamps stay as they are.

mod overtaken;
pub(crate) mod relaxed;
pub(crate) mod trial;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Live, Update,
    ownership::{Owners, Ownership},
    schema::{keeping_values, strip, widened, without_defaults},
    stamps,
};
use crate::bundle::{ApiVersion, Definition, KEY_PREFIX, Spec, Version};

const PROBE_ANNOTATION: &str = "crd-bootstrap/probe";
/// Names an unserved version that holds a schema while the probe replaces it. An annotation would be too small.
const SPARE_PREFIX: &str = "crd-bootstrap-";

/// What the probe changed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Before {
    version: ApiVersion,
    /// Absent if the version was not defined.
    served: Option<bool>,
    conversion: Value,
    #[serde(default)]
    absent_annotations: Vec<String>,
    /// The versions whose schemas are in spares, and whether each was served.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replaced: BTreeMap<ApiVersion, bool>,
    /// Format 2 sometimes put `version` here. It is only read.
    #[serde(default, skip_serializing)]
    hidden_version: Option<ApiVersion>,
    /// In a relaxed probe: who gets `spec.versions` back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lenders: Option<Owners>,
}

impl Before {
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
    let storage =
        next.versions.iter().find(|version| version.storage).filter(|_| !update.is_in_place && !update.is_rescue)?;
    let (mut probe, mut before) = (as_it_was(live), Before::adding(&storage.name, live));
    let needs_rules = |old: &Version| update.migrates && has_other_rules(old, storage);
    let has_conversion = before.conversion == *next.field("conversion") && live.probing.is_none();
    let is_as_wanted = |old: &Version| old.served && has_conversion && !needs_rules(old);
    match live.spec().version(&storage.name) {
        None => probe.spec.versions.push(Version { served: true, storage: false, ..storage.clone() }),
        Some(old) if is_as_wanted(old) => return None,
        // A probe that is about the storage version is taken for one that storage has overtaken, so it names a spare.
        Some(old) if old.storage || needs_rules(old) => {
            before.replace(&mut probe.spec, &Version { served: true, storage: old.storage, ..widened(storage, [old]) });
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
        let wide = widened(present, [&without_defaults(storage)]);
        if wide != *present {
            before.replace(&mut probe.spec, &wide);
        }
    }
    probe.spec.fields.insert("conversion".into(), next.field("conversion").clone());
    before.annotate(&mut probe, live, update);
    before.onto(probe)
}

fn spare(version: &ApiVersion) -> ApiVersion {
    format!("{SPARE_PREFIX}{version}").as_str().into()
}

fn is_spare(version: &Version) -> bool {
    version.name.as_str().starts_with(SPARE_PREFIX)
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

/// What to apply to end a probe: the spec from before it, and the metadata that an apply of ours must repeat to keep.
pub(crate) fn as_it_was(live: &Live) -> Definition {
    let ownership = live.ownership();
    let mut definition = live.definition.clone();
    let stamps = [stamps::BUNDLE_LABEL, stamps::VERSION_ANNOTATION, stamps::DIGEST_ANNOTATION];
    for (field, entries) in [("labels", &mut definition.labels), ("annotations", &mut definition.annotations)] {
        entries.retain(|key, _| stamps.contains(&key.as_str()) || ownership.is_ours(&["metadata", field, key]));
    }
    definition
}

/// For a probe that added a version: the probe with the old conversion and that version unserved, and the version.
pub(crate) fn winding_down(live: &Live) -> Option<(Definition, Version)> {
    let (probed, mut definition) = (live.probing.as_ref()?, as_it_was(live));
    let is_added = |it: &&Version| live.spec().version(&it.name).is_none() && !is_spare(it);
    let added = probed.versions.iter().find(is_added)?;
    // With no webhook, server-side apply reads a stored object by the schema of each version that its managers name.
    let stored = probed.versions.iter().find(|version| version.storage && !live.spec().has_webhook());
    let unserved =
        Version { name: added.name.clone(), served: false, storage: false, ..stored.unwrap_or(added).clone() };
    let mut before = Before::adding(&added.name, live);
    let replaced = live.spec().versions.iter().filter(|version| probed.version(&spare(&version.name)).is_some());
    before.replaced = replaced.map(|version| (version.name.clone(), version.served)).collect();
    definition.spec.versions.clone_from(&probed.versions);
    *definition.spec.version_mut(&added.name)? = unserved.clone();
    Some((before.onto(definition)?, unserved))
}

/// For a probe that gave the storage version new fields, which clients may have set: `as_it_was`, with those fields.
pub(crate) fn keeping_new_fields(live: &Live) -> Option<Definition> {
    let mut definition = as_it_was(live);
    let storage = definition.spec.versions.iter_mut().find(|version| version.storage)?;
    let wide = keeping_values(storage, live.actual_spec().version(&storage.name)?);
    (std::mem::replace(storage, wide) != *storage).then_some(definition)
}

/// Takes a probe out of `crd`, and returns the spec as it was with the probe in. What someone else has applied since
/// stays.
pub(super) fn take_back(crd: &mut Definition, ownership: impl FnOnce() -> Ownership) -> Option<Spec> {
    let before: Before = serde_json::from_str(&crd.annotations.remove(PROBE_ANNOTATION)?).ok()?;
    let (name, ownership) = (before.hidden_version.as_ref().unwrap_or(&before.version), ownership());
    if overtaken::has_other_versions(crd, &before, name, &ownership) {
        return None;
    }
    let keeps_conversion = overtaken::has_other_conversion(crd, &before, &ownership);
    let probed = crd.spec.versions.iter().position(|version| version.name == *name)?;
    // Someone else has since moved storage, and there is no way back from that.
    if crd.spec.versions[probed].storage {
        return None;
    }
    let actual = crd.spec.clone();
    for (name, served) in before.replaced {
        if let (Some(old), Some(now)) = (actual.version(&spare(&name)), crd.spec.version_mut(&name)) {
            *now = Version { name, served, storage: now.storage, ..old.clone() };
        }
    }
    match before.served {
        Some(served) => crd.spec.versions[probed].served = served,
        None => drop(crd.spec.versions.remove(probed)),
    }
    crd.spec.versions.retain(|version| !is_spare(version));
    if !keeps_conversion {
        crd.spec.fields.insert("conversion".into(), before.conversion);
    }
    crd.annotations.retain(|key, _| !before.absent_annotations.contains(key));
    Some(actual)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{installed, release, update, versions};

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
            let mut probe = definition(&live, &update(&release("2.0.0", "v1*", &["new"]), &live, true)).unwrap();

            assert_eq!(versions(&probe.spec), during);
            let mut holders = probe.spec.versions.iter().filter(|it| it.storage || it.name.as_str() == "v1");
            assert!(holders.all(|version| version.schema.as_ref().unwrap().text().contains("new")));
            take_back(&mut probe, || Ownership::parse(None)).unwrap();
            assert_eq!(probe, live.definition);
        }
    }

    #[test]
    fn version_that_is_served_with_the_final_rules_needs_no_probe() {
        let live = installed(&release("1.0.0", "v1alpha1* v1", &["size"]));
        assert_eq!(definition(&live, &update(&release("2.0.0", "v1*", &["size"]), &live, true)), None);
    }
}
