//! `run`: the leader-elected controller. Every replica watches and reports readiness; only the leader writes.

mod access;
mod announce;
mod connection;
mod election;
mod endpoints;
pub(crate) mod gate;
mod health;
mod http;
mod leadership;
mod metrics;
mod reconciler;
mod schedule;
mod watcher;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub(crate) use election::Timings;
use tokio::{
    net::TcpListener,
    sync::{Notify, watch},
    task::JoinSet,
};

use self::{
    connection::Connection,
    election::Election,
    health::{Activity, Health},
    leadership::Leadership,
    metrics::Metrics,
};
use crate::{
    bundle::Bundle,
    cluster::{Cluster, ClusterError, ConnectError, Target},
    install::Options,
    plan::permissions::LeaseName,
};

pub(crate) const DEFAULT_PORT: u16 = 10270;

pub(crate) struct Settings {
    pub target: Target,
    pub options: Options,
    /// `None` without leader election.
    pub election: Option<(LeaseName, Timings)>,
    pub resync_period: Duration,
    pub listen: SocketAddr,
    pub gate_listen: Option<SocketAddr>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("cannot listen on {0}: {1}; choose another address with {2}")]
    Listen(SocketAddr, std::io::Error, &'static str),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("part of the controller stopped unexpectedly; restart it, and please report this")]
    TaskStopped,
}

/// What the controller's tasks share.
struct Replica {
    bundle: Bundle,
    settings: Settings,
    identity: String,
    /// The connection, once there are credentials. It is replaced when they are.
    cluster: watch::Sender<Option<Cluster>>,
    leadership: Leadership,
    health: Mutex<Health>,
    metrics: Metrics,
    /// Asks for a new watch, and with it a fresh look at every CRD.
    rewatch: Notify,
}

/// Runs until `shutdown`, then stops work and releases the Lease.
pub(crate) async fn run(
    bundle: Bundle,
    settings: Settings,
    shutdown: impl Future<Output = ()>,
) -> Result<(), RunError> {
    let replica = Arc::new(Replica {
        identity: identity(),
        cluster: watch::Sender::new(None),
        leadership: Leadership::new(),
        health: Mutex::new(Health::new(&bundle)),
        metrics: Metrics::new(bundle.id()),
        rewatch: Notify::new(),
        bundle,
        settings,
    });
    tracing::info!(identity = replica.identity, "starting with {}", replica.bundle.id());

    let mut tasks = JoinSet::new();
    if let Some(address) = replica.settings.gate_listen {
        tasks.spawn(gate::serve(replica.clone(), listen(address, "--gate-listen").await?));
    }
    tasks.spawn(endpoints::serve(replica.clone(), listen(replica.settings.listen, "--listen").await?));
    tasks.spawn(Connection::open(replica.clone()).await?.keep_fresh());
    tasks.spawn(access::keep_checking(replica.clone()));
    let (inbox, announcements) = (Arc::new(watcher::Inbox::default()), announce::start(replica.clone(), &mut tasks));
    tasks.spawn(watcher::keep_watching(replica.clone(), inbox.clone()));
    tasks.spawn(reconciler::keep_reconciling(replica.clone(), inbox, announcements));

    let mut election =
        replica.settings.election.clone().map(|(lease, timings)| Election::new(&replica, lease, timings));
    let campaign = async {
        match &mut election {
            Some(election) => election.campaign().await,
            None => replica.leadership.hold_for_ever().await,
        }
    };
    let outcome = tokio::select! {
        () = shutdown => Ok(()),
        // None of these ends by itself.
        () = campaign => Err(RunError::TaskStopped),
        _ = tasks.join_next() => Err(RunError::TaskStopped),
    };
    replica.leadership.resign().await;
    if let Some(election) = &mut election {
        election.release().await;
    }
    tracing::info!("stopped");
    outcome
}

impl Replica {
    /// The current connection. Waits for the first.
    async fn cluster(&self) -> Cluster {
        let mut connections = self.cluster.subscribe();
        loop {
            if let Some(cluster) = connections.borrow_and_update().clone() {
                return cluster;
            }
            // The sender is in `self`, so this cannot fail.
            let _ = connections.changed().await;
        }
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records how an activity went, and logs only changes, so that an outage logs one line.
    fn note(&self, activity: Activity, problem: Option<String>) {
        let before = self.health().set_problem(activity, problem.clone());
        match problem {
            Some(problem) if before.as_ref() != Some(&problem) => tracing::warn!("{activity}: {problem}"),
            None if before.is_some() => {
                tracing::info!("{activity}: working again");
                // A watch may have hung during the outage without an error.
                if matches!(activity, Activity::Election | Activity::Permissions) {
                    self.rewatch.notify_one();
                }
            }
            _ => {}
        }
    }

    fn note_result<T>(&self, activity: Activity, result: &Result<T, ClusterError>) {
        self.note(activity, result.as_ref().err().map(ToString::to_string));
    }
}

async fn listen(address: SocketAddr, flag: &'static str) -> Result<TcpListener, RunError> {
    let failed = |error| RunError::Listen(address, error, flag);
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    tracing::info!(address = %listener.local_addr().map_err(failed)?, "listening for {flag}");
    Ok(listener)
}

/// Unique to the process, so that a restarted replica cannot mistake its predecessor's Lease for its own.
fn identity() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| std::env::var("HOSTNAME"));
    format!("{}_{:016x}", host.as_deref().unwrap_or("localhost").trim(), fastrand::u64(..))
}
