//! The requests that turn a live CRD into a wanted one, each conditional on the state that it was planned from.

use serde_json::{Map, Value, json};

use crate::{
    model::{Definition, FieldPath, Live, Ownership, Spec, leaves, lookup, pointer, setting_patch, to_json},
    text::printable,
};

/// No object has this resourceVersion, so an apply that carries it conflicts with any that exists.
pub(crate) const ONLY_IF_ABSENT: &str = "1";

/// The body of a server-side apply that can only create.
pub(crate) fn creation(crd: &Definition) -> Vec<u8> {
    let mut document = crd.document();
    document.metadata["resourceVersion"] = ONLY_IF_ABSENT.into();
    to_json(&document)
}

pub(crate) struct Write<'a> {
    live: &'a Live,
    wanted: &'a Definition,
    /// The manifest's own spec, which tells what we ask for from what we merely keep.
    stated: &'a Spec,
    ownership: Ownership,
}

impl<'a> Write<'a> {
    pub fn new(live: &'a Live, wanted: &'a Definition, stated: &'a Spec) -> Self {
        Self { live, wanted, stated, ownership: live.ownership() }
    }

    /// A merge patch to send first, if the live spec has fields that our apply alone would leave behind. It changes
    /// only their owner.
    pub fn adoption(&self) -> Option<Vec<u8>> {
        let is_ours_alone =
            |path: &FieldPath| self.ownership.is_ours(path) && self.ownership.others(path).next().is_none();
        let leftovers = leftovers(self.live.actual_spec(), &self.wanted.spec);
        if leftovers.iter().all(is_ours_alone) {
            return None;
        }
        let mut metadata = self.live.precondition();
        metadata["managedFields"] = self.live.ownership().after_taking(&leftovers);
        Some(to_json(&json!({"metadata": metadata})))
    }

    /// The body of the server-side apply, conditional on `resource_version`. With the uid beside it, the apply cannot
    /// create a CRD that has been deleted since.
    pub fn apply(&self, resource_version: &str) -> Vec<u8> {
        let mut sent = self.wanted.clone();
        let mut conversion: Map<String, Value> = sent.spec.fields.remove_entry("conversion").into_iter().collect();
        self.leave_to_others(&mut conversion, &[]);
        sent.spec.fields.extend(conversion);
        let mut document = sent.document();
        document.metadata["uid"] = self.live.uid.as_str().into();
        document.metadata["resourceVersion"] = resource_version.into();
        to_json(&document)
    }

    /// A JSON patch with the same effect as adoption and apply together, for a dry run: the apply alone could be
    /// rejected for the very fields that adoption lets it remove.
    pub fn as_json_patch(&self) -> Vec<u8> {
        let live = &self.live.definition;
        let labels: std::collections::BTreeMap<_, _> = live.labels.iter().chain(&self.wanted.labels).collect();
        let annotations: std::collections::BTreeMap<_, _> =
            live.annotations.iter().chain(&self.wanted.annotations).collect();
        let fields = [
            (pointer(&["metadata", "labels"]), json!(labels)),
            (pointer(&["metadata", "annotations"]), json!(annotations)),
            (pointer(&["spec"]), json!(self.wanted.spec)),
        ];
        setting_patch(Some(&self.live.resource_version), fields)
    }

    /// Sharing an injected field would make its injector's next apply conflict with us.
    fn leave_to_others(&self, fields: &mut Map<String, Value>, prefix: &[String]) {
        fields.retain(|key, value| {
            let path = [prefix, std::slice::from_ref(key)].concat();
            if let Value::Object(inner) = value {
                self.leave_to_others(inner, &path);
                return !inner.is_empty();
            }
            lookup(&self.live.actual_spec().fields, &path) != Some(value)
                || lookup(&self.stated.fields, &path) == Some(value)
                || self.ownership.is_ours(&in_spec(&path))
        });
    }
}

impl Live {
    /// The managers, other than us, that own what differs from `wanted`.
    pub fn rivals(&self, wanted: &Definition) -> Vec<String> {
        let differing = leaves(&self.spec().fields, &[])
            .into_iter()
            .filter(|(path, value)| lookup(&wanted.spec.fields, path) != Some(value))
            .map(|(path, _)| in_spec(&path))
            .chain((self.spec().versions != wanted.spec.versions).then(|| in_spec(&["versions".into()])));
        let metadata = [
            ("labels", &wanted.labels, &self.definition.labels),
            ("annotations", &wanted.annotations, &self.definition.annotations),
        ];
        let relabelled = metadata.into_iter().flat_map(|(field, wanted, live)| {
            let keys = wanted.iter().filter(|(key, value)| live.get(*key) != Some(value));
            keys.map(move |(key, _)| vec!["metadata".into(), field.into(), key.clone()])
        });
        let ownership = self.ownership();
        let mut rivals = Vec::new();
        for path in differing.chain(relabelled) {
            rivals.extend(ownership.others(&path).map(printable));
        }
        rivals.sort();
        rivals.dedup();
        rivals
    }
}

fn leftovers(live: &Spec, wanted: &Spec) -> Vec<FieldPath> {
    let paths = leaves(&live.fields, &[]).into_iter().map(|(path, _)| path);
    paths.filter(|path| lookup(&wanted.fields, path).is_none()).map(|path| in_spec(&path)).collect()
}

fn in_spec(path: &[String]) -> FieldPath {
    [&["spec".to_owned()], path].concat()
}
