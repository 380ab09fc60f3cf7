//! Judges an update by the objects that are really stored. The caller reads them; this says which, and what they show.

mod carriage;
mod census;
mod costs;
mod doubts;
mod hidden;
mod losses;
mod managers;
mod reads;
mod risks;
#[cfg(test)]
mod tests;
mod usage;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use serde_json::Value;

use self::{
    carriage::{Carriage, Fates, Mover},
    managers::OutgrownVersion,
    risks::Risk,
};
pub(crate) use self::{
    census::Census,
    costs::{Advice, Cost, Culprit, Remote, SchemaRisk},
    hidden::Hidden,
    losses::Losses,
    usage::{Clients, Usage},
    verdict::Verdict,
};
use super::Unreadable;
use crate::{
    change::{Resume, Update, probe::trial},
    model::{ApiVersion, Definition, Depth, Live, Object, Policy, Tally, hash, is_by_hand, managed_fields},
    schema::{Candidate, Detector, Effect, Impact},
};

const MAX_FIELDS_NAMED: usize = 10;

pub(crate) struct Inspection {
    live: Live,
    update: Update,
    policy: Policy,
    /// Whether it looks for all that the update does, and not only for losses.
    is_whole: bool,
    /// Whether a request about an object could fare otherwise in a way that no risk foresees.
    could_surprise: bool,
    /// The versions in which objects are taken to be stored.
    stored: Vec<ApiVersion>,
    risks: Vec<Risk>,
    /// For each served version, the risks that objects read through it are tried against.
    risks_by_version: BTreeMap<ApiVersion, BTreeSet<usize>>,
    /// Stored versions with values at risk that no served version shows.
    hidden: Vec<ApiVersion>,
    /// Versions that could not be read, and were needed only for warnings.
    unread: Vec<ApiVersion>,
    /// It suspects the outgoing versions, and wants the clients of those that would no longer be served.
    pub census: Census,
    has_movable_managers: bool,
    outgrown: Vec<OutgrownVersion>,
    carriage: Option<Carriage>,
    /// With `of_losses`: a hash of each managedFields entry of the objects seen.
    known_owners: Option<HashSet<u64>>,
    evidence: Evidence,
    /// Whether a list failed for want of a permission.
    is_forbidden: bool,
}

#[derive(Clone, PartialEq)]
enum Evidence {
    Read,
    Unreadable(Unreadable),
    /// There is no cluster, so any object may exist.
    Supposed,
}

/// What one object has shown. `None` if it cannot be parsed.
type Hits = Option<Sighting>;

#[derive(Default)]
pub(crate) struct Sighting {
    /// The risks that hit it, by index.
    impacts: Vec<(usize, Impact)>,
    fates: Fates,
}

/// Tries an object against some of an inspection's risks.
pub(crate) struct Matcher(Vec<(usize, Arc<Detector>)>, Option<Arc<Mover>>);

impl Matcher {
    /// For every risk of the update.
    pub fn new(live: &Live, update: &Update) -> Self {
        let risks = risks::find(live, update, &live.possibly_stored(), None);
        Self(risks.into_iter().map(|risk| risk.detector).enumerate().collect(), None)
    }

    /// Whether the schemas alone show that the object's writes will fail.
    pub fn foresees_failure(&self, object: &Object) -> bool {
        self.hits(object).into_iter().flat_map(|it| it.impacts).any(|(_, impact)| impact >= Impact::BreaksApply)
    }

    pub fn hits(&self, object: &Object) -> Hits {
        let (content, fates) = match (&self.1, object.try_value()?) {
            (Some(mover), content) => mover.look(object, content),
            (None, content) => (Some(content), Vec::new()),
        };
        let mut candidate = content.map(Candidate::new);
        let impacts =
            self.0.iter().filter_map(|(index, detector)| Some((*index, detector.impact(candidate.as_mut()?)?)));
        Some(Sighting { impacts: impacts.collect(), fates })
    }
}

impl Inspection {
    pub fn new(live: &Live, update: &Update, policy: &Policy) -> Self {
        let had_clients = update.resume() == Resume::No && !update.is_rescue();
        let unserved = live.spec().served().filter(|it| had_clients && !update.target.spec.serves(it));
        let outgrown = OutgrownVersion::find_all(live, update, policy);
        // A repair puts back what the objects have lived under, and must not wait.
        let could_surprise = !update.is_repair && trial::could_matter(live.spec(), &update.target.spec);
        let mut inspection =
            Self { outgrown, is_whole: true, could_surprise, ..Self::with_risks(live, update, policy, |_| true) };
        inspection.census.usage = unserved.map(|version| Usage::new(version, policy)).collect();
        inspection.carriage = Carriage::new(live, update, policy.kubernetes_minor);
        for version in Hidden::versions_to_read(live).into_iter().filter(|_| inspection.carriage.is_some()) {
            inspection.risks_by_version.entry(version).or_default();
        }
        inspection
    }

