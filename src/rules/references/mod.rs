//! What else names a version that goes: ownerReferences, Helm releases and admission configurations.

mod admission;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub(crate) use self::admission::{AdmissionReference, Role};
use super::{
    Finding,
    doctor::{Migration, Remedy},
};
use crate::model::{ApiVersion, ObjectName, Policy, Retirement, Rule, Tally};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    pub referrer: Referrer,
    /// Empty if a killed run has replaced them, and left us the owner of the reference.
    pub versions: Vec<ApiVersion>,
    pub successor: ApiVersion,
    /// Whether they have stopped being served already.
    pub is_past: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Referrer {
    Dependents(Mending),
    HelmRelease(ObjectName, Mending),
    Admission(AdmissionReference),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mending {
    #[default]
    NotAsked,
    Planned,
    /// For this reason.
    Impossible(String),
}

/// What a search of the cluster has found.
#[derive(Default)]
pub(crate) struct Survey {
    pub holders: Vec<Holder>,
    /// Each with its resource.
    pub admission: Vec<(&'static str, Value)>,
    /// Each `group/version` that some kind is served in.
    pub served: BTreeSet<String>,
    pub unsearched: Unsearched,
}

/// An object that names retired versions, and that a migration can mend.
pub(crate) struct Holder {
    /// `configmaps`, or `parts.example.com`.
    pub resource: String,
    pub name: ObjectName,
    /// If it is the record of a Helm release: that release.
    pub release: Option<ObjectName>,
    /// Each `apiVersion` and `kind` that it names.
    pub named: Vec<(String, String)>,
    pub mending: Mending,
}

/// The resources that could not be listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unsearched {
    pub denied: BTreeSet<String>,
    pub failed: BTreeSet<String>,
}

impl Unsearched {
    pub fn is_empty(&self) -> bool {
        self.denied.is_empty() && self.failed.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        self.denied.extend(other.denied.iter().cloned());
        self.failed.extend(other.failed.iter().cloned());
    }
}

impl Survey {
    pub fn findings(&self, retirement: &Retirement, policy: &Policy) -> Vec<Finding> {
        let mut groups: BTreeMap<_, (BTreeSet<ApiVersion>, Tally)> = BTreeMap::new();
        for Holder { resource, name, release, named, mending } in &self.holders {
            for (api_version, kind) in named.iter().filter(|(api_version, kind)| retirement.is_of(api_version, kind)) {
                let group = groups.entry((release.clone(), mending.clone()));
                let (versions, objects) = group.or_insert_with(|| (BTreeSet::new(), Tally::new(policy)));
                versions.extend(retirement.retired_in(api_version, kind));
                objects.add(&name.qualified(resource));
            }
        }
        let finding = |referrer, versions: BTreeSet<ApiVersion>| {
            let (versions, successor) = (versions.into_iter().collect(), retirement.successor.clone());
            Finding::new(
                Rule::VersionReferenced,
                Reference { referrer, versions, successor, is_past: retirement.is_past() },
            )
        };
        let mut findings = Vec::new();
        for ((release, mending), (versions, objects)) in groups {
            let (is_planned, remedy) =
                (mending == Mending::Planned, retirement.is_past() && mending == Mending::NotAsked);
            let referrer = match release {
                Some(release) => Referrer::HelmRelease(release, mending),
                None => Referrer::Dependents(mending),
            };
            let found = finding(referrer, versions).about(&objects);
            let found = if is_planned { found.notice() } else { found };
            findings
                .push(found.fixed_by(remedy.then(|| Remedy::Migrate { hidden: Vec::new(), how: Migration::Plain })));
        }
        for (resource, configuration) in &self.admission {
            for (reference, versions) in admission::references(resource, configuration, retirement, &self.served) {
                let is_error = !reference.has_stand_in;
                findings.push(finding(Referrer::Admission(reference), versions).with_severity(is_error));
            }
        }
        findings
    }
}

impl Reference {
    pub fn is_admission(&self) -> bool {
        matches!(self.referrer, Referrer::Admission(_))
    }

    /// Whether this run mends it.
    pub fn is_mended(&self) -> bool {
        matches!(self.referrer, Referrer::Dependents(Mending::Planned) | Referrer::HelmRelease(_, Mending::Planned))
    }
}
