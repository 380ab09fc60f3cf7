//! A definition that lets the API server try a conversion webhook, or the rules of the next storage version, without
//! moving storage; and its way back.
//!
//! The way back is written on the CRD with the probe, so that it survives the prober's death. Stamps stay as they are.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Live, Update,
    schema::{strip, widened},
    stamps,
};
use crate::bundle::{ApiVersion, Definition, KEY_PREFIX, Spec, Version};

const PROBE_ANNOTATION: &str = "crd-bootstrap/probe";
/// An unserved version that holds a schema while the probe replaces it. An annotation would be too small.
const SPARE_VERSION: &str = "crd-bootstrap-previous";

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
    /// Present if `version` is the spare. Format 1 ignores this, removes the spare, and then repairs the schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replaced: Option<Replaced>,
}

#[derive(Serialize, Deserialize)]
struct Replaced {
    version: ApiVersion,
    served: bool,
}

impl Before {
    /// For a probe that only adds `version`.
    fn adding(version: &ApiVersion, live: &Live) -> Self {
        let conversion = live.spec().field("conversion").clone();
        Self { version: version.clone(), served: None, conversion, absent_annotations: Vec::new(), replaced: None }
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
    let storage = next.versions.iter().find(|version| version.storage).filter(|_| !update.is_in_place)?;
    let (mut probe, mut before) = (as_it_was(live), Before::adding(&storage.name, live));
    match probe.spec.version_mut(&storage.name) {
        None => probe.spec.versions.push(Version { served: true, storage: false, ..storage.clone() }),
        Some(old) if update.migrates && has_other_rules(old, storage) => {
            let spare = Version { name: SPARE_VERSION.into(), served: false, storage: false, ..old.clone() };
            before.replaced = Some(Replaced { version: old.name.clone(), served: old.served });
            before.version = spare.name.clone();
            *old = Version { served: true, storage: old.storage, ..without_descriptions(&widened(storage, [&*old])) };
            probe.spec.versions.push(spare);
        }
        Some(old) if old.served && before.conversion == *next.field("conversion") && live.probing.is_none() => {
            return None;
        }
        Some(old) => before.served = Some(std::mem::replace(&mut old.served, true)),
    }
    probe.spec.fields.insert("conversion".into(), next.field("conversion").clone());
    // An annotation may be what asks an injector for the webhook's CA.
    let is_new = |key: &String| !key.starts_with(KEY_PREFIX) && !live.definition.annotations.contains_key(key);
    for (key, value) in update.target.annotations.iter().filter(|(key, _)| is_new(key)) {
        before.absent_annotations.push(key.clone());
        probe.annotations.insert(key.clone(), value.clone());
    }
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

/// For a probe that added a version: the definition from before it plus that version, unserved, and the version. It is
/// still marked as a probe.
pub(crate) fn winding_down(live: &Live) -> Option<(Definition, ApiVersion)> {
    let is_added = |it: &&Version| live.spec().version(&it.name).is_none() && it.name.as_str() != SPARE_VERSION;
    let added = live.probing.as_ref()?.versions.iter().find(is_added)?;
    let mut definition = as_it_was(live);
    // With no webhook, server-side apply reads a stored object by the schema of each version that its managers name.
    let stored = live.spec().versions.iter().find(|version| version.storage && !live.spec().has_webhook());
    let model = stored.unwrap_or(added).clone();
    definition.spec.versions.push(Version { name: added.name.clone(), served: false, storage: false, ..model });
    Some((Before::adding(&added.name, live).onto(definition)?, added.name.clone()))
}

/// For a probe that gave the storage version new fields, which clients may have set: `as_it_was`, with those fields.
pub(crate) fn keeping_new_fields(live: &Live) -> Option<Definition> {
    let mut definition = as_it_was(live);
    let storage = definition.spec.versions.iter_mut().find(|version| version.storage)?;
    let wide = widened(storage, live.actual_spec().version(&storage.name));
    (std::mem::replace(storage, wide) != *storage).then_some(definition)
}

/// Takes a probe out of `crd`, and returns the spec as it was with the probe in.
pub(super) fn take_back(crd: &mut Definition) -> Option<Spec> {
    let before: Before = serde_json::from_str(&crd.annotations.remove(PROBE_ANNOTATION)?).ok()?;
    let probed = crd.spec.versions.iter().position(|version| version.name == before.version)?;
    // Someone else has since moved storage, and there is no way back from that.
    if crd.spec.versions[probed].storage {
        return None;
    }
    let actual = crd.spec.clone();
    match before.served {
        Some(served) => crd.spec.versions[probed].served = served,
        None => {
            let removed = crd.spec.versions.remove(probed);
            if let Some(Replaced { version, served }) = before.replaced
                && let Some(replaced) = crd.spec.version_mut(&version)
            {
                *replaced = Version { name: version, served, storage: replaced.storage, ..removed };
            }
        }
    }
    crd.spec.fields.insert("conversion".into(), before.conversion);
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
            ("v1alpha1*", "v1alpha1* v1"),
            ("v1alpha1* v1", "v1alpha1* v1 crd-bootstrap-previous-"),
            ("v1alpha1* v1-", "v1alpha1* v1 crd-bootstrap-previous-"),
            ("v1alpha1 v1*", "v1alpha1 v1* crd-bootstrap-previous-"),
        ];
        for (before, during) in cases {
            let live = installed(&release("1.0.0", before, &["old"]));
            let mut probe = definition(&live, &update(&release("2.0.0", "v1*", &["new"]), &live, true)).unwrap();

            assert_eq!(versions(&probe.spec), during);
            assert!(probe.spec.versions[1].schema.as_ref().unwrap().text().contains("new"));
            take_back(&mut probe).unwrap();
            assert_eq!(probe, live.definition);
        }
    }

    #[test]
    fn version_that_is_served_with_the_final_rules_needs_no_probe() {
        let live = installed(&release("1.0.0", "v1alpha1* v1", &["size"]));
        assert_eq!(definition(&live, &update(&release("2.0.0", "v1*", &["size"]), &live, true)), None);
    }
}
