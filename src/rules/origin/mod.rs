//! Where a cluster's CRDs come from: the Helm release of each, and the bundles that they would make.

mod drafts;
mod gitops;

use k8s_openapi::jiff::SignedDuration;
use serde_json::Value;

pub(crate) use self::{
    drafts::{Draft, Upstream},
    gitops::GITOPS_CRDS,
};
use crate::model::{DeployedChart, Footprint, group};

/// Helm waits a minute for `crds/` and then renders, before it notes the time. Its clock is not the server's.
const INSTALL_TIME: std::ops::Range<SignedDuration> = SignedDuration::from_secs(-5)..SignedDuration::from_secs(120);

pub(crate) struct Inventory {
    pub crds: Vec<Footprint>,
    pub charts: Vec<DeployedChart>,
    /// The objects of `GITOPS_CRDS`.
    pub gitops: Vec<Value>,
}

/// Helm leaves no mark on what it installs from `crds/`, and its record lacks the files of subcharts. Those CRDs are
/// known by the release that was installed next after them, if it uses their group.
pub(crate) fn chart_of<'a>(crd: &Footprint, charts: &'a [DeployedChart]) -> Option<&'a DeployedChart> {
    if let Some(release) = crd.marked_release() {
        return charts.iter().find(|chart| chart.release == release);
    }
    let delay = |chart: &DeployedChart| Some(chart.installed_at?.duration_since(crd.created_at?));
    // The server's times are in whole seconds.
    let is_next = |own| !charts.iter().filter_map(delay).any(|it| (SignedDuration::from_secs(1)..own).contains(&it));
    let is_in_subchart = |chart: &&DeployedChart| {
        chart.has_subcharts
            && chart.groups.contains(group(&crd.name))
            && delay(chart).is_some_and(|it| INSTALL_TIME.contains(&it) && is_next(it))
    };
    // A later release of the chart may have brought it, through its bundle.
    let is_own = |chart: &&DeployedChart| crd.is_from_helm() || crd.bundle.as_ref() == Some(&chart.name);
    let candidates = charts.iter().filter(is_own);
    let first = |chart: &&DeployedChart| chart.installed_at;
    let in_crds = candidates.clone().filter(|chart| chart.crd(&crd.name).is_some()).min_by_key(first);
    in_crds.or_else(|| candidates.filter(is_in_subchart).min_by_key(first))
}
