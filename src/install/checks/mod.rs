//! One file for each `Check`. None of them can write.

mod cascade;
mod definition;
mod lease;
mod names;
mod preflight;
mod prerequisites;
mod preview;
mod wait;

use super::{Operation, error::Failure, operation::PACED};
use crate::run::{Check, Fact, Mode, Outcome, Proposal, Run};

impl Operation<'_> {
    pub async fn check(&self, check: Check, proposals: &[Proposal<'_>], runs: &[Run<'_>]) -> Vec<Fact> {
        self.progress.begin(if check == Check::Wait { "waiting" } else { "checking" }, proposals.len());
        let all = proposals.iter();
        match check {
            Check::References => match self.check_references(proposals).await {
                Ok(facts) => self.counted(facts),
                Err(failure) => self.fail_all(all.map(|it| it.crd), failure),
            },
            Check::Definition => {
                let writes = runs[0].mode().writes();
                self.check_each(PACED, all.map(|it| (it, self.check_definition(it, writes))).collect()).await
            }
            Check::Prerequisites => {
                self.check_each(PACED, all.map(|it| (it, self.check_prerequisites(it))).collect()).await
            }
            Check::Names => self.counted(self.check_names(proposals, runs).await),
            Check::Cascade => self.check_cascade(proposals).await.unwrap_or_else(|error| self.no_facts(error)),
            Check::Lease => match self.check_lease(matches!(runs[0].mode(), Mode::Prune(_))).await {
                Ok(refusal) => self.counted(
                    all.map(|it| Fact::new(it.crd, Outcome::Vetoed(Vec::from_iter(refusal.clone())))).collect(),
                ),
                Err(error) => self.no_facts(error),
            },
            Check::Wait => self.check_each(PACED, all.map(|it| (it, self.await_release(it))).collect()).await,
            Check::Preflight => match self.check_permissions(proposals).await {
                Ok(lack) => self.check_each(PACED, all.map(|it| (it, self.preflight(it, &lack))).collect()).await,
                Err(error) => self.no_facts(error),
            },
            Check::Preview => self.check_each(1, all.map(|it| (it, self.preview(it))).collect()).await,
        }
    }

    async fn check_each(
        &self,
        at_once: usize,
        checks: Vec<(&Proposal<'_>, impl Future<Output = Result<Outcome, Failure>>)>,
    ) -> Vec<Fact> {
        let mut tasks = Vec::new();
        for (proposal, check) in checks {
            tasks.push(async move {
                let outcome = self.outcome(proposal.crd, check.await);
                self.progress.advance(1);
                Fact::new(proposal.crd, outcome)
            });
        }
        self.each(at_once, tasks).await
    }

    /// For a check that is made for all CRDs at once.
    fn counted(&self, facts: Vec<Fact>) -> Vec<Fact> {
        self.progress.advance(facts.len());
        facts
    }

    fn no_facts(&self, error: impl Into<super::Error>) -> Vec<Fact> {
        self.abort(error);
        Vec::new()
    }
}
