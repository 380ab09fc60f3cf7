//! Who else could delete a CRD with every object, or put their own definition back.

use super::Finding;
use crate::model::{Live, Rule};

pub(crate) const KEEP: &str = "helm.sh/resource-policy";
pub(crate) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ForeignOwner {
    HelmRelease {
        name: String,
        namespace: Option<String>,
    },
    /// Each ownerReference.
    Owners(Vec<String>),
    /// `mark` is a label or an annotation. With none, it is known by its field manager.
    Reconciler {
        tool: &'static str,
        mark: Option<&'static str>,
    },
}

pub(crate) fn finding(live: &Live) -> Option<Finding> {
    let namespace = live.definition.annotations.get(RELEASE_NAMESPACE).cloned();
    let cause = match helm_release(live) {
        Some(name) => ForeignOwner::HelmRelease { name: name.to_owned(), namespace },
        None if !live.owners.is_empty() => ForeignOwner::Owners(live.owners.clone()),
        None => reconciler(live)?,
    };
    Some(Finding::new(Rule::ForeignOwner, cause))
}

/// The Helm release whose uninstall would delete the CRD.
pub(super) fn helm_release(live: &Live) -> Option<&str> {
    let annotation = |key: &str| live.definition.annotations.get(key).map(String::as_str);
    // Helm reads the policy from the release's own manifest, so it counts only if Helm wrote it.
    let is_kept = || {
        let is_helm = |manager: &str| manager.to_lowercase().contains("helm");
        annotation(KEEP) == Some("keep") && live.ownership().others(&["metadata", "annotations", KEEP]).any(is_helm)
    };
    annotation(RELEASE_NAME).filter(|_| !is_kept())
}

/// Each tool is known by the label or annotation with which it tracks what it applies.
pub(super) fn reconciler(live: &Live) -> Option<ForeignOwner> {
    let (labels, annotations) = (&live.definition.labels, &live.definition.annotations);
    let says = |key: &str, value: &str| {
        labels.get(key).or(annotations.get(key)).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    let is_flux_paused = says("kustomize.toolkit.fluxcd.io/reconcile", "disabled")
        || ["Ignore", "IfNotPresent"].iter().any(|it| says("kustomize.toolkit.fluxcd.io/ssa", it));
    let marks = [
        ("The addon manager", "addonmanager.kubernetes.io/mode", says("addonmanager.kubernetes.io/mode", "Reconcile")),
        ("Flux", "kustomize.toolkit.fluxcd.io/name", !is_flux_paused),
        ("Flux's Helm controller", "helm.toolkit.fluxcd.io/name", true),
        ("Argo CD", "argocd.argoproj.io/tracking-id", true),
        ("Argo CD", "argocd.argoproj.io/instance", true),
        ("k3s or Rancher", "objectset.rio.cattle.io/owner-gvk", true),
        ("k3s or Rancher", "objectset.rio.cattle.io/hash", true),
        ("OLM", "olm.managed", says("olm.managed", "true")),
    ];
    let marked = marks
        .into_iter()
        .find(|(_, key, is_active)| *is_active && (labels.contains_key(*key) || annotations.contains_key(*key)));
    // Argo CD's older label, app.kubernetes.io/instance, is also every chart's.
    let is_synced = || live.ownership().others(&["spec", "versions"]).any(|manager| manager.starts_with("argocd"));
    let (tool, mark) =
        marked.map(|(tool, key, _)| (tool, Some(key))).or_else(|| is_synced().then_some(("Argo CD", None)))?;
    Some(ForeignOwner::Reconciler { tool, mark })
}
