//! Sends one request, with a deadline, until it succeeds or cannot.

use std::time::Duration;

use http::{Method, header};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Cluster, ClusterError, ClusterErrorKind};

pub(super) const JSON: &str = "application/json";
pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
const USER_AGENT: &str = concat!("crd-bootstrap/", env!("CARGO_PKG_VERSION"));

/// The server gives up on a write after 34 s by itself.
const FIRST_ATTEMPT_LIMIT: Duration = Duration::from_secs(35);
const QUIET_RETRIES: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Write,
    DryRun,
}

pub(super) struct Request {
    method: Method,
    uri: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
    awaits_route: bool,
    may_quote_values: bool,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self { method, uri: path.into(), accept: JSON, body: None, awaits_route: false, may_quote_values: false }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        let separator = if self.uri.contains('?') { '&' } else { '?' };
        self.uri += &format!("{separator}{key}={}", escape(value));
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn body(self, content_type: &'static str, body: Vec<u8>) -> Self {
        Self { body: Some((content_type, body)), ..self }
    }

    pub fn mode(self, mode: Mode) -> Self {
        if mode == Mode::DryRun { self.query("dryRun", "All") } else { self }
    }

    /// The server's warnings about it may quote the object's values, so their text is withheld.
    pub fn about_users_object(self) -> Self {
        Self { may_quote_values: true, ..self }
    }

    /// Retries a 404 that names no object: the server has not yet caught up with the CRD.
    pub fn awaiting_route(self) -> Self {
        Self { awaits_route: true, ..self }
    }
}

/// Makes any text one segment of a URL.
pub(super) fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

/// Delays that double up to a limit, with jitter so that replicas drift apart.
#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    next: Duration,
    limit: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { next: first, limit }
    }

    /// For a condition that is usually a few milliseconds away.
    pub const fn polling() -> Self {
        Self::new(Duration::from_millis(10), Duration::from_millis(100))
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next.mul_f64(0.8 + 0.2 * fastrand::f64());
        self.next = self.limit.min(self.next * 2);
        delay
    }

    /// Waits, unless there would be too little time left before `deadline` to try again.
    pub async fn pause_before(&mut self, deadline: Instant) -> bool {
        let resume = Instant::now() + self.next_delay();
        let has_time = resume + Duration::from_millis(100) < deadline;
        if has_time {
            sleep_until(resume).await;
        }
        has_time
    }
}

struct Failed {
    error: ClusterError,
    retry_after: Duration,
}

impl From<ClusterError> for Failed {
    fn from(error: ClusterError) -> Self {
        Self { error, retry_after: Duration::ZERO }
    }
}

impl Cluster {
    /// Every write that we send is conditional or idempotent, so repeating one whose answer was lost is safe.
    pub(super) async fn send(&self, request: &Request) -> Result<Vec<u8>, ClusterError> {
        // The semaphore is never closed.
        let _slot = self.in_flight.acquire().await;
        let (started, deadline) = (Instant::now(), self.deadline());
        // A connection that hangs must leave time for another.
        let mut attempt_limit = ((deadline - started) / 3).clamp(Duration::from_secs(1), FIRST_ATTEMPT_LIMIT);
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
        loop {
            let attempt = timeout_at(deadline.min(Instant::now() + attempt_limit), self.attempt(request)).await;
            let Failed { error, retry_after } = match attempt {
                Ok(Ok(body)) => return Ok(body),
                Ok(Err(failed)) => failed,
                Err(_) => {
                    attempt_limit *= 2;
                    ClusterError::new(ClusterErrorKind::Unavailable, format!("{} did not answer in time", self.server))
                        .into()
                }
            };
            let lags = request.awaits_route && error.says_absent("") && started.elapsed() < Duration::from_secs(10);
            if error.kind() != ClusterErrorKind::Unavailable && !lags {
                return Err(error);
            }
            if started.elapsed() > QUIET_RETRIES && deadline - Instant::now() > QUIET_RETRIES * 3 {
                self.warn_once(&format!("still trying: {error}"));
            }
            let earliest = Instant::now() + retry_after;
            if earliest >= deadline || !backoff.pause_before(deadline).await {
                return Err(if lags { error } else { error.out_of_time() });
            }
            sleep_until(earliest).await;
        }
    }

    pub(super) async fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ClusterError> {
        serde_json::from_slice(&self.send(request).await?).map_err(ClusterError::unreadable_answer)
    }

    async fn attempt(&self, request: &Request) -> Result<Vec<u8>, Failed> {
        let mut head = http::Request::builder()
            .method(&request.method)
            .uri(&request.uri)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, USER_AGENT);
        let mut body = Vec::new();
        if let Some((content_type, bytes)) = &request.body {
            head = head.header(header::CONTENT_TYPE, *content_type);
            body.clone_from(bytes);
        }
        let outgoing =
            head.body(body.into()).map_err(|error| ClusterError::new(ClusterErrorKind::Other, error.to_string()))?;
        let broken = |error: kube::Error| ClusterError::from_transport(&self.server, &error);
        let (head, body) = self.client.send(outgoing).await.map_err(broken)?.into_parts();
        let body: Vec<u8> = body.collect().await.map_err(broken)?.to_bytes().into();
        tracing::debug!("{} {} {}", request.method, request.uri, head.status.as_u16());

        for warning in head.headers.get_all(header::WARNING) {
            if request.may_quote_values {
                self.warn_once(
                    "the API server warns about some rewritten objects; kubectl shows why when they are edited",
                );
                continue;
            }
            let warning = String::from_utf8_lossy(warning.as_bytes());
            let text =
                warning.split_once('"').map_or(&*warning, |(_, quoted)| quoted.strip_suffix('"').unwrap_or(quoted));
            self.warn_once(&format!("the API server warns: {}", text.replace("\\\"", "\"")));
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse::<u16>().ok());
        Err(Failed {
            error: ClusterError::from_response(&self.server, head.status.as_u16(), &body),
            retry_after: Duration::from_secs(seconds.unwrap_or(0).into()),
        })
    }
}
