//! The only code that talks to the API server. Deadlines and retries live here.

mod access;
mod admission;
mod aggregation;
#[cfg(feature = "cli")]
mod connect;
mod crds;
mod discovery;
mod error;
mod events;
mod hearsay;
mod index;
mod inventory;
mod lease;
mod metrics;
mod objects;
mod pace;
mod pages;
mod queue;
mod removal;
mod request;
#[cfg(feature = "cli")]
mod required;
mod secrets;
mod stream;
mod surroundings;
mod time;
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
pub(crate) use index::CrdIndex;
pub(crate) use lease::{Lease, lease_duration};
pub(crate) use metrics::OpenWatches;
pub(crate) use objects::Collection;
pub(crate) use pace::AT_THE_SERVER;
pub(crate) use pages::{Page, Pages};
pub(crate) use queue::Queue;
pub(crate) use request::WriteMode;
pub(crate) use stream::{Watch, Watched};
pub(crate) use time::{Stop, TimeLimit, backoff};
use tokio::time::Instant;
#[cfg(feature = "cli")]
pub(crate) use watch::CrdEvent;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub(crate) struct Cluster {
    client: kube::Client,
    /// What messages call the server.
    server: Arc<str>,
    limit: TimeLimit,
    /// The user's limit on one request, with its retries.
    request_timeout: Option<Duration>,
    stop: Option<Stop>,
    /// How long to retry a 403, and a conversion that fails.
    denial_grace: Duration,
    conversion_grace: Duration,
    queue: Arc<Queue>,
    is_urgent: bool,
    /// What has been logged already, so that each warning is shown once.
    logged: Arc<Mutex<HashSet<String>>>,
    is_quiet: bool,
    quotes: Arc<hearsay::Quotes>,
    admission: Arc<admission::Served>,
    page_sizes: Arc<pages::PageSizes>,
    /// The latest `Date` header, and when it came.
    date: Arc<Mutex<Option<(http::HeaderValue, Instant)>>>,
}

impl Cluster {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            server: "the API server".into(),
            limit: TimeLimit::PerStep(DEFAULT_TIMEOUT),
            request_timeout: None,
            stop: None,
            denial_grace: Duration::ZERO,
            conversion_grace: Duration::ZERO,
            queue: Arc::new(Queue::new(None, Arc::default())),
            is_urgent: false,
            logged: Arc::default(),
            is_quiet: false,
            quotes: Arc::default(),
            admission: Arc::default(),
            page_sizes: Arc::default(),
            date: Arc::default(),
        }
    }

    /// A handle with a queue of its own, so that its requests never wait behind another's.
    pub fn with_concurrency(&self, requests: usize) -> Self {
        Self { queue: Arc::new(self.new_queue(Some(requests))), ..self.clone() }
    }

    /// A handle for one command or round, with a queue of its own. It asks discovery afresh.
    pub fn for_a_call(&self, concurrency: Option<usize>) -> Self {
        Self {
            queue: Arc::new(self.new_queue(concurrency)),
            admission: Arc::default(),
            page_sizes: Arc::default(),
            ..self.clone()
        }
    }

    /// For the Lease: a handle with a queue of its own, and a connection on which no large upload or list is ahead.
    #[cfg(feature = "cli")]
    pub fn urgent(&self) -> Self {
        Self { is_urgent: true, ..self.with_concurrency(1) }
    }

    /// For requests whose permissions have been checked, so that a 403 is most likely from a server that is starting.
    pub fn expecting_access(&self) -> Self {
        Self { denial_grace: request::STARTUP_LIMIT, ..self.clone() }
    }

    /// A handle that waits out an outage of the conversion webhook for `grace`.
    pub fn awaiting_conversion(&self, grace: Duration) -> Self {
        Self { conversion_grace: grace, ..self.clone() }
    }

    /// A handle that logs no warnings, for a caller that reports them better.
    pub fn quiet(&self) -> Self {
        Self { is_quiet: true, ..self.clone() }
    }

    pub fn warn_once(&self, message: &str) {
        const MAX_REMEMBERED: usize = 256;
        let Some(mut logged) = self.logged.lock().ok().filter(|_| !self.is_quiet) else { return };
        if logged.len() >= MAX_REMEMBERED {
            logged.clear();
        }
        if logged.insert(message.to_owned()) {
            tracing::warn!("{}", crate::text::printable(message));
        }
    }
}
