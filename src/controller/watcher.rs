//! Keeps a watch on the bundle's CRDs, and collects what it sees for the reconciler.

use std::{
    collections::BTreeMap,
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
    cluster::{Backoff, ClusterError, CrdEvent},
    plan::Revision,
};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));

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
    /// A new watch has begun, and anything may have happened before it.
    pub is_resync: bool,
    /// The latest revision seen; `None` if the CRD has gone.
    pub crds: BTreeMap<String, Option<Revision>>,
}

impl Inbox {
    pub fn take(&self) -> Changes {
        std::mem::take(&mut self.changes())
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) async fn keep_watching(replica: Arc<Replica>, inbox: Arc<Inbox>) {
    let mut backoff = RETRY;
    loop {
        let started = Instant::now();
        tokio::select! {
            () = sleep(replica.settings.resync_period) => {}
            () = replica.rewatch.notified() => {}
            Err(error) = watch(&replica, &inbox) => {
                // 410 only means that the watch fell behind, which a new one mends.
                if error.status_code() != Some(410) {
                    replica.note(Activity::Watch, Some(error.to_string()));
                }
                if started.elapsed() > Duration::from_secs(10) {
                    backoff = RETRY;
                }
                sleep(backoff.next_delay()).await;
            }
        }
    }
}

async fn watch(replica: &Replica, inbox: &Inbox) -> Result<(), ClusterError> {
    let label = Some(replica.bundle.id().name.as_str()).filter(|_| !inbox.wants_unlabelled.load(Ordering::Relaxed));
    let mut stream = pin!(replica.cluster().await.watch_crds(label));
    while let Some(event) = stream.try_next().await? {
        match event {
            CrdEvent::Listed => {
                replica.note(Activity::Watch, None);
                inbox.changes().is_resync = true;
            }
            CrdEvent::Changed { name, revision } if replica.bundle.manifest(&name).is_some() => {
                inbox.changes().crds.insert(name, revision);
            }
            CrdEvent::Changed { .. } => continue,
        }
        inbox.arrived.notify_one();
    }
    Ok(())
}
