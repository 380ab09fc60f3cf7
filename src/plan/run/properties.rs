//! What must hold for a run whatever facts and failures it is given.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;

use super::{
    tests::{members, refusal, success},
    *,
};
use crate::plan::{
    Change, Live, Update, probe,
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
    (live.terminating, live.is_storage_migrating) = (rng.u8(..20) == 0, rng.u8(..20) == 0);
    Some(live).filter(|_| rng.u8(..6) > 0)
}

/// What the test has seen of one CRD, independently of the run's own record.
#[derive(Default)]
struct Witness {
    live: Option<Live>,
    /// Since it was last read.
    passed: BTreeSet<Check>,
    is_stopped: bool,
    has_open_probe: bool,
}

impl Witness {
    fn assert_checked(&self, approved: &Approved<'_>, mode: &Mode) {
        assert!(mode.traits().writes && !self.is_stopped);
        let is_leaders_create = mode.is_round() && matches!(approved.change, Change::Create(_));
        assert!(is_leaders_create || self.passed.contains(&Check::Definition));
        assert!(!matches!(approved.change, Change::Create(_)) || self.passed.contains(&Check::Names));
        assert!(approved.change.update().is_none_or(|it| !it.migrates) || self.passed.contains(&Check::Preflight));
    }

    fn answer(&mut self, rng: &mut Rng, batch: &Batch<'_>, crd: &str, policy: &Policy) -> Fact {
        let topic = batch.topic();
        let fault = match (topic, rng.u8(..40)) {
            (Topic::Read, _) => None,
            (_, 0) => Some(Outcome::Failed("failed".into())),
            (Topic::Undo, _) => None,
            (_, 1) => Some(Outcome::Stale),
            (Topic::Check(_) | Topic::Write(_), 2) => Some(refusal()),
            (Topic::Write(Phase::Finish), 3) => Some(Outcome::Reverted { findings: Vec::new(), stays: None }),
            _ => None,
        };
        match (batch, &self.live) {
            (Batch::Read { .. }, _) => {
                (self.passed, self.is_stopped) = Default::default();
                if !self.has_open_probe && rng.bool() {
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
            (Batch::Undo(_), _) => self.end_probe(),
            _ => {}
        }
        if let (Batch::Check(Check::Definition, proposals), None, 0) = (batch, &fault, rng.u8(..4))
            && proposals.iter().any(|it| it.crd == crd && it.change.update().is_some_and(Update::keeps_release))
        {
            return Fact::new(crd, Outcome::Stranded("v0".into()));
        }
        self.is_stopped |= fault.is_some();
        fault.map_or_else(|| success(batch, crd, self.live.as_ref(), policy), |outcome| Fact::new(crd, outcome))
    }

    fn end_probe(&mut self) {
        self.has_open_probe = false;
        self.live.iter_mut().for_each(|live| live.probing = None);
    }
}

/// Returns the phases that were asked for.
fn run_with(seed: u64) -> BTreeSet<Phase> {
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
        Mode::Prune,
        Mode::Observe,
        Mode::Lead(lead),
    ];
    let backs_up = rng.bool();
    let (mode, policy) =
        (rng.choice(modes).unwrap(), Policy { migrate: rng.u8(..4) > 0, backs_up, ..Policy::default() });
    let plurals = if matches!(mode, Mode::Prune) { &["others"][..] } else { &PLURALS };
    let bundle = bundle("2.0.0", &plurals.iter().map(|plural| random_crd(&mut rng, plural)).collect::<Vec<_>>());
    let names = PLURALS.map(|plural| format!("{plural}.example.com"));
    let mut witnesses: BTreeMap<&str, Witness> = names
        .iter()
        .map(|name| (&**name, Witness { live: random_live(&mut rng, name), ..Witness::default() }))
        .collect();
    let mut run = Run::new(&bundle, &policy, mode.clone(), &names.each_ref().map(String::as_str));
    let (mut phases, mut is_aborted) = (BTreeSet::new(), false);

    for _ in 0..5000 {
        let Some(batch) = run.next() else {
            assert!(witnesses.values().all(|witness| !witness.has_open_probe), "a probe stays");
            return phases;
        };
        assert!(!is_aborted || batch.topic() == Topic::Undo);
        if let Batch::Write(phase, changes) = &batch {
            phases.insert(*phase);
            changes.iter().for_each(|approved| witnesses[approved.crd].assert_checked(approved, &mode));
            let holds = !mode.is_round() && !matches!(mode, Mode::MigrateEach);
            assert!(!holds || !phase.can_hold() || !run.report().is_refused(), "a refusal holds nothing");
        }
        let mut crds = members(&batch);
        let abort = (batch.topic() != Topic::Undo && rng.u8(..60) == 0).then_some("outage");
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
fn run_always_ends_never_writes_unchecked_and_undoes_every_probe_that_it_does_not_use() {
    let run = |seed| std::panic::catch_unwind(|| run_with(seed)).unwrap_or_else(|_| panic!("with seed {seed}"));
    let reached: BTreeSet<Phase> = (0..SEEDS).flat_map(run).collect();
    // Only a checkpoint that an earlier run left leads to `Confirm`.
    assert_eq!(Phase::ALL.iter().filter(|phase| !reached.contains(phase)).collect::<Vec<_>>(), [&Phase::Confirm]);
}
