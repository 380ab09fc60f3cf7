//! Judges a CRD as it stands, with no bundle. The caller gathers an `Examination`; this says what it shows.

mod ca;
mod census;
mod diagnosis;
mod installer;
mod lifecycle;
mod owners;
mod storage;
mod unfinished;
mod validity;
mod versions;
mod webhook;

use std::collections::BTreeSet;

pub(crate) use census::{Census, Lens};
pub use diagnosis::{CrdHealth, Diagnosis, Health};
use k8s_openapi::jiff::Timestamp;
pub(crate) use webhook::{Service, ServiceName, Trial, Workload};

use super::{Finding, Live, Policy, Rule, Stamps, names::group};
use crate::{bundle::ApiVersion, text::printable};

/// All that is known of one CRD.
pub(crate) struct Examination<'a> {
    /// With any probe taken for part of it, because that is what clients meet.
    pub live: Live,
    is_probed: bool,
    pub census: Census,
    /// Why the census is incomplete, if it is.
    pub obstacle: Option<Obstacle>,
    pub trial: Trial,
    /// That of its conversion webhook.
    pub service: Option<Service>,
    /// The other CRDs of its group, if its names are not accepted.
    pub neighbours: Vec<Live>,
    /// The admission policies of `manifests guard` that are in force, if someone could delete it.
    pub guards: BTreeSet<String>,
    /// Namespaces that are gone, and have left objects behind.
    pub lost_namespaces: Vec<String>,
    policy: &'a Policy,
    now: Timestamp,
}

/// Why objects could not be listed.
pub(crate) enum Obstacle {
    /// One is stored in this version, which is no longer defined.
    Stranded(ApiVersion),
    /// The `Trial` says how the conversion webhook failed.
    Webhook,
    /// The server fails, with these words.
    Failure(String),
    /// Nothing is known to be wrong with the CRD. The text ends with what to do.
    Unchecked(String),
}

impl<'a> Examination<'a> {
    pub fn new(live: &Live, policy: &'a Policy, now: Timestamp) -> Self {
        let (is_probed, live) = (live.probing.is_some(), live.as_probed());
        let is_unserved = live.is_established && live.spec().access_version().is_none();
        let unserved = || Obstacle::Unchecked("no version is served".into());
        Self {
            census: Census::new(&live, policy),
            obstacle: is_unserved.then(unserved),
            is_probed,
            trial: Trial::NotMade,
            service: None,
            neighbours: Vec::new(),
            guards: BTreeSet::new(),
            lost_namespaces: Vec::new(),
            live,
            policy,
            now,
        }
    }

    pub fn conclude(&self) -> CrdHealth {
        let mut findings: Vec<Finding> = self.homeless().chain(self.lifecycle_findings()).collect();
        findings.extend(self.webhook_findings().chain(self.ca_finding()).chain(self.obstacle_finding()));
        // Nothing else is worth mending in a CRD that is going.
        if !self.live.terminating {
            findings.extend(self.nothing_served().into_iter().chain(self.unfinished_probe()));
            findings.extend(self.storage_findings().into_iter().chain(self.validity_findings()));
            findings.extend(self.version_findings().into_iter().chain(self.owner_findings()));
        }
        let is_counted = self.obstacle.is_none();
        CrdHealth {
            installed_by: Some(printable(&installer::of(&self.live))),
            object_count: is_counted.then(|| self.census.objects.len()),
            stored_versions: self.live.stored_versions.iter().map(|it| printable(it.as_str())).collect(),
            notes: diagnosis::Notes {
                bundle: Stamps::of(&self.live.definition).bundle.map(printable),
                appliers: self.live.ownership().others(&["spec", "group"]).map(str::to_owned).collect(),
                needs_migration: !self.live.terminating && self.needs_migration(),
                has_dead_webhook: matches!(self.trial, Trial::Failed(_)),
            },
            ..CrdHealth::new(self.live.name(), findings, self.policy)
        }
    }

    fn obstacle_finding(&self) -> Option<Finding> {
        match self.obstacle.as_ref()? {
            Obstacle::Stranded(version) => Some(self.stranded(version)),
            Obstacle::Webhook => None,
            Obstacle::Failure(why) => Some(Finding::new(
                Rule::UnreadableObjects,
                format!("its objects cannot be listed: {}. The API server's log has more.", why.trim_end_matches('.')),
            )),
            Obstacle::Unchecked(why) => Some(unchecked("its objects", why)),
        }
    }

    fn name(&self) -> &str {
        self.live.name()
    }

    fn may_have_objects(&self) -> bool {
        self.obstacle.is_some() || !self.census.objects.is_empty()
    }

    fn is_stamped(&self) -> bool {
        Stamps::of(&self.live.definition).bundle.is_some()
    }

    /// A command that changes the versions by hand, and what its user must know. For a bundle's CRD that would be drift.
    fn editing_versions(&self, command: String) -> (Option<String>, &'static str) {
        match self.is_stamped() {
            true => (None, "Make that change in the bundle, and apply it."),
            false => (Some(command), "Make the same change in its manifest."),
        }
    }

    /// The name with which kubectl reaches the objects through `version`.
    fn resource(&self, version: &ApiVersion) -> String {
        format!("{}.{version}.{}", self.live.spec().plural(), group(self.name()))
    }
}

fn unchecked(what: &str, why: &str) -> Finding {
    Finding::warning(Rule::Unverified, format!("{what} could not be checked: {}.", why.trim_end_matches('.')))
}
