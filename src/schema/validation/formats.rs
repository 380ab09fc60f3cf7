//! The formats of strings, each as lax or as strict as the API server is about it.

use std::net::{IpAddr, Ipv6Addr};

use k8s_openapi::jiff::civil::Date;

use super::pattern;
use crate::model::units;

pub(super) type Test = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// The server checks these too, with parsers of Go's or only from some release on.
const NOT_EVALUATED: &str =
    "creditcard email hostname isbn isbn10 isbn13 k8slongname k8sshortname mac rgbcolor ssn uri";

/// Whether any string could fail `format`. The server ignores a name that it does not know.
pub(in crate::schema) fn is_checked(format: &str) -> bool {
    test(format).is_some() || NOT_EVALUATED.split(' ').any(|name| name == format.replace('-', ""))
}

pub(super) fn test(format: &str) -> Option<Test> {
    let plain = |test: fn(&str) -> bool| Some(Box::new(test) as Test);
    let uuid = |version: &str, variant: &str| {
        matching(&format!("^H{{8}}-?H{{4}}-?{version}H{{3}}-?{variant}H{{3}}-?H{{12}}$").replace('H', "[[:xdigit:]]"))
    };
    match format.replace('-', "").as_str() {
        "bsonobjectid" => matching("^[[:xdigit:]]{24}$"),
        "byte" => plain(is_base64),
        "cidr" => plain(is_cidr),
        "date" => plain(is_date),
        "datetime" => date_time(),
        "duration" => duration(),
        "hexcolor" => matching("^#?([[:xdigit:]]{3}){1,2}$"),
        "ipv4" => plain(|text| text.contains('.') && lax_address(text).is_some()),
        "ipv6" => plain(|text| text.parse::<Ipv6Addr>().is_ok()),
        "uuid" => uuid("H", "H"),
        "uuid3" => uuid("3", "H"),
        "uuid4" => uuid("4", "[89abAB]"),
        "uuid5" => uuid("5", "[89abAB]"),
        _ => None,
    }
}

fn matching(pattern: &str) -> Option<Test> {
    let pattern = pattern::compile(pattern)?;
    Some(Box::new(move |text| pattern.is_match(text)))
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
        parts.next().is_some_and(is_date) && parts.next().is_some_and(|it| time.is_match(it))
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
        units::duration(text).is_some()
            || terms().all(|[number, _]| number.parse::<i64>().is_ok())
                && terms().any(|[_, unit]| is_unit(unit.to_lowercase()))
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
