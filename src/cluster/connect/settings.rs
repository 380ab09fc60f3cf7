//! All that a connection needs, checked, whether it came from a kubeconfig or from the pod.

use std::net::IpAddr;

use http::Uri;
use kube::config::AuthInfo;

use super::{
    authenticator::Source,
    proxy::Proxy,
    tls::{Identity, Trust},
};

#[derive(Clone)]
pub(super) struct Settings {
    /// With a scheme and a host, and with no user or query.
    pub server: Uri,
    pub proxy: Option<Proxy>,
    pub trust: Trust,
    pub tls_server_name: Option<String>,
    pub compresses: bool,
    pub identity: Option<Identity>,
    pub source: Source,
    /// What is left to kube's layers: impersonation, and an `auth-provider` other than OIDC.
    pub delegated: AuthInfo,
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn describe(&self) -> String {
        let proxy = self.proxy.iter().map(|proxy| format!(" (through the proxy {})", address(&proxy.uri)));
        format!("the API server at {}{}", address(&self.server), proxy.collect::<String>())
    }
}

fn address(uri: &Uri) -> &str {
    uri.authority().map_or("", http::uri::Authority::as_str)
}

/// Without the brackets of an IPv6 address.
pub(super) fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub(super) fn is_loopback(uri: &Uri) -> bool {
    host(uri) == "localhost" || host(uri).parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

pub(super) fn is_tls(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

/// Splits the user and password off a URL, and gives it `default_scheme` if it has none.
pub(super) fn parse_url<'a>(text: &'a str, default_scheme: &str) -> Option<(Uri, Option<&'a str>)> {
    let (scheme, rest) = text.trim().split_once("://").unwrap_or((default_scheme, text.trim()));
    let rest = rest.split(['?', '#']).next()?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user, address) = authority.rsplit_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
    let uri: Uri = format!("{}://{address}{path}", scheme.to_ascii_lowercase()).parse().ok()?;
    // A port that is no number would be taken for the scheme's usual one.
    let is_whole = uri.port().is_some() || uri.host() == Some(address);
    (is_whole && !host(&uri).is_empty()).then_some((uri, user))
}
