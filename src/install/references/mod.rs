//! Searches the cluster for what names a version that goes, and mends it.

mod mend;
mod search;

use futures::{StreamExt, stream};

pub(super) use self::search::search;
use super::{Operation, error::Failure};
use crate::{
    change::Resume,
    cluster::WriteMode,
    model::{Retirement, Rule},
    rules::references::Mending,
    run::{Approved, Fact, Outcome, Proposal},
};

impl Operation<'_> {
    /// One search for all of `proposals`. What a migration would mend is tried as a dry run.
    pub(super) async fn check_references(&self, proposals: &[Proposal<'_>]) -> Result<Vec<Fact>, Failure> {
        let (crds, retirements): (Vec<&str>, Vec<Retirement>) =
            proposals.iter().filter_map(|it| Some((it.crd, it.retirement()?))).unzip();
        // Whoever began a migration had the right to.
        let is_resumed = |it: &Proposal<'_>| it.change.update().is_some_and(|it| it.resume() != Resume::No);
        let mends = self.policy.migrate || proposals.iter().all(is_resumed);
        let mut found = search(&self.cluster, &retirements, |_| true).await?;
        if mends && self.policy.is_read_only {
            found.survey.holders.iter_mut().for_each(|it| it.mending = Mending::Planned);
        } else if mends {
            self.mend_all(&mut found, &retirements, WriteMode::DryRun).await?;
        }
        if let Some(remark) = self.options.voice.unsearched(&found.survey.unsearched).filter(|_| self.is_round) {
            self.cluster.warn_once(&remark);
        }
        let outcome = |it| Outcome::Surveyed(found.survey.findings(it, self.policy), found.survey.unsearched.clone());
        Ok(crds.into_iter().zip(&retirements).map(|(crd, retirement)| Fact::new(crd, outcome(retirement))).collect())
    }

    /// One search for all of `changes`, since clients have gone on writing.
    pub(super) async fn redirect(&self, changes: &[Approved<'_>]) -> Result<Vec<Fact>, Failure> {
        let retirement = |it: &Approved<'_>| it.change.update()?.retirement(it.planned?);
        let retirements: Vec<Retirement> =
            changes.iter().map(retirement).collect::<Option<_>>().ok_or(Failure::Impossible)?;
        let permit = changes.first().ok_or(Failure::Impossible)?.permit;
        let mut found = search(&self.cluster, &retirements, |_| true).await?;
        self.mend_all(&mut found, &retirements, WriteMode::Write(permit)).await?;
        found.survey.holders.retain(|it| it.mending != Mending::Planned);
        found.survey.admission.clear();
        let fact = |(approved, retirement): (&Approved<'_>, &Retirement)| {
            let left = found.survey.findings(retirement, self.policy);
            let is_accepted = left.is_empty() || self.policy.allows(Rule::VersionReferenced, approved.crd);
            let failure = |left| Outcome::Failed(self.describe(approved.crd, &Failure::Refused(left)));
            Fact::new(approved.crd, if is_accepted { Outcome::found(left) } else { failure(left) })
        };
        Ok(changes.iter().zip(&retirements).map(fact).collect())
    }

    async fn mend_all(&self, found: &mut search::Found, all: &[Retirement], mode: WriteMode) -> Result<(), Failure> {
        let mut mends = Vec::new();
        for holder in &mut found.survey.holders {
            let collection = found.collections.get(&holder.resource).ok_or(Failure::Impossible)?;
            mends.push(async move {
                holder.mending = self.mend(holder, collection, all, mode).await?;
                Ok(())
            });
        }
        // No backup has these objects.
        let at_once = self.cluster.concurrency_after(0);
        // Each is finished, since a mend takes two writes.
        let results: Vec<_> = stream::iter(mends).buffer_unordered(at_once).collect().await;
        results.into_iter().collect()
    }
}
