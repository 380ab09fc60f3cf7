//! Deadlines, the request to stop, and the one way to poll.

use std::{future, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use k8s_openapi::jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{Cluster, ClusterError, ClusterErrorKind};

/// Turns true when the work should end early.
pub(crate) type Stop = watch::Receiver<bool>;

/// Less time than this is too little for another request.
const LAST_ATTEMPT: Duration = Duration::from_millis(100);

/// How long to keep trying.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TimeLimit {
    /// Everything must be done by then.
    Until(Instant),
    /// Each request or wait gets this long, so work that is making progress is never cut short.
    PerStep(Duration),
}

/// Delays that double from at most `first` to at most `limit`, with jitter so that replicas drift apart.
pub(crate) fn backoff(first: Duration, limit: Duration) -> ExponentialBackoff {
    // Jitter adds up to as much again.
    ExponentialBuilder::new()
        .with_min_delay(first / 2)
        .with_max_delay(limit / 2)
        .with_jitter()
        .without_max_times()
        .build()
}

/// Paces the attempts of a loop, and says when to give up.
pub(crate) struct Poll<'a> {
    cluster: &'a Cluster,
    deadline: Instant,
    backoff: ExponentialBackoff,
}

impl Cluster {
    pub fn with_limit(&self, limit: TimeLimit) -> Self {
        Self { limit, ..self.clone() }
    }

    pub fn with_stop(&self, stop: Option<Stop>) -> Self {
        Self { stop, ..self.clone() }
    }

    /// A handle that gives up after `limit`, or sooner if this one would.
    pub fn within(&self, limit: Duration) -> Self {
        self.with_limit(TimeLimit::Until(self.deadline().min(Instant::now() + limit)))
    }

    /// A handle whose requests fail after `limit` however long the run may take, unless the user has set theirs.
    pub fn with_request_timeout(&self, limit: Duration) -> Self {
        Self { request_timeout: self.request_timeout.or(Some(limit)), ..self.clone() }
    }

    /// A handle that gives each request `limit`, unless there is a limit on the whole run.
    pub fn retrying_for(&self, limit: Duration) -> Self {
        if matches!(self.limit, TimeLimit::PerStep(_)) {
            self.with_limit(TimeLimit::PerStep(limit))
        } else {
            self.clone()
        }
    }

    /// For work that must be done even if the time is up or the run has been stopped.
    pub fn regardless(&self, limit: Duration) -> Self {
        Self { request_timeout: None, ..self.with_stop(None).with_limit(TimeLimit::PerStep(limit)) }
    }

    pub fn request_timeout(&self) -> Option<Duration> {
        self.request_timeout
    }

    /// When something that starts now must be over.
    pub fn deadline(&self) -> Instant {
        match self.limit {
            TimeLimit::Until(deadline) => deadline,
            TimeLimit::PerStep(limit) => Instant::now() + limit,
        }
    }

    /// Whether a fixed wait would end in time.
    pub fn can_wait(&self, wait: Duration) -> bool {
        matches!(self.limit, TimeLimit::PerStep(_)) || Instant::now() + wait < self.deadline()
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| *stop.borrow())
    }

    /// Returns once the run is stopped or its time is up.
    pub async fn ended(&self) -> ClusterError {
        let stopped = async {
            let is_stopped = match self.stop.clone() {
                Some(mut stop) => stop.wait_for(|is_set| *is_set).await.is_ok(),
                None => false,
            };
            if !is_stopped {
                future::pending::<()>().await;
            }
        };
        tokio::select! {
            () = stopped => ClusterError::interrupted(),
            () = sleep_until(self.deadline()), if matches!(self.limit, TimeLimit::Until(_)) => ClusterError::out_of_time(),
        }
    }

    /// Waits for `work`, unless the run ends first.
    pub async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Result<T, ClusterError> {
        tokio::select! {
            biased;
            error = self.ended() => Err(error),
            result = work => Ok(result),
        }
    }

    pub async fn sleep(&self, wait: Duration) -> Result<(), ClusterError> {
        self.unless_ended(tokio::time::sleep(wait)).await
    }

    /// `None` if the time ran out in mid-request, so that a wait can report the last state it saw instead of a timeout.
    pub fn unless_late<T>(&self, result: Result<T, ClusterError>) -> Result<Option<T>, ClusterError> {
        match result {
            Err(error) if error.kind() == ClusterErrorKind::Unavailable && !self.can_wait(LAST_ATTEMPT) => Ok(None),
            other => other.map(Some),
        }
    }

    /// For a condition that is usually a few milliseconds away.
    pub fn poll(&self) -> Poll<'_> {
        self.poll_with(Duration::from_millis(10), Duration::from_millis(100))
    }

    /// With a [`backoff`] of its own.
    pub fn poll_with(&self, first: Duration, limit: Duration) -> Poll<'_> {
        Poll { cluster: self, deadline: self.deadline(), backoff: backoff(first, limit) }
    }

    /// How long ago a timestamp of the server's was, at least. The server's own clock counts, if it has told the time.
    pub fn age_of(&self, timestamp: &str) -> Option<Duration> {
        let told = self.date.lock().ok()?.as_ref().and_then(|(date, told_at)| {
            DateTimeParser::new().parse_timestamp(date.as_bytes()).ok()?.checked_add(told_at.elapsed()).ok()
        });
        // Timestamps are cut to whole seconds.
        let latest = timestamp.parse::<Timestamp>().ok()?.checked_add(Duration::from_secs(1)).ok()?;
        told.unwrap_or_else(Timestamp::now).duration_since(latest).try_into().ok()
    }
}

impl Poll<'_> {
    /// Gives up after `limit`, or sooner if it would anyway.
    pub fn at_most(self, limit: Duration) -> Self {
        Self { deadline: self.deadline.min(Instant::now() + limit), ..self }
    }

    /// Waits for the next attempt. False if there is no time for one.
    pub async fn again(&mut self) -> Result<bool, ClusterError> {
        self.again_after(Duration::ZERO).await
    }

    pub async fn again_after(&mut self, at_least: Duration) -> Result<bool, ClusterError> {
        let delay = self.backoff.next().unwrap_or_default().max(at_least);
        let has_time = Instant::now() + delay + LAST_ATTEMPT < self.deadline;
        if has_time {
            self.cluster.sleep(delay).await?;
        }
        Ok(has_time)
    }

    /// Starts the time limit afresh, unless it is one on the whole run.
    pub fn note_progress(&mut self) {
        self.deadline = self.cluster.deadline();
    }
}