    /// Looks only for the damage that would refuse the update.
    pub fn of_losses(live: &Live, update: &Update, policy: &Policy) -> Self {
        let inspection = Self::with_risks(live, update, policy, |risk| risk.must_be_watched(live.name(), policy));
        Self { known_owners: (!inspection.risks.is_empty()).then(HashSet::new), ..inspection }
    }

    /// Looks for the values that would be lost if `earlier` replaced `live`, whatever the user has allowed.
    pub fn of_going_back(live: &Live, earlier: &Definition) -> Self {
        Self::of_losses(live, &Update::to(earlier.clone(), live), &Policy::default())
    }

    fn with_risks(live: &Live, update: &Update, policy: &Policy, is_wanted: impl Fn(&Risk) -> bool) -> Self {
        // A program that trims `storedVersions` has moved the objects first.
        let distrusts = update.migrates() || live.trimmed_by().is_some_and(|manager| is_by_hand(&manager));
        let stored = if distrusts { live.possibly_stored() } else { live.stored_versions.clone() };
        // That run made these checks while the outgoing versions could still be read.
        let mut risks = if update.resume() == Resume::Format1 {
            Vec::new()
        } else {
            risks::find(live, update, &stored, policy.kubernetes_minor)
        };
        risks.retain(is_wanted);
        let (mut risks_by_version, mut hidden) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
        let mut unread = Vec::new();
        for stored in risks.iter().flat_map(|risk| &risk.stored).collect::<BTreeSet<_>>() {
            let is_met = |(_, risk): &(usize, &Risk)| risk.stored.contains(stored) && risk.detector.is_decidable();
            let (indices, met): (Vec<usize>, Vec<&Risk>) = risks.iter().enumerate().filter(is_met).unzip();
            let paths: Vec<_> = met.iter().filter(|it| it.could_lose()).map(|it| &it.detector.change.path).collect();
            match risks::read_version(live.spec(), stored, &paths) {
                _ if met.is_empty() => {}
                Some(version) => risks_by_version.entry(version.clone()).or_default().extend(indices),
                None if paths.is_empty() => unread.push(stored.clone()),
                None => hidden.push(stored.clone()),
            }
        }
        Self {
            live: live.clone(),
            update: update.clone(),
            policy: policy.clone(),
            is_whole: false,
            could_surprise: false,
            stored,
            risks,
            risks_by_version,
            hidden,
            unread,
            census: Census::new(update.outgoing(live).cloned().collect(), policy),
            has_movable_managers: false,
            outgrown: Vec::new(),
            carriage: None,
            known_owners: None,
            evidence: Evidence::Read,
            is_forbidden: false,
        }
    }

    /// For comparing two releases: whatever could be stored, in any version, is taken to be.
    pub fn without_objects(live: &Live, update: &Update, policy: &Policy) -> Self {
        let versions: Vec<ApiVersion> = live.spec().versions.iter().map(|version| version.name.clone()).collect();
        let mut risks = risks::find(live, update, &versions, policy.kubernetes_minor);
        risks.retain(|risk| !update.carrier.as_ref().is_some_and(|moves| risk.is_met_by(moves, live.spec())));
        Self { risks, evidence: Evidence::Supposed, ..Self::new(live, update, policy) }
    }

    pub fn observe(&mut self, version: &ApiVersion, object: &Object) {
        let hits = self.matcher(version).map_or(Some(Sighting::default()), |matcher| matcher.hits(object));
        self.record(object, hits);
    }

    /// The slow half of `observe`, for another thread. `None` if no risk is looked for through `version`.
    pub fn matcher(&self, version: &ApiVersion) -> Option<Matcher> {
        let indices = self.risks_by_version.get(version)?;
        let detectors = indices.iter().map(|&index| (index, self.risks[index].detector.clone()));
        Some(Matcher(detectors.collect(), self.carriage.as_ref().map(|it| it.mover.clone())))
    }

