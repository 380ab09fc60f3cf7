//! Judges an update by the objects that are really stored. The caller reads them; this says which, and what they show.

mod object;
mod risks;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

pub(crate) use object::{Object, ObjectName};
use risks::Risk;
use serde_json::Value;
pub(crate) use tally::Tally;
pub(crate) use verdict::Verdict;

use super::{Live, Policy, Resume, Rule, Update, managed_fields, schema::Detector};
use crate::bundle::ApiVersion;

/// The field managers of people at a terminal. A program that trims `storedVersions` has moved the objects first.
const BY_HAND: [&str; 2] = ["kubectl", "curl"];

/// How much of the objects is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Only whether there is one.
    Existence,
    Metadata,
    Content,
}

pub(crate) struct Inspection {
    live: Live,
    update: Update,
    policy: Policy,
    /// The versions in which objects are taken to be stored.
    stored: Vec<ApiVersion>,
    /// Each risk, with the objects that it has hit.
    risks: Vec<(Risk, Tally)>,
    /// For each served version, the risks that objects read through it are tried against.
    risks_by_version: BTreeMap<ApiVersion, BTreeSet<usize>>,
    /// Stored versions with values at risk that no served version shows.
    hidden: Vec<ApiVersion>,
    objects: Tally,
    with_stale_managers: Tally,
    has_movable_managers: bool,
    /// With `of_losses`: a hash of each managedFields entry of the objects seen.
    known_owners: Option<HashSet<u64>>,
    evidence: Evidence,
}

#[derive(Clone, PartialEq)]
enum Evidence {
    Read,
    Unreadable(String),
    /// There is no cluster, so any object may exist.
    Supposed,
}

/// Tries an object against some of an inspection's risks.
pub(crate) struct Matcher(Vec<(usize, Arc<Detector>)>);

impl Matcher {
    /// `None` if the object cannot be parsed.
    pub fn hits(&self, object: &Object) -> Option<Vec<usize>> {
        let content = object.try_value()?;
        Some(self.0.iter().filter(|(_, detector)| detector.hits(&content)).map(|(index, _)| *index).collect())
    }
}

impl Inspection {
    pub fn new(live: &Live, update: &Update, policy: &Policy) -> Self {
        Self::with_risks(live, update, policy, |_| true)
    }

    /// Looks only for the losses that would refuse the update.
    pub fn of_losses(live: &Live, update: &Update, policy: &Policy) -> Self {
        let accepts_loss = policy.allows(Rule::DataLoss, live.name());
        let inspection = Self::with_risks(live, update, policy, |risk| risk.could_lose() && !accepts_loss);
        Self { known_owners: (!inspection.risks.is_empty()).then(HashSet::new), ..inspection }
    }

    fn with_risks(live: &Live, update: &Update, policy: &Policy, is_wanted: impl Fn(&Risk) -> bool) -> Self {
        let is_by_hand = |manager: String| BY_HAND.iter().any(|tool| manager.starts_with(tool));
        let distrusts = update.migrates || live.trimmed_by().is_some_and(is_by_hand);
        let stored = if distrusts { live.possibly_stored() } else { live.stored_versions.clone() };
        // That run made these checks while the outgoing versions could still be read.
        let mut risks = if update.resume == Resume::Format1 { Vec::new() } else { risks::find(live, update, &stored) };
        risks.retain(is_wanted);
        let (mut risks_by_version, mut hidden) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
        for stored in risks.iter().flat_map(|risk| &risk.stored).collect::<BTreeSet<_>>() {
            let is_met = |(_, risk): &(usize, &Risk)| risk.stored.contains(stored) && risk.detector.is_decidable();
            let (indices, met): (Vec<usize>, Vec<&Risk>) = risks.iter().enumerate().filter(is_met).unzip();
            let paths: Vec<_> = met.iter().filter(|it| it.could_lose()).map(|it| &it.detector.change.path).collect();
            match risks::read_version(live.spec(), stored, &paths) {
                _ if met.is_empty() => {}
                Some(version) => risks_by_version.entry(version.clone()).or_default().extend(indices),
                // A version that storedVersions does not list is only suspected of holding objects.
                None if paths.is_empty() || !live.stored_versions.contains(stored) => {}
                None => hidden.push(stored.clone()),
            }
        }
        Self {
            live: live.clone(),
            update: update.clone(),
            policy: policy.clone(),
            stored,
            risks: risks.into_iter().map(|risk| (risk, Tally::default())).collect(),
            risks_by_version,
            hidden,
            objects: Tally::default(),
            with_stale_managers: Tally::default(),
            has_movable_managers: false,
            known_owners: None,
            evidence: Evidence::Read,
        }
    }

    /// For comparing two releases: whatever could be stored, in any version, is taken to be.
    #[cfg(feature = "cli")]
    pub(super) fn without_objects(live: &Live, update: &Update, policy: &Policy) -> Self {
        let versions: Vec<ApiVersion> = live.spec().versions.iter().map(|version| version.name.clone()).collect();
        let risks = risks::find(live, update, &versions).into_iter().map(|risk| (risk, Tally::default())).collect();
        Self { risks, evidence: Evidence::Supposed, ..Self::new(live, update, policy) }
    }

