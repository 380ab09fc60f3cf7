//! What `doctor` found, as data.

use std::{collections::HashMap, fmt};

use serde::Serialize;

use super::{owners, unchecked};
use crate::plan::{Finding, Policy, Rule, names::group};

/// The health of a cluster's CRDs. It serialises as `doctor -o json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// By name.
    pub crds: Vec<CrdHealth>,
}

/// The health of one CRD.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CrdHealth {
    /// `plural.group`.
    pub name: String,
    /// The worst that was found.
    pub health: Health,
    /// What the checks found, errors first.
    pub findings: Vec<Finding>,
    /// Its bundle, Helm release, Flux or Argo CD object, OLM operator or field manager, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_by: Option<String>,
    /// How many objects it has, if all could be listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_count: Option<usize>,
    /// The versions in which etcd may hold its objects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stored_versions: Vec<String>,
    #[serde(skip)]
    pub(crate) notes: Notes,
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command migrates all"))]
pub(crate) struct Notes {
    pub(super) bundle: Option<String>,
    /// The field managers, other than us, that have written the whole CRD.
    pub(super) appliers: Vec<String>,
    pub needs_migration: bool,
    pub has_dead_webhook: bool,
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

impl Diagnosis {
    pub(crate) fn new(mut crds: Vec<CrdHealth>, policy: &Policy) -> Self {
        crds.sort_by(|one, other| one.name.cmp(&other.name));
        // A CRD that a bundle has taken over still names the field manager that installed it.
        let mut taken_over = HashMap::new();
        for (crd, bundle) in crds.iter().filter_map(|crd| Some((crd, crd.notes.bundle.clone()?))) {
            let group = group(&crd.name);
            taken_over.extend(crd.notes.appliers.iter().map(|it| ((group.to_owned(), it.clone()), bundle.clone())));
        }
        for crd in crds.iter_mut().filter(|crd| crd.notes.bundle.is_none()) {
            let group = group(&crd.name);
            let bundle = crd.notes.appliers.iter().find_map(|it| taken_over.get(&(group.to_owned(), it.clone())));
            crd.findings.extend(bundle.map(|bundle| owners::left_behind(&crd.name, bundle, policy)));
        }
        Self { crds }
    }

    /// Whether any finding is an error: something is broken now, or in strict mode there is a warning.
    pub fn has_errors(&self) -> bool {
        self.crds.iter().flat_map(|crd| &crd.findings).any(Finding::is_error)
    }
}

impl CrdHealth {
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
            notes: Notes::default(),
        }
    }

    /// For a CRD that could not be read.
    pub(crate) fn unread(name: &str, why: &str, policy: &Policy) -> Self {
        Self::new(name, vec![unchecked("it", why)], policy)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
