//! Whether the Helm release of a CRD's operator and the CRD itself have drifted apart.

use std::collections::BTreeSet;

use super::Examination;
use crate::{
    model::{BundleVersion, DeployedChart, HelmRelease, Rule, Stamps},
    rules::{Finding, Need, external},
};

/// Kubernetes lets a kubelet be as far behind its API server.
const MAX_MINORS_BEHIND: u64 = 3;

/// `chart` is its name and version.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Skew {
    Lacks { release: HelmRelease, chart: String, needs: BTreeSet<Need> },
    Versions { release: HelmRelease, chart: String, stamped: BundleVersion, is_ahead: bool },
}

impl Examination<'_> {
    pub(super) fn skew(&self) -> Option<Finding> {
        let stamps = Stamps::of(&self.live.definition);
        // Other bundles count their releases in their own way.
        let is_named =
            |it: &&DeployedChart| stamps.bundle.is_some_and(|name| name == it.name || name == it.release.name);
        let named = self.chart().filter(is_named).or_else(|| self.charts.iter().find(is_named));
        let cause = match named.zip(stamps.release()) {
            Some((chart, stamped)) => by_versions(chart, stamped.upstream()),
            None => self.by_content(self.chart()?),
        };
        Some(Finding::new(Rule::ReleaseSkew, cause?))
    }

    /// A CRD that is newer than the chart's may lack fields too, but then it has others.
    fn by_content(&self, chart: &DeployedChart) -> Option<Skew> {
        let (theirs, live) = (chart.crd(self.name())?.spec(), self.live.spec());
        let (needs, extras) = (external::missing(theirs, live), external::missing(live, theirs));
        (needs.len() > extras.len()).then(|| Skew::Lacks { release: chart.release.clone(), chart: title(chart), needs })
    }
}

/// A bundle has either the chart's version or the application's, so the nearer one counts.
fn by_versions(chart: &DeployedChart, stamped: BundleVersion) -> Option<Skew> {
    let [major, minor, _] = stamped.numbers();
    let distance =
        |it: &BundleVersion| (it.numbers()[0].abs_diff(major), it.numbers()[1].abs_diff(minor), *it != stamped);
    let versions = [&chart.version, &chart.app_version].into_iter().filter_map(|it| it.parse().ok());
    let running = versions.min_by_key(distance)?;
    let ((majors, minors, _), is_ahead) = (distance(&running), running > stamped);
    let cause = Skew::Versions { release: chart.release.clone(), chart: title(chart), stamped, is_ahead };
    (is_ahead || majors > 0 || minors > MAX_MINORS_BEHIND).then_some(cause)
}

fn title(chart: &DeployedChart) -> String {
    format!("{} {}", chart.name, chart.version)
}
