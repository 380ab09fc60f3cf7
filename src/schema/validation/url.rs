//! URLs as Go's net/url reads them, which is not as browsers or the url crate do.

use std::net::Ipv6Addr;

/// The parts, still escaped.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::schema) struct Url {
    pub scheme: String,
    /// With the port.
    pub host: String,
    pub path: String,
    pub query: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::schema) enum Unparsed {
    Invalid,
    /// Go's releases disagree about it, or it is too rare to imitate.
    Doubtful,
}

/// Whether `text` is an absolute URL or an absolute path. `None` if that is doubtful.
pub(in crate::schema) fn is_valid(text: &str) -> Option<bool> {
    let parsed = parse(text, false).map(drop);
    (parsed != Err(Unparsed::Doubtful)).then_some(parsed.is_ok())
}

impl Url {
    /// The server checks the text as `is_valid` does, and then reads it again as a reference with a fragment.
    #[cfg(feature = "cel")]
    pub fn parse(text: &str) -> Result<Self, Unparsed> {
        parse(text, false)?;
        let (reference, fragment) = text.split_once('#').unwrap_or((text, ""));
        require(has_valid_escapes(fragment))?;
        parse(reference, true)
    }
}

/// Only in a reference is `//a/b` a host and a path.
fn parse(text: &str, is_reference: bool) -> Result<Url, Unparsed> {
    require(!text.contains(|it: char| it.is_ascii_control()))?;
    if text == "*" {
        return Ok(Url { path: text.into(), ..Url::default() });
    }
    let is_scheme = |name: &str| name.starts_with(|it: char| it.is_ascii_alphabetic()) && consists_of(name, "+-.");
    let (scheme, rest) = text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let url = Url { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Url::default() };
    if !rest.starts_with('/') {
        // As in `mailto:a@b`, where nothing after the scheme is checked.
        return require(!scheme.is_empty()).map(|()| url);
    }
    let has_authority = !scheme.is_empty() || is_reference && !rest.starts_with("///");
    let (authority, path) = match rest.strip_prefix("//").filter(|_| has_authority) {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    require(consists_of(user, "-._~!$&'()*+,;=:%@") && has_valid_escapes(user) && has_valid_escapes(path))?;
    check_host(host)?;
    Ok(Url { host: host.into(), path: path.into(), ..url })
}

fn check_host(host: &str) -> Result<(), Unparsed> {
    let is_port = |port: &str| port.bytes().all(|it| it.is_ascii_digit());
    let is_certain = if let Some(rest) = host.strip_prefix('[') {
        let (address, after) = rest.rsplit_once(']').ok_or(Unparsed::Invalid)?;
        require(after.is_empty() || after.strip_prefix(':').is_some_and(is_port))?;
        // Older releases take anything in brackets.
        address.parse::<Ipv6Addr>().is_ok_and(|it| it.to_ipv4_mapped().is_none())
    } else if host.contains('[') {
        false
    } else {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
        let ascii: String = name.chars().filter(char::is_ascii).collect();
        require(is_port(port) && consists_of(&ascii, "-._~!$&'()*+,;=:%]<>\"") && has_valid_escapes(name))?;
        // Go 1.26 rejects a second colon for some schemes.
        !name.contains([':', '%'])
    };
    if is_certain { Ok(()) } else { Err(Unparsed::Doubtful) }
}

/// Whether `text` has only ASCII letters, digits and `others`.
pub(in crate::schema) fn consists_of(text: &str, others: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
}

pub(in crate::schema) fn has_valid_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|it| it.as_bytes().get(..2).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit)))
}

fn require(holds: bool) -> Result<(), Unparsed> {
    if holds { Ok(()) } else { Err(Unparsed::Invalid) }
}
