//! The only code that talks to the API server. Deadlines and retries live here.

mod access;
#[cfg(feature = "cli")]
mod connect;
mod crds;
mod discovery;
mod error;
mod events;
mod lease;
mod objects;
mod request;
#[cfg(feature = "cli")]
mod transport;
#[cfg(feature = "cli")]
mod watch;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

#[cfg(feature = "cli")]
pub(crate) use connect::{ConnectError, Target};

pub use error::{ClusterError, ClusterErrorKind};
pub(crate) use events::Event;
pub(crate) use lease::{Lease, lease_duration};
pub(crate) use objects::{Collection, Item, Rewrite};
pub(crate) use request::{Backoff, Mode};
use tokio::{sync::Semaphore, time::Instant};
#[cfg(feature = "cli")]
pub(crate) use watch::{Revision, Sighting};

/// A first install is bound by the server, and more requests at once make it no faster.
pub(crate) const DEFAULT_CONCURRENCY: usize = 4;
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);

/// How long to keep trying.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Patience {
    /// Everything must be done by then.
    Until(Instant),
    /// Each request or wait gets this long, so work that is making progress is never cut short.
    PerStep(Duration),
}

#[derive(Clone)]
pub(crate) struct Cluster {
    client: kube::Client,
    /// What messages call the server.
    server: Arc<str>,
    patience: Patience,
    in_flight: Arc<Semaphore>,
    /// What has been logged already, so that each warning is shown once.
    logged: Arc<Mutex<HashSet<String>>>,
}

impl Cluster {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            server: "the API server".into(),
            patience: Patience::PerStep(DEFAULT_TIMEOUT),
            in_flight: Arc::new(Semaphore::new(DEFAULT_CONCURRENCY)),
            logged: Arc::default(),
        }
    }

    pub fn with_patience(&self, patience: Patience) -> Self {
        Self { patience, ..self.clone() }
    }

    /// A handle that gives up after `limit`, or sooner if this one would.
    pub fn within(&self, limit: Duration) -> Self {
        self.with_patience(Patience::Until(self.deadline().min(Instant::now() + limit)))
    }

    /// A handle with a queue of its own, so that its requests never wait behind another's.
    pub fn with_concurrency(&self, requests: usize) -> Self {
        Self { in_flight: Arc::new(Semaphore::new(requests)), ..self.clone() }
    }

    /// When something that starts now must be over.
    pub fn deadline(&self) -> Instant {
        match self.patience {
            Patience::Until(deadline) => deadline,
            Patience::PerStep(limit) => Instant::now() + limit,
        }
    }

    /// Whether a fixed wait would end in time.
    pub fn can_wait(&self, wait: Duration) -> bool {
        matches!(self.patience, Patience::PerStep(_)) || Instant::now() + wait < self.deadline()
    }

    /// `None` if the time ran out in mid-request. A wait then ends with what it knew, which says more than that.
    pub fn unless_late<T>(&self, result: Result<T, ClusterError>) -> Result<Option<T>, ClusterError> {
        match result {
            Err(error) if error.kind() == ClusterErrorKind::Unavailable && !self.can_wait(Duration::ZERO) => Ok(None),
            other => other.map(Some),
        }
    }

    fn warn_once(&self, message: &str) {
        const MAX_REMEMBERED: usize = 256;
        let Ok(mut logged) = self.logged.lock() else { return };
        if logged.len() >= MAX_REMEMBERED {
            logged.clear();
        }
        if logged.insert(message.to_owned()) {
            tracing::warn!("{}", crate::text::printable(message));
        }
    }
}
