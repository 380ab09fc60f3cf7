//! Whether the names that changes ask for are free, among the call's CRDs and all others of their groups.

use std::collections::BTreeSet;

use crate::{
    install::Operation,
    model::group,
    rules::{Claimant, Registry},
    run::{Fact, Outcome, Proposal, Run},
};

impl Operation<'_> {
    pub(super) async fn check_names(&self, proposals: &[Proposal<'_>], runs: &[Run<'_>]) -> Vec<Fact> {
        let groups: BTreeSet<&str> = proposals.iter().map(|proposal| group(proposal.crd)).collect();
        let claimants = || runs.iter().flat_map(Run::claimants);
        let known: BTreeSet<&str> = claimants().map(|claimant| claimant.crd).collect();
        let mut others = self.or_abort(vec![self.cluster.crd_names()]).await.concat();
        others.retain(|name| groups.contains(group(name)) && !known.contains(name.as_str()));
        let neighbours = self.or_abort(others.iter().map(|name| self.outline(name)).collect()).await;
        let neighbours =
            neighbours.iter().flatten().map(|live| Claimant { crd: live.name(), wanted: None, live: Some(live) });
        let registry = Registry::new(claimants().chain(neighbours));
        proposals.iter().map(|it| Fact::new(it.crd, Outcome::found(registry.conflicts(it.claimant())))).collect()
    }
}
