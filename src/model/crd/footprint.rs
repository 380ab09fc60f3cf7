//! The marks that a CRD's installers have left on it.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::value::to_raw_value;

use super::{BUNDLE_LABEL, LAST_APPLIED, Live, Ownership, VERSION_ANNOTATION};
use crate::model::{
    HelmRelease, Object,
    helm::{RELEASE_NAME, RELEASE_NAMESPACE, is_helm},
};

/// The rest are copies of the whole CRD.
const MAX_MARK_BYTES: usize = 1024;

pub(crate) struct Footprint {
    pub name: String,
    /// That has stamped it.
    pub bundle: Option<String>,
    pub created_at: Option<Timestamp>,
    /// Its labels and annotations.
    pub marks: BTreeMap<String, String>,
    /// The field managers, other than us, that have written the whole of it.
    pub appliers: Vec<String>,
}

impl Footprint {
    pub fn of(live: &Live) -> Self {
        let marks = live.definition.annotations.iter().chain(&live.definition.labels);
        Self::new(live.name(), marks.map(|(key, value)| (&**key, &**value)), &live.ownership(), live.created_at)
    }

    pub fn of_metadata(crd: &Object) -> Self {
        let metadata = &crd.to_value()["metadata"];
        let marks = ["annotations", "labels"].into_iter().filter_map(|it| metadata[it].as_object()).flatten();
        let marks = marks.filter_map(|(key, value)| Some((&**key, value.as_str()?)));
        let ownership = Ownership::parse(to_raw_value(&metadata["managedFields"]).ok().as_deref());
        let created_at = metadata["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
        Self::new(&crd.name().name, marks, &ownership, created_at)
    }

    fn new<'a>(
        name: &str,
        marks: impl Iterator<Item = (&'a str, &'a str)>,
        ownership: &Ownership,
        created_at: Option<Timestamp>,
    ) -> Self {
        let marks = marks.filter(|(key, value)| *key != LAST_APPLIED && value.len() <= MAX_MARK_BYTES);
        let marks: BTreeMap<_, _> = marks.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let appliers = ownership.others(&["spec", "group"]).map(str::to_owned).collect();
        Self { name: name.to_owned(), bundle: marks.get(BUNDLE_LABEL).cloned(), created_at, marks, appliers }
    }

    pub fn mark(&self, key: &str) -> Option<&str> {
        self.marks.get(key).map(String::as_str)
    }

    pub fn stamped_version(&self) -> Option<&str> {
        self.mark(VERSION_ANNOTATION)
    }

    /// Helm marks only what comes from templates.
    pub fn marked_release(&self) -> Option<HelmRelease> {
        HelmRelease::new(self.mark(RELEASE_NAMESPACE)?, self.mark(RELEASE_NAME)?).ok()
    }

    pub fn is_from_helm(&self) -> bool {
        self.mark(RELEASE_NAME).is_some() || self.appliers.iter().any(|it| is_helm(it))
    }
}
