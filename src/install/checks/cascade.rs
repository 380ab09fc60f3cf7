//! Finds what the garbage collector would delete along with the objects of `prune --all`.

use crate::{
    cluster::{ClusterError, Collection},
    install::{Operation, kinds},
    model::{Object, Spec, Tally},
    rules::prune,
    run::{Fact, Outcome, Proposal},
};

impl Operation<'_> {
    /// One search for all of `proposals`, which are the CRDs that have objects.
    pub(super) async fn check_cascade(&self, proposals: &[Proposal<'_>]) -> Result<Vec<Fact>, ClusterError> {
        let (crds, specs): (Vec<&str>, Vec<&Spec>) =
            proposals.iter().filter_map(|it| Some((it.crd, it.live?.spec()))).unzip();
        let mut collections = self.cluster.collectable().await?;
        // Those are saved.
        collections.retain(|it| !crds.contains(&&*it.resource()));
        let pick = |collection: &Collection, object: &Object| {
            Some((prune::last_owners(object, &specs)?, object.name().qualified(&collection.resource())))
        };
        let (mut found, unsearched) = kinds::search(&self.cluster, collections, self.progress, pick).await?;
        found.sort();
        let mut dependents = vec![Tally::new(self.policy); crds.len()];
        for (owners, name) in &found {
            owners.iter().for_each(|&owner| dependents[owner].add(name));
        }
        let fact = |(crd, dependents)| Fact::new(crd, Outcome::found(prune::cascade(dependents, &unsearched)));
        Ok(crds.into_iter().zip(&dependents).map(fact).collect())
    }
}
