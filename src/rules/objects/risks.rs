//! Finds the schema changes that lie on some object's way, and the version at which to look for each.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    change::Update,
    model::{ApiVersion, Live, Policy, Rule, Spec, Tally},
    schema::{
        Constraint, Detector, Effect, Impact, Path, SchemaChange, Schemas, Side, cel_rules, compare,
        moves::{self, Carrier},
        retrials,
    },
};

/// One change, in every version that has it.
pub(super) struct Risk {
    pub detector: Arc<Detector>,
    /// The versions whose new schema brings the change.
    pub versions: BTreeSet<ApiVersion>,
    /// The stored versions whose objects meet it. Empty if it touches only how other versions are served.
    pub stored: BTreeSet<ApiVersion>,
    /// Whether it is only a difference between two versions, worth a word only if an object is hit.
    pub is_between_versions: bool,
    /// Whether objects are stored in none of `versions`, so that only some clients meet it.
    pub is_only_served: bool,
    /// Whether one of `versions` is served already, or is the one that kubectl will choose.
    pub has_clients: bool,
    /// The objects that it has hit.
    pub impacts: BTreeMap<Impact, Tally>,
    /// In a rescue, where no schema knows them: the first few fields that it prunes.
    pub undeclared: BTreeSet<String>,
}

impl Risk {
    /// Whether it could cost a stored object a value outside `.status`.
    pub fn could_lose(&self) -> bool {
        let change = &self.detector.change;
        change.is_loss() && !change.path.is_in_status() && !self.stored.is_empty() && !self.is_only_served
    }

    /// Whether the values that it hits would go from etcd, in `.status` too.
    pub fn takes_values(&self) -> bool {
        self.detector.change.is_loss() && !self.stored.is_empty() && (!self.is_only_served || self.hurts_clients())
    }

    /// Whether it takes values, and nothing would stop it.
    pub fn is_accepted(&self, crd: &str, policy: &Policy) -> bool {
        self.takes_values() && !self.must_be_watched(crd, policy)
    }

    /// Whether clients of a version that stores nothing would lose a value outside `.status`, or managedFields.
    pub fn hurts_clients(&self) -> bool {
        let change = &self.detector.change;
        let is_grave = !change.path.is_in_status() || self.detector.could_break_apply();
        self.is_only_served && self.has_clients && change.is_loss() && is_grave
    }

    /// The rule that refuses it, if it could destroy values or managedFields.
    pub fn damage(&self) -> Option<Rule> {
        if self.is_only_served {
            // What only a webhook shows is not watched: while that is down, the version has no clients to hurt.
            (self.hurts_clients() && !self.stored.is_subset(&self.versions)).then_some(Rule::LossyVersion)
        } else if self.could_lose() {
            Some(Rule::DataLoss)
        } else {
            self.detector.could_break_apply().then_some(Rule::UnwritableObjects)
        }
    }

    /// Whether the moves carry every value that it would lose, or fill the field that it requires.
    pub fn is_met_by(&self, carrier: &Carrier, old: &Spec) -> bool {
        let (change, schemas) = (&self.detector.change, &self.detector.schemas);
        let fills = |it: &moves::Route| it.destination().is_within(&change.field()) && schemas.was_required(&it.from);
        carrier.empties(&change.path, old)
            || matches!(change.effect, Effect::Rejects(Constraint::Required(_))) && carrier.routes().iter().any(fills)
    }

    pub fn is_damage(&self, impact: Impact) -> bool {
        self.detector.change.is_loss() || impact == Impact::BreaksApply
    }

    /// Whether it could do damage that the user has not accepted.
    pub fn must_be_watched(&self, crd: &str, policy: &Policy) -> bool {
        self.damage().is_some_and(|rule| !policy.allows_at(rule, crd, Some(&self.detector.change.field().text())))
    }

    /// Whether the change must not go ahead while the objects cannot be read.
    pub fn must_be_checked(&self) -> bool {
        self.damage().is_some()
            || !self.is_only_served && !self.is_between_versions && self.detector.is_never_ratcheted()
    }
}

/// A release can have tens of thousands of changes, so equal ones are found by their summary.
#[derive(Default)]
struct Risks {
    all: Vec<Risk>,
    by_summary: HashMap<String, Vec<usize>>,
    minor: Option<u32>,
}

