//! Sends one request, with a deadline, until it succeeds or cannot.

use std::time::Duration;

use http::{Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Cluster, ClusterError, ClusterErrorKind};
use crate::{model::FIELD_MANAGER, run::Permit};

pub(super) const JSON: &str = "application/json";
pub(super) const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";
pub(super) const JSON_PATCH: &str = "application/json-patch+json";
pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
const USER_AGENT: &str = concat!("crd-bootstrap/", env!("CARGO_PKG_VERSION"));

/// The server gives up on a write after 34 s by itself.
const FIRST_ATTEMPT_LIMIT: Duration = Duration::from_secs(35);
const QUIET_RETRIES: Duration = Duration::from_secs(3);
/// How long a server that has just started may deny what is granted, or not know a CRD.
pub(super) const STARTUP_LIMIT: Duration = Duration::from_secs(10);
/// A write that is on its way when the run ends gets this long more, so that its result is checked or rolled back.
const WRITE_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(crate) enum WriteMode {
    Write(Permit),
    DryRun,
}

/// Marks a request for the connection that carries nothing else.
#[derive(Clone)]
pub(super) struct Urgent;

#[derive(Default)]
pub(super) struct Request {
    method: Method,
    pub uri: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
    max_answer_bytes: usize,
    is_write: bool,
    awaits_route: bool,
    skips_api_service: bool,
    may_quote_values: bool,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self { method: Method::GET, uri: path.into(), accept: JSON, max_answer_bytes: usize::MAX, ..Self::default() }
    }

    pub fn with_body(method: Method, path: String, content_type: &'static str, body: Vec<u8>) -> Self {
        Self { method, body: Some((content_type, body)), ..Self::get(path) }
    }

    /// A write that names us as its field manager.
    pub fn managed(method: Method, path: String, content_type: &'static str, body: Vec<u8>) -> Self {
        Self::with_body(method, path, content_type, body).query("fieldManager", FIELD_MANAGER)
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        let separator = if self.uri.contains('?') { '&' } else { '?' };
        self.uri += &format!("{separator}{key}={}", escape(value));
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn mode(self, mode: WriteMode) -> Self {
        match mode {
            WriteMode::Write(_permit) => Self { is_write: true, ..self },
            WriteMode::DryRun => self.query("dryRun", "All"),
        }
    }

    pub fn answer_at_most(self, max_answer_bytes: usize) -> Self {
        Self { max_answer_bytes, ..self }
    }

    /// The server's warnings about it may quote the object's values, so their text is withheld.
    pub fn about_users_object(self) -> Self {
        Self { may_quote_values: true, ..self }
    }

    /// Retries a 404 that names no object: the server has not yet caught up with the CRD.
    pub fn awaiting_route(self) -> Self {
        Self { awaits_route: true, ..self }
    }

    /// Does not retry if the request went to an APIService that is down.
    pub fn not_awaiting_api_service(self) -> Self {
        Self { skips_api_service: true, ..self }
    }
}

