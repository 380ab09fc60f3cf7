//! A probe under which a backup sees all that etcd holds, or a restore can store it again.
//!
//! The CRD may be another tool's, so only `spec.versions` is patched, and its owners get it back.

use serde_json::{Value, json};

use crate::{
    change::migration::keeping_all,
    model::{Live, PROBE_ANNOTATION, ProbeRecord, Version, spare, to_json},
    schema::{widened, without_validation},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relaxation {
    /// No version prunes. Behind a webhook, each one that may hold objects is served.
    ToRead,
    /// No version prunes or validates.
    ToWrite,
}

impl Relaxation {
    /// A merge patch. `None` while another kind of probe stands.
    pub fn begin(self, live: &Live) -> Option<Vec<u8>> {
        let (mut spec, stored) = (live.spec().clone(), live.possibly_stored());
        let lenders = live.lenders.clone().or_else(|| live.probing.is_none().then(|| live.ownership().of_versions()));
        let mut before = ProbeRecord { lenders: Some(lenders?), ..ProbeRecord::adding(&spare(spec.storage()?), live) };
        for old in &live.spec().versions {
            let free = Some(keeping_all(&old.name, &spec)).filter(|_| !spec.preserves_unknown_fields());
            let wide = widened(old, &free);
            let new = match self {
                Self::ToRead => {
                    Version { served: old.served || spec.has_webhook() && stored.contains(&old.name), ..wide }
                }
                Self::ToWrite => without_validation(&wide),
            };
            before.replace(&mut spec, &new);
        }
        Some(patch(live, json!(before).to_string().into(), &spec.versions))
    }
}

/// A merge patch that ends it.
pub(crate) fn end(live: &Live) -> Vec<u8> {
    patch(live, Value::Null, &live.spec().versions)
}

/// A merge patch for the CRD that has `ended` the probe of `relaxed`. A write of the versions made them ours.
pub(crate) fn handing_back(relaxed: &Live, ended: &Live) -> Option<Vec<u8>> {
    let mut metadata = ended.precondition();
    metadata["managedFields"] = ended.ownership().after_returning(relaxed.lenders.as_ref()?)?;
    Some(to_json(&json!({"metadata": metadata})))
}

fn patch(live: &Live, annotation: Value, versions: &[Version]) -> Vec<u8> {
    let mut metadata = live.precondition();
    metadata["annotations"][PROBE_ANNOTATION] = annotation;
    to_json(&json!({"metadata": metadata, "spec": {"versions": versions}}))
}
