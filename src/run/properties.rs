//! What must hold for a run whatever facts and failures it is given.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;

use super::{
    tests::{members, refusal, success},
    *,
};
use crate::{
    change::{Change, Update, probe},
    model::{Checkpoint, Live, Milestone, Rule},
    rules::{
        Finding, Reference, SchemaRisk,
        references::{Mending, Referrer},
    },
    testing::{bundle, crd, installed, redefined, served},
};

const SEEDS: u64 = 3000;
const PLURALS: [&str; 3] = ["cogs", "gadgets", "widgets"];
const VERSIONS: [&str; 5] = ["v1alpha1*", "v1alpha1* v1", "v1alpha1 v1*", "v1alpha1- v1*", "v1*"];

fn random_crd(rng: &mut Rng, plural: &str) -> serde_json::Value {
    let mut crd = crd(plural, rng.choice(VERSIONS).unwrap(), &["a", "b"][..rng.usize(..3)]);
    if let Some(field) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/a") {
        field["default"] = rng.choice(["x", "y"]).into();
    }
    if rng.u8(..4) == 0 {
        crd["spec"]["conversion"] =
            json!({"strategy": "Webhook", "webhook": {"clientConfig": {"url": "https://127.0.0.1/"}}});
    }
    crd
}

fn random_live(rng: &mut Rng, name: &str) -> Option<Live> {
    let crd = random_crd(rng, name.split('.').next()?);
    let mut live = installed(&bundle(rng.choice(["1.0.0", "1.0.0", "2.0.0", "3.0.0"])?, &[crd]));
    (live.terminating, live.storage_migration) = (rng.u8(..20) == 0, (rng.u8(..20) == 0).then(String::new));
    if let Some(first) = live.spec().versions.first().filter(|it| !it.storage && rng.bool()) {
        live.stored_versions.insert(0, first.name.clone());
    }
    // An earlier run has died just after a write.
    let owed = Checkpoint { generation: live.generation, ..Checkpoint::default() };
    live.last_checkpoint = match rng.u8(..24) {
        0 => Some(Checkpoint { unverified: true, ..owed }),
        1 => Some(Checkpoint { removed: vec!["v0".into()], ..owed.at(Milestone::Removed) }),
        _ => None,
    };
    Some(live).filter(|_| rng.u8(..6) > 0)
}

/// One of those that the work of `phase` can raise.
fn random_alarm(rng: &mut Rng, phase: Phase, live: &Live) -> Option<Alarm> {
    let loss = vec![Finding::new(Rule::DataLoss, SchemaRisk::HiddenValue)];
    let (round_trip, stranded) = (Alarm::RoundTrip(loss.clone()), Alarm::Stranded(vec!["v0".into()]));
    let after_write = [Alarm::Hurt(loss), Alarm::Suspicion, Alarm::Unchecked("failed".into()), stranded.clone()];
    match phase {
        Phase::Confirm if !live.checkpoint()?.unverified => Some(stranded),
        Phase::Widen | Phase::RoundTrip | Phase::Verify | Phase::Confirm => Some(round_trip),
        Phase::GuardedUpdate if rng.u8(..5) == 0 => Some(round_trip),
        Phase::GuardedUpdate | Phase::Finish => rng.choice(after_write),
        _ => None,
    }
}

