//! The runs of several bundles, in step, so that they check, hold and write as one run would.

use super::{Batch, Fact, Outcome, Run, Topic, is_stopped};
use crate::plan::Live;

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
        if self.0.iter().any(|run| !run.awaits_verdict() && run.stops_others()) {
            for run in &mut self.0 {
                run.is_held = true;
                run.settle();
            }
        }
    }

    fn foresee(&self, crd: &str) -> Option<Live> {
        let steps = self.0.iter().filter_map(|run| run.steps.get(crd));
        let target = steps.filter(|step| !is_stopped(step)).find_map(|step| step.change()?.target())?;
        Some(Live::imagined(target.clone()))
    }
}
