//! What `doctor` found, as callers of the library and readers of JSON get it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Finding, Voice,
    words::{Findings, unsearched, unseen},
};
use crate::{
    model::Policy,
    rules::{
        doctor::{Conclusion, Health, Unseen},
        references::Unsearched,
    },
    text::printable,
};

/// The health of a cluster's CRDs. It serialises as `doctor -o json` prints it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diagnosis {
    /// By name.
    pub crds: Vec<CrdHealth>,
    /// What could not be read around the CRDs, and why. No CRD's health accounts for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_looked_at: Vec<String>,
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
    pub(crate) needs_migration: bool,
    #[serde(skip)]
    pub(crate) has_dead_webhook: bool,
}

impl Diagnosis {
    /// Whether any finding is an error: something is broken now, or in strict mode there is a warning.
    pub fn has_errors(&self) -> bool {
        self.crds.iter().flat_map(|crd| &crd.findings).any(Finding::is_error)
    }

    pub(crate) fn without(mut self, missed: &BTreeMap<Unseen, Option<String>>, kinds: &Unsearched) -> Self {
        self.not_looked_at.extend(missed.iter().map(|(what, error)| unseen(*what, error.as_deref())));
        self.not_looked_at.extend(unsearched(kinds));
        self
    }
}

impl Voice {
    pub fn diagnosis(&self, conclusions: Vec<Conclusion>, policy: &Policy) -> Diagnosis {
        let health = |crd: &Conclusion| CrdHealth {
            health: crd.health,
            findings: self.findings(&crd.findings, &crd.name, policy),
            installed_by: crd.installed_by.as_deref().map(printable),
            object_count: crd.object_count,
            stored_versions: crd.stored_versions.iter().map(|it| printable(it.as_str())).collect(),
            needs_migration: crd.needs_migration,
            has_dead_webhook: crd.has_dead_webhook,
            name: crd.name.clone(),
        };
        let mut crds: Vec<CrdHealth> = conclusions.iter().map(health).collect();
        let all = conclusions.iter().zip(&mut crds).map(|(it, crd)| Findings {
            crd: &it.name,
            heading: it.installed_by.as_deref(),
            found: &it.findings,
            worded: &mut crd.findings,
        });
        self.share(all.collect(), policy);
        Diagnosis { crds, not_looked_at: Vec::new() }
    }
}
