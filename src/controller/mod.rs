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
mod required;
mod schedule;
mod watcher;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub(crate) use election::Timings;
use futures::future::join_all;
use tokio::{
    net::TcpListener,
    sync::{Notify, watch},
    task::JoinSet,
};
use tracing::{Instrument, Span};

use self::{
    connection::Connection,
    election::Election,
    health::{Activity, Health},
    leadership::Leadership,
    metrics::Metrics,
    watcher::Inbox,
};
use crate::{
    cluster::{Cluster, ClusterError, ConnectError, Stop, Target},
    install::Options,
    model::{Bundle, LeaseName, Required},
    text::list,
};

pub(crate) const DEFAULT_PORT: u16 = 10270;

pub(crate) struct Settings {
    pub target: Target,
    /// `None` without leader election.
    pub election: Option<Timings>,
    pub resync_period: Duration,
    pub listen: SocketAddr,
    pub gate_listen: Option<SocketAddr>,
    pub gate_requires: Vec<Required>,
    pub event_namespace: String,
    /// Whether metrics, logs and `/readyz` say which bundle they are about.
    pub names_bundles: bool,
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

/// What the tasks of one bundle share. The bundles of a process have only the connection and the endpoints in common,
/// so that none waits for another.
struct Replica {
    bundle: Bundle,
    options: Options,
    settings: Arc<Settings>,
    identity: String,
    /// The connection, once there are credentials. It is replaced when they are.
    cluster: watch::Sender<Option<Cluster>>,
    leadership: Leadership,
    health: Mutex<Health>,
    metrics: Metrics,
    inbox: Inbox,
    /// Asks for a new watch, and with it a fresh look at every CRD.
    rewatch: Notify,
    span: Span,
}

/// One for each bundle of the process.
type Replicas = Arc<[Arc<Replica>]>;

/// Runs until `shutdown`, then stops work and releases the Leases.
pub(crate) async fn run(
    bundles: Vec<(Bundle, Options)>,
    settings: Settings,
    shutdown: impl Future<Output = ()>,
) -> Result<(), RunError> {
    let (settings, identity, metrics) = (Arc::new(settings), identity(), Metrics::new());
    let replicas: Replicas =
        bundles.into_iter().map(|it| Arc::new(Replica::new(it, &settings, &identity, &metrics))).collect();
    tracing::info!(identity, "starting with {}", list(replicas.iter().map(|replica| replica.bundle.id())));

    let mut tasks = JoinSet::new();
    if let Some(address) = settings.gate_listen {
        tasks.spawn(gate::serve(replicas.clone(), listen(address, "--gate-listen")?));
    }
    tasks.spawn(endpoints::serve(replicas.clone(), metrics, listen(settings.listen, "--listen")?));
    tasks.spawn(Connection::open(settings.target.clone(), replicas.clone())?.keep_fresh());
    replicas.iter().for_each(|replica| replica.start(&mut tasks));

    // The elections stay on this thread, which no work on a CRD can occupy.
    let (stop, is_stopped) = watch::channel(false);
    let campaigns = replicas.iter().map(|it| it.campaign(is_stopped.clone()).instrument(it.span.clone()));
    let supervision = async {
        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            // None of them ends by itself.
            _ = tasks.join_next() => Err(RunError::TaskStopped),
        };
        stop.send_replace(true);
        outcome
    };
    let (outcome, _) = tokio::join!(supervision, join_all(campaigns));
    tracing::info!("stopped");
    outcome
}

impl Replica {
    fn new((bundle, options): (Bundle, Options), settings: &Arc<Settings>, identity: &str, metrics: &Metrics) -> Self {
        let label = settings.names_bundles.then_some(bundle.id().name.as_str());
        Self {
            settings: settings.clone(),
            identity: identity.to_owned(),
            cluster: watch::Sender::new(None),
            leadership: Leadership::default(),
            health: Mutex::new(Health::new(&bundle)),
            metrics: metrics.for_bundle(label),
            inbox: Inbox::default(),
            rewatch: Notify::new(),
            span: label.map_or_else(Span::none, |bundle| tracing::info_span!("run", bundle)),
            bundle,
            options,
        }
    }

    fn start(self: &Arc<Self>, tasks: &mut JoinSet<()>) {
        let announcer = announce::start(self.clone(), tasks);
        tasks.spawn(access::keep_checking(self.clone()).instrument(self.span.clone()));
        tasks.spawn(watcher::keep_watching(self.clone()).instrument(self.span.clone()));
        tasks.spawn(reconciler::keep_reconciling(self.clone(), announcer).instrument(self.span.clone()));
    }

    /// Seeks and holds the Lease until `stop`, then ends the work and releases it.
    async fn campaign(&self, mut stop: Stop) {
        let election = self.lease().zip(self.settings.election);
        let mut election = election.map(|(lease, timings)| Election::new(self, lease, timings));
        let campaign = async {
            match &mut election {
                Some(election) => election.campaign().await,
                None => self.leadership.hold_for_ever().await,
            }
        };
        tokio::select! {
            _ = stop.wait_for(|is_set| *is_set) => {}
            () = campaign => {}
        }
        self.leadership.resign().await;
        if let Some(election) = &mut election {
            election.release().await;
        }
    }

    /// `None` without leader election.
    fn lease(&self) -> Option<LeaseName> {
        let name = || self.options.lease.clone().unwrap_or_else(|| LeaseName::default_for(&self.bundle));
        self.settings.election.is_some().then(name)
    }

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

fn listen(address: SocketAddr, flag: &'static str) -> Result<TcpListener, RunError> {
    let failed = |error| RunError::Listen(address, error, flag);
    let listener = http::bind(address).map_err(failed)?;
    tracing::info!(address = %listener.local_addr().map_err(failed)?, "listening for {flag}");
    Ok(listener)
}

/// Unique to the process, so that a restarted replica cannot mistake its predecessor's Lease for its own.
fn identity() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| std::env::var("HOSTNAME"));
    format!("{}_{:016x}", host.as_deref().unwrap_or("localhost").trim(), fastrand::u64(..))
}
