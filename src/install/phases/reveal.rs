//! Looks at the values that an earlier release dropped, before an update shows them again. They may not fit its types.
//! The comparison after the write would find that too, but not if the run is killed in between.

use super::Job;
use crate::{
    change::{Update, probe::Relaxation},
    cluster::{ClusterErrorKind, Collection},
    install::{error::Failure, relaxed::Relaxed, scan::collection},
    model::{Depth, Object},
    rules::{Baseline, Hidden},
    run::{Done, Notes, Outcome},
};

impl Job<'_> {
    pub(super) async fn reveal(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (operation, live) = (self.operation, self.planned);
        // A probe of this run's or of a twin's stands, and has its own way back.
        if self.crd.live.probing.is_some() || !self.could_values_return(update).await? {
            return Ok(Outcome::passed());
        }
        tracing::info!("{}: turning off its pruning for a moment, to check values that would show again", live.name());
        let relaxed =
            match Relaxed::begin(&self.crd.cluster, &self.crd.live, Relaxation::ToRead, operation.options).await {
                // With its spares it can be too large. The comparison around the real write then decides.
                Err(Failure::Refused(_)) => return Ok(Outcome::passed()),
                relaxed => relaxed?,
            };
        let (mut baselines, mut listed) = (Baseline::for_trial(live, update, operation.policy), Ok(()));
        for baseline in &mut baselines {
            let objects = Collection::new(live.spec(), &baseline.after);
            let look = |object: &Object| _ = baseline.read_after(object);
            listed = listed.and(self.crd.cluster.for_each_object(&objects, Depth::Content, look).await.map(drop));
        }
        self.crd.live = relaxed.end().await?;
        listed?;
        let findings = baselines.iter().flat_map(Baseline::findings).collect();
        Ok(Outcome::Done(Done { findings, notes: Notes { is_undrained: true, ..Notes::default() }, ..Done::default() }))
    }

    async fn could_values_return(&self, update: &Update) -> Result<bool, Failure> {
        let (hidden, objects, mut is_found) = (Hidden::new(self.planned), collection(self.planned)?, false);
        let target = Hidden::schemas_of(&update.target.spec);
        let look = |object: &Object| is_found = is_found || hidden.could_return_in(object, &target);
        match self.crd.cluster.for_each_object(&objects, Depth::Metadata, look).await {
            // What cannot be listed now cannot be broken.
            Err(error) if error.kind() != ClusterErrorKind::Other => Err(error.into()),
            _ => Ok(is_found),
        }
    }
}