/// Returns which rollback it is.
fn assert_leads_back(approved: &Approved<'_>, phase: Phase, alarm: &Alarm, policy: &Policy) -> &'static str {
    let (planned, live) = approved.planned.zip(approved.live).unwrap();
    let Rollback::Revert(way) = approved.rollback(phase, alarm, None, policy).unwrap() else {
        assert!(approved.change.update().unwrap().is_in_place());
        return "dropping the checkpoint";
    };
    let (spec, kept) = (&way.definition.spec, way.keeping_values_of(live).spec);
    assert!(planned.spec().served().all(|version| spec.serves(version)), "clients lose a version");
    assert!(live.spec().versions.iter().all(|it| kept.version(&it.name).is_some()), "objects may be stranded");
    assert_eq!(way.stranded.is_empty(), !matches!(alarm, Alarm::Stranded(_)));
    assert_eq!(way.lossy_versions.is_some(), matches!(alarm, Alarm::RoundTrip(_)));
    match (phase, alarm) {
        (Phase::Finish, _) => {
            let reached = if way.stranded.is_empty() { Milestone::Moved } else { Milestone::Widened };
            assert_eq!((spec.storage(), way.checkpoint.unwrap().reached), (live.spec().storage(), reached));
            "to the interim definition"
        }
        (Phase::Confirm, Alarm::Stranded(versions)) => {
            assert!(versions.iter().all(|version| spec.serves(version)));
            "to the removed versions"
        }
        _ if way.is_partial => {
            assert_eq!(spec.storage(), planned.stored_versions.first());
            "to the earlier storage version"
        }
        _ => {
            assert_eq!((spec, &way.stored_versions), (planned.spec(), &planned.stored_versions));
            "to the planned definition"
        }
    }
}

/// What the test has seen of one CRD, independently of the run's own record.
#[derive(Default)]
struct Witness {
    live: Option<Live>,
    /// Since it was last read.
    passed: BTreeSet<Check>,
    is_stopped: bool,
    has_open_probe: bool,
    /// Storage has moved, and no object has.
    is_widened: bool,
    /// Whether every check finds it changed, and whether every guarded write raises a suspicion.
    is_contested: bool,
    is_busy: bool,
    /// The phases, alarms and rollbacks that it has been through.
    reached: BTreeSet<String>,
}

impl Witness {
    fn new(rng: &mut Rng, crd: &str) -> Self {
        Self {
            live: random_live(rng, crd),
            is_contested: rng.u8(..100) == 0,
            is_busy: rng.u8(..20) == 0,
            ..Self::default()
        }
    }

    fn assert_checked(&self, approved: &Approved<'_>, mode: &Mode) {
        assert!(mode.traits().writes && !self.is_stopped);
        let is_leaders_create = mode.is_round() && matches!(approved.change, Change::Create(_));
        assert!(
            is_leaders_create || matches!(approved.change, Change::Confirm) || self.passed.contains(&Check::Definition)
        );
        assert!(!matches!(approved.change, Change::Create(_)) || self.passed.contains(&Check::Names));
        assert!(approved.change.update().is_none_or(|it| !it.migrates()) || self.passed.contains(&Check::Preflight));
    }

    fn answer(&mut self, rng: &mut Rng, batch: &Batch<'_>, crd: &str, policy: &Policy) -> Fact {
        let topic = batch.topic();
        let fault = match (batch, rng.u8(..40)) {
            (Batch::Read { .. }, _) => None,
            (Batch::Check(..), _) if self.is_contested => Some(Outcome::Stale),
            (Batch::Write(Phase::Finish, _), _) if self.is_busy => {
                Some(Outcome::Alarmed(Alarm::Suspicion, Ok(Vec::new())))
            }
            (_, 0) => Some(Outcome::Failed("failed".into())),
            (Batch::Rollback(_), _) => None,
            (_, 1) => Some(Outcome::Stale),
            (Batch::Check(..), 2) => Some(refusal()),
            (Batch::Write(phase, _), 2) if *phase <= Phase::Rehearse => Some(refusal()),
            (Batch::Write(phase, changes), 3..10) => {
                self.alarm(rng, *phase, changes.iter().find(|it| it.crd == crd).unwrap(), policy)
            }
            _ => None,
        };
        match topic {
            Topic::Write(Phase::Widen) => self.is_widened = fault.is_none(),
            Topic::Write(Phase::Move) | Topic::Read | Topic::Rollback => self.is_widened = false,
            _ => {}
        }
        match (batch, &self.live) {
            (Batch::Read { .. }, _) => {
                (self.passed, self.is_stopped) = Default::default();
                if !self.has_open_probe && !self.is_contested && !self.is_busy && rng.bool() {
                    self.live = random_live(rng, crd);
                }
            }
            (Batch::Check(check, _), _) if fault.is_none() => drop(self.passed.insert(*check)),
            // However it ends, the probe may have been written.
            (Batch::Write(phase @ (Phase::Trial | Phase::Probe), changes), Some(live)) => {
                let update = changes.iter().find(|it| it.crd == crd).unwrap().change.update().unwrap();
                let definition = if *phase == Phase::Trial { probe::trial::definition } else { probe::definition };
                if let Some(probe) = definition(live, update) {
                    (self.live, self.has_open_probe) =
                        (Some(served(&probe, &live.stored_versions, 2, json!([]))), true);
                }
            }
            (Batch::Write(Phase::Widen | Phase::GuardedUpdate | Phase::Update, _), _) if fault.is_none() => {
                self.end_probe()
            }
            (Batch::Write(Phase::Redefine, _), Some(live)) => self.live = Some(redefined(live, "v0")),
            (Batch::Rollback(reversals), _) => {
                let reversal = reversals.iter().find(|it| it.live.name() == crd).unwrap();
                let is_revert = matches!(reversal.rollback, Rollback::Revert(_));
                self.reached.insert(if is_revert { "from a widening" } else { "ending a probe" }.into());
                self.end_probe();
            }
            _ => {}
        }
        if let (Batch::Check(Check::Definition, proposals), None, 0) = (batch, &fault, rng.u8(..4))
            && proposals.iter().any(|it| it.crd == crd && it.change.update().is_some_and(Update::keeps_release))
        {
            return Fact::new(crd, Outcome::Stranded("v0".into()));
        }
        if let (Batch::Check(Check::References, _), None, 0) = (batch, &fault, rng.u8(..3)) {
            let referrer = Referrer::Dependents(Mending::Planned);
            let reference = Reference { referrer, versions: Vec::new(), successor: "v1".into(), is_past: false };
            let findings = vec![Finding::warning(Rule::VersionReferenced, reference)];
            return Fact::new(crd, Outcome::Surveyed(findings, <_>::default()));
        }
        self.is_stopped |= fault.is_some();
        fault.map_or_else(|| success(batch, crd, self.live.as_ref(), policy), |outcome| Fact::new(crd, outcome))
    }

    fn alarm(&mut self, rng: &mut Rng, phase: Phase, approved: &Approved<'_>, policy: &Policy) -> Option<Outcome> {
        let alarm = random_alarm(rng, phase, approved.live?)?;
        self.reached.extend([variant(&alarm), assert_leads_back(approved, phase, &alarm, policy).into()]);
        self.is_widened = false;
        self.end_probe();
        Some(Outcome::Alarmed(alarm, if rng.u8(..4) > 0 { Ok(Vec::new()) } else { Err("failed".into()) }))
    }

    fn assert_ended(&self, summary: &CrdSummary) {
        let has_failed = !summary.unfinished.is_empty();
        assert!(!self.has_open_probe, "a probe stays");
        assert!(!self.is_widened || has_failed, "storage stays moved for a migration that was refused or held");
        assert!(!self.is_stopped || has_failed || summary.action == Action::Refused, "a fault counts as success");
    }

    fn end_probe(&mut self) {
        self.has_open_probe = false;
        self.live.iter_mut().for_each(|live| live.probing = None);
    }
}

fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

/// Returns the phases, alarms, rollbacks and failures that it has come to.
fn run_with(seed: u64) -> BTreeSet<String> {
    let mut rng = Rng::with_seed(seed);
    let lead = Lead { hold_upgrades: rng.u8(..4) == 0, ..Lead::default() };
    let modes = [
        Mode::Status,
        Mode::Plan,
        Mode::Apply,
        Mode::Apply,
        Mode::Migrate,
        Mode::MigrateEach,
        Mode::PlanMigration,
        Mode::Prune(crate::change::Deletion::Orphan),
        Mode::Observe(LossyConversions::new()),
        Mode::Lead(lead),
    ];
    let backs_up = rng.bool();
    let (mode, policy) =
        (rng.choice(modes).unwrap(), Policy { migrate: rng.u8(..4) > 0, backs_up, ..Policy::default() });
    let plurals = if matches!(mode, Mode::Prune(_)) { &["others"][..] } else { &PLURALS };
    let bundle = bundle("2.0.0", &plurals.iter().map(|plural| random_crd(&mut rng, plural)).collect::<Vec<_>>());
    let names = PLURALS.map(|plural| format!("{plural}.example.com"));
    let mut witnesses: BTreeMap<&str, Witness> =
        names.iter().map(|name| (&**name, Witness::new(&mut rng, name))).collect();
    let mut run = Run::new(&bundle, &policy, mode.clone(), &names.each_ref().map(String::as_str));
    let (mut reached, mut is_aborted) = (BTreeSet::new(), false);

    for _ in 0..5000 {
        let Some(batch) = run.next() else {
            for summary in run.summary().crds {
                witnesses[&*summary.name].assert_ended(&summary);
                reached.extend(summary.unfinished.iter().map(variant).chain(witnesses[&*summary.name].reached.clone()));
            }
            return reached;
        };
        assert!(!is_aborted || batch.topic() == Topic::Rollback);
        if let Batch::Write(phase, changes) = &batch {
            reached.insert(variant(phase));
            changes.iter().for_each(|approved| witnesses[approved.crd].assert_checked(approved, &mode));
            let holds = !mode.is_round() && !matches!(mode, Mode::MigrateEach);
            assert!(!holds || !phase.can_hold() || !run.summary().is_refused(), "a refusal holds nothing");
        }
        let mut crds = members(&batch);
        let abort = (batch.topic() != Topic::Rollback && rng.u8(..60) == 0).then_some("outage");
        if abort.is_some() {
            crds.truncate(rng.usize(..=crds.len()));
            is_aborted = true;
        }
        let facts = crds
            .into_iter()
            .map(|crd| witnesses.get_mut(crd).unwrap().answer(&mut rng, &batch, crd, &policy))
            .collect();
        run.record(batch.topic(), facts, abort);
    }
    panic!("the run does not end");
}

#[test]
fn run_always_ends_never_writes_unchecked_and_rolls_back_whatever_it_does_not_finish() {
    let run = |seed| std::panic::catch_unwind(|| run_with(seed)).unwrap_or_else(|_| panic!("with seed {seed}"));
    let reached: BTreeSet<String> = (0..SEEDS).flat_map(run).collect();

    let alarms = ["Hurt", "Suspicion", "RoundTrip", "Stranded", "Unchecked"];
    let failures = ["Absent", "Contested", "Busy", "Failed", "NotTakenBack", "NotPutBack", "MigrationStopped"];
    let rollbacks = [
        "ending a probe",
        "dropping the checkpoint",
        "from a widening",
        "to the planned definition",
        "to the earlier storage version",
        "to the interim definition",
        "to the removed versions",
    ];
    let others = alarms.into_iter().chain(failures).chain(rollbacks).map(str::to_owned);
    let expected: BTreeSet<String> = Phase::ALL.iter().map(variant).chain(others).collect();
    assert_eq!(expected.difference(&reached).collect::<Vec<_>>(), Vec::<&String>::new());
    assert!(!reached.contains("Impossible"));
}
