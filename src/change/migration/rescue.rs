//! Defines a removed version again, so that the objects which are stranded in it can be migrated; and the way back.
//!
//! Clients can write those objects as soon as they can read them. So until they have moved, no version prunes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    change::Update,
    model::{ApiVersion, CHECKPOINT_ANNOTATION, Live, Owners, RESCUE_ANNOTATION, Spec, Version, hex, to_json},
    schema::{preserving_only, preserving_places, widened},
};

/// Tells our version from one of the same name that an installer has brought back.
const DESCRIPTION: &str = "Defined by crd-bootstrap until the objects that are stored in this version have moved.";

/// The CRD as it was before a rescue.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Before {
    /// The places in each version's schema that kept unknown fields, as JSON pointers.
    preserving: BTreeMap<ApiVersion, BTreeSet<String>>,
    /// Of `spec.versions`.
    digest: String,
    #[serde(flatten)]
    owners: Owners,
}

impl Before {
    fn recorded(live: &Live) -> Option<Self> {
        serde_json::from_str(live.definition.annotations.get(RESCUE_ANNOTATION)?).ok()
    }

    fn of(live: &Live) -> Self {
        let versions = &live.spec().versions;
        Self {
            preserving: versions.iter().map(|it| (it.name.clone(), preserving_places(it))).collect(),
            digest: digest(versions),
            owners: Self::recorded(live).map_or_else(|| live.ownership().of_versions(), |earlier| earlier.owners),
        }
    }
}

/// The versions that a rescue has defined again.
pub(crate) fn redefined(live: &Live) -> Vec<&Version> {
    let is_ours = |it: &&Version| !it.storage && it.schema.as_ref().is_some_and(|it| it.text().contains(DESCRIPTION));
    live.spec().versions.iter().filter(|_| live.is_being_rescued()).filter(is_ours).collect()
}

/// A version that is served and prunes nothing. It may become the one that clients prefer, so it has the storage
/// version's subresources.
pub(crate) fn keeping_all(name: &ApiVersion, spec: &Spec) -> Version {
    let schema = json!({"type": "object", "description": DESCRIPTION, "x-kubernetes-preserve-unknown-fields": true});
    let storage = spec.versions.iter().filter(|it| it.storage).flat_map(|it| it.fields.clone());
    let fields = storage.filter(|(field, _)| field == "subresources").collect();
    Version { name: name.clone(), served: true, storage: false, fields, schema: None }.with_schema(schema)
}

/// A merge patch that serves `stranded`. It carries its own way back.
pub(crate) fn redefinition(live: &Live, stranded: &ApiVersion) -> Vec<u8> {
    let before = Before::recorded(live).filter(|_| !redefined(live).is_empty()).unwrap_or_else(|| Before::of(live));
    let (added, spec) = (keeping_all(stranded, live.spec()), live.spec());
    let without_pruning =
        |it: &Version| if spec.preserves_unknown_fields() { it.clone() } else { widened(it, [&added]) };
    let mut versions: Vec<Version> =
        spec.versions.iter().filter(|it| it.name != *stranded).map(without_pruning).collect();
    versions.push(added);
    let mut metadata = live.precondition();
    // A rehearsal from before has not seen the stranded objects.
    metadata["annotations"] = json!({RESCUE_ANNOTATION: json!(before).to_string(), CHECKPOINT_ANNOTATION: null});
    to_json(&json!({"metadata": metadata, "spec": {"versions": versions}}))
}

/// The spec without the redefined versions, and whether its schemas are those from before. If someone has edited them
/// since, nothing tells their changes from ours, so they stay.
pub(crate) fn final_spec(live: &Live) -> (Spec, bool) {
    let (mut spec, redefined) = (live.spec().clone(), redefined(live));
    spec.versions.retain(|version| redefined.iter().all(|it| it.name != version.name));
    let before = Before::recorded(live).unwrap_or_default();
    let restore = |it: &Version| before.preserving.get(&it.name).map(|places| preserving_only(it, places));
    match spec.versions.iter().map(restore).collect::<Option<Vec<Version>>>() {
        Some(versions) if digest(&versions) == before.digest => (Spec { versions, ..spec }, true),
        _ => (spec, false),
    }
}

/// A merge patch that ends a rescue. Whoever owned the versions owns them again, or their next apply would conflict,
/// unless `update` has replaced them with a release's.
pub(crate) fn handing_back(live: &Live, update: &Update) -> Vec<u8> {
    let mut metadata = live.precondition();
    metadata["annotations"] = json!({RESCUE_ANNOTATION: Value::Null});
    let before = Before::recorded(live).filter(|_| update.keeps_release());
    if let Some(entries) = before.and_then(|before| live.ownership().after_returning(&before.owners)) {
        metadata["managedFields"] = entries;
    }
    to_json(&json!({"metadata": metadata}))
}

fn digest(versions: &[Version]) -> String {
    hex(&Sha256::digest(to_json(&versions)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bundle, crd, installed, redefined as redefine, versions};

    fn widgets() -> Live {
        let mut crd = crd("widgets", "v1beta1- v1*", &["size"]);
        let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let list = json!({"type": "array", "items": {"type": "object", "properties": {"a/b~": free}}});
        crd["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["list"] = list;
        installed(&bundle("1.0.0", &[crd]))
    }

    #[test]
    fn definition_comes_back_as_it_was_after_several_versions_were_defined_again() {
        let live = widgets();

        let twice = redefine(&redefine(&live, "v1alpha1"), "v1alpha2");

        assert_eq!(versions(twice.spec()), "v1beta1- v1* v1alpha1 v1alpha2");
        assert_eq!(preserving_places(&twice.spec().versions[1]).len(), 4);
        assert_eq!(final_spec(&twice), (live.spec().clone(), true));
    }

    #[test]
    fn schemas_that_were_edited_meanwhile_stay_and_so_does_a_version_that_an_installer_has_brought_back() {
        let mut live = redefine(&widgets(), "v1alpha1");
        live.definition.spec.versions[0].served = true;
        let (spec, is_restored) = final_spec(&live);
        assert_eq!((&spec.versions[..], is_restored), (&live.spec().versions[..2], false));

        live.definition.spec.versions[2].schema = widgets().spec().versions[0].schema.clone();
        assert!(redefined(&live).is_empty());
    }
}
