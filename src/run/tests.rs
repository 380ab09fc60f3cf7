//! The order of a run's work, and what holds it back.

use serde_json::json;

use super::*;
use crate::{
    change::probe,
    model::{Live, Rule, State},
    rules::{Finding, Inspection, LintFault},
    schema::defaulted,
    testing::{bundle, crd, installed, object, parse, release, served},
};

pub(super) fn refusal() -> Outcome {
    Outcome::found([Finding::new(Rule::ServerRejected, LintFault::NoScope)])
}

/// The answer of a cluster in which `live` has one object, and nothing goes wrong.
pub(super) fn success(batch: &Batch<'_>, crd: &str, live: Option<&Live>, policy: &Policy) -> Fact {
    let outcome = match batch {
        Batch::Read { .. } => return Fact::new(crd, Outcome::Read).with(live.cloned()),
        Batch::Check(Check::Definition, proposals) => {
            let proposal = proposals.iter().find(|it| it.crd == crd).unwrap();
            proposal.live.zip(proposal.change.update()).map_or(Outcome::passed(), |(live, update)| {
                let mut inspection = Inspection::new(live, update, policy);
                for (version, _) in inspection.reads() {
                    let schema = live.spec().version(&version).unwrap().open_api_schema();
                    let read = defaulted(object("a", version.as_str(), &json!({})).to_value(), &schema);
                    inspection.observe(&version, &parse(&read));
                }
                Outcome::Inspected(inspection.verdict())
            })
        }
        Batch::Check(Check::Wait, _) => Outcome::Stale,
        Batch::Check(..) | Batch::Write(..) => Outcome::passed(),
        Batch::Rollback(_) => Outcome::RolledBack(Vec::new()),
        Batch::End(..) => Outcome::Seen(State::Usable),
    };
    Fact::new(crd, outcome)
}

pub(super) fn members<'a>(batch: &Batch<'a>) -> Vec<&'a str> {
    match batch {
        Batch::Read { crds, .. } => crds.clone(),
        Batch::Check(_, proposals) => proposals.iter().map(|it| it.crd).collect(),
        Batch::Write(_, changes) => changes.iter().map(|it| it.crd).collect(),
        Batch::Rollback(reversals) => reversals.iter().map(|it| it.live.name()).collect(),
        Batch::End(_, subjects) => subjects.iter().map(|it| it.crd).collect(),
    }
}

/// Runs to the end, and returns each step taken, as `Move:w` for moving the widgets. `fault` can answer such a step.
fn trace(
    mode: Mode,
    bundle: &Bundle,
    cluster: &[Live],
    mut fault: impl FnMut(&str) -> Option<Outcome>,
) -> (String, Summary) {
    let policy = Policy { migrate: true, ..Policy::default() };
    let crds: Vec<&str> = match mode {
        Mode::Prune(_) => cluster.iter().map(Live::name).collect(),
        _ => bundle.crd_names().collect(),
    };
    let (mut run, mut steps) = (Run::new(bundle, &policy, mode, &crds), Vec::new());
    while let Some(batch) = run.next() {
        let name = match batch.topic() {
            Topic::Check(check) => format!("{check:?}"),
            Topic::Write(phase) => format!("{phase:?}"),
            other => format!("{other:?}"),
        };
        let mut answer = |crd: &str| {
            let step = format!("{name}:{}", &crd[..1]);
            steps.push(step.clone());
            let live = cluster.iter().find(|live| live.name() == crd);
            fault(&step).map_or_else(|| success(&batch, crd, live, &policy), |outcome| Fact::new(crd, outcome))
        };
        let facts = members(&batch).into_iter().map(&mut answer).collect();
        run.record(batch.topic(), facts, None);
    }
    (steps.join(" "), run.summary())
}

fn actions(summary: &Summary) -> String {
    summary.crds.iter().map(|crd| crd.action.to_string()).collect::<Vec<_>>().join(" ")
}

/// A release that creates gadgets and migrates widgets, and the cluster before it.
fn upgrade() -> (Bundle, [Live; 1]) {
    (
        bundle("2.0.0", &[crd("gadgets", "v1*", &[]), crd("widgets", "v1*", &[])]),
        [installed(&release("1.0.0", "v1alpha1*", &[]))],
    )
}

#[test]
fn everything_is_checked_and_rehearsed_before_anything_else_is_written() {
    let (bundle, cluster) = upgrade();
    assert_eq!(
        trace(Mode::Apply, &bundle, &cluster, |_| None).0,
        "Read:g Read:w References:w Definition:g Definition:w Names:g Preflight:w Backup:w Probe:w Rehearse:w Widen:w \
         Drain:w Create:g Move:w Narrow:w Relabel:w Trim:w Finish:w Sweep:w End:g End:w"
    );
}

#[test]
fn leader_creates_before_it_migrates() {
    let (bundle, cluster) = upgrade();
    let (steps, _) = trace(Mode::Lead(Lead::default()), &bundle, &cluster, |_| None);
    assert!(steps.contains("Create:g Backup:w Probe:w"), "{steps}");
}

