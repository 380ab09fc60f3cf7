//! What went wrong with a request, and whether trying again could help.

use serde::Deserialize;

use crate::text::{printable, shorten};

/// A request to the API server failed, after any retries that could help.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ClusterError {
    kind: ClusterErrorKind,
    message: String,
    status: Option<Box<Status>>,
}

/// The broad cause of a [`ClusterError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterErrorKind {
    /// The server could not be reached, did not answer, or stayed overloaded until the time ran out.
    Unavailable,
    /// The TLS handshake failed.
    Certificate,
    /// There are no credentials, or the server does not accept them.
    Unauthenticated,
    /// The user lacks a permission.
    Forbidden,
    /// The server understood and said no, or gave an answer that makes no sense.
    Other,
}

/// The server's own account of a failure.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    code: u16,
    message: String,
    details: Details,
    metadata: Continuation,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    group: String,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Cause {
    field: String,
    message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Continuation {
    r#continue: String,
}

const TOO_LARGE: &[&str] = &["request is too large", "larger than max", "entity too large"];
const BAD_MANIFEST: &[&str] = &["failed to create typed patch object", "field not declared in schema"];
const CANNOT_CONVERT: &[&str] = &["conversion webhook", "request to convert CR"];

impl ClusterError {
    /// The broad cause.
    pub fn kind(&self) -> ClusterErrorKind {
        self.kind
    }

    /// The HTTP status, if the server answered.
    pub fn status_code(&self) -> Option<u16> {
        self.status.as_ref().map(|status| status.code)
    }

    pub(super) fn new(kind: ClusterErrorKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: printable(&shorten(message.as_ref(), 2000)), status: None }
    }

    pub(super) fn unreadable_answer(cause: impl std::fmt::Display) -> Self {
        Self::new(
            ClusterErrorKind::Other,
            format!("the answer is not an API server's ({cause}); check the server's address"),
        )
    }

    pub(super) fn from_response(server: &str, code: u16, body: &[u8]) -> Self {
        let plain = || Status { message: shorten(&String::from_utf8_lossy(body), 200), ..Status::default() };
        let status = Status { code, ..serde_json::from_slice(body).unwrap_or_else(|_| plain()) };
        // The server reports several faults that cannot pass as 500.
        let is_lasting = [TOO_LARGE, BAD_MANIFEST, CANNOT_CONVERT].into_iter().any(|texts| status.mentions(texts));
        let said = &status.message;
        let error = match code {
            401 => Self::new(
                ClusterErrorKind::Unauthenticated,
                format!("{server} does not accept these credentials; renew the token or client certificate"),
            ),
            // Admission denies with 403 too, and no permission would change its mind.
            403 if said.contains("User \"") && said.contains(" cannot ") => {
                Self::new(ClusterErrorKind::Forbidden, said)
            }
            408 | 429 | 500 | 502..=504 if !is_lasting => {
                Self::new(ClusterErrorKind::Unavailable, format!("{server} answers {code}: {said}"))
            }
            _ => Self::new(ClusterErrorKind::Other, format!("{server} answers {code}: {said}")),
        };
        Self { status: Some(Box::new(status)), ..error }
    }

    pub(super) fn from_transport(server: &str, error: &kube::Error) -> Self {
        if let Some(cause) = credential_failure(error) {
            return Self::new(ClusterErrorKind::Unauthenticated, format!("no credentials for {server}: {cause}"));
        }
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let cause = chain.last().map(ToString::to_string).unwrap_or_default();
        if ["certificate", "received fatal alert", "corrupt message"].iter().any(|text| cause.contains(text)) {
            let advice = "check the kubeconfig's server address, certificate authority and client certificate";
            return Self::new(ClusterErrorKind::Certificate, format!("TLS with {server} failed: {cause}; {advice}"));
        }
        Self::new(ClusterErrorKind::Unavailable, format!("cannot reach {server}: {cause}"))
    }

    pub(super) fn out_of_time(mut self) -> Self {
        self.message += "; check that it is running, or wait longer with --timeout";
        self
    }

    /// The object is no longer as the request supposed. A replaced CRD gives 422, about its uid.
    pub(crate) fn is_conflict(&self) -> bool {
        self.status_code() == Some(409) || self.causes().any(|cause| cause.field == "metadata.uid")
    }

    /// The server itself says that `name` does not exist. One that lags behind a CRD's change answers a bare 404.
    pub(crate) fn says_absent(&self, name: &str) -> bool {
        self.status.as_ref().is_some_and(|status| status.code == 404 && status.details.name == name)
    }

    /// As `says_absent`, for a user's object. The 404 for a namespace that has gone may carry the very same name.
    pub(super) fn says_absent_from(&self, group: &str, name: &str) -> bool {
        self.says_absent(name) && self.status.as_ref().is_some_and(|status| status.details.group == group)
    }

    pub(crate) fn is_admission_outage(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.mentions(&["failed calling webhook"]))
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.code == 413 || status.mentions(TOO_LARGE))
    }

    /// Why the server will never take what was sent, without the complaints about fields under `ignoring`.
    /// `Some("")` means that there were no others.
    pub(crate) fn rejection(&self, ignoring: Option<&str>) -> Option<String> {
        let status = self.status.as_ref().filter(|_| self.kind == ClusterErrorKind::Other && !self.is_conflict())?;
        if !matches!(status.code, 400 | 403 | 413 | 422 | 500) {
            return None;
        }
        if self.causes().all(|cause| cause.field.is_empty()) {
            return Some(printable(&abridge(&status.message)));
        }
        let causes = self.causes().filter(|cause| !ignoring.is_some_and(|field| cause.field.starts_with(field)));
        let causes: Vec<String> = causes.map(|it| format!("{}: {}", it.field, abridge(&it.message))).take(10).collect();
        Some(printable(&causes.join("; ")))
    }

    /// As `rejection`, for a user's object: a validation error quotes values, so only its fields are named.
    pub(crate) fn rejection_without_values(&self) -> Option<String> {
        let fields: Vec<&str> = self.causes().map(|cause| cause.field.as_str()).filter(|it| !it.is_empty()).collect();
        let lacks_namespace = self.status_code() == Some(404) && !self.says_absent("");
        let said = if lacks_namespace { format!("{self}; create it again") } else { self.rejection(None)? };
        Some(if fields.is_empty() { said } else { printable(&format!("invalid {}", fields.join(", "))) })
    }

    /// The token with which an expired list can go on from where it was, at a later revision.
    pub(super) fn continue_token(&self) -> Option<String> {
        self.status.as_ref().map(|status| status.metadata.r#continue.clone()).filter(|token| !token.is_empty())
    }

    fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.status.iter().flat_map(|status| &status.details.causes)
    }
}

impl Status {
    fn mentions(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.message.contains(text))
    }
}

/// The server quotes whole schemas in the middle of its messages. The field and the verdict are at the ends.
fn abridge(message: &str) -> String {
    const END: usize = 250;
    let characters: Vec<char> = shorten(message, usize::MAX).chars().collect();
    if characters.len() <= 2 * END {
        return characters.into_iter().collect();
    }
    characters[..END].iter().chain(&[' ', '…', ' ']).chain(&characters[characters.len() - END..]).collect()
}

/// kube's own wording can quote a credential plugin's output, which is the credential.
pub(super) fn credential_failure(error: &kube::Error) -> Option<String> {
    use kube::client::AuthError;
    let auth = match error {
        kube::Error::Auth(auth) => auth,
        kube::Error::Service(inner) => inner.downcast_ref::<AuthError>()?,
        _ => return None,
    };
    Some(match auth {
        AuthError::AuthExecStart(_) | AuthError::ReadTokenFile(..) => format!("{auth}; check the kubeconfig's user"),
        _ => "the kubeconfig's token or credential plugin is not usable; see what kubectl says with it".into(),
    })
}
