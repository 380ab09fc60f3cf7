//! Sees when the API server has finished with a CRD's old definition.
//!
//! After a change of spec, a server waits one second, then for every request under the old definition, and then ends
//! the watches that were opened under it.

use std::time::Duration;

use futures::future::join;
use tokio::time::{Instant, timeout};

use super::{Operation, crd::Crd, error::Failure};
use crate::{
    cluster::{ClusterErrorKind, Collection, Watch},
    model::{Definition, Spec},
};

/// A watch that ends sooner than this after the write has ended for another reason.
pub(super) const MIN_TEARDOWN: Duration = Duration::from_secs(1);
/// No write runs for longer, so none is left after this even if the watch is still open.
pub(super) const MAX_TEARDOWN: Duration = Duration::from_secs(36);
const COINCIDENCE: Duration = Duration::from_millis(100);

pub(super) struct Teardown {
    watch: Watch,
    /// A watch of something else. If it ends too, a proxy or a shutdown has ended both.
    control: Option<Watch>,
    opened_at: Instant,
}

impl Teardown {
    /// It proves something only where there is one API server.
    pub async fn watch(crd: &Crd) -> Option<Self> {
        let collection = Collection::of(crd.live.actual_spec()).filter(|_| crd.live.is_established)?;
        let (watch, control) =
            join(crd.cluster.watch_nothing_of(&collection), crd.cluster.watch_nothing_of_leases()).await;
        let control = match control {
            Err(error) if error.kind() != ClusterErrorKind::Forbidden => return None,
            control => control.ok(),
        };
        Some(Self { watch: watch.ok()?, control, opened_at: Instant::now() })
    }
}

impl Operation<'_> {
    /// False unless that is proven.
    pub async fn has_one_server(&self) -> bool {
        *self.has_one_server.get_or_init(async || self.cluster.has_one_api_server().await.unwrap_or(false)).await
    }

    /// To be called just before the write. `None` if there are several API servers, or if we cannot tell or watch.
    pub async fn watch_teardown(&self, crd: &Crd) -> Option<Teardown> {
        if self.has_one_server().await { Teardown::watch(crd).await } else { None }
    }

    /// Replaces the definition, and returns whether the old one was seen to drain within `limit`.
    pub async fn replace_and_drain(
        &self,
        crd: &mut Crd,
        wanted: &Definition,
        stated: Option<&Spec>,
        limit: Duration,
    ) -> Result<bool, Failure> {
        let is_same = *crd.live.actual_spec() == wanted.spec;
        let teardown = if is_same { None } else { self.watch_teardown(crd).await };
        match stated {
            Some(stated) => crd.replace(wanted, stated).await?,
            None => crd.put_back(wanted).await?,
        }
        Ok(is_same || crd.cluster.unless_ended(join(is_drained(teardown, limit), crd.warm_up())).await?.0)
    }

    /// How long to wait for a teardown that nothing depends on.
    pub fn brief_teardown(&self) -> Duration {
        self.options.settle_time.clamp(3 * MIN_TEARDOWN, MAX_TEARDOWN)
    }
}

pub(super) async fn is_drained(teardown: Option<Teardown>, limit: Duration) -> bool {
    let Some(Teardown { mut watch, control, opened_at }) = teardown else { return false };
    match (timeout(limit, watch.end()).await, control) {
        (Ok(true), _) if opened_at.elapsed() < MIN_TEARDOWN => false,
        (Ok(true), Some(mut control)) => timeout(COINCIDENCE, control.end()).await.is_err(),
        (Ok(is_regular), _) => is_regular,
        (Err(_), _) => limit >= MAX_TEARDOWN,
    }
}
