//! What went wrong with a request, and whether trying again could help.

use kube::core::{Status, response::StatusCause};

use super::hearsay::Hearsay;
use crate::{
    change::migration::Harm,
    model::{ApiVersion, ObjectName, Spec},
    text::{first_few, printable, shorten},
};

/// A request to the API server failed, after any retries that could help. It prints without what a webhook has said,
/// which is logged instead.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ClusterError {
    kind: ClusterErrorKind,
    message: String,
    status: Option<Box<Status>>,
    circumstance: Circumstance,
    /// Whether `--request-timeout` ended the retries.
    has_met_request_timeout: bool,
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

/// What is known of a failure besides the server's answer.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Circumstance {
    None,
    /// The run was stopped.
    Interrupted,
    /// The run's time ran out between requests.
    OutOfTime,
    /// The server took the request, and said nothing in time.
    Unanswered,
    /// The answer was dropped for its size.
    Oversized,
    /// An earlier attempt got no clear answer, and may have been carried out.
    Repeated,
}

const TOO_LARGE: &[&str] = &["request is too large", "larger than max", "entity too large"];
const BAD_MANIFEST: &[&str] = &["failed to create typed patch object", "field not declared in schema"];
const WRONG_TYPES: &[&str] = &["failed to create typed live object", "to smd typed"];
const UNDEFINED_VERSION: &str = "request to convert CR";
const CANNOT_CONVERT: &[&str] = &["conversion webhook", UNDEFINED_VERSION];
const READ_ERROR: &str = "StorageReadError";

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
        Self {
            kind,
            message: printable(&shorten(message.as_ref(), 2000)),
            status: None,
            circumstance: Circumstance::None,
            has_met_request_timeout: false,
        }
    }

    pub(super) fn unreadable_answer(cause: impl std::fmt::Display) -> Self {
        let message = format!("the answer is not an API server's ({cause}); check the server's address");
        Self::new(ClusterErrorKind::Other, message)
    }

    pub(super) fn from_response(server: &str, code: u16, body: &[u8]) -> Self {
        let plain = || Status { message: shorten(&String::from_utf8_lossy(body), 200), ..Status::default() };
        let status = spelt_out(Status { code, ..serde_json::from_slice(body).unwrap_or_else(|_| plain()) });
        // The server answers 500 for these faults too, but no retry would help.
        let is_lasting = [TOO_LARGE, BAD_MANIFEST, WRONG_TYPES, CANNOT_CONVERT].iter().any(|it| mentions(&status, it));
        let said = &Hearsay::find(&status.message).map_or_else(|| status.message.clone(), |it| it.public());
        let answered = |kind| Self::new(kind, format!("{server} answers {code}: {said}"));
        let error = match code {
            // A webhook's denial is final, unless its code says that the webhook is overloaded.
            _ if denier(&status.message).is_some() && !matches!(code, 429 | 503) => answered(ClusterErrorKind::Other),
            401 => Self::new(
                ClusterErrorKind::Unauthenticated,
                format!("{server} does not accept these credentials; renew the token or client certificate"),
            ),
            403 if lacks_permission(&status) => Self::new(ClusterErrorKind::Forbidden, said),
            408 | 429 | 500 | 502..=504 if !is_lasting => answered(ClusterErrorKind::Unavailable),
            _ => answered(ClusterErrorKind::Other),
        };
        Self { status: Some(Box::new(status)), ..error }
    }

    pub(super) fn from_transport(server: &str, error: &kube::Error) -> Self {
        if let kube::Error::Service(inner) = error
            && let Some(own) = inner.downcast_ref::<Self>()
        {
            return Self::new(own.kind, format!("cannot connect to {server}: {own}"));
        }
        if let Some(cause) = credential_failure(error) {
            return Self::new(ClusterErrorKind::Unauthenticated, format!("no credentials for {server}: {cause}"));
        }
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let cause = chain.last().map(ToString::to_string).unwrap_or_default();
        if ["certificate", "received fatal alert", "corrupt message"].iter().any(|text| cause.contains(text)) {
            let advice = "check the kubeconfig's server address, certificate authority and client certificate";
            return Self::new(ClusterErrorKind::Certificate, format!("TLS with {server} failed: {cause}; {advice}"));
        }
        if ["proxy authorization required", "credentials not accepted"].iter().any(|text| cause.contains(text)) {
            let advice = "put its user and password in its address";
            return Self::new(ClusterErrorKind::Unauthenticated, format!("cannot reach {server}: {cause}; {advice}"));
        }
        Self::new(ClusterErrorKind::Unavailable, format!("cannot reach {server}: {cause}"))
    }

    pub(crate) fn interrupted() -> Self {
        Self { circumstance: Circumstance::Interrupted, ..Self::new(ClusterErrorKind::Unavailable, "interrupted") }
    }

    pub(super) fn out_of_time() -> Self {
        Self { circumstance: Circumstance::OutOfTime, ..Self::new(ClusterErrorKind::Unavailable, "the time ran out") }
    }

    pub(super) fn unanswered(server: &str) -> Self {
        let message = format!("{server} did not answer in time");
        Self { circumstance: Circumstance::Unanswered, ..Self::new(ClusterErrorKind::Unavailable, message) }
    }

    pub(super) fn oversized_answer() -> Self {
        Self { circumstance: Circumstance::Oversized, ..Self::new(ClusterErrorKind::Other, "the answer is too large") }
    }

    pub(super) fn after_attempt(self, may_have_landed: bool) -> Self {
        let is_repeated = may_have_landed && self.circumstance == Circumstance::None;
        Self { circumstance: if is_repeated { Circumstance::Repeated } else { self.circumstance }, ..self }
    }

    pub(super) fn within_request_timeout(self, has_met_request_timeout: bool) -> Self {
        Self { has_met_request_timeout, ..self }
    }

    /// The setting that would have given the request more time.
    pub(crate) fn time_limit(&self) -> &'static str {
        if self.has_met_request_timeout { "request-timeout" } else { "timeout" }
    }

    pub(crate) fn is_interruption(&self) -> bool {
        self.circumstance == Circumstance::Interrupted
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.circumstance == Circumstance::OutOfTime
    }

    pub(crate) fn is_unanswered(&self) -> bool {
        self.circumstance == Circumstance::Unanswered
    }

    pub(super) fn is_oversized_answer(&self) -> bool {
        self.circumstance == Circumstance::Oversized
    }

    /// Whether an earlier attempt of the same request may have been carried out.
    pub(crate) fn may_have_landed(&self) -> bool {
        matches!(self.circumstance, Circumstance::Repeated | Circumstance::Unanswered)
    }

    /// The object is no longer as the request supposed. A replaced CRD gives 422, about its uid.
    pub(crate) fn is_conflict(&self) -> bool {
        (self.status_code() == Some(409) || self.causes().any(|cause| cause.field == "metadata.uid"))
            && self.denier().is_none()
    }

    /// The server itself says that `name` does not exist.
    pub(crate) fn says_absent(&self, name: &str) -> bool {
        let named = self.status.as_ref().and_then(|it| it.details.as_ref()).map_or("", |details| &details.name);
        self.status_code() == Some(404) && named == name && self.denier().is_none()
    }

    /// A 404 that names no object, from a server that lags behind a CRD's change.
    pub(crate) fn is_unknown_route(&self) -> bool {
        self.says_absent("")
    }

    /// A 429, other than that of a server which is filling the cache of a CRD that has just changed.
    pub(super) fn is_throttling(&self) -> bool {
        self.status_code() == Some(429) && !self.mentions(&["storage is (re)initializing"])
    }

    pub(super) fn denies_impersonation(&self) -> bool {
        self.mentions(&["cannot impersonate"])
    }

    /// The aggregator's own words. A load balancer's 503 has capitals.
    pub(super) fn is_api_service_outage(&self) -> bool {
        self.status_code() == Some(503) && self.mentions(&["service unavailable", "error trying to reach service"])
    }

    pub(crate) fn is_admission_outage(&self) -> bool {
        self.mentions(&["failed calling webhook"])
    }

    pub(crate) fn is_conversion_failure(&self) -> bool {
        self.mentions(&["conversion webhook"]) && self.denier().is_none()
    }

    /// An object is stored in a version that its CRD no longer defines.
    pub(crate) fn is_undefined_version(&self) -> bool {
        self.mentions(&[UNDEFINED_VERSION])
    }

    /// That version, if it is one of `group`.
    pub(crate) fn undefined_version(&self, group: &str) -> Option<ApiVersion> {
        let (_, named) = self.status.as_ref()?.message.split_once("from an invalid group/version: ")?;
        let version = named.strip_prefix(group)?.strip_prefix('/')?;
        let is_in_name = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
        version.split(|it| !is_in_name(it)).next().filter(|name| !name.is_empty()).map(ApiVersion::from)
    }

    /// The objects in an undefined version that the server has named, by their keys in etcd. It names 100 at most.
    pub(crate) fn stranded_objects(&self, spec: &Spec) -> impl Iterator<Item = ObjectName> {
        let folder = format!("/{}/{}/", spec.group(), spec.plural());
        self.causes().filter(|cause| cause.message.contains(UNDEFINED_VERSION)).filter_map(move |cause| {
            let key = cause.field.split_once(&folder)?.1;
            let (namespace, name) = key.split_once('/').unwrap_or(("", key));
            Some(ObjectName { namespace: namespace.into(), name: name.into() })
        })
    }

    pub(super) fn is_bad_token(&self) -> bool {
        self.status_code() == Some(410) || self.mentions(&["continue key is not valid", "invalid continue token"])
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.status_code() == Some(413) || self.mentions(TOO_LARGE)
    }

    /// Why the server will never take what was sent, without the complaints about fields under `ignoring`.
    /// `Some("")` means that there were no others.
    pub(crate) fn rejection(&self, ignoring: Option<&str>) -> Option<String> {
        let status = self.status.as_ref().filter(|_| self.kind == ClusterErrorKind::Other && !self.is_conflict())?;
        if !matches!(status.code, 400 | 403 | 413 | 422 | 500) && self.denier().is_none() {
            return None;
        }
        // A webhook can fill in the causes too.
        if let Some(hearsay) = self.hearsay() {
            return Some(printable(&abridge(&hearsay.public())));
        }
        if self.causes().all(|cause| cause.field.is_empty()) {
            return Some(printable(&abridge(&status.message)));
        }
        let causes = self.causes().filter(|cause| !ignoring.is_some_and(|field| cause.field.starts_with(field)));
        let causes: Vec<String> = causes.map(|it| format!("{}: {}", it.field, abridge(&it.message))).take(10).collect();
        Some(printable(&causes.join("; ")))
    }

    /// As `rejection`, for a write to a user's object. The server's words can quote values, so only names are passed
    /// on: of the webhook, the policy, the fields, and those of the CRD's CEL `rules` that failed.
    pub(crate) fn harm(&self, rules: &[(String, Option<String>)]) -> Option<Harm> {
        let code = self.status_code().filter(|_| self.kind == ClusterErrorKind::Other)?;
        let describe = |cause: &StatusCause| {
            let has_failed = |(rule, message): &&(String, Option<String>)| {
                cause.message.ends_with(rule) || message.as_ref().is_some_and(|it| cause.message.ends_with(it))
            };
            let field = if cause.field == "<nil>" { "the object".into() } else { format!(".{}", cause.field) };
            match rules.iter().filter(has_failed).max_by_key(|(rule, _)| rule.len()) {
                Some((rule, _)) => format!("the rule `{}` on {field}", shorten(rule, 200)),
                None if cause.reason == "FieldValueRequired" => format!("the required {field}"),
                None => format!("the validation of {field}"),
            }
        };
        let is_notice =
            |cause: &&StatusCause| cause.field.is_empty() || cause.message.contains("rules were not checked");
        let mut invalid: Vec<String> = self.causes().filter(|it| !is_notice(it)).map(describe).collect();
        invalid.dedup();
        Some(match self.denier() {
            Some(denier) => Harm::Denied(format!("the {denier}; the log has its words. Let it admit those updates")),
            None if self.is_too_large() => Harm::TooLarge,
            None if self.mentions(WRONG_TYPES) => Harm::Wiped,
            None if self.is_unknown_route() || self.mentions(CANNOT_CONVERT) => return None,
            None if code == 404 && self.mentions(&["namespaces \""]) => {
                Harm::Denied("their namespace, which is gone; create it again".into())
            }
            None if code == 422 && !invalid.is_empty() => Harm::Invalid(first_few(&invalid, invalid.len())),
            None if matches!(code, 400 | 403 | 404 | 409 | 422) => Harm::Denied(format!(
                "an answer of {code} from the API server. See what kubectl says when one is edited"
            )),
            None => return None,
        })
    }

    /// The admission webhook or policy that denied the request. The server passes a webhook's status code on as it is.
    pub(crate) fn denier(&self) -> Option<&str> {
        denier(&self.status.as_ref()?.message)
    }

    /// The token with which an expired list can go on from where it was, at a later revision.
    pub(super) fn continue_token(&self) -> Option<String> {
        self.status.as_ref()?.metadata.as_ref()?.continue_.clone().filter(|token| !token.is_empty())
    }

    pub(super) fn hearsay(&self) -> Option<Hearsay<'_>> {
        Hearsay::find(&self.status.as_ref()?.message)
    }

    fn causes(&self) -> impl Iterator<Item = &StatusCause> {
        self.status.iter().flat_map(|status| &status.details).flat_map(|details| &details.causes)
    }

    fn mentions(&self, texts: &[&str]) -> bool {
        self.status.as_ref().is_some_and(|status| mentions(status, texts))
    }
}

