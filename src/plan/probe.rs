//! A definition that lets the API server try a conversion webhook without moving storage, and its way back.
//!
//! The way back is written on the CRD with the probe, so that it survives the prober's death. Stamps stay as they are.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Live, Update, stamps};
use crate::bundle::{ApiVersion, Definition, KEY_PREFIX, Spec, Version};

const PROBE_ANNOTATION: &str = "crd-bootstrap/probe";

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
}

/// The live definition with the update's conversion, serving its storage version. It narrows no schema, so that a
/// user's write during the probe loses nothing. `None` if the live definition can be probed as it stands.
pub(crate) fn definition(live: &Live, update: &Update) -> Option<Definition> {
    let next = update.next_spec();
    // An annotation may be what asks an injector for the webhook's CA.
    let is_new = |key: &String| !key.starts_with(KEY_PREFIX) && !live.definition.annotations.contains_key(key);
    let annotations = update.target.annotations.iter().filter(|(key, _)| is_new(key));
    let storage = next.versions.iter().find(|version| version.storage)?;
    let before = Before {
        version: storage.name.clone(),
        served: live.spec().version(&storage.name).map(|version| version.served),
        conversion: live.spec().field("conversion").clone(),
        absent_annotations: annotations.clone().map(|(key, _)| key.clone()).collect(),
    };
    if before.served == Some(true) && before.conversion == *next.field("conversion") && live.probing.is_none() {
        return None;
    }
    let mut probe = as_it_was(live);
    probe.spec.fields.insert("conversion".into(), next.field("conversion").clone());
    match probe.spec.versions.iter_mut().find(|version| version.name == storage.name) {
        Some(version) => version.served = true,
        None => probe.spec.versions.push(Version { served: true, storage: false, ..storage.clone() }),
    }
    probe.annotations.extend(annotations.map(|(key, value)| (key.clone(), value.clone())));
    probe.annotations.insert(PROBE_ANNOTATION.into(), serde_json::to_string(&before).ok()?);
    Some(probe)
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
    let added = live.probing.as_ref()?.versions.iter().find(|version| live.spec().version(&version.name).is_none())?;
    let conversion = live.spec().field("conversion").clone();
    let before = Before { version: added.name.clone(), served: None, conversion, absent_annotations: Vec::new() };
    let mut definition = as_it_was(live);
    // With no webhook, server-side apply reads a stored object by the schema of each version that its managers name.
    let stored = live.spec().versions.iter().find(|version| version.storage && !live.spec().has_webhook());
    let model = stored.unwrap_or(added).clone();
    definition.spec.versions.push(Version { name: added.name.clone(), served: false, storage: false, ..model });
    definition.annotations.insert(PROBE_ANNOTATION.into(), serde_json::to_string(&before).ok()?);
    Some((definition, added.name.clone()))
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
        None => drop(crd.spec.versions.remove(probed)),
    }
    crd.spec.fields.insert("conversion".into(), before.conversion);
    crd.annotations.retain(|key, _| !before.absent_annotations.contains(key));
    Some(actual)
}
