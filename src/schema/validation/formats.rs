//! The formats of strings, each as lax or as strict as the API server is about it.

use std::net::{IpAddr, Ipv6Addr};

use k8s_openapi::jiff::civil::Date;

use super::{addresses, checksums, pattern, url};
use crate::model::{is_dns_subdomain, is_short_dns_label, units};

/// Whether a string has a format. `None` if that is not known here, or depends on the server's release.
pub(in crate::schema) type Test = Box<dyn Fn(&str) -> Option<bool> + Send + Sync>;

/// The minor version of Kubernetes that knows `k8s-short-name` and `k8s-long-name` by default.
const NAMES_CHECKED_FROM: u32 = 35;

/// Whether any string could fail `format`.
pub(in crate::schema) fn is_checked(format: &str) -> bool {
    test(format, None).is_some()
}

/// `None` for a name that the server does not know, and so ignores.
pub(in crate::schema) fn test(format: &str, minor: Option<u32>) -> Option<Test> {
    let plain = |test: fn(&str) -> bool| Some(Box::new(move |text: &str| Some(test(text))) as Test);
    let partial = |test: fn(&str) -> Option<bool>| Some(Box::new(test) as Test);
    let is_ignored = minor.map(|minor| minor < NAMES_CHECKED_FROM);
    let name = |test: fn(&str) -> bool| {
        Some(Box::new(move |text: &str| if test(text) { Some(true) } else { is_ignored }) as Test)
    };
    let uuid = |version: &str, variant: &str| {
        matching(&format!("^H{{8}}-?H{{4}}-?{version}H{{3}}-?{variant}H{{3}}-?H{{12}}$").replace('H', "[[:xdigit:]]"))
    };
    match format.replace('-', "").as_str() {
        "bsonobjectid" => matching("^[[:xdigit:]]{24}$"),
        "byte" => plain(is_base64),
        "cidr" => plain(is_cidr),
        "creditcard" => plain(checksums::is_credit_card),
        "date" => plain(is_date),
        "datetime" => date_time(),
        "duration" => duration(),
        "email" => partial(addresses::is_email),
        "hexcolor" => matching("^#?([[:xdigit:]]{3}){1,2}$"),
        "hostname" => partial(addresses::is_hostname),
        "ipv4" => plain(|text| text.contains('.') && lax_address(text).is_some()),
        "ipv6" => plain(|text| text.parse::<Ipv6Addr>().is_ok()),
        "isbn" => plain(|text| checksums::is_isbn10(text) || checksums::is_isbn13(text)),
        "isbn10" => plain(checksums::is_isbn10),
        "isbn13" => plain(checksums::is_isbn13),
        "k8slongname" => name(is_dns_subdomain),
        "k8sshortname" => name(is_short_dns_label),
        "mac" => partial(addresses::is_mac),
        "rgbcolor" => matching(&r"^rgb\(N,N,N\)$".replace('N', r"\s*([1-9]?\d|1\d\d|2[0-4]\d|25[0-5])\s*")),
        "ssn" => matching(r"^\d{3}[- ]\d\d[- ]\d{4}$"),
        "uri" => partial(url::is_valid),
        "uuid" => uuid("H", "H"),
        "uuid3" => uuid("3", "H"),
        "uuid4" => uuid("4", "[89abAB]"),
        "uuid5" => uuid("5", "[89abAB]"),
        _ => None,
    }
}

fn matching(pattern: &str) -> Option<Test> {
    let pattern = pattern::compile(pattern)?;
    Some(Box::new(move |text| Some(pattern.is_match(text))))
}

/// Padded, and not empty.
fn is_base64(text: &str) -> bool {
    let data = text.strip_suffix("==").or(text.strip_suffix('=')).unwrap_or(text);
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/".contains(&byte);
    !text.is_empty() && text.len().is_multiple_of(4) && data.bytes().all(is_digit)
}

fn is_date(text: &str) -> bool {
    text.split('-').map(str::len).eq([4, 2, 2]) && text.parse::<Date>().is_ok()
}

/// The offset is not checked for range, any character may come before a fraction, and a second `T` ends the time.
fn date_time() -> Option<Test> {
    let time = pattern::compile(r"^([01]\d|2[0-3])(:[0-5]\d){2}(.\d+)?([zZ]|[+-]\d\d:\d\d)$")?;
    Some(Box::new(move |text| {
        let mut parts = text.split(['t', 'T']);
        Some(parts.next().is_some_and(is_date) && parts.next().is_some_and(|it| time.is_match(it)))
    }))
}

/// Go's form, or any text with a number and a unit somewhere in it: "about 3 days".
fn duration() -> Option<Test> {
    let term = pattern::compile(r"(\d+)\s*([A-Za-zµ]+)")?;
    let is_unit = |word: String| {
        ["ns", "us", "µs", "ms", "s", "m", "h", "hr", "d", "w", "wk"].contains(&word.as_str())
            || ["nano", "micro", "milli", "sec", "min", "hour", "day", "week"].iter().any(|it| word.starts_with(it))
    };
    Some(Box::new(move |text| {
        let terms = || term.captures_iter(text).map(|term| term.extract().1);
        let has_term = || {
            terms().all(|[number, _]| number.parse::<i64>().is_ok())
                && terms().any(|[_, unit]| is_unit(unit.to_lowercase()))
        };
        Some(units::duration(text).is_some() || has_term())
    }))
}

fn is_cidr(text: &str) -> bool {
    let (address, prefix) = text.split_once('/').unwrap_or_default();
    let prefix = prefix.parse::<u8>().ok().filter(|_| !prefix.starts_with('+'));
    matches!((lax_address(address), prefix), (Some(IpAddr::V4(_)), Some(..=32)) | (Some(IpAddr::V6(_)), Some(..=128)))
}

/// With any number of leading zeros.
fn lax_address(text: &str) -> Option<IpAddr> {
    let trim = |mut part: &'_ str| {
        while part.starts_with('0') && part[1..].starts_with(|next: char| next.is_ascii_hexdigit()) {
            part = &part[1..];
        }
        part.to_owned()
    };
    text.split_inclusive(['.', ':']).map(trim).collect::<String>().parse().ok()
}
