//! Who installed a CRD, by the marks that each tool leaves.

use crate::model::{
    DeployedChart, Live, Stamps,
    helm::{RELEASE_NAME, RELEASE_NAMESPACE},
};

/// `chart` is the one that the CRD has been traced to.
pub(super) fn of(live: &Live, chart: Option<&DeployedChart>) -> String {
    let (labels, annotations) = (&live.definition.labels, &live.definition.annotations);
    let mark = |key: &str| labels.get(key).or(annotations.get(key)).map(String::as_str);
    let object = |tool: &str, name: &str, namespace: &str| match (mark(name)?, mark(namespace)) {
        (name, Some(namespace)) => Some(format!("{tool} {namespace}/{name}")),
        (name, None) => Some(format!("{tool} {name}")),
    };
    let flux = |kind: &str, group: &str| object(kind, &format!("{group}/name"), &format!("{group}/namespace"));
    let (stamps, ownership) = (Stamps::of(&live.definition), live.ownership());
    let manager = ownership.others(&["spec", "group"]).next();

    let bundle = || Some(format!("bundle {} {}", stamps.bundle?, stamps.version.unwrap_or_default()).trim_end().into());
    let argo = || {
        let tracked = mark("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
        // Its older label is also every chart's.
        let labelled =
            mark("app.kubernetes.io/instance").filter(|_| manager.is_some_and(|it| it.starts_with("argocd")));
        Some(format!("Argo CD application {}", tracked.or(mark("argocd.argoproj.io/instance")).or(labelled)?))
    };
    let olm = || match labels.keys().find_map(|key| key.strip_prefix("operators.coreos.com/")) {
        Some(operator) => Some(format!("OLM operator {operator}")),
        None => mark("olm.managed").map(|_| "OLM".to_owned()),
    };
    bundle()
        .or_else(|| flux("Flux HelmRelease", "helm.toolkit.fluxcd.io"))
        .or_else(|| flux("Flux Kustomization", "kustomize.toolkit.fluxcd.io"))
        .or_else(argo)
        .or_else(olm)
        .or_else(|| object("Helm release", RELEASE_NAME, RELEASE_NAMESPACE))
        .or_else(|| Some(format!("Helm release {}", chart?.release)))
        .or_else(|| Some(format!("field manager {}", manager?)))
        .unwrap_or_else(|| "unknown".to_owned())
}