/// Puts into the message what the server has left out of it, since that is what tells errors apart.
fn spelt_out(mut status: Status) -> Status {
    if status.message.starts_with("policy ") && status.message.contains(" denied request") {
        status.message = status.message.replacen("policy", "MutatingAdmissionPolicy", 1);
    }
    // With AllowUnsafeMalformedObjectDeletion, a list's real errors are its causes, one for each object.
    let causes = status.details.iter().flat_map(|details| &details.causes).filter(|_| status.reason == READ_ERROR);
    let cause = causes.min_by_key(|cause| !cause.message.contains(UNDEFINED_VERSION));
    if let Some(cause) = cause.filter(|cause| !status.message.contains(&cause.message)) {
        status.message = format!("{}: {}", status.message, cause.message);
    }
    status
}

/// Tells an authorizer's 403 from that of built-in admission, which has the same reason and which no grant would cure.
fn lacks_permission(status: &Status) -> bool {
    // Admission has no quota or namespace rule for a CRD, and says why it denies.
    let is_about_crd = status.details.as_ref().is_some_and(|it| it.kind == "customresourcedefinitions");
    // Before 1.32, a create by apply or PUT is denied with only the authorizer's reason, and RBAC gives none.
    let is_unexplained = status.message.trim_end().ends_with("is forbidden:");
    status.reason == "Forbidden" && (is_about_crd || is_unexplained)
        || status.message.contains("User \"") && status.message.contains(" cannot ")
}

fn mentions(status: &Status, texts: &[&str]) -> bool {
    texts.iter().any(|text| status.message.contains(text))
}

fn denier(message: &str) -> Option<&str> {
    let forms = [
        ("admission webhook \"", " denied the request"),
        ("ValidatingAdmissionPolicy '", " denied request"),
        ("MutatingAdmissionPolicy ", " denied request"),
    ];
    forms.into_iter().find_map(|(start, end)| Some(message[message.find(start)?..].split_once(end)?.0))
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
fn credential_failure(error: &kube::Error) -> Option<String> {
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
