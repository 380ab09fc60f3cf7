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
use crate::cluster::{Backoff, ClusterError, Revision, Sighting};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));

#[derive(Default)]
pub(super) struct Sightings {
    news: Mutex<News>,
    pub arrived: Notify,
    /// Set while some CRD of the bundle is there without its label, which a narrower watch would miss.
    pub wants_unlabelled: AtomicBool,
}

/// At most one entry for each CRD of the bundle, however much happens.
#[derive(Default)]
pub(super) struct News {
    /// A new watch has begun, and anything may have happened before it.
    pub is_resync: bool,
    /// The latest revision seen; `None` if the CRD has gone.
    pub crds: BTreeMap<String, Option<Revision>>,
}

impl Sightings {
    pub fn take(&self) -> News {
        std::mem::take(&mut self.news())
    }

    fn news(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) async fn keep_watching(replica: Arc<Replica>, sightings: Arc<Sightings>) {
    let mut backoff = RETRY;
    loop {
        let started = Instant::now();
        tokio::select! {
            () = sleep(replica.settings.resync_period) => {}
            () = replica.rewatch.notified() => {}
            Err(error) = watch(&replica, &sightings) => {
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

async fn watch(replica: &Replica, sightings: &Sightings) -> Result<(), ClusterError> {
    let label = Some(replica.bundle.id().name.as_str()).filter(|_| !sightings.wants_unlabelled.load(Ordering::Relaxed));
    let mut stream = pin!(replica.cluster().await.watch_crds(label));
    while let Some(sighting) = stream.try_next().await? {
        match sighting {
            Sighting::Listed => {
                replica.note(Activity::Watch, None);
                sightings.news().is_resync = true;
            }
            Sighting::Crd { name, revision } if replica.bundle.manifest(&name).is_some() => {
                sightings.news().crds.insert(name, revision);
            }
            Sighting::Crd { .. } => continue,
        }
        sightings.arrived.notify_one();
    }
    Ok(())
}
