//! What a CRD that belongs to a Helm release needs, so that Helm goes on working and deletes nothing.

use crate::model::{
    Definition, Live,
    helm::{RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY},
};

/// `wanted`, with the policy that makes `helm upgrade` leave it if the chart no longer has it.
pub(crate) fn kept(mut wanted: Definition, live: Option<&Live>) -> Definition {
    let theirs = |key: &str| {
        let live = live.filter(|live| live.ownership().others(&["metadata", "annotations", key]).next().is_some());
        live?.definition.annotations.get(key)
    };
    let is_marked = |crd: &Definition| crd.annotations.contains_key(RELEASE_NAME);
    if !is_marked(&wanted) && !live.is_some_and(|live| is_marked(&live.definition)) {
        return wanted;
    }
    // The release that has the CRD must not lose it to a mistyped name.
    for key in [RELEASE_NAME, RELEASE_NAMESPACE] {
        wanted.annotations.get_mut(key).zip(theirs(key)).into_iter().for_each(|(ours, it)| ours.clone_from(it));
    }
    // Another policy is the chart's choice, and Helm's next apply would conflict with ours.
    if theirs(RESOURCE_POLICY).is_none_or(|policy| policy == "keep") {
        wanted.annotations.entry(RESOURCE_POLICY.into()).or_insert("keep".into());
    }
    wanted
}
