//! Sorts a cluster's CRDs into the entries of a bundles file.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Inventory, chart_of,
    gitops::{Delivery, delivery_of},
};
use crate::{
    model::{BundleVersion, DeployedChart, Footprint, HelmRelease, group},
    rules::is_release_key,
};

/// Under these, each project has a domain of its own.
const SHARED_DOMAINS: [&str; 4] = ["k8s.io", "x-k8s.io", "coreos.com", "github.io"];

/// One entry. What is `None` is not known.
pub(crate) struct Draft {
    pub name: String,
    pub version: Option<String>,
    /// In words.
    pub installed_by: String,
    pub crds: Vec<String>,
    pub upstream: Upstream,
    pub release: Option<HelmRelease>,
    /// Whether the release has values of its own, and its CRDs may depend on them.
    pub needs_values: bool,
    /// The CRDs in its chart that another entry has.
    pub exclude: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Upstream {
    Chart { repo: Option<String>, name: Option<String> },
    Git { url: String, reference: String, path: String },
    Unknown,
}

/// The CRDs that no entry has.
pub(crate) struct LeftOut {
    /// A platform keeps them.
    pub locked: Vec<String>,
    /// Helm installed them beside others of their group, and its chart no longer has them.
    pub dropped: Vec<String>,
}

struct Traced<'a> {
    crd: &'a Footprint,
    chart: Option<&'a DeployedChart>,
    delivery: Option<Delivery>,
}

impl Inventory {
    /// In the order of their names.
    pub fn drafts(&self) -> (Vec<Draft>, LeftOut) {
        let (locked, crds): (Vec<&Footprint>, Vec<_>) = self.crds.iter().partition(|crd| is_locked(crd));
        let trace = |crd| Traced { crd, chart: chart_of(crd, &self.charts), delivery: delivery_of(crd, &self.gitops) };
        let mut traced: Vec<Traced<'_>> = crds.into_iter().map(trace).collect();
        let is_loose = |it: &Traced<'_>| it.crd.bundle.is_none() && it.installer().is_none();
        let placed: BTreeSet<&str> = traced.iter().filter(|it| !is_loose(it)).map(|it| group(&it.crd.name)).collect();
        let dropped =
            traced.extract_if(.., |it| is_loose(it) && it.crd.is_from_helm() && placed.contains(group(&it.crd.name)));
        let dropped = dropped.map(|it| it.crd.name.clone()).collect();
        // A chart's CRD that its bundle has not stamped must not make a second entry for that chart.
        let bundles: BTreeMap<_, _> =
            traced.iter().filter_map(|it| it.installer().zip(it.crd.bundle.clone())).collect();
        let mut groups: BTreeMap<_, Vec<&Traced<'_>>> = BTreeMap::new();
        for it in &traced {
            let bundle = it.crd.bundle.clone().or_else(|| bundles.get(&it.installer()?).cloned());
            let project = || format!("{} {:?}", project(&it.crd.name), upstream_version(it.crd));
            let key = (bundle.is_none(), bundle.or_else(|| it.installer()).unwrap_or_else(project));
            groups.entry(key).or_default().push(it);
        }
        // Bundles come first, and so keep their names.
        let (mut drafts, mut names): (Vec<Draft>, _) =
            (groups.values().map(|it| self.draft(it)).collect(), BTreeSet::new());
        for draft in &mut drafts {
            let mut candidates =
                std::iter::once(draft.name.clone()).chain((2..).map(|it| format!("{}-{it}", draft.name)));
            draft.name = candidates.find(|it| names.insert(it.clone())).unwrap_or_default();
        }
        drafts.sort_by(|one, other| one.name.cmp(&other.name));
        (drafts, LeftOut { locked: locked.into_iter().map(|crd| crd.name.clone()).collect(), dropped })
    }

