//! Who else could delete a CRD with every object, or put their own definition back.

use serde_json::json;

use super::{Finding, Live, Rule, Shell};
use crate::text::{list, quote};

pub(super) const KEEP: &str = "helm.sh/resource-policy";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub(super) fn finding(live: &Live, shell: &Shell) -> Option<Finding> {
    deleter(live, shell).or_else(|| reconciler(live)).map(|message| Finding::new(Rule::ForeignOwner, message))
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

fn deleter(live: &Live, shell: &Shell) -> Option<String> {
    let name = live.name();
    Some(match helm_release(live) {
        Some(release) => format!(
            "the Helm release {} owns this CRD. Uninstalling it would delete the CRD and every object, whatever \
             the live annotations say. Put {KEEP}: keep on the CRD in the chart, and upgrade the release. If \
             {} no longer shows the CRD, run: {}",
            quote(release),
            shell.helm_manifest(release, live.definition.annotations.get(RELEASE_NAMESPACE).map(String::as_str)),
            shell.kubectl(&format!("annotate crd {name} {RELEASE_NAME}-"))
        ),
        _ if !live.owners.is_empty() => format!(
            "{} owns this CRD. Deleting that would delete the CRD and every object. Run: {}",
            list(&live.owners),
            shell.patch_crd(name, &json!({"metadata": {"ownerReferences": null}}))
        ),
        _ => return None,
    })
}

/// Each tool is known by the label or annotation with which it tracks what it applies.
pub(super) fn reconciler(live: &Live) -> Option<String> {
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
    let (tool, sign) =
        marked.map(|(tool, key, _)| (tool, key)).or_else(|| is_synced().then_some(("Argo CD", "its field manager")))?;
    Some(format!(
        "{tool} manages this CRD, as {sign} shows. It would put its own schema back, which prunes the fields that only \
         ours has. Take the CRD out of what it applies and remove that mark, or leave the CRD to it as verify-only."
    ))
}