    pub fn record(&mut self, object: &Object, hits: Hits) {
        let (name, spec) = (object.name(), self.live.spec());
        self.census.record(object);
        self.has_movable_managers |=
            object.is_managed_by_us() || object.managed_versions().any(|it| managed_fields::can_move(&it, spec, spec));
        self.outgrown.iter_mut().for_each(|version| version.record(object));
        if let Some(known) = &mut self.known_owners {
            known.extend(object.managed_fields().iter().map(|entry| fingerprint(object, entry)));
        }
        let Some(Sighting { impacts, fates }) = hits else { return self.unreadable(Unreadable::TooDeep(name)) };
        if let Some(carriage) = &mut self.carriage {
            carriage.record(object, fates, &self.policy);
        }
        let is_rescue = self.update.is_rescue();
        // A write stores every default.
        let has_stored_defaults = object.is_written_after(&self.live.resource_version) == Some(true);
        for (index, impact) in impacts {
            let risk = &mut self.risks[index];
            if has_stored_defaults
                && matches!(&risk.detector.change.effect, Effect::ChangesDefault { old } if !old.is_null())
            {
                continue;
            }
            risk.impacts.entry(impact).or_insert_with(|| Tally::new(&self.policy)).add(&name);
            if risk.detector.change.is_pruning() && risk.undeclared.len() < MAX_FIELDS_NAMED && is_rescue {
                risk.undeclared.extend(risk.detector.change.path.other_keys_in(&object.to_value()));
            }
        }
    }

    pub fn has_risks(&self) -> bool {
        !self.risks.is_empty()
    }

    pub fn has_hits(&self) -> bool {
        let is_hurt = |risk: &Risk| risk.impacts.keys().any(|impact| risk.is_damage(*impact));
        !self.census.suspects.is_empty() || self.risks.iter().any(is_hurt)
    }

    /// Whether an object that is read under the new definition may be hurt by it. A pruned value no longer shows, but
    /// its owner does. `within_atomic` is the answer where the owner holds a whole list or map around the value.
    pub fn may_be_hurt(&self, object: &Object, within_atomic: bool) -> bool {
        let (mut content, mut entries) = (Candidate::new(object.to_value()), object.managed_fields());
        // An owner that has not written since the check owns at most a default.
        entries.retain(|entry| {
            self.known_owners.as_ref().is_none_or(|known| !known.contains(&fingerprint(object, entry)))
        });
        self.census.is_suspect(object)
            || self.risks.iter().any(|risk| {
                let change = &risk.detector.change;
                if change.is_pruning() {
                    entries.iter().any(|entry| change.path.is_owned(&entry["fieldsV1"], within_atomic))
                } else {
                    risk.detector.impact(&mut content).is_some_and(|impact| risk.is_damage(impact))
                }
            })
    }

    /// How much of an object `may_be_hurt` needs.
    pub fn depth_to_suspect(&self) -> Depth {
        if self.risks.iter().all(|risk| risk.detector.change.is_pruning()) { Depth::Metadata } else { Depth::Content }
    }

    pub fn unreadable(&mut self, why: Unreadable) {
        self.evidence = Evidence::Unreadable(why);
    }

    /// Whether versions would go with no migration to clear them.
    fn strands_versions(&self) -> bool {
        !self.update.migrates() && self.update.outgoing(&self.live).next().is_some()
    }

    /// Whether only managedFields could give a migration work to do.
    fn only_relabels(&self) -> bool {
        self.update.is_in_place() && !self.update.leaves_old_versions(&self.live) && !self.live.is_being_rescued()
    }

    /// Whether a migration would write to none of the CRD's own objects.
    fn is_needless(&self) -> bool {
        self.only_relabels() && self.evidence == Evidence::Read && !self.has_movable_managers
    }

    /// Whether a migration could destroy values that no read can show.
    fn rewrites_blindly(&self) -> bool {
        (self.migrates() && !self.is_needless() || !self.pins().is_empty())
            && self.update.resume() == Resume::No
            && !self.update.overwritten_by.is_empty()
    }

    fn has_moves(&self) -> bool {
        self.carriage.as_ref().is_some_and(Carriage::has_moves)
    }

    fn migrates(&self) -> bool {
        self.update.migrates() || self.policy.migrate && self.outgrown.iter().any(OutgrownVersion::has_objects)
    }

    fn removes_conversion(&self) -> bool {
        let target = &self.update.target.spec;
        let stored = self.stored.iter().filter(|it| !self.update.migrates() && target.version(it).is_some());
        let in_use: BTreeSet<&ApiVersion> = target.served().chain(target.storage()).chain(stored).collect();
        self.live.spec().has_webhook() && !target.has_webhook() && in_use.len() > 1
    }

    fn moves_storage_behind_webhook(&self) -> bool {
        self.update.next_spec().has_webhook() && self.update.moves_storage(&self.live)
    }
}

fn fingerprint(object: &Object, entry: &Value) -> u64 {
    hash((object.uid(), entry))
}