    /// `all` is never empty.
    fn draft(&self, all: &[&Traced<'_>]) -> Draft {
        let installers: BTreeSet<String> = all.iter().filter_map(|it| it.installer()).collect();
        // A bundle that has taken over from several has a source of its own.
        let known = || all.iter().filter(|_| installers.len() == 1);
        let (chart, delivery) = (known().find_map(|it| it.chart), known().find_map(|it| it.delivery.as_ref()));
        let release = known().find_map(|it| it.release());
        let (first, bundle) = (all[0].crd, all.iter().find_map(|it| it.crd.bundle.clone()));
        let stamped = all.iter().filter_map(|it| it.crd.stamped_version()?.parse::<BundleVersion>().ok()).max();
        let is_in_crds = |it: &&Traced<'_>| chart.is_some_and(|chart| chart.crd(&it.crd.name).is_some());
        let is_elsewhere =
            |name: &&str| self.crds.iter().any(|it| it.name == *name) && all.iter().all(|it| it.crd.name != *name);
        let name = (chart.map(|it| it.name.clone()))
            .or(delivery.map(|it| it.name.clone()))
            .or(release.as_ref().map(|it| it.name.clone()));
        let manager = || format!("field manager {}", first.appliers.first().map_or("unknown", String::as_str));
        Draft {
            installed_by: (delivery.map(|it| it.title.clone()))
                .or(installers.first().cloned().filter(|_| installers.len() == 1))
                .or(bundle.as_ref().map(|_| "bundle".to_owned()))
                .unwrap_or_else(manager),
            name: bundle.unwrap_or_else(|| slug(&name.unwrap_or_else(|| project_name(&first.name).to_owned()))),
            version: (stamped.map(|it| it.to_string()))
                .or(delivery.and_then(|it| it.version.clone()))
                .or(chart.map(|it| it.version.clone()))
                .or_else(|| upstream_version(first).filter(|_| release.is_none()).map(|it| it.to_string())),
            crds: all.iter().map(|it| it.crd.name.clone()).collect(),
            upstream: match (delivery, &release) {
                (Some(delivery), _) => delivery.upstream.clone(),
                (None, Some(_)) => Upstream::Chart { repo: None, name: chart.map(|it| it.name.clone()) },
                (None, None) => Upstream::Unknown,
            },
            needs_values: (chart.is_some_and(|it| it.has_values) || delivery.is_some_and(|it| it.has_values))
                && !all.iter().all(is_in_crds),
            exclude: chart
                .iter()
                .flat_map(|it| &it.crds)
                .map(|it| it.name())
                .filter(is_elsewhere)
                .map(str::to_owned)
                .collect(),
            release,
        }
    }
}

impl Traced<'_> {
    fn release(&self) -> Option<HelmRelease> {
        let delivered = || self.delivery.as_ref()?.release.clone();
        self.chart.map(|it| it.release.clone()).or_else(|| self.crd.marked_release()).or_else(delivered)
    }

    fn installer(&self) -> Option<String> {
        let release = self.release().map(|it| format!("Helm release {it}"));
        release.or_else(|| Some(self.delivery.as_ref()?.title.clone()))
    }
}

/// These put their own definitions back, and have no source that a file could name.
fn is_locked(crd: &Footprint) -> bool {
    let is_marked = |key: &String| key == "olm.managed" || key.starts_with("operators.coreos.com/");
    crd.bundle.is_none()
        && (crd.marks.keys().any(is_marked) || crd.mark("addonmanager.kubernetes.io/mode") == Some("Reconcile"))
}

fn upstream_version(crd: &Footprint) -> Option<BundleVersion> {
    let own = crd.marks.iter().find(|(key, _)| is_release_key(key)).map(|(_, value)| value.as_str());
    BundleVersion::strict(own.or(crd.mark("app.kubernetes.io/version"))?)
}

/// The part of its group that all CRDs of a project share.
fn project(crd: &str) -> &str {
    let group = group(crd);
    let domain = group.rmatch_indices('.').nth(1).map_or(group, |(index, _)| &group[index + 1..]);
    if SHARED_DOMAINS.contains(&domain) { group } else { domain }
}

fn project_name(crd: &str) -> &str {
    project(crd).split('.').next().unwrap_or_default()
}

/// A valid name for a bundle, with room for a number.
fn slug(name: &str) -> String {
    let plain = name.chars().map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' });
    Some(plain.take(58).collect::<String>().trim_matches('-').to_owned())
        .filter(|it| !it.is_empty())
        .unwrap_or("crds".into())
}
