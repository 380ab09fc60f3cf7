//! Which proxy, if any, leads to the API server. The rules are those of Go's `ProxyFromEnvironment`.

use std::{env, net::IpAddr};

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use super::settings::{host, is_loopback, is_tls, parse_url};

#[derive(Clone)]
pub(super) struct Proxy {
    /// With no user or password.
    pub uri: Uri,
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// The error names `setting` and does not quote `text`, which may hold a password.
    pub fn parse(text: &str, setting: &str) -> Result<Self, String> {
        let is_known = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
        let (uri, user) = parse_url(text, "http").filter(|(uri, _)| is_known(uri)).ok_or_else(|| {
            format!("{setting} is no http, https or socks5 address; write one such as http://example.com:3128")
        })?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = user.map(|user| user.split_once(':').unwrap_or((user, "")));
        Ok(Self { uri, login: login.map(|(user, password)| (decode(user), decode(password))) })
    }

    pub fn from_environment(server: &Uri) -> Result<Option<Self>, String> {
        let variable = |name: &str| {
            [name.to_owned(), name.to_ascii_lowercase()]
                .iter()
                .find_map(|it| env::var(it).ok().filter(|it| !it.is_empty()))
        };
        let name = if is_tls(server) { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let is_direct = is_loopback(server) || is_exempt(server, &variable("NO_PROXY").unwrap_or_default());
        variable(name).filter(|_| !is_direct).map(|text| Self::parse(&text, name)).transpose()
    }

    pub fn is_socks(&self) -> bool {
        self.uri.scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
    }
}

/// An entry that makes no sense matches nothing.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let (name, port) = (host(server).to_ascii_lowercase(), server.port_u16());
    let (port, ip) = (port.unwrap_or(if is_tls(server) { 443 } else { 80 }), name.parse::<IpAddr>().ok());
    no_proxy.to_ascii_lowercase().split(',').map(str::trim).any(|entry| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return ip.is_some_and(|ip| network.contains(&ip));
        }
        let (listed, listed_port) = split_port(entry);
        let is_named = match (listed.parse::<IpAddr>(), listed.strip_prefix("*.").or(listed.strip_prefix('.'))) {
            (Ok(listed), _) => ip == Some(listed),
            _ if ip.is_some() || listed.is_empty() => false,
            (_, Some(parent)) => name.ends_with(&format!(".{parent}")),
            (_, None) => name == listed || name.ends_with(&format!(".{listed}")),
        };
        entry == "*" || is_named && listed_port.is_none_or(|listed| listed == port.to_string())
    })
}

fn split_port(entry: &str) -> (&str, Option<&str>) {
    match entry.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            (host.trim_matches(['[', ']']), Some(port).filter(|port| !port.is_empty()))
        }
        _ => (entry, None),
    }
}
