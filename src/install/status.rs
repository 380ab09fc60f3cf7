//! `status`: how each CRD stands. It needs no permission to write.

use std::time::Duration;

use futures::future::try_join;

use super::{Error, Operation, usable::count_objects};
use crate::{
    cluster::{Backoff, ClusterError},
    plan::{Plan, Report, State, Step, permissions},
};

impl Operation<'_> {
    /// With `wait`, returns once every CRD is usable or the time is up.
    pub async fn status(&self, wait: bool) -> Result<Report, Error> {
        self.explaining(self.gather_status(wait).await.map_err(Error::from), permissions::to_read).await
    }

    async fn gather_status(&self, wait: bool) -> Result<Report, ClusterError> {
        let (mut steps, orphans) =
            try_join(self.look(self.bundle.crd_names().collect()), self.counted_orphans()).await?;
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_millis(500));
        let (mut deadline, mut left) = (self.cluster.deadline(), steps.len());
        self.progress.begin("waiting", left);
        loop {
            let is_usable = |step: &Step| step.state == Some(State::Usable);
            let unusable: Vec<&str> =
                steps.iter().filter(|step| !is_usable(step)).map(|step| step.name.as_str()).collect();
            if unusable.len() < left {
                self.progress.advance(left - unusable.len());
                (deadline, left) = (self.cluster.deadline(), unusable.len());
            }
            if !wait || left == 0 || !backoff.pause_before(deadline).await {
                break;
            }
            let Some(fresh) = self.cluster.unless_late(self.look(unusable).await)? else { break };
            steps.retain(is_usable);
            steps.extend(fresh);
        }
        steps.sort_by(|one, other| one.name.cmp(&other.name));
        steps.extend(orphans);
        Ok(Plan { bundle: self.bundle.id().clone(), steps }.report())
    }

    /// The action and state of each of `names`, with no check that needs more than reading the CRD.
    pub async fn look(&self, names: Vec<&str>) -> Result<Vec<Step>, ClusterError> {
        let glances = names.into_iter().filter_map(|name| self.bundle.manifest(name)).map(|it| self.glance(it));
        let mut steps = self.together(glances.collect()).await?;
        self.find_states(&mut steps.iter_mut().collect::<Vec<_>>()).await?;
        Ok(steps)
    }

    async fn counted_orphans(&self) -> Result<Vec<Step>, ClusterError> {
        let mut orphans = self.orphans().await?;
        self.find_states(&mut orphans.iter_mut().collect::<Vec<_>>()).await?;
        for step in &mut orphans {
            // The installer's own role cannot list a CRD that has left the bundle, and that is no reason to fail.
            if let Some(live) = &step.live {
                step.object_count = count_objects(&self.cluster, live).await.ok().map(|objects| objects.len());
            }
        }
        Ok(orphans)
    }
}
