//! What `doctor` makes of one CRD.

use std::{collections::HashMap, fmt};

use serde::Serialize;

use super::{Ailment, Remedy, Unchecked, unchecked};
use crate::{
    model::{ApiVersion, Policy, Retirement, Rule, group},
    rules::{Finding, references::Survey},
};

pub(crate) struct Conclusion {
    pub name: String,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub health: Health,
    pub installed_by: Option<String>,
    pub object_count: Option<usize>,
    pub stored_versions: Vec<ApiVersion>,
    pub bundle: Option<String>,
    /// The field managers, other than us, that have written the whole CRD.
    pub appliers: Vec<String>,
    pub needs_migration: bool,
    pub has_dead_webhook: bool,
    /// The versions that nothing should name, if it is served at all.
    pub retirement: Option<Retirement>,
    /// Whether any of its objects is known to have an owner.
    pub has_dependents: bool,
}

/// How a CRD is doing, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Health {
    /// Some request fails now, or loses data.
    Broken,
    /// Some of it could not be checked.
    Unchecked,
    /// It works, and something could break it.
    Warning,
    /// Nothing was found.
    Healthy,
}

impl Conclusion {
    pub(super) fn new(name: &str, mut findings: Vec<Finding>, policy: &Policy) -> Self {
        findings.sort_by_key(|finding| (finding.severity, finding.is_minor));
        let health = |finding: &Finding| match finding.rule {
            Rule::Unverified => Health::Unchecked,
            _ if finding.is_minor || policy.allows_at(finding.rule, name, finding.path.as_deref()) => Health::Healthy,
            _ if finding.is_error() => Health::Broken,
            _ => Health::Warning,
        };
        Self {
            name: name.to_owned(),
            health: findings.iter().map(health).min().unwrap_or(Health::Healthy),
            findings: findings.into_iter().map(|it| if it.is_minor { it } else { policy.judge(it, name) }).collect(),
            installed_by: None,
            object_count: None,
            stored_versions: Vec::new(),
            bundle: None,
            appliers: Vec::new(),
            needs_migration: false,
            has_dead_webhook: false,
            retirement: None,
            has_dependents: false,
        }
    }

    pub fn add_references(&mut self, survey: &Survey, policy: &Policy) {
        let Some(retirement) = &self.retirement else { return };
        let more = Self::new(&self.name, survey.findings(retirement, policy), policy);
        self.health = self.health.min(more.health);
        self.needs_migration |= more.findings.iter().any(|finding| finding.remedy.is_some());
        self.findings.extend(more.findings);
        self.findings.sort_by_key(|finding| (finding.severity, finding.is_minor));
    }

    /// For a CRD that could not be read.
    pub fn unread(name: &str, error: String, policy: &Policy) -> Self {
        Self::new(name, vec![unchecked(Unchecked::Crd(error))], policy)
    }
}

/// A CRD that a bundle has taken over still names the field manager that installed it, and so its siblings.
pub(crate) fn find_left_behind(crds: &mut [Conclusion]) {
    let mut taken_over = HashMap::new();
    for (crd, bundle) in crds.iter().filter_map(|crd| Some((crd, crd.bundle.clone()?))) {
        taken_over.extend(crd.appliers.iter().map(|it| ((group(&crd.name).to_owned(), it.clone()), bundle.clone())));
    }
    for crd in crds.iter_mut().filter(|crd| crd.bundle.is_none()) {
        let bundle = crd.appliers.iter().find_map(|it| taken_over.get(&(group(&crd.name).to_owned(), it.clone())));
        let finding = |bundle: &String| Finding::new(Rule::Unmanaged, Ailment::LeftBehind(bundle.clone()));
        crd.findings.extend(bundle.map(|bundle| finding(bundle).fixed_by(Remedy::BackUpAndDeleteCrd)));
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
