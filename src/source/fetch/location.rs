//! A URL or a reference to a registry, checked, and shown without its secrets.

use std::fmt;

use oci_client::Reference;
use reqwest::Url;

pub(crate) enum Location {
    Url(Url),
    Registry(Reference),
}

impl Location {
    /// The error does not quote `text`, because a password cannot be cut out of a broken URL reliably.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("oci") => reference(rest).map(Self::Registry),
            _ => url(text).map(Self::Url),
        }
    }

    /// The digest in `oci://host/name@sha256:…`.
    pub fn digest(&self) -> Option<&str> {
        match self {
            Self::Url(_) => None,
            Self::Registry(reference) => reference.digest(),
        }
    }

    /// The cache key. It includes the query, so it may hold a secret.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Url(url) => format!("{self}?{}", url.query().unwrap_or_default()),
            Self::Registry(_) => self.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => write!(f, "{}{}", origin(url), url.path()),
            Self::Registry(reference) => write!(f, "oci://{}", reference.whole()),
        }
    }
}

fn url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    url.ok_or("expected a URL such as https://example.com/crds.yaml, with any password percent-encoded")
}

fn reference(text: &str) -> Result<Reference, &'static str> {
    const FORM: &str = "expected oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:HEX, with the name in lower case. \
                        Credentials come from docker login";
    let (host, name) = text.split_once('/').ok_or(FORM)?;
    // Any other first word would be taken for a user of Docker Hub.
    if !host.contains(['.', ':']) && host != "localhost" {
        return Err("the registry's host needs a dot or a port, as in oci://registry:443/crds:1.2.0");
    }
    // A tag cannot hold the + of a chart's version, so Helm stores it as _.
    let name = name.split_once(':').map_or(name.into(), |(name, tag)| format!("{name}:{}", tag.replace('+', "_")));
    let reference: Reference = format!("{host}/{name}").parse().map_err(|_| FORM)?;
    if !name.contains(':') {
        return Err("name a release, as in oci://example.com/crds:1.2.0");
    }
    if reference.digest().is_some_and(|digest| !is_digest(digest)) {
        return Err("expected a digest of sha256: and 64 lower-case hexadecimal digits");
    }
    Ok(reference)
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hex)
}

/// The scheme, host and port.
pub(super) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
}
