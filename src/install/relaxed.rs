//! Turns off a CRD's pruning or validation for a moment, and puts it back.

use tokio::time::{Instant, sleep_until};

use super::{
    Options,
    crd::Crd,
    error::Failure,
    rollback::ROLLBACK_LIMIT,
    teardown::{MAX_TEARDOWN, Teardown, is_drained},
};
use crate::{
    change::probe::{Relaxation, relaxed},
    cluster::Cluster,
    model::Live,
    run::Permit,
};

#[must_use]
pub(super) struct Relaxed(Crd);

impl Relaxed {
    /// Returns once the API servers act on it.
    pub async fn begin(cluster: &Cluster, live: &Live, how: Relaxation, options: &Options) -> Result<Self, Failure> {
        let (patch, permit) = Permit::to_relax(live, how).ok_or_else(|| {
            let migrate = options.voice.shell.ours(&format!("migrate {}", live.name()));
            Failure::Failed(format!("a probe of it is not finished. If no apply is running, end that with: {migrate}"))
        })?;
        let mut crd = Crd { cluster: cluster.regardless(ROLLBACK_LIMIT), permit, live: live.clone() };
        let has_one_server = cluster.has_one_api_server().await.unwrap_or(false);
        let teardown = if has_one_server && !live.is_relaxed() { Teardown::watch(&crd).await } else { None };
        crd.patch(patch).await?;
        let settled = Instant::now() + options.settle_time;
        if !is_drained(teardown, MAX_TEARDOWN).await {
            sleep_until(settled).await;
        }
        Ok(Self(crd))
    }

    pub async fn end(self) -> Result<Live, Failure> {
        let Self(mut crd) = self;
        let cluster = crd.cluster.clone();
        let mut poll = cluster.poll();
        loop {
            crd.live = cluster.crd(crd.live.name()).await?.ok_or(Failure::Stale)?;
            match crd.end_relaxation().await {
                Err(Failure::Stale) if poll.again().await? => {}
                result => return result.map(|()| crd.live),
            }
        }
    }
}

impl Crd {
    /// Does nothing if someone has ended it.
    pub async fn end_relaxation(&mut self) -> Result<(), Failure> {
        let (before, cluster) = (self.live.clone(), self.cluster.clone());
        if !before.is_relaxed() {
            return Ok(());
        }
        self.patch(relaxed::end(&before)).await?;
        let mut poll = cluster.poll();
        while let Some(patch) = relaxed::handing_back(&before, &self.live) {
            match self.patch(patch).await {
                Err(Failure::Stale) if poll.again().await? => self.refresh().await?,
                result => return result,
            }
        }
        Ok(())
    }
}
