//! Compares a live CRD with a wanted definition, and finds who has overwritten it.

use super::{BUNDLE_LABEL, DIGEST_ANNOTATION, Definition, FIELD_MANAGER, Live, Spec, Stamps, VERSION_ANNOTATION};
use crate::model::Manifest;

const SELECTABLE_FIELDS: &str = "selectableFields";

impl Live {
    /// Whether applying `wanted` would change nothing. Other people's labels and annotations do not count.
    pub fn has(&self, wanted: &Definition) -> bool {
        self.has_metadata_of(wanted)
            && (self.definition.spec == wanted.spec
                || self.has_lost_selectable_fields && self.definition.spec == without_selectable_fields(&wanted.spec))
    }

    /// Whether we wrote the versions last, and they have none of the `selectableFields` that `manifest` gives them.
    pub fn lacks_selectable_fields_of(&self, manifest: &Manifest) -> bool {
        let has_some = |spec: &Spec| spec.versions.iter().any(|it| it.fields.contains_key(SELECTABLE_FIELDS));
        has_some(manifest.spec()) && !has_some(self.spec()) && self.ownership().is_ours(&["spec", "versions"])
    }

    pub fn overwriters(&self) -> Vec<String> {
        let (ownership, versions) = (self.ownership(), ["spec", "versions"]);
        let is_overwritten =
            ownership.is_ours(&["metadata", "annotations", DIGEST_ANNOTATION]) && !ownership.is_ours(&versions);
        // A rescue only widens.
        let is_rival = |manager: &&str| *manager != FIELD_MANAGER || !self.is_being_rescued();
        ownership.others(&versions).filter(|_| is_overwritten).filter(is_rival).map(str::to_owned).collect()
    }

    /// What to apply to end a probe: the spec from before it, and the metadata that an apply of ours must repeat to keep.
    pub fn without_probe(&self) -> Definition {
        let (ownership, mut definition) = (self.ownership(), self.definition.clone());
        let stamps = [BUNDLE_LABEL, VERSION_ANNOTATION, DIGEST_ANNOTATION];
        for (field, entries) in [("labels", &mut definition.labels), ("annotations", &mut definition.annotations)] {
            entries.retain(|key, _| stamps.contains(&key.as_str()) || ownership.is_ours(&["metadata", field, key]));
        }
        definition
    }

    /// The definition without other people's labels and annotations, which applying `wanted` would leave as they are.
    pub fn as_compared_with(&self, wanted: &Definition) -> Definition {
        let (mut compared, ours) = (self.definition.clone(), self.without_probe());
        compared.labels.retain(|key, _| wanted.labels.contains_key(key) || ours.labels.contains_key(key));
        compared
            .annotations
            .retain(|key, _| wanted.annotations.contains_key(key) || ours.annotations.contains_key(key));
        compared
    }

    pub fn has_metadata_of(&self, wanted: &Definition) -> bool {
        let live = &self.definition;
        Stamps::of(live) == Stamps::of(wanted)
            && wanted.labels.iter().all(|(key, value)| live.labels.get(key) == Some(value))
            && wanted.annotations.iter().all(|(key, value)| live.annotations.get(key) == Some(value))
    }
}

fn without_selectable_fields(spec: &Spec) -> Spec {
    let mut spec = spec.clone();
    spec.versions.iter_mut().for_each(|version| drop(version.fields.remove(SELECTABLE_FIELDS)));
    spec
}
