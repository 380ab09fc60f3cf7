//! Where an entry's releases come from: loading one, and listing them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::pattern::{PLACEHOLDER, fill, is_whole, version_in};
use crate::{
    cli::{context::Context, sources::SourceFlags},
    model::Bundle,
    source::{
        BundleBuilder,
        fetch::{self, FetchError, Location, Remote, RemoteChart, Settings},
    },
};

/// Paths and refs may hold `{version}`.
#[derive(Clone)]
pub(in crate::cli) enum Source {
    /// URLs, and paths from the working directory.
    From(Vec<PathBuf>),
    Chart(RemoteChart),
    Git {
        remote: Remote,
        reference: String,
        path: String,
    },
}

impl Source {
    /// Whether another version names other content.
    pub fn follows_version(&self) -> bool {
        match self {
            Self::From(paths) => paths.iter().any(|path| path.to_string_lossy().contains(PLACEHOLDER)),
            Self::Chart(_) => true,
            Self::Git { reference, path, .. } => reference.contains(PLACEHOLDER) || path.contains(PLACEHOLDER),
        }
    }

    /// What `from:` names at `version`.
    pub(super) fn paths(&self, version: &str) -> Vec<PathBuf> {
        let Self::From(paths) = self else { return Vec::new() };
        paths.iter().map(|path| path.to_str().map_or_else(|| path.clone(), |it| fill(it, version).into())).collect()
    }

    pub(super) fn build(
        &self,
        builder: BundleBuilder,
        version: &str,
        flags: &SourceFlags,
        context: &Context,
    ) -> Result<Bundle> {
        let pin = flags.digest.as_deref();
        match self {
            Self::From(_) => flags.build(builder, &self.paths(version), context),
            Self::Chart(chart) => {
                let package = flags.fetching(context, |it| chart.fetch(version, pin, it))?;
                Ok(flags.prepare(builder).download(package).build()?)
            }
            Self::Git { remote, reference, path } => {
                let checkout = flags.fetching(context, |it| remote.check_out(&fill(reference, version), pin, it))?;
                Ok(checkout.load(Path::new(&fill(path, version)), |it| flags.prepare(builder).path(it).build())?)
            }
        }
    }

    /// What `version:` could be, in no order and with some that are no versions. `None` if nothing lists them.
    pub(super) fn versions(
        &self,
        tags: Option<&Remote>,
        current: Option<&str>,
        settings: &Settings<'_>,
    ) -> Result<Option<Vec<String>>, FetchError> {
        let matching = |pattern: &str, tags: Vec<String>| {
            let versions = tags.iter().filter_map(|tag| version_in(pattern, tag));
            Some(versions.filter(|it| is_whole(it, current)).map(str::to_owned).collect())
        };
        Ok(match (self, tags) {
            (_, Some(remote)) => {
                // The address needs a `v` if the current version has one, whatever the tags have.
                let prefix = if current.is_some_and(|it| it.starts_with('v')) { "v" } else { "" };
                let respell = |tag: &String| format!("{prefix}{}", tag.strip_prefix('v').unwrap_or(tag));
                matching(PLACEHOLDER, remote.tags(settings)?.iter().map(respell).collect())
            }
            (Self::Chart(chart), _) if chart.is_in_registry() => matching(PLACEHOLDER, chart.versions(settings)?),
            (Self::Chart(chart), _) => Some(chart.versions(settings)?),
            (Self::Git { remote, reference, .. }, _) if reference.contains(PLACEHOLDER) => {
                matching(reference.trim_start_matches("refs/tags/"), remote.tags(settings)?)
            }
            (Self::Git { .. }, _) => None,
            (Self::From(paths), _) => match paths.iter().find_map(|path| tagged(path)) {
                Some((location, pattern)) => matching(pattern, fetch::tags(&location, settings)?),
                None => None,
            },
        })
    }
}

/// Something in the repository of `oci://HOST/NAME:PATTERN`, and the pattern.
fn tagged(path: &Path) -> Option<(Location, &str)> {
    let (name, pattern) =
        path.to_str()?.rsplit_once(':').filter(|(_, it)| it.contains(PLACEHOLDER) && !it.contains('/'))?;
    let location = Location::parse(&format!("{name}:0")).ok();
    Some((location.filter(|it| matches!(it, Location::Registry(_)))?, pattern))
}
