//! Holds the version that the user gave against the one that the source states. A wrong one would stamp old CRDs as
//! new, and the real release would then count as installed.

use super::chart::Chart;
use crate::{
    model::{Bundle, BundleError, BundleVersion, Manifest},
    rules::is_release_key,
};

pub(super) fn check_chart(given: &BundleVersion, chart: &Chart) -> Result<(), BundleError> {
    let [own, app] = [&chart.version, &chart.app_version].map(|it| it.as_deref()?.parse().ok());
    match own {
        Some(own) if !app.is_some_and(|app| given.stands_for(&app)) => check(given, &own, "the chart's version"),
        _ => Ok(()),
    }
    .map_err(|error| error.in_file(&chart.file))
}

/// CRDs state a version only if all that we write name the same. Otherwise the bundle is the user's own mix.
pub(crate) fn check_crds(bundle: &Bundle) -> Result<(), BundleError> {
    let mut written = bundle.manifests().iter().filter(|it| bundle.selection().writes(it.name()));
    let (Some(given), Some(first)) = (&bundle.id().version, written.next()) else { return Ok(()) };
    let Some((key, own)) = release_of(first) else { return Ok(()) };
    if written.any(|it| release_of(it) != Some((key, own.clone()))) {
        return Ok(());
    }
    check(given, &own, &format!("the CRDs' {key}")).map_err(|error| error.on_line(first.line).in_file(&first.file))
}

fn release_of(manifest: &Manifest) -> Option<(&str, BundleVersion)> {
    let (key, value) = manifest.definition.annotations.iter().find(|(key, _)| is_release_key(key))?;
    Some((key, BundleVersion::strict(value)?))
}

fn check(given: &BundleVersion, own: &BundleVersion, what: &str) -> Result<(), BundleError> {
    if own.is_placeholder() || given.stands_for(own) {
        return Ok(());
    }
    Err(BundleError::new(format!(
        "{what} is {own}, and the bundle's version is given as {given}; correct the source or the version. To number \
         releases yourself, write {}",
        given.standing_for(own)
    )))
}
