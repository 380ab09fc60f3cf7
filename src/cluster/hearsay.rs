//! Separates a webhook's words from the API server's. A webhook can quote a password from an object, so its words go to
//! the log, and never into an error.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::text::{printable, shorten};

/// The start of the server's text about a webhook or a policy, and its possible endings. The webhook's words follow.
const FORMS: [(&str, &[&str]); 5] = [
    ("conversion webhook for ", &[" failed", " returned"]),
    ("failed calling webhook \"", &["\""]),
    ("admission webhook \"", &[" denied the request", "\""]),
    (POLICY, &[" denied request"]),
    ("MutatingAdmissionPolicy ", &[" denied request"]),
];
const POLICY: &str = "ValidatingAdmissionPolicy '";

/// What the server's own client says when it cannot get an answer.
const TRANSPORT_FACTS: &[&str] = &[
    "connection refused",
    "connection reset by peer",
    "no such host",
    "no route to host",
    "network is unreachable",
    "no endpoints available",
    "context deadline exceeded",
    "TLS handshake timeout",
    "i/o timeout",
    "Client.Timeout exceeded",
    "server gave HTTP response to HTTPS client",
    "tls: bad certificate",
    "unable to load root certificates",
    "the server could not find the requested resource",
    "EOF",
];

/// A webhook that denies thousands of objects is quoted once in this time.
const QUOTE_PERIOD: Duration = Duration::from_secs(60);

/// A message of the server's that passes on what someone else said.
pub(super) struct Hearsay<'a> {
    message: &'a str,
    /// The server's own words about the webhook.
    subject: &'a str,
    /// All that follows them.
    words: &'a str,
}

/// When each webhook was last quoted in the log.
#[derive(Default)]
pub(super) struct Quotes(Mutex<HashMap<String, Instant>>);

impl<'a> Hearsay<'a> {
    pub fn find(message: &'a str) -> Option<Self> {
        let starts = FORMS.iter().filter_map(|(start, ends)| Some((message.find(start)?, *start, *ends)));
        let (at, start, ends) = starts.min()?;
        // A policy on CRDs cannot quote a user's object, and our guards' messages say what to do, so they are kept.
        if start == POLICY && message.starts_with("customresourcedefinitions.apiextensions.k8s.io ") {
            return None;
        }
        let named = at + start.len();
        // The subject ends at the first colon, so no ending is looked for in the webhook's words.
        let head = message[named..].split(": ").next().unwrap_or_default();
        let end = named + ends.iter().find_map(|end| Some(head.find(end)? + end.len())).unwrap_or(0);
        Some(Self { message, subject: &message[at..end], words: &message[end..] })
    }

    /// The message without the webhook's words.
    pub fn public(&self) -> String {
        let own = self.message.strip_suffix(self.words).unwrap_or(self.subject);
        match self.transport_fault() {
            Some(fault) => format!("{own}: {fault}"),
            None if own.ends_with(" returned") => format!("{own} a bad answer (the log has more)"),
            None => format!("{own} (the log has its words)"),
        }
    }

    /// Why the server got no answer. The server's own calls are known by the timeout that it adds to the address.
    fn transport_fault(&self) -> Option<String> {
        let words = self.words.strip_prefix(": ").filter(|_| !self.subject.contains(" denied "))?;
        let words = words.strip_prefix("failed to call webhook: ").unwrap_or(words);
        let call = words.strip_prefix("Post \"").and_then(|rest| rest.split_once("\": "));
        let Some((address, cause)) = call.and_then(|(url, cause)| Some((url.split_once("?timeout=")?.0, cause))) else {
            let words = words.strip_prefix("could not get REST client: ").unwrap_or(words);
            return TRANSPORT_FACTS.iter().find(|fact| words.starts_with(**fact)).map(|fact| (*fact).to_owned());
        };
        let fact = match cause.find("x509: ") {
            Some(at) => &cause[at..],
            None if cause.starts_with("service \"") && cause.ends_with("\" not found") => cause,
            None => TRANSPORT_FACTS.iter().find(|fact| cause.contains(**fact))?,
        };
        Some(format!("{address}: {fact}")).filter(|_| !address.contains('@'))
    }
}

impl Quotes {
    /// Logs what `public` leaves out.
    pub fn log(&self, hearsay: &Hearsay<'_>) {
        let mut quoted = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        quoted.retain(|_, at| at.elapsed() < QUOTE_PERIOD);
        if hearsay.transport_fault().is_none() && !quoted.contains_key(hearsay.subject) {
            quoted.insert(hearsay.subject.to_owned(), Instant::now());
            tracing::warn!("{}", printable(&shorten(&format!("{}{}", hearsay.subject, hearsay.words), 2000)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transport_facts_stay_and_a_webhooks_words_go() {
        let (conversion, call) =
            ("conversion webhook for a.b/v1, Kind=A", r#"Post "https://h.n.svc:443/c?timeout=30s""#);
        let public = |message: &str| Hearsay::find(message).map_or(message.to_owned(), |it| it.public());
        for fact in ["connection refused", r#"service "h" not found"#, "x509: certificate signed by unknown authority"]
        {
            let expected = format!("{conversion} failed: https://h.n.svc:443/c: {fact}");
            assert_eq!(public(&format!("{conversion} failed: {call}: {fact}")), expected);
        }
        for message in [
            format!("storage is (re)initializing: {conversion} failed: bad hunter2"),
            format!(r#"{conversion} failed: Post "https://db/hunter2": connection refused"#),
            format!(r#"{conversion} failed: {call}: malformed HTTP response "hunter2""#),
            format!("{conversion} returned invalid metadata in object at index 0: hunter2 failed"),
            r#"admission webhook "h" denied the request: hunter2, conversion webhook for x failed"#.into(),
            r#"failed calling webhook "h": failed to call webhook: an error on the server ("hunter2")"#.into(),
            r#"as.b "x" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: hunter2"#.into(),
        ] {
            assert!(!public(&message).contains("hunter2") && public(&message).contains("the log"), "{message}");
        }
    }
}
