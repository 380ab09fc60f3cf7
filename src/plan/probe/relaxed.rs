//! A probe under which a backup sees all that etcd holds, or a restore can store it again.
//!
//! The CRD may be another tool's, so only `spec.versions` is patched, and its owners get it back.

use serde_json::{Value, json};

use super::{Before, PROBE_ANNOTATION, spare};
use crate::{
    bundle::{Definition, Version, to_json},
    plan::{
        Live,
        migration::rescue::keeping_all,
        ownership::Owners,
        run::Permit,
        schema::{widened, without_validation},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relaxation {
    /// No version prunes. Behind a webhook, each one that may hold objects is served.
    ToRead,
    /// No version prunes or validates.
    ToWrite,
}

impl Relaxation {
    /// A merge patch, and the right to send it. `None` while another kind of probe stands.
    pub fn begin(self, live: &Live) -> Option<(Vec<u8>, Permit)> {
        let (mut spec, stored) = (live.spec().clone(), live.possibly_stored());
        let lenders = live.lenders.clone().or_else(|| live.probing.is_none().then(|| live.ownership().of_versions()));
        let mut before = Before { lenders: Some(lenders?), ..Before::adding(&spare(spec.storage()?), live) };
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
        Some((patch(live, json!(before).to_string().into(), &spec.versions), Permit::outside_runs()))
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

pub(in crate::plan) fn lenders(crd: &Definition) -> Option<Owners> {
    serde_json::from_str::<Before>(crd.annotations.get(PROBE_ANNOTATION)?).ok()?.lenders
}

fn patch(live: &Live, annotation: Value, versions: &[Version]) -> Vec<u8> {
    let mut metadata = live.precondition();
    metadata["annotations"][PROBE_ANNOTATION] = annotation;
    to_json(&json!({"metadata": metadata, "spec": {"versions": versions}}))
}

impl Live {
    pub fn is_relaxed(&self) -> bool {
        self.lenders.is_some()
    }
}
