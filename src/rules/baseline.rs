//! What objects showed and took before a write, and what of that they no longer do after it.
//!
//! Both readings are of one revision of etcd, so a client's write can neither cause a difference nor hide one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Finding, Unverified, WebhookChange, WebhookFault, objects::Matcher};
use crate::{
    change::{Update, migration::Harm},
    model::{ApiVersion, Live, Object, Policy, Rule, Tally, hash},
    schema::{Effect, Fingerprint, Path, Readings, Side, Violation, compare},
};

/// With no doubt about them, only one object of each shape is dry-run, and at most this many.
const MAX_SAMPLES: usize = 50;
/// 16 MB. Beyond this, values are kept only of objects that are dry-run or show a default that is in doubt.
const MAX_FINGERPRINTS: usize = 2 << 20;
const MAX_CAUSES: usize = 10;

/// The objects, as clients of one version have them.
pub(crate) struct Baseline<'a> {
    /// The version to go through before the write. It differs from `after` only if that is not served yet.
    pub before: ApiVersion,
    pub after: ApiVersion,
    /// Whether the change must not go ahead unless every object has had its dry run.
    pub tries_all: bool,
    live: &'a Live,
    update: &'a Update,
    policy: &'a Policy,
    readings: Readings,
    /// Built at the first failure.
    foreseen: Option<Matcher>,
    seen: HashMap<u64, Seen>,
    shapes: HashSet<u64>,
    fingerprints: usize,
    breaks: BTreeMap<Symptom, Tally>,
}

struct Seen {
    resource_version: u64,
    values: Box<[Fingerprint]>,
    /// Whether it is to be dry-run after the write.
    is_tried: bool,
}

/// What clients of a version can do before the write, and not after it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Break {
    /// `summary` says how the schema changes it.
    DefaultChanges {
        version: ApiVersion,
        summary: String,
    },
    ValueChanges {
        version: ApiVersion,
        path: Path,
    },
    Violates(Violation),
    Rejected {
        version: ApiVersion,
        harm: Harm,
    },
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Symptom {
    /// A value is gone or is another.
    Changed(Path),
    Violates(Violation),
    Rejected(Harm),
    /// It took no dry run before the write either.
    Untried(String),
}

impl<'a> Baseline<'a> {
    /// For a trial of `update`, which serves no new version.
    pub fn for_trial(live: &'a Live, update: &'a Update, policy: &'a Policy) -> Vec<Self> {
        let mut all = Self::for_write(live, update, policy, false);
        all.retain(|baseline| baseline.before == baseline.after);
        all
    }

    /// For the write of the target over `live`. With `is_tried`, a trial has settled the doubts that it can.
    pub fn for_write(live: &'a Live, update: &'a Update, policy: &'a Policy, is_tried: bool) -> Vec<Self> {
        let (old, new, doubts) = (live.spec(), &update.target.spec, &update.objects.doubts);
        let kept = || old.served().filter(|version| new.serves(version));
        let main = kept().find(|it| old.storage() == Some(it)).or_else(|| kept().next());
        let open = || doubts.versions.iter().filter(|it| !(is_tried && old.serves(it)));
        let converted = kept().filter(|_| doubts.conversion && (!is_tried || update.objects.needs_probe));
        let baseline = |after: &ApiVersion| {
            let before = Some(after).filter(|it| old.serves(it)).or(old.access_version())?;
            Some(Self {
                before: before.clone(),
                after: after.clone(),
                tries_all: open().any(|it| it == after),
                live,
                update,
                policy,
                readings: Readings::new(Side(old, before), Side(new, after)),
                foreseen: None,
                seen: HashMap::new(),
                shapes: HashSet::new(),
                fingerprints: 0,
                breaks: BTreeMap::new(),
            })
        };
        let versions: BTreeSet<&ApiVersion> = main.into_iter().chain(converted).chain(open()).collect();
        versions.into_iter().filter_map(baseline).collect()
    }

    /// Returns whether to dry-run it.
    pub fn read_before(&mut self, object: &Object) -> bool {
        let mut values = self.readings.fingerprints(&object.to_value());
        let places: BTreeSet<u32> = values.iter().map(|value| value.place).collect();
        let shape = hash((places, object.managed_versions().collect::<BTreeSet<_>>()));
        let is_tried = self.tries_all || self.shapes.len() < MAX_SAMPLES && self.shapes.insert(shape);
        let is_kept = self.fingerprints < MAX_FINGERPRINTS
            || is_tried && !self.tries_all
            || self.update.objects.doubts.defaults.show_in(object);
        // A repair gives objects back the defaults that they had.
        if !is_kept || self.before != self.after || self.update.is_repair {
            values.clear();
        }
        self.fingerprints += values.len();
        let seen = Seen { resource_version: hash(object.resource_version()), values: values.into(), is_tried };
        self.seen.insert(hash(object.name()), seen);
        is_tried
    }

