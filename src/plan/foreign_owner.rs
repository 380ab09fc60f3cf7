//! Who else could delete a CRD, and with it every object.

use super::{Finding, Live, Rule};
use crate::text::list;

const KEEP: &str = "helm.sh/resource-policy";

pub(super) fn finding(live: &Live) -> Option<Finding> {
    let (name, annotation) = (live.name(), |key: &str| live.definition.annotations.get(key).map(String::as_str));
    // Helm reads the policy from the release's own manifest, so it counts only if Helm wrote it.
    let is_kept = || {
        let is_helm = |manager: &str| manager.to_lowercase().contains("helm");
        annotation(KEEP) == Some("keep") && live.ownership().others(&["metadata", "annotations", KEEP]).any(is_helm)
    };
    let message = match annotation("meta.helm.sh/release-name") {
        Some(release) if !is_kept() => format!(
            "the Helm release {release} owns this CRD. Uninstalling it would delete the CRD and every object, whatever \
             the live annotations say. Put {KEEP}: keep on the CRD in the chart, and upgrade the release. If the release \
             no longer has the CRD, run: kubectl annotate crd {name} meta.helm.sh/release-name-"
        ),
        _ if !live.owners.is_empty() => format!(
            "{} owns this CRD. Deleting that would delete the CRD and every object. \
             Run: kubectl patch crd {name} --type merge -p '{{\"metadata\":{{\"ownerReferences\":null}}}}'",
            list(&live.owners)
        ),
        _ => return None,
    };
    Some(Finding::new(Rule::ForeignOwner, message))
}
