//! Judges an update by the objects that are really stored. The caller reads them; this says which, and what they show.

mod risks;
mod tally;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use risks::Risk;
use serde_json::Value;
pub(crate) use tally::{Tally, object_name};

use super::{Live, Update, managed_fields};
use crate::bundle::ApiVersion;

/// How much of the objects is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Only whether there is one.
    Existence,
    Metadata,
    Content,
}

pub(crate) struct Inspection<'a> {
    live: &'a Live,
    update: &'a Update,
    /// Each risk, with the objects that it has hit.
    risks: Vec<(Risk, Tally)>,
    /// For each served version, the risks that its objects are tried against.
    windows: BTreeMap<ApiVersion, BTreeSet<usize>>,
    /// Stored versions with values at risk that no served version shows.
    hidden: Vec<ApiVersion>,
    objects: Tally,
    with_stale_managers: Tally,
    evidence: Evidence,
}

#[derive(Clone, PartialEq)]
enum Evidence {
    Read,
    Unreadable(String),
    /// There is no cluster, so any object may exist.
    Supposed,
}

impl<'a> Inspection<'a> {
    pub fn new(live: &'a Live, update: &'a Update) -> Self {
        // The interrupted run made these checks while the outgoing versions could still be read.
        let risks = if update.resumed { Vec::new() } else { risks::find(live, update, &live.stored_versions) };
        let (mut windows, mut hidden) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
        for stored in risks.iter().flat_map(|risk| &risk.stored).collect::<BTreeSet<_>>() {
            let is_met = |(_, risk): &(usize, &Risk)| risk.stored.contains(stored) && risk.detector.is_decidable();
            let (indices, met): (Vec<usize>, Vec<&Risk>) = risks.iter().enumerate().filter(is_met).unzip();
            let losses =
                met.iter().map(|risk| &risk.detector.change).filter(|it| it.is_loss() && !it.path.is_in_status());
            let paths: Vec<_> = losses.map(|change| &change.path).collect();
            match risks::window(live.spec(), stored, &paths) {
                _ if met.is_empty() => {}
                Some(window) => windows.entry(window.clone()).or_default().extend(indices),
                None if paths.is_empty() => {}
                None => hidden.push(stored.clone()),
            }
        }
        Self { windows, hidden, ..Self::blank(live, update, risks, Evidence::Read) }
    }

    /// For comparing two releases: whatever could be stored, in any version, is taken to be.
    pub fn without_objects(live: &'a Live, update: &'a Update) -> Self {
        let versions: Vec<ApiVersion> = live.spec().versions.iter().map(|version| version.name.clone()).collect();
        Self::blank(live, update, risks::find(live, update, &versions), Evidence::Supposed)
    }

    fn blank(live: &'a Live, update: &'a Update, risks: Vec<Risk>, evidence: Evidence) -> Self {
        Self {
            live,
            update,
            risks: risks.into_iter().map(|risk| (risk, Tally::default())).collect(),
            windows: BTreeMap::new(),
            hidden: Vec::new(),
            objects: Tally::default(),
            with_stale_managers: Tally::default(),
            evidence,
        }
    }

    /// The lists to read. There are none for a change that can hurt no object.
    pub fn reads(&mut self) -> Vec<(ApiVersion, Depth)> {
        if !self.windows.is_empty() {
            return self.windows.keys().map(|version| (version.clone(), Depth::Content)).collect();
        }
        let depth = if self.strands_versions() || self.removes_conversion() {
            Depth::Metadata
        } else if !self.hidden.is_empty() || self.rewrites_blindly() || self.moves_storage_behind_webhook() {
            Depth::Existence
        } else {
            return Vec::new();
        };
        let version = self.live.spec().access_version();
        if version.is_none() {
            self.unreadable("no version is served");
        }
        version.map(|version| (version.clone(), depth)).into_iter().collect()
    }

    pub fn observe(&mut self, version: &ApiVersion, object: &Value) {
        let name = object_name(object);
        self.objects.add(&name);
        if managed_fields::versions(object).any(|named| self.update.outgoing(self.live).any(|it| *it == named)) {
            self.with_stale_managers.add(&name);
        }
        for &index in self.windows.get(version).into_iter().flatten() {
            let (risk, hit) = &mut self.risks[index];
            if risk.detector.hits(object) {
                hit.add(&name);
            }
        }
    }

    pub fn unreadable(&mut self, why: &str) {
        self.evidence = Evidence::Unreadable(why.to_owned());
    }

    /// Whether versions would go with no migration to clear them.
    fn strands_versions(&self) -> bool {
        !self.update.retires && self.update.outgoing(self.live).next().is_some()
    }

    /// Whether a migration could destroy values that no read can show.
    fn rewrites_blindly(&self) -> bool {
        self.update.retires && !self.update.resumed && !self.update.overwritten_by.is_empty()
    }

    fn removes_conversion(&self) -> bool {
        let target = &self.update.target.spec;
        let stored = self.live.stored_versions.iter().filter(|it| !self.update.retires && target.version(it).is_some());
        let in_use: BTreeSet<&ApiVersion> = target.served().chain(target.storage()).chain(stored).collect();
        self.live.spec().has_webhook() && !target.has_webhook() && in_use.len() > 1
    }

    fn moves_storage_behind_webhook(&self) -> bool {
        self.update.next_spec().has_webhook() && self.live.spec().storage() != self.update.target.spec.storage()
    }
}
