//! The functions on semantic versions.

use semver::{BuildMetadata, Version};

use super::{Answer, Argument, Call, Scalar, boolean, boxed, comparison, failure, integer};

pub(super) const NAMES: &str = "isSemver semver major minor patch isGreaterThan isLessThan compareTo";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    Some(match (call.name, call.arguments) {
        ("isSemver" | "semver", [Argument::Text(text), rest @ ..]) => {
            let version = match rest {
                [] | [Argument::Bool(false)] => parse(text),
                [Argument::Bool(true)] => normalized(text).and_then(|it| parse(&it)),
                _ => return None,
            };
            match call.name {
                "isSemver" => boolean(version.is_some()),
                _ => version.map(Scalar::Version).map_or_else(failure, boxed),
            }
        }
        // A number above 2^63 turns negative in the server too.
        ("major", [Argument::Scalar(Scalar::Version(version))]) => integer(version.major.cast_signed()),
        ("minor", [Argument::Scalar(Scalar::Version(version))]) => integer(version.minor.cast_signed()),
        ("patch", [Argument::Scalar(Scalar::Version(version))]) => integer(version.patch.cast_signed()),
        (name, [Argument::Scalar(Scalar::Version(one)), Argument::Scalar(Scalar::Version(other))]) => {
            comparison(name, one.cmp(other))?
        }
        _ => return None,
    })
}

/// Unlike the crate, the server limits a number in a pre-release to 64 bits.
fn parse(text: &str) -> Option<Version> {
    let version = Version::parse(text).ok()?;
    let is_too_large = |part: &str| part.bytes().all(|it| it.is_ascii_digit()) && part.parse::<u64>().is_err();
    (version.pre.is_empty() || !version.pre.split('.').any(is_too_large))
        .then_some(Version { build: BuildMetadata::EMPTY, ..version })
}

/// Drops a `v` and leading zeros, and adds a missing minor or patch.
fn normalized(text: &str) -> Option<String> {
    let trim = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() < 2 => part.to_owned(),
        rest if rest.starts_with(|it: char| it.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<String> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(trim).collect();
    if parts.len() < 3 && parts.last()?.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".into());
    Some(parts.join("."))
}
