//! Whether etcd would store a CRD. A dry run does not find out.

use super::Finding;
use crate::{
    change::{Change, migration},
    model::{Definition, Live, Policy, Rule, to_json},
};

/// About what the server adds: uid, timestamps, managedFields and status.
const SERVER_METADATA_BYTES: usize = 1500;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TooLarge {
    pub bytes: usize,
}

pub(crate) fn check(change: &Change, live: Option<&Live>, policy: &Policy) -> Option<Finding> {
    let mut stored = match (change.update(), live) {
        // An interim definition is larger than its target.
        (Some(update), Some(live)) if update.migrates() && !update.is_in_place() => migration::widen(live, update),
        _ => change.target()?.clone(),
    };
    stored.annotations.extend(live.iter().flat_map(|live| live.definition.annotations.clone()));
    let size = stored_size(stored);
    // A live CRD that is over the limit proves that the limit has been raised.
    let is_raised = || live.is_some_and(|live| stored_size(live.definition.clone()) > policy.max_crd_bytes);
    (size > policy.max_crd_bytes && !is_raised()).then(|| Finding::new(Rule::TooLarge, TooLarge { bytes: size }))
}

/// How much `crd` takes in etcd, if that is within a tenth of the limit. More proves that the limit has been raised.
pub(super) fn near_limit(crd: &Definition, policy: &Policy) -> Option<usize> {
    let near = policy.max_crd_bytes / 10 * 9..=policy.max_crd_bytes + SERVER_METADATA_BYTES;
    // Comparing schemas is slow, and can only make the size smaller.
    (json_size(crd) >= *near.start()).then(|| stored_size(crd.clone())).filter(|size| near.contains(size))
}

/// The server stores CRDs as v1beta1 JSON, where a schema that all versions share appears once.
fn stored_size(mut crd: Definition) -> usize {
    if let Some((first, others)) = crd.spec.versions.split_first_mut()
        && others.iter().all(|version| version.schema == first.schema)
    {
        others.iter_mut().for_each(|version| version.schema = None);
    }
    json_size(&crd)
}

fn json_size(crd: &Definition) -> usize {
    let json = to_json(crd);
    // Go writes each of these as six bytes, such as \u003c.
    let escaped = json.iter().filter(|byte| matches!(byte, b'<' | b'>' | b'&')).count();
    json.len() + 5 * escaped + SERVER_METADATA_BYTES
}
