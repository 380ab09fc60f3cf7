//! A bundle's name and version.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::Serialize;

use super::BundleError;

/// Which release of which bundle this is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BundleId {
    /// The name, `default` unless one was given.
    pub name: String,
    /// The release, if one was given.
    pub version: Option<BundleVersion>,
}

impl fmt::Display for BundleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} {version}", self.name),
            None => write!(f, "{} (unversioned)", self.name),
        }
    }
}

/// A semantic version, parsed as Helm parses a chart's: `v1.2` is 1.2.0. Build metadata takes no part in comparisons.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct BundleVersion(semver::Version);

impl BundleVersion {
    /// For text that may not be meant as a version: all three numbers must be there.
    pub(crate) fn strict(text: &str) -> Option<Self> {
        text.strip_prefix('v').unwrap_or(text).parse().map(Self).ok()
    }

    /// Sources in git often say 0.0.0 until a release is built.
    pub(crate) fn is_placeholder(&self) -> bool {
        self.numbers() == [0; 3]
    }

    /// Whether it has the numbers of `upstream`, or names them after a `+`.
    pub(crate) fn stands_for(&self, upstream: &Self) -> bool {
        [self.numbers(), self.clone().upstream().numbers()].contains(&upstream.numbers())
    }

    /// Itself, written so that it stands for `upstream`.
    pub(crate) fn standing_for(&self, upstream: &Self) -> String {
        let [major, minor, patch] = upstream.numbers();
        format!("{}+{major}.{minor}.{patch}", semver::Version { build: semver::BuildMetadata::EMPTY, ..self.0.clone() })
    }

    /// The one that it names after a `+`, or else itself.
    pub(crate) fn upstream(self) -> Self {
        Self::strict(&self.0.build).unwrap_or(self)
    }

    pub(crate) fn numbers(&self) -> [u64; 3] {
        [self.0.major, self.0.minor, self.0.patch]
    }

    /// The order in which people count releases. Unlike semver's, it has rc9 before rc10, and what `git describe` calls
    /// v1.2.0-5-gabc1234 after v1.2.0.
    pub(crate) fn cmp_by_counting(&self, other: &Self) -> Ordering {
        self.count().cmp(&other.count())
    }

    fn count(&self) -> impl Ord {
        let semver::Version { major, minor, patch, pre, .. } = &self.0;
        let is_hash = |text: &str| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let described = pre.trim_end_matches("-dirty").rsplit_once("-g").filter(|(_, hash)| is_hash(hash));
        let described = described.map(|(rest, _)| rest.rsplit_once('-').unwrap_or(("", rest)));
        let (tag, commits) =
            described.and_then(|(tag, commits)| Some((tag, commits.parse().ok()?))).unwrap_or((pre, 0_u64));
        let words = tag.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
        // Numbers come before words, as in semver, and rc.9 counts as rc9.
        let words = words.map(|it| String::from_utf8_lossy(it).replace(['.', '-'], "")).filter(|it| !it.is_empty());
        let words: Vec<Result<u128, String>> = words.map(|word| word.parse().map_err(|_| word)).collect();
        (major, minor, patch, words.is_empty(), words, commits)
    }
}

impl FromStr for BundleVersion {
    type Err = BundleError;

    fn from_str(text: &str) -> Result<Self, BundleError> {
        completed(text.strip_prefix('v').unwrap_or(text)).and_then(|it| Self::strict(&it)).ok_or_else(|| {
            BundleError::new(format!("the bundle version {text:?} is not a semantic version; write it as 1.2.0"))
        })
    }
}

/// With three numbers, and no zeros before them.
fn completed(text: &str) -> Option<String> {
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    // One long number is a date or a commit, and would outrank every later release.
    if numbers.len() > 3 && !numbers.contains('.') {
        return None;
    }
    let mut numbers: Vec<String> =
        numbers.split('.').map(|it| Some(it.parse::<u64>().ok()?.to_string())).collect::<Option<_>>()?;
    numbers.resize(numbers.len().max(3), "0".into());
    Some(numbers.join(".") + suffix)
}

impl fmt::Display for BundleVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<BundleVersion> for String {
    fn from(version: BundleVersion) -> Self {
        version.to_string()
    }
}

impl Ord for BundleVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp_precedence(&other.0)
    }
}

impl PartialOrd for BundleVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for BundleVersion {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for BundleVersion {}

/// The name becomes a label value and part of the names of a Lease, a Job and RBAC objects.
pub(crate) fn check_bundle_name(name: &str) -> Result<String, BundleError> {
    if name.len() <= 63 && is_dns_subdomain(name) {
        return Ok(name.to_owned());
    }
    Err(BundleError::new(format!(
        "the bundle name {name:?} is not valid; use at most 63 lower-case letters, digits, '-' and '.', \
         with a letter or digit at each end"
    )))
}

/// Whether Kubernetes takes `name` as an object's name. Such a name needs no escaping in a URL.
pub(crate) fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

/// The error is advice.
pub(crate) fn check_namespace(name: &str) -> Result<(), &'static str> {
    if is_short_dns_label(name) { Ok(()) } else { Err("use at most 63 lower-case letters, digits and '-'") }
}

/// With the limit that holds for a label by itself, and not inside a subdomain.
pub(crate) fn is_short_dns_label(label: &str) -> bool {
    label.len() <= 63 && is_dns_label(label)
}

pub(crate) fn is_dns_label(label: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !label.is_empty() && label.bytes().all(allowed) && !label.starts_with('-') && !label.ends_with('-')
}