/// How objects meet the changes of one comparison.
#[derive(Clone, Copy)]
struct Route<'a> {
    from: Side<'a>,
    to: Side<'a>,
    /// The versions through which to look at objects.
    stored: &'a [ApiVersion],
    is_between_versions: bool,
    is_only_served: bool,
    has_clients: bool,
}

impl<'a> Route<'a> {
    fn new(from: Side<'a>, to: Side<'a>, stored: &'a [ApiVersion]) -> Self {
        Self { from, to, stored, is_between_versions: false, is_only_served: false, has_clients: true }
    }
}

pub(super) fn find(live: &Live, update: &Update, stored: &[ApiVersion], minor: Option<u32>) -> Vec<Risk> {
    let (old, new) = (live.spec(), update.next_spec());
    let mut risks = Risks { minor, ..Risks::default() };
    for version in old.versions.iter().map(|version| &version.name) {
        let (from, to, itself) = (Side(old, version), Side(new, version), std::slice::from_ref(version));
        let route = Route { has_clients: old.serves(version), ..Route::new(from, to, itself) };
        // Behind a webhook, objects are converted on their way into a new storage version that is served already.
        let receives_objects = new.has_webhook() && new.storage() == Some(version) && old.serves(version);
        if stored.contains(version) || receives_objects {
            let changes = compare(from, to);
            add_retrials(&mut risks, &changes, route);
            add(&mut risks, changes, route);
        } else if new.serves(version) {
            // With no webhook, what it loses is found below, by comparing it with the versions that hold the objects.
            let is_seen =
                |it: &SchemaChange| matches!(it.effect, Effect::Rejects(_)) || it.is_loss() && new.has_webhook();
            let (seen, others) = compare(from, to).into_iter().partition(is_seen);
            let seen_in = if new.has_webhook() { itself } else { stored };
            add(&mut risks, seen, Route { stored: seen_in, is_only_served: true, ..route });
            add(&mut risks, others, Route { stored: &[], is_only_served: true, ..route });
        }
        if receives_objects && is_moving_to(version, live, update, stored) {
            add(&mut risks, cel_rules(to), Route { is_between_versions: true, ..route });
        }
    }
    if new.has_webhook() {
        return risks.all;
    }
    // With no webhook, a write prunes by the schema of the version that it goes through, then by the storage version's.
    let rewritten_through = new.access_version().filter(|_| update.migrates());
    let destinations: BTreeSet<&ApiVersion> = new.storage().into_iter().chain(rewritten_through).collect();
    for source in stored {
        let existing = existing_differences(old, source, update.migrates());
        for destination in destinations.iter().filter(|to| **to != source) {
            let (from, to) = (Side(old, source), Side(new, destination));
            let mut changes = except(compare(from, to), &existing);
            changes.retain(|it| matches!(it.effect, Effect::Loses(_) | Effect::Rejects(_)));
            if is_moving_to(destination, live, update, stored) {
                changes.extend(cel_rules(to));
            }
            let stored = std::slice::from_ref(source);
            add(&mut risks, changes, Route { is_between_versions: true, ..Route::new(from, to, stored) });
        }
        for version in update.target.spec.served().filter(|it| *it != source && !destinations.contains(it)) {
            add_served_losses(
                &mut risks,
                old,
                Side(new, version),
                source,
                update.target.spec.preferred() == Some(version),
            );
        }
    }
    risks.all
}

/// With no webhook, a write through any version prunes by its schema. Most writes go through the preferred one.
fn add_served_losses(risks: &mut Risks, old: &Spec, to: Side<'_>, source: &ApiVersion, is_preferred: bool) {
    let (from, version) = (Side(old, source), to.1);
    let was_so =
        !old.has_webhook() && if is_preferred { old.preferred() == Some(version) } else { old.serves(version) };
    let existing = if was_so { compare(from, Side(old, version)) } else { Vec::new() };
    let mut losses = except(compare(from, to), &existing);
    losses.retain(SchemaChange::is_loss);
    let stored = std::slice::from_ref(source);
    // `conversion-removed` speaks for the clients that a webhook has served.
    let has_clients = is_preferred || was_so;
    let route = Route { is_between_versions: true, is_only_served: true, has_clients, ..Route::new(from, to, stored) };
    add(risks, losses, route);
}

