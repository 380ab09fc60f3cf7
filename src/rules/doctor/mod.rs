//! Judges a CRD as it stands, with no bundle. The caller gathers an `Examination`; this says what it shows.

mod admission;
mod ailment;
mod ca;
mod clients;
mod conclusion;
mod installer;
mod lifecycle;
mod owners;
mod reach;
mod skew;
mod storage;
mod symptoms;
mod unfinished;
mod validity;
mod versions;
mod webhook;

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;

pub use self::conclusion::Health;
use self::symptoms::Symptoms;
pub(crate) use self::{
    admission::{DeadAdmission, WebhookConfiguration},
    ailment::{Ailment, GapCure, Migration, Outage, Reliance, Remedy, Stamped, Unchecked, Unseen},
    ca::CA_BUNDLE,
    conclusion::{Conclusion, find_left_behind},
    skew::Skew,
    webhook::Trial,
};
use super::{Census, Finding, api_service, objects::Usage, origin};
use crate::model::{
    ApiService, ApiVersion, DeployedChart, Footprint, Live, ObjectName, Policy, ResourceNames, Retirement, Rule,
    Service, ServiceName, Stamps, Tally, Version, group,
};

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
    /// Those of its conversion webhook and its admission webhooks.
    pub services: HashMap<ServiceName, Service>,
    /// All of the cluster's.
    pub admission: &'a [WebhookConfiguration],
    /// All of the cluster's, if it has short names.
    pub resources: &'a [ResourceNames],
    /// All of the cluster's, if it may have to do with Helm.
    pub charts: &'a [DeployedChart],
    /// The CRDs of other groups that could have replaced it, if it has objects.
    pub namesakes: Vec<Live>,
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
    /// Requests go to another server, as these findings say.
    ApiServices(Vec<Finding>),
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
            services: HashMap::new(),
            admission: &[],
            resources: &[],
            charts: &[],
            namesakes: Vec::new(),
            neighbours: Vec::new(),
            guards: BTreeSet::new(),
            lost_namespaces: Vec::new(),
            live,
            policy,
            now,
        }
    }

    /// Behind an APIService, a list would fail or show another server's objects.
    pub fn meet_api_services(&mut self, all: &[ApiService]) {
        let findings = api_service::findings(self.live.spec(), all);
        if !findings.is_empty() {
            self.obstacle = Some(Obstacle::ApiServices(findings));
        }
    }

    pub fn conclude(&self) -> Conclusion {
        let mut findings: Vec<Finding> = self.admission_findings().chain(self.homeless()).collect();
        findings.extend(self.lifecycle_findings());
        findings.extend(self.webhook_findings().chain(self.ca_finding()).chain(self.obstacle_findings()));
        // Nothing else is worth mending in a CRD that is going.
        if !self.live.terminating {
            findings.extend(self.nothing_served().into_iter().chain(self.unfinished_probe()));
            findings.extend(self.storage_findings().into_iter().chain(self.validity_findings()));
            findings.extend(self.version_findings().into_iter().chain(self.owner_findings()));
            findings.extend(self.client_findings());
            findings.extend(self.skew());
        }
        Conclusion {
            installed_by: Some(installer::of(&self.live, self.chart())),
            object_count: self.obstacle.is_none().then(|| self.census.objects.len()),
            stored_versions: self.live.stored_versions.clone(),
            bundle: Stamps::of(&self.live.definition).bundle.map(str::to_owned),
            appliers: self.live.ownership().others(&["spec", "group"]).map(str::to_owned).collect(),
            needs_migration: !self.live.terminating && self.needs_migration(),
            retirement: Retirement::past(self.live.actual_spec()).filter(|_| self.live.is_established),
            has_dependents: self.census.has_dependents,
            has_dead_webhook: matches!(self.trial, Trial::Failed(_)),
            ..Conclusion::new(self.live.name(), findings, self.policy)
        }
    }

    fn obstacle_findings(&self) -> Vec<Finding> {
        match &self.obstacle {
            None | Some(Obstacle::Webhook) => Vec::new(),
            Some(Obstacle::ApiServices(findings)) => findings.clone(),
            Some(Obstacle::Stranded(version, names)) => vec![self.stranded(version, names)],
            Some(Obstacle::Failure(error)) => {
                vec![Finding::new(Rule::UnreadableObjects, Ailment::Unlisted(error.clone()))]
            }
            Some(Obstacle::Unchecked(why)) => vec![unchecked(why.clone())],
        }
    }

    fn name(&self) -> &str {
        self.live.name()
    }

    fn chart(&self) -> Option<&'a DeployedChart> {
        origin::chart_of(&Footprint::of(&self.live), self.charts)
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
