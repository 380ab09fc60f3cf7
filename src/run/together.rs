//! The runs of one call, in step, so that several bundles check, hold and write as one would.

use super::{Batch, Fact, Mode, Outcome, Run, Summary, Topic, is_stopped, summary::find_unused_allowances};
use crate::model::Live;

/// They have one mode, and no two may write the same CRD.
pub(crate) struct Runs<'a>(Vec<Run<'a>>);

impl<'a> Runs<'a> {
    pub fn new(runs: impl IntoIterator<Item = Run<'a>>) -> Self {
        Self(runs.into_iter().collect())
    }

    pub fn all(&self) -> &[Run<'a>] {
        &self.0
    }

    /// The most urgent work of any run, with each run's share of it. `None` once all are over.
    pub fn next(&self) -> Option<(Topic, Vec<Option<Batch<'_>>>)> {
        let batches: Vec<_> = self.0.iter().map(Run::next).collect();
        let topic = batches.iter().flatten().map(Batch::topic).min()?;
        Some((topic, batches.into_iter().map(|batch| batch.filter(|it| it.topic() == topic)).collect()))
    }

    /// Takes each run's facts, in order. An `abort` ends them all.
    pub fn record(&mut self, topic: Topic, facts: Vec<Vec<Fact>>, abort: Option<&str>) {
        let mut verified = Vec::new();
        for (run, mut facts) in self.0.iter_mut().zip(facts) {
            let is_verified = |fact: &mut Fact| {
                matches!(fact.outcome, Outcome::Read) && run.bundle.selection().only_verifies(&fact.crd)
            };
            verified.push(facts.extract_if(.., is_verified).collect::<Vec<_>>());
            run.record(topic, facts, None);
        }
        // A CRD that one bundle verifies and another installs is judged as it will be, so its owner is planned first.
        for fact in verified.iter_mut().flatten() {
            fact.live = self.foresee(&fact.crd).or(fact.live.take());
        }
        self.0.iter_mut().zip(verified).for_each(|(run, facts)| run.record(topic, facts, abort));

        // A refusal may yet be planned away while its run awaits a verdict. No run writes meanwhile: checks come first.
        let stopping: Vec<bool> = self.0.iter().map(|run| !run.awaits_verdict() && run.stops_others()).collect();
        for (index, run) in self.0.iter_mut().enumerate() {
            if stopping.iter().enumerate().any(|(other, stops)| *stops && other != index) {
                run.is_held = true;
                run.settle();
            }
        }
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let mut summaries: Vec<Summary> = self.0.iter().map(Run::summary).collect();
        let is_judged = |run: &Run<'_>| {
            (matches!(run.mode, Mode::Plan | Mode::Apply) || run.mode.only_migrates()) && !run.is_aborted
        };
        if self.0.iter().all(is_judged) {
            find_unused_allowances(&mut summaries, &self.0.iter().map(|run| run.policy).collect::<Vec<_>>());
        }
        summaries
    }

    fn foresee(&self, crd: &str) -> Option<Live> {
        let steps = self.0.iter().filter_map(|run| run.steps.get(crd));
        let target = steps.filter(|step| !is_stopped(step)).find_map(|step| step.change()?.target())?;
        Some(Live::imagined(target.clone()))
    }
}