#[test]
fn refused_rehearsal_ends_the_probe_and_holds_the_rest() {
    let (bundle, cluster) = upgrade();
    let (steps, summary) = trace(Mode::Apply, &bundle, &cluster, |step| (step == "Rehearse:w").then(refusal));
    assert!(steps.ends_with("Rehearse:w Rollback:w"), "{steps}");
    assert_eq!(actions(&summary), "held refused");
}

#[test]
fn refusal_of_another_crd_takes_back_a_widening_and_a_failed_move_does_not() {
    let (bundle, cluster) = upgrade();
    let (steps, summary) = trace(Mode::Apply, &bundle, &cluster, |step| (step == "Create:g").then(refusal));
    assert!(steps.ends_with("Create:g Rollback:w"), "{steps}");
    assert_eq!(actions(&summary), "refused held");

    let (steps, summary) =
        trace(Mode::Apply, &bundle, &cluster, |it| (it == "Move:w").then(|| Outcome::Failed("no".into())));
    assert!(steps.ends_with("Move:w End:g"), "{steps}");
    let stopped = Unfinished::MigrationStopped { have_objects_moved: false };
    assert_eq!(summary.crds[1].unfinished, [Unfinished::Failed("no".into()), stopped]);
}

#[test]
fn rollback_that_fails_is_an_error_and_is_not_tried_again() {
    let (bundle, cluster) = upgrade();
    let (steps, summary) = trace(Mode::Apply, &bundle, &cluster, |step| match step {
        "Probe:w" => Some(refusal()),
        "Rollback:w" => Some(Outcome::Failed("denied".into())),
        _ => None,
    });
    assert!(steps.ends_with("Probe:w Rollback:w"), "{steps}");
    assert_eq!(summary.crds[1].unfinished, [Unfinished::NotPutBack("denied".into())]);
}

#[test]
fn crd_that_keeps_changing_fails_in_the_end() {
    let (steps, summary) =
        trace(Mode::Apply, &release("1.0.0", "v1*", &[]), &[], |it| (it == "Create:w").then_some(Outcome::Stale));
    assert_eq!(steps.matches("Create:w").count(), 30);
    assert_eq!(summary.crds[0].unfinished, [Unfinished::Contested]);
}

#[test]
fn refusal_just_before_one_deletion_spares_the_rest() {
    let cluster = ["gadgets", "widgets"].map(|plural| installed(&bundle("1.0.0", &[crd(plural, "v1*", &[])])));
    let next = bundle("2.0.0", &[crd("cogs", "v1*", &[])]);
    let (steps, summary) =
        trace(Mode::Prune(crate::change::Deletion::Orphan), &next, &cluster, |step| (step == "Delete:g").then(refusal));
    assert!(steps.ends_with("Delete:g"), "{steps}");
    assert_eq!(actions(&summary), "refused held");
}

#[test]
fn pause_delays_a_repair_unless_the_rivals_schema_prunes_fields() {
    let ours = release("1.0.0", "v1*", &["a"]);
    for (theirs, expected) in [(&["a", "b"][..], "held"), (&[], "update")] {
        let mut live = installed(&ours);
        live.definition.spec = installed(&release("1.0.0", "v1*", theirs)).definition.spec;
        let lead = Lead { paused: [live.name().to_owned()].into(), ..Lead::default() };
        let (_, summary) = trace(Mode::Lead(lead), &ours, &[live], |_| None);
        assert_eq!(actions(&summary), expected);
    }
}

#[test]
fn leader_leaves_another_runs_probe_until_it_is_abandoned() {
    let (old, new) = (release("1.0.0", "v1alpha1*", &[]), release("2.0.0", "v1*", &[]));
    let live = installed(&old);
    let probe = probe::definition(&live, &crate::testing::update(&new, &live, true)).unwrap();
    let probed = [served(&probe, &live.stored_versions, 2, json!([]))];
    let abandoned = Lead { abandoned_probes: [live.name().to_owned()].into(), ..Lead::default() };
    let refuse = |step: &str| (step == "Definition:w").then(refusal);

    for bundle in [&old, &new] {
        assert!(!trace(Mode::Lead(Lead::default()), bundle, &probed, refuse).0.contains("Rollback"));
        assert!(trace(Mode::Lead(abandoned.clone()), bundle, &probed, refuse).0.contains("Rollback"));
    }
}

#[test]
fn write_that_is_taken_back_on_a_suspicion_again_and_again_fails_in_the_end() {
    let (bundle, cluster) = upgrade();
    let suspicion = |step: &str| (step == "Finish:w").then(|| Outcome::Alarmed(Alarm::Suspicion, Ok(Vec::new())));
    let (steps, summary) = trace(Mode::Apply, &bundle, &cluster, suspicion);
    assert_eq!((steps.matches("Finish:w").count(), &summary.crds[1].unfinished[..]), (3, &[Unfinished::Busy][..]));
}