    /// The lists to read. There are none for a change that can hurt no object.
    pub fn reads(&mut self) -> Vec<(ApiVersion, Depth)> {
        // A CRD that has never been served has no objects, and no path at which to ask.
        if !self.live.is_established {
            return Vec::new();
        }
        if !self.risks_by_version.is_empty() {
            return self.risks_by_version.keys().map(|version| (version.clone(), Depth::Content)).collect();
        }
        let depth = if self.strands_versions() || self.removes_conversion() || self.only_relabels() {
            Depth::Metadata
        } else if !self.hidden.is_empty() || self.update.migrates || self.moves_storage_behind_webhook() {
            Depth::Existence
        } else {
            return Vec::new();
        };
        let version = self.live.spec().access_version().cloned();
        if version.is_none() {
            self.unreadable("no version is served");
        }
        version.map(|version| (version, depth)).into_iter().collect()
    }

    pub fn observe(&mut self, version: &ApiVersion, object: &Object) {
        let hits = self.matcher(version).map_or(Some(Vec::new()), |matcher| matcher.hits(object));
        self.record(object, hits);
    }

    /// The slow half of `observe`, for another thread. `None` if no risk is looked for through `version`.
    pub fn matcher(&self, version: &ApiVersion) -> Option<Matcher> {
        let indices = self.risks_by_version.get(version)?;
        Some(Matcher(indices.iter().map(|&index| (index, self.risks[index].0.detector.clone())).collect()))
    }

    pub fn record(&mut self, object: &Object, hits: Option<Vec<usize>>) {
        let (name, spec) = (object.name(), self.live.spec());
        self.objects.add(&name);
        if self.names_outgoing_version(object) {
            self.with_stale_managers.add(&name);
        }
        self.has_movable_managers |= object.managed_versions().any(|it| managed_fields::can_move(&it, spec, spec));
        if let Some(known) = &mut self.known_owners {
            known.extend(object.managed_fields().iter().map(|entry| fingerprint(object, entry)));
        }
        match hits {
            Some(hits) => hits.into_iter().for_each(|index| self.risks[index].1.add(&name)),
            None => self.unreadable(&format!("{name} nests too deeply")),
        }
    }

    pub fn has_hits(&self) -> bool {
        !self.with_stale_managers.is_empty() || self.risks.iter().any(|(_, hit)| !hit.is_empty())
    }

    /// Whether an object that is read under the new definition may be hurt by it. A pruned value no longer shows, but
    /// its owner does. `within_atomic` is the answer where the owner holds a whole list or map around the value.
    pub fn may_be_hurt(&self, object: &Object, within_atomic: bool) -> bool {
        let (content, mut entries) = (object.to_value(), object.managed_fields());
        // An owner that has not written since the check owns at most a default.
        entries.retain(|entry| {
            self.known_owners.as_ref().is_none_or(|known| !known.contains(&fingerprint(object, entry)))
        });
        self.names_outgoing_version(object)
            || self.risks.iter().any(|(Risk { detector, .. }, _)| {
                let is_owned = |entry: &Value| detector.change.path.is_owned(&entry["fieldsV1"], within_atomic);
                if detector.change.is_pruning() { entries.iter().any(is_owned) } else { detector.hits(&content) }
            })
    }

    /// How much of an object `may_be_hurt` needs.
    pub fn depth_to_suspect(&self) -> Depth {
        if self.risks.iter().all(|(risk, _)| risk.detector.change.is_pruning()) {
            Depth::Metadata
        } else {
            Depth::Content
        }
    }

    pub fn unreadable(&mut self, why: &str) {
        self.evidence = Evidence::Unreadable(why.to_owned());
    }

    fn names_outgoing_version(&self, object: &Object) -> bool {
        object.managed_versions().any(|named| self.update.outgoing(&self.live).any(|it| *it == named))
    }

    /// Whether versions would go with no migration to clear them.
    fn strands_versions(&self) -> bool {
        !self.update.migrates && self.update.outgoing(&self.live).next().is_some()
    }

    /// Whether only managedFields could give a migration work to do.
    fn only_relabels(&self) -> bool {
        self.update.is_in_place && !self.update.leaves_old_versions(&self.live)
    }

    /// Whether a migration could destroy values that no read can show.
    fn rewrites_blindly(&self) -> bool {
        self.update.migrates && self.update.resume == Resume::No && !self.update.overwritten_by.is_empty()
    }

    fn removes_conversion(&self) -> bool {
        let target = &self.update.target.spec;
        let stored = self.stored.iter().filter(|it| !self.update.migrates && target.version(it).is_some());
        let in_use: BTreeSet<&ApiVersion> = target.served().chain(target.storage()).chain(stored).collect();
        self.live.spec().has_webhook() && !target.has_webhook() && in_use.len() > 1
    }

    fn moves_storage_behind_webhook(&self) -> bool {
        self.update.next_spec().has_webhook() && self.update.moves_storage(&self.live)
    }
}

fn fingerprint(object: &Object, entry: &Value) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((object.uid(), entry))
}
