//! Keeps a watch on the bundle's CRDs, and collects what it sees for the reconciler.

use std::{
    collections::BTreeMap,
    mem,
    pin::pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::TryStreamExt;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::{Replica, health::Activity};
use crate::{
    cluster::{ClusterError, CrdEvent, backoff},
    model::Revision,
};

const RETRY: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(3));
/// Discovery and the server's version can change while a CRD's revision does not, so unchanged CRDs are checked too.
const RESYNCS_BETWEEN_FULL_LOOKS: u32 = 15;

#[derive(Default)]
pub(super) struct Inbox {
    changes: Mutex<Changes>,
    pub arrived: Notify,
    /// Set while some CRD of the bundle is there without its label, which a narrower watch would miss.
    pub wants_unlabelled: AtomicBool,
}

/// At most one entry for each CRD of the bundle, however much happens.
#[derive(Default)]
pub(super) struct Changes {
    /// Set once a new watch has begun, since anything may have happened before it. It has the revisions that the
    /// watch's list showed, if those can be relied on.
    pub resync: Option<BTreeMap<String, Revision>>,
    /// The latest revision seen; `None` if the CRD has gone.
    pub crds: BTreeMap<String, Option<Revision>>,
}

impl Inbox {
    pub fn take(&self) -> Changes {
        mem::take(&mut self.changes())
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) async fn keep_watching(replica: Arc<Replica>) {
    let (mut delays, mut resyncs) = (backoff(RETRY.0, RETRY.1), 0);
    loop {
        let started = Instant::now();
        tokio::select! {
            () = sleep(replica.settings.resync_period) => {}
            () = replica.rewatch.notified() => {}
            Err(error) = watch(&replica, &mut resyncs) => {
                // The server may have been restarted, or replaced.
                resyncs = 0;
                // 410 only means that the watch fell behind, which a new one mends.
                if error.status_code() != Some(410) {
                    replica.note(Activity::Watch, Some(error.to_string()));
                }
                if started.elapsed() > Duration::from_secs(10) {
                    delays = backoff(RETRY.0, RETRY.1);
                }
                sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }
}

/// Unless `resyncs` is 0, it passes on the revisions of its first list, so that unchanged CRDs can be skipped.
async fn watch(replica: &Replica, resyncs: &mut u32) -> Result<(), ClusterError> {
    let inbox = &replica.inbox;
    let label = Some(replica.bundle.id().name.as_str()).filter(|_| !inbox.wants_unlabelled.load(Ordering::Relaxed));
    let mut stream = pin!(replica.cluster().await.watch_crds(label));
    let (is_ours, mut found) = (|name: &str| replica.bundle.manifest(name).is_some(), BTreeMap::new());
    while let Some(event) = stream.try_next().await? {
        match event {
            CrdEvent::Found { name, revision } => {
                found.extend((*resyncs > 0 && is_ours(&name)).then_some((name, revision)));
                continue;
            }
            CrdEvent::Listed => {
                replica.note(Activity::Watch, None);
                *resyncs = (*resyncs + 1) % RESYNCS_BETWEEN_FULL_LOOKS;
                let mut changes = inbox.changes();
                // If the last resync is still pending, this becomes a full one, because that one may have been full.
                changes.resync = Some(changes.resync.take().map_or(mem::take(&mut found), |_| BTreeMap::new()));
            }
            CrdEvent::Changed { name, revision } if is_ours(&name) => {
                inbox.changes().crds.insert(name, revision);
            }
            CrdEvent::Changed { .. } => continue,
        }
        inbox.arrived.notify_one();
    }
    Ok(())
}
