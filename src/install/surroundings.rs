//! What the rest of the cluster means for the CRDs that a run has read: its version, APIServices, short names and
//! renamed groups.

use std::time::Duration;

use super::{Operation, scan::count_objects};
use crate::{
    model::{Live, Manifest, ResourceNames},
    rules::{Finding, api_service, newer_stamp, range, renamed, short_names},
    run::{Fact, Mode, Outcome},
};

/// Each of these looks only adds findings, so none may hold a run up for long or fail it.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// A CRD that the run would install, and what the cluster has of it.
type Own<'a> = (&'a Manifest, Option<&'a Live>);

impl Operation<'_> {
    /// Facts that must be recorded after `read`. They do not wait for a change, since they can hit an unchanged CRD.
    pub(super) async fn look_around(&self, read: &[Fact], mode: &Mode) -> Vec<Fact> {
        let is_upgrade = matches!(mode, Mode::Plan | Mode::Apply);
        if self.is_aborted() || !(is_upgrade || mode.is_round() || matches!(mode, Mode::Status)) {
            return Vec::new();
        }
        let own: Vec<Own<'_>> = read.iter().filter_map(|fact| self.own(fact)).collect();
        let api_services = if own.is_empty() { Vec::new() } else { self.cluster.api_services().await.0 };
        let resources = if is_upgrade { self.resource_names(&own).await } else { Vec::new() };
        let mut facts = Vec::new();
        for (manifest, live) in &own {
            let mut findings = api_service::findings(manifest.spec(), &api_services);
            findings.extend(short_names::findings(manifest.spec(), *live, &resources));
            findings.extend(self.out_of_range(manifest, *live).await);
            facts.extend((!findings.is_empty()).then(|| Fact::new(manifest.name(), Outcome::found(findings))));
        }
        if is_upgrade {
            facts.extend(self.renamed(read, &own).await);
        }
        facts
    }

    fn own<'a>(&'a self, Fact { crd, live, .. }: &'a Fact) -> Option<Own<'a>> {
        let is_newer = live.as_ref().is_some_and(|live| newer_stamp(self.bundle.id(), live).is_some());
        let manifest =
            self.bundle.manifest(crd).filter(|_| !is_newer && !self.bundle.selection().only_verifies(crd))?;
        Some((manifest, live.as_ref()))
    }

    async fn out_of_range(&self, manifest: &Manifest, live: Option<&Live>) -> Vec<Finding> {
        let faults = range::faults(manifest.spec());
        if faults.is_empty() {
            return Vec::new();
        }
        range::findings(faults, live.filter(|it| !it.terminating).map(Live::spec), self.minor_version().await)
    }

    /// The cluster's and the bundle's, if a CRD asks for a new short name.
    async fn resource_names(&self, own: &[Own<'_>]) -> Vec<ResourceNames> {
        if own.iter().all(|(manifest, live)| short_names::claimed(manifest.spec(), *live).is_empty()) {
            return Vec::new();
        }
        let mut all = self.cluster.within(TIME_LIMIT).resource_names().await.unwrap_or_else(|error| {
            tracing::warn!("the short names of other groups were not looked at: {error}");
            Vec::new()
        });
        all.retain(|it| {
            own.iter().all(|(ours, _)| (ours.spec().group(), ours.spec().plural()) != (&it.group, &it.plural))
        });
        all.extend(own.iter().map(|(manifest, _)| ResourceNames::of(manifest.spec())));
        all
    }

    /// An orphan gets its own finding. That of a CRD in no bundle goes to the new one, when that is created.
    async fn renamed(&self, read: &[Fact], own: &[Own<'_>]) -> Vec<Fact> {
        let cluster = self.cluster.within(TIME_LIMIT).quiet();
        let orphans = read.iter().filter(|fact| matches!(fact.outcome, Outcome::Orphan { .. }));
        let mut left: Vec<(&str, Live)> = orphans.filter_map(|it| Some((&*it.crd, it.live.clone()?))).collect();
        let created: Vec<&str> = own.iter().filter(|(_, live)| live.is_none()).map(|(it, _)| it.name()).collect();
        let unstamped = if created.is_empty() { Ok(Vec::new()) } else { cluster.cached_crd_names_in_no_bundle().await };
        for old in unstamped.iter().flatten().filter(|old| self.bundle.manifest(old).is_none()) {
            if let Some(new) = created.iter().find(|new| renamed::is_move_to_own_domain(old, new)) {
                left.extend(cluster.crd(old).await.ok().flatten().map(|live| (*new, live)));
            }
        }
        let mut facts = Vec::new();
        for (crd, old) in &left {
            let Some(new) = renamed::successor_in(self.bundle, old) else { continue };
            // The installer's own role cannot list a CRD that has left the bundle.
            let objects = count_objects(&cluster, old).await.ok();
            if *crd == old.name() {
                facts.push(Fact::new(crd, Outcome::Orphan { objects: objects.as_ref().map(|it| it.len()) }));
            }
            // Strict mode must not refuse: the objects can move only once the new CRDs are there.
            facts.push(Fact::new(crd, Outcome::Vetoed(Vec::from_iter(renamed::finding(old, new, objects.as_ref())))));
        }
        facts
    }
}
