//! `{version}` in an address or a ref: putting a version in, and reading one out of a tag.

use std::cmp::Reverse;

use crate::model::BundleVersion;

pub(super) const PLACEHOLDER: &str = "{version}";

/// `version` goes in as it is written, except that `v{version}` never gets a second `v`.
pub(super) fn fill(pattern: &str, version: &str) -> String {
    // `1.2.0+1.1.0` is release 1.2.0, whose CRDs call themselves 1.1.0.
    let own = version.split_once('+').filter(|(_, stated)| stated.parse::<semver::Version>().is_ok());
    let version = own.map_or(version, |(own, _)| own);
    let prefixed = format!("v{}", version.trim_start_matches('v'));
    pattern.replace(&format!("v{PLACEHOLDER}"), &prefixed).replace(PLACEHOLDER, version)
}

/// The version with which `pattern` gives `tag`.
pub(super) fn version_in<'t>(pattern: &str, tag: &'t str) -> Option<&'t str> {
    let (before, after) = pattern.split_once(PLACEHOLDER)?;
    let version = tag.strip_prefix(before)?.strip_suffix(after)?;
    (fill(pattern, version) == tag).then_some(version)
}

/// Tags such as `v1`, `v1.2` and `20240101` move, or are no releases, unless `current` is as short.
pub(super) fn is_whole(tag: &str, current: Option<&str>) -> bool {
    let dots = |text: &str| text.split(['-', '+']).next().unwrap_or_default().matches('.').count();
    dots(tag) == 2 || current.map(dots) == Some(dots(tag))
}

/// Those above `current`, newest first, without pre-releases.
pub(super) fn newer(versions: Vec<String>, current: Option<&str>) -> Vec<String> {
    let current: Option<BundleVersion> = current.and_then(|it| it.parse().ok());
    let is_release = |text: &String| !text.split('+').next().unwrap_or_default().contains('-');
    let parsed = versions.into_iter().filter(is_release).filter_map(|text| Some((text.parse().ok()?, text)));
    let mut newer: Vec<(BundleVersion, String)> = parsed.filter(|(it, _)| Some(it) > current.as_ref()).collect();
    newer.sort_by_key(|(version, _)| Reverse(version.clone()));
    newer.dedup_by(|one, other| one.0 == other.0);
    newer.into_iter().map(|(_, text)| text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_goes_in_as_written_and_never_doubles_a_v() {
        assert_eq!(fill("v{version}/a-{version}", "1.2.0"), "v1.2.0/a-1.2.0");
        assert_eq!(fill("v{version}/a-{version}", "v1.2.0"), "v1.2.0/a-v1.2.0");
    }

    #[test]
    fn build_metadata_goes_in_unless_it_is_a_second_version() {
        assert_eq!(["1.2.0+build.1", "1.2.0+1.1.0"].map(|it| fill("{version}", it)), ["1.2.0+build.1", "1.2.0"]);
    }

    #[test]
    fn tag_counts_only_if_the_pattern_gives_it() {
        let tags = ["chart-v1.2.0", "v1.2.0", "chart-1.2.0", "chart-vv1.2.0"];
        assert_eq!(tags.map(|tag| version_in("chart-v{version}", tag)), [Some("1.2.0"), None, None, None]);
    }

    #[test]
    fn short_tag_is_a_release_only_where_the_current_one_is_as_short() {
        assert_eq!(
            ["v2", "20240101", "2.1", "2.1.0"].map(|it| is_whole(it, Some("1.0.0"))),
            [false, false, false, true]
        );
        assert!(is_whole("2.1", Some("1.0")));
    }

    #[test]
    fn newer_releases_come_by_number_once_each_without_pre_releases() {
        let all = ["1.9.0", "v1.10.0", "1.10.0", "2.0.0-rc.1", "1.2.0", "1.1.0", "latest", "1.3.0+a-b"];
        assert_eq!(newer(all.map(Into::into).into(), Some("v1.2.0")), ["v1.10.0", "1.9.0", "1.3.0+a-b"]);
    }
}