/// Validation that stays as it is, over values that `changes` alter.
fn add_retrials(risks: &mut Risks, changes: &[SchemaChange], route: Route<'_>) {
    let minor = risks.minor;
    let schemas = |to| LazyCell::new(move || Arc::new(Schemas::of(route.from, to).on_release(minor)));
    let (before, after) = (schemas(route.from), schemas(route.to));
    for change in retrials(changes, || &after) {
        let detector = Detector::new(change, Arc::clone(&after)).unless_so_under(Arc::clone(&before));
        add_detector(risks, detector, Route { is_between_versions: true, ..route });
    }
}

fn is_moving_to(version: &ApiVersion, live: &Live, update: &Update, stored: &[ApiVersion]) -> bool {
    (update.migrates() || update.moves_storage(live)) && stored.iter().any(|it| it != version)
}

/// What a write does to objects stored in `from` even today. It is not this change's doing, unless a migration makes
/// that write.
fn existing_differences(old: &Spec, from: &ApiVersion, migrates: bool) -> Vec<SchemaChange> {
    let Some(storage) = old.storage().filter(|_| !old.has_webhook()) else { return Vec::new() };
    let mut changes = compare(Side(old, from), Side(old, storage));
    changes.retain(|change| !(migrates && change.is_loss()));
    changes
}

fn except(mut changes: Vec<SchemaChange>, known: &[SchemaChange]) -> Vec<SchemaChange> {
    let mut by_summary = HashMap::<_, Vec<_>>::new();
    known.iter().for_each(|change| by_summary.entry(&change.summary).or_default().push(change));
    changes.retain(|change| by_summary.get(&change.summary).is_none_or(|alike| !alike.contains(&change)));
    changes
}

fn add(risks: &mut Risks, changes: Vec<SchemaChange>, route: Route<'_>) {
    let minor = risks.minor;
    let schemas = LazyCell::new(|| Arc::new(Schemas::of(route.from, route.to).on_release(minor)));
    for change in changes {
        add_detector(risks, Detector::new(change, Arc::clone(&schemas)), route);
    }
}

fn add_detector(risks: &mut Risks, detector: Detector, route: Route<'_>) {
    let (detector, Side(new, version)) = (Arc::new(detector), route.to);
    let (alike, risks) = (risks.by_summary.entry(detector.change.summary.clone()).or_default(), &mut risks.all);
    let index = alike.iter().copied().find(|&it| risks[it].detector.change == detector.change).unwrap_or_else(|| {
        alike.push(risks.len());
        risks.push(Risk {
            detector: detector.clone(),
            versions: BTreeSet::new(),
            stored: BTreeSet::new(),
            is_between_versions: true,
            is_only_served: true,
            has_clients: false,
            impacts: BTreeMap::new(),
            undeclared: BTreeSet::new(),
        });
        risks.len() - 1
    });
    let risk = &mut risks[index];
    // The schemas around a change may differ between versions. Those that objects end up in count most.
    if !route.is_only_served
        && (risk.is_only_served || new.storage() == Some(version) && !risk.versions.contains(version))
    {
        risk.detector = detector;
    }
    risk.versions.insert(version.clone());
    // What only some clients meet must not widen the search for a loss that refuses.
    if risk.is_only_served && !route.is_only_served && risk.detector.change.is_loss() {
        risk.stored.clear();
    }
    if risk.is_only_served || !route.is_only_served || !risk.detector.change.is_loss() {
        risk.stored.extend(route.stored.iter().cloned());
    }
    risk.is_between_versions &= route.is_between_versions;
    risk.is_only_served &= route.is_only_served;
    risk.has_clients |= route.has_clients;
}

/// The served version that shows what objects stored in `stored` hold at each of `paths`.
pub(super) fn read_version<'a>(spec: &'a Spec, stored: &'a ApiVersion, paths: &[&Path]) -> Option<&'a ApiVersion> {
    if spec.serves(stored) {
        return Some(stored);
    }
    spec.served().find(|served| {
        let hidden = compare(Side(spec, stored), Side(spec, served));
        // A webhook may move anything anywhere, unless the two schemas leave it nowhere else to go.
        let hides = |change: &SchemaChange| spec.has_webhook() || paths.iter().any(|path| path.overlaps(&change.path));
        !hidden.iter().any(|change| change.is_loss() && hides(change))
    })
}
