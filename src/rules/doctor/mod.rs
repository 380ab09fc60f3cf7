//! Judges a CRD as it stands, with no bundle. The caller gathers an `Examination`; this says what it shows.

mod ailment;
mod ca;
mod conclusion;
mod installer;
mod lifecycle;
mod owners;
mod storage;
mod symptoms;
mod unfinished;
mod validity;
mod versions;
mod webhook;

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

pub use self::conclusion::Health;
use self::symptoms::Symptoms;
pub(crate) use self::{
    ailment::{Ailment, GapCure, Migration, Outage, Reliance, Remedy, Stamped, Unchecked},
    ca::CA_BUNDLE,
    conclusion::{Conclusion, find_left_behind},
    webhook::Trial,
};
use super::{Census, Finding, objects::Usage};
use crate::model::{ApiVersion, Live, ObjectName, Policy, Rule, Service, Stamps, Tally, Version, group};

/// All that is known of one CRD.
pub(crate) struct Examination<'a> {
    /// With any probe taken for part of it, because that is what clients meet.
    pub live: Live,
    is_probed: bool,
    /// It suspects every version but the one that is listed, and wants the clients of deprecated ones.
    pub census: Census,
    symptoms: Symptoms,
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
    /// One is stored in this version, which is no longer defined. A newer server names such objects.
    Stranded(ApiVersion, Vec<ObjectName>),
    /// The `Trial` says how the conversion webhook failed.
    Webhook,
    /// The server fails, with these words.
    Failure(String),
    /// Nothing is known to be wrong with the CRD.
    Unchecked(Unchecked),
}

impl<'a> Examination<'a> {
    pub fn new(live: &Live, policy: &'a Policy, now: Timestamp) -> Self {
        let (is_probed, live) = (live.probing.is_some(), live.as_probed());
        let is_unserved = live.is_established && live.spec().access_version().is_none();
        let unserved = || Obstacle::Unchecked(Unchecked::NothingServed);
        let (spec, names) = (live.spec(), live.spec().versions.iter().map(|it| it.name.clone()));
        let mut census = Census::new(names.filter(|it| Some(it) != spec.access_version()).collect(), policy);
        let deprecated = spec.versions.iter().filter(|it| it.served && is_deprecated(it));
        census.usage = deprecated.map(|it| Usage::new(&it.name, policy)).collect();
        Self {
            census,
            symptoms: Symptoms { unparsed: Tally::new(policy), ..Symptoms::default() },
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

    pub fn conclude(&self) -> Conclusion {
        let mut findings: Vec<Finding> = self.homeless().chain(self.lifecycle_findings()).collect();
        findings.extend(self.webhook_findings().chain(self.ca_finding()).chain(self.obstacle_finding()));
        // Nothing else is worth mending in a CRD that is going.
        if !self.live.terminating {
            findings.extend(self.nothing_served().into_iter().chain(self.unfinished_probe()));
            findings.extend(self.storage_findings().into_iter().chain(self.validity_findings()));
            findings.extend(self.version_findings().into_iter().chain(self.owner_findings()));
        }
        Conclusion {
            installed_by: Some(installer::of(&self.live)),
            object_count: self.obstacle.is_none().then(|| self.census.objects.len()),
            stored_versions: self.live.stored_versions.clone(),
            bundle: Stamps::of(&self.live.definition).bundle.map(str::to_owned),
            appliers: self.live.ownership().others(&["spec", "group"]).map(str::to_owned).collect(),
            needs_migration: !self.live.terminating && self.needs_migration(),
            has_dead_webhook: matches!(self.trial, Trial::Failed(_)),
            ..Conclusion::new(self.live.name(), findings, self.policy)
        }
    }

    fn obstacle_finding(&self) -> Option<Finding> {
        match self.obstacle.as_ref()? {
            Obstacle::Stranded(version, names) => Some(self.stranded(version, names)),
            Obstacle::Webhook => None,
            Obstacle::Failure(error) => Some(Finding::new(Rule::UnreadableObjects, Ailment::Unlisted(error.clone()))),
            Obstacle::Unchecked(why) => Some(unchecked(why.clone())),
        }
    }

    fn name(&self) -> &str {
        self.live.name()
    }

    fn may_have_objects(&self) -> bool {
        self.obstacle.is_some() || !self.census.objects.is_empty()
    }

    /// The versions that managedFields name and that are not served, with their objects.
    fn unserved_in_use(&self) -> impl Iterator<Item = (&ApiVersion, &Tally)> {
        self.census.by_version.iter().filter(|(version, _)| !self.live.spec().serves(version))
    }

    fn is_stamped(&self) -> bool {
        Stamps::of(&self.live.definition).bundle.is_some()
    }

    /// `by_hand`, unless the CRD is a bundle's.
    fn editing_versions(&self, by_hand: Remedy) -> Remedy {
        if self.is_stamped() { Remedy::EditBundle } else { by_hand }
    }

    /// The name with which kubectl reaches the objects through `version`.
    fn resource(&self, version: &ApiVersion) -> String {
        format!("{}.{version}.{}", self.live.spec().plural(), group(self.name()))
    }
}

fn is_deprecated(version: &Version) -> bool {
    version.fields.get("deprecated").is_some_and(|it| it == true)
}

fn unchecked(why: Unchecked) -> Finding {
    Finding::warning(Rule::Unverified, Ailment::Unchecked(why))
}