/// Makes any text one segment of a URL.
pub(super) fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) struct Failed {
    pub error: ClusterError,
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
        let mut slot = Some(self.unless_ended(self.queue.enter()).await?);
        let started = Instant::now();
        let limit =
            self.deadline().saturating_duration_since(started).min(self.request_timeout.unwrap_or(Duration::MAX));
        let deadline = started + limit;
        // A connection that hangs must leave time for another, unless the user has said how long a request may take.
        let usual_limit = (limit / 3).clamp(Duration::from_secs(1), FIRST_ATTEMPT_LIMIT);
        let mut attempt_limit = self.request_timeout.unwrap_or(usual_limit);
        let mut poll = self.poll_with(Duration::from_millis(50), Duration::from_secs(2)).at_most(limit);
        let (mut answered_since, mut may_have_landed, mut was_ready) = (started, false, false);
        let mut last_answer = None;
        loop {
            let Failed { error, retry_after } = match self.attempt_within(request, deadline, attempt_limit).await {
                Some(Ok(body)) => return Ok(body),
                Some(Err(failed)) => failed,
                None if self.is_stopped() => return Err(ClusterError::interrupted()),
                None => {
                    attempt_limit *= 2;
                    ClusterError::unanswered(&self.server).into()
                }
            };
            let waited = answered_since.elapsed();
            let may_pass = match error.kind() {
                _ if request.skips_api_service && error.is_api_service_outage() => false,
                // Also after a GOAWAY or a refused stream: a proxy may have passed the request on.
                ClusterErrorKind::Unavailable => {
                    (answered_since, may_have_landed) = (Instant::now(), true);
                    true
                }
                ClusterErrorKind::Forbidden if waited < self.denial_grace => true,
                // Until a server is ready, it may not have loaded the roles. One denial after that is final.
                ClusterErrorKind::Forbidden if waited < STARTUP_LIMIT && !was_ready => {
                    was_ready = !self.is_starting().await;
                    true
                }
                _ if error.is_conversion_failure() => waited < self.conversion_grace,
                _ => request.awaits_route && error.is_unknown_route() && waited < STARTUP_LIMIT,
            };
            if may_pass && started.elapsed() > QUIET_RETRIES && deadline - Instant::now() > QUIET_RETRIES * 3 {
                self.warn_once(&format!("still trying: {error}"));
            }
            // It queues again, or all that were turned away would come back together.
            slot.take_if(|_| error.is_throttling());
            if !may_pass || !poll.again_after(retry_after).await? {
                // An answer says more than an attempt that the deadline has cut short.
                let error = last_answer.filter(|_| error.is_unanswered()).unwrap_or(error);
                let is_cut_short = may_pass && self.request_timeout == Some(limit);
                return Err(error.after_attempt(may_have_landed).within_request_timeout(is_cut_short));
            }
            last_answer = Some(error).filter(|error| error.status_code().is_some());
            if slot.is_none() {
                slot = Some(self.unless_ended(self.queue.enter()).await?);
            }
        }
    }

    pub(super) async fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ClusterError> {
        serde_json::from_slice(&self.send(request).await?).map_err(ClusterError::unreadable_answer)
    }

    /// `None` after any 404.
    pub(super) async fn find<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>, ClusterError> {
        match self.fetch(&Request::get(path)).await {
            Err(error) if error.status_code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// One attempt, and `None` after any failure. For information that the caller can do without.
    pub(super) async fn send_once(&self, request: &Request, limit: Duration) -> Option<Vec<u8>> {
        self.attempt_within(request, self.deadline(), limit).await?.ok()
    }

    /// A 403 from `/readyz` also means that it is starting, because everyone may read that once RBAC has loaded.
    async fn is_starting(&self) -> bool {
        let answer = self.attempt_within(&Request::get("/readyz"), self.deadline(), Duration::from_secs(2)).await;
        let is_sign =
            |error: &ClusterError| matches!(error.status_code(), Some(403 | 500)) && !error.denies_impersonation();
        matches!(answer, Some(Err(failed)) if is_sign(&failed.error))
    }

    /// `None` if it was given up.
    async fn attempt_within(
        &self,
        request: &Request,
        deadline: Instant,
        limit: Duration,
    ) -> Option<Result<Vec<u8>, Failed>> {
        let give_up = async {
            let has_ended = self.unless_ended(sleep_until(deadline.min(Instant::now() + limit))).await.is_err();
            if has_ended && request.is_write {
                sleep(WRITE_GRACE).await;
            }
        };
        let attempt = async { Ok(self.read(self.open(request).await?, request.max_answer_bytes).await?) };
        let sent = Instant::now();
        let result: Result<_, Failed> = tokio::select! {
            result = attempt => result,
            () = give_up => return None,
        };
        match result.as_ref().err().map(|failed| &failed.error) {
            Some(error) if error.is_throttling() => self.queue.pace().throttled(),
            // It may have come from a proxy, or from no one.
            Some(error) if error.kind() == ClusterErrorKind::Unavailable || error.status_code().is_none() => {}
            _ => self.queue.pace().answered(sent.elapsed(), Instant::now()),
        }
        Some(result)
    }

    /// Sends `request` once, and returns the body of an answer that succeeds.
    pub(super) async fn open(&self, request: &Request) -> Result<Body, Failed> {
        let mut head = http::Request::builder()
            .method(&request.method)
            .uri(&request.uri)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, USER_AGENT);
        if self.is_urgent {
            head = head.extension(Urgent);
        }
        let mut body = Vec::new();
        if let Some((content_type, bytes)) = &request.body {
            head = head.header(header::CONTENT_TYPE, *content_type);
            body.clone_from(bytes);
        }
        let outgoing =
            head.body(body.into()).map_err(|error| ClusterError::new(ClusterErrorKind::Other, error.to_string()))?;
        let answer = self.client.send(outgoing).await;
        let (head, body) = answer.map_err(|error| ClusterError::from_transport(&self.server, &error))?.into_parts();
        tracing::debug!("{} {} {}", request.method, request.uri, head.status.as_u16());
        self.take_headers(request, &head.headers);
        if head.status.is_success() {
            return Ok(body);
        }
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse::<u16>().ok());
        let error =
            ClusterError::from_response(&self.server, head.status.as_u16(), &self.read(body, usize::MAX).await?);
        error.hearsay().iter().for_each(|hearsay| self.quotes.log(hearsay));
        Err(Failed { error, retry_after: Duration::from_secs(seconds.unwrap_or(0).into()) })
    }

    async fn read(&self, mut body: Body, max_bytes: usize) -> Result<Vec<u8>, ClusterError> {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| ClusterError::from_transport(&self.server, &error))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if bytes.len() > max_bytes {
                return Err(ClusterError::oversized_answer());
            }
        }
        Ok(bytes)
    }

    fn take_headers(&self, request: &Request, headers: &http::HeaderMap) {
        if let (Some(date), Ok(mut latest)) = (headers.get(header::DATE), self.date.lock()) {
            *latest = Some((date.clone(), Instant::now()));
        }
        for warning in headers.get_all(header::WARNING) {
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
    }
}