    /// An object that takes no write today is not the update's doing.
    pub fn failed_before(&mut self, object: &Object, harm: Harm) {
        self.seen.entry(hash(object.name())).and_modify(|seen| seen.is_tried = false);
        if let Harm::Denied(why) = harm
            && self.tries_all
        {
            self.add(Symptom::Untried(why), object);
        }
    }

    /// Returns whether to dry-run it.
    pub fn read_after(&mut self, object: &Object) -> bool {
        let content = object.to_value();
        let mut breaks: Vec<Symptom> = Vec::new();
        if self.before == self.after {
            breaks.extend(self.readings.surprises(&content).into_iter().map(Symptom::Violates));
        }
        let seen = self.seen.remove(&hash(object.name()));
        let is_tried = breaks.is_empty() && seen.as_ref().is_some_and(|seen| seen.is_tried);
        // They differ only if etcd has compacted the revision meanwhile.
        if let Some(seen) = seen.filter(|seen| seen.resource_version == hash(object.resource_version())) {
            let now = self.readings.fingerprints(&content);
            let gone = seen.values.iter().filter(|value| now.binary_search(value).is_err());
            breaks.extend(gone.map(|value| Symptom::Changed(self.readings.path_of(*value).clone())));
        }
        breaks.into_iter().for_each(|it| self.add(it, object));
        is_tried
    }

    /// What the inspection foresaw has had its own finding, which the user has accepted.
    pub fn failed_after(&mut self, object: &Object, harm: Harm) {
        if !self.foreseen.get_or_insert_with(|| Matcher::new(self.live, self.update)).foresees_failure(object) {
            self.add(Symptom::Rejected(harm), object);
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.breaks.iter().map(|(it, objects)| self.finding(it, objects)).collect();
        findings.dedup();
        findings
    }

    /// For a read or a dry run that needs the new webhook and fails.
    pub fn unconverted(&self, error: String) -> Finding {
        let change = WebhookChange::between(self.live.spec(), &self.update.target.spec);
        Finding::new(
            Rule::WebhookUnreachable,
            WebhookFault::RequestsFail { change, through: self.after.clone(), error },
        )
    }

    /// Causes that the user has accepted do not count towards the limit, so they cannot crowd out one that refuses.
    fn add(&mut self, cause: Symptom, object: &Object) {
        if !self.breaks.contains_key(&cause) && self.breaks.len() >= MAX_CAUSES {
            let refuses = |it: &Symptom| self.policy.refuses(&[self.finding(it, &Tally::default())], self.live.name());
            if self.breaks.keys().any(refuses) {
                return;
            }
        }
        self.breaks.entry(cause).or_insert_with(|| Tally::new(self.policy)).add(&object.name());
    }

    fn finding(&self, symptom: &Symptom, objects: &Tally) -> Finding {
        let version = self.after.clone();
        let finding = match symptom {
            Symptom::Changed(path) => match self.changed_default(path) {
                Some((path, summary)) => {
                    Finding::new(Rule::DefaultChanged, Break::DefaultChanges { version, summary }).at(&path.text())
                }
                None => {
                    Finding::new(Rule::DataLoss, Break::ValueChanges { version, path: path.clone() }).at(&path.text())
                }
            },
            Symptom::Violates(it) => Finding::new(Rule::UnwritableObjects, Break::Violates(it.clone())).at(&it.path),
            Symptom::Rejected(harm) => {
                Finding::new(Rule::UnwritableObjects, Break::Rejected { version, harm: harm.clone() })
            }
            Symptom::Untried(why) => Unverified::Untried { version, why: why.clone() }.finding(),
        };
        finding.about(objects).with_severity(true)
    }

    fn changed_default(&self, path: &Path) -> Option<(Path, String)> {
        let (old, new) = (self.live.spec(), &self.update.target.spec);
        let changes = old.versions.iter().flat_map(|it| compare(Side(old, &it.name), Side(new, &it.name)));
        let mut defaults = changes.filter(|it| matches!(it.effect, Effect::ChangesDefault { .. }));
        defaults.find(|it| it.path.overlaps(path)).map(|it| (it.path, it.summary))
    }
}
