//! Who else could delete a CRD with every object, or put their own definition back.

use super::Finding;
use crate::model::{
    Live, Manifest, Rule, Stamps,
    helm::{RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY, is_helm},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ForeignOwner {
    HelmRelease {
        name: String,
        namespace: Option<String>,
        /// Whether the bundle itself gives the CRD to the release.
        is_named: bool,
    },
    /// Each ownerReference.
    Owners(Vec<String>),
    /// `mark` is a label or an annotation. With none, it is known by its field manager.
    Reconciler { tool: &'static str, mark: Option<&'static str> },
}

pub(crate) fn finding(manifest: &Manifest, live: &Live) -> Option<Finding> {
    let (ours, namespace) = (&manifest.definition.annotations, live.definition.annotations.get(RELEASE_NAMESPACE));
    let is_named = ours.contains_key(RELEASE_NAME);
    // A client-side Helm does not become an owner of a policy that we have set first.
    let is_kept_by_chart = ours.contains_key(RESOURCE_POLICY) && Stamps::of(&live.definition).digest.is_some();
    // Argo CD renders charts and makes no release.
    let is_rendered = || !has_helm_written(live, RELEASE_NAME) && reconciler(live).is_some();
    let cause = match helm_release(live).filter(|_| !is_named || !(is_kept_by_chart || is_rendered())) {
        Some(name) => ForeignOwner::HelmRelease { name: name.to_owned(), namespace: namespace.cloned(), is_named },
        None if !live.owners.is_empty() => ForeignOwner::Owners(live.owners.clone()),
        None => reconciler(live)?,
    };
    Some(Finding::new(Rule::ForeignOwner, cause))
}

/// The Helm release whose uninstall would delete the CRD.
pub(super) fn helm_release(live: &Live) -> Option<&str> {
    let annotation = |key: &str| live.definition.annotations.get(key).map(String::as_str);
    // To uninstall, Helm reads the policy from the release's own manifest, so it counts only if Helm wrote it.
    let is_kept = || annotation(RESOURCE_POLICY) == Some("keep") && has_helm_written(live, RESOURCE_POLICY);
    annotation(RELEASE_NAME).filter(|_| !is_kept())
}

fn has_helm_written(live: &Live, annotation: &str) -> bool {
    live.ownership().others(&["metadata", "annotations", annotation]).any(is_helm)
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
