//! One bundle of the file of `--bundles`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{pattern, selecting, source::Source};
use crate::{
    cli::{BadArguments, context::Context, sources::SourceFlags},
    model::{Allowance, Bundle, BundleVersion, HelmRelease, Move, Selection},
    source::{BundleBuilder, fetch::Remote},
};

#[derive(Clone)]
pub(in crate::cli) struct Entry {
    /// The file and the line.
    pub origin: String,
    /// Its place in the file's list.
    pub index: usize,
    pub name: String,
    pub version: Option<String>,
    /// Whether `version` is yet to be filled in.
    pub is_blank: bool,
    pub source: Source,
    /// The repository whose tags are its releases.
    pub tags: Option<Remote>,
    pub digest: Option<String>,
    pub helm_release: Option<HelmRelease>,
    pub values: Vec<PathBuf>,
    pub webhook_namespace: Option<String>,
    pub selection: Selection,
    pub allowances: Vec<Allowance>,
    pub migrate: bool,
    pub moves: Vec<Move>,
}

impl Entry {
    pub fn load(&self, shared: &SourceFlags, context: &Context) -> Result<Bundle> {
        // The error keeps its type, which decides the exit code.
        let bundle = self.build(shared, context).map_err(|error| {
            let message = format!("{}: the bundle {}: {error}", self.origin, self.name);
            error.context(message)
        })?;
        for allowance in &self.allowances {
            if let Some(crd) = allowance.crd.as_ref().filter(|crd| !bundle.all_crd_names().any(|it| it == *crd)) {
                let (origin, name) = (allowance.origin.as_deref().unwrap_or_default(), &self.name);
                let why = format!("{origin}: {crd} is not in the bundle {name}; move this to the bundle that has it");
                return Err(BadArguments(why).into());
            }
        }
        Ok(bundle)
    }

    fn build(&self, shared: &SourceFlags, context: &Context) -> Result<Bundle> {
        let builder = selecting(Bundle::builder().name(&self.name).moves(self.moves.clone()), &self.selection);
        let flags = SourceFlags {
            digest: self.digest.clone(),
            values: self.values.clone(),
            helm_release: self.helm_release.clone(),
            webhook_namespace: self.webhook_namespace.clone(),
            ..shared.clone()
        };
        let builder = self.version.iter().fold(builder, BundleBuilder::version);
        self.source.build(builder, self.version.as_deref().unwrap_or_default(), &flags, context)
    }

    /// The same entry at another release, with no pin.
    pub fn at(&self, version: &str) -> Self {
        Self { version: Some(version.to_owned()), is_blank: false, digest: None, ..self.clone() }
    }

    /// Newest first, without pre-releases. `None` if nothing lists them.
    pub fn newer_releases(&self, flags: &SourceFlags, context: &Context) -> Result<Option<Vec<String>>> {
        let current = self.version.as_deref();
        let listed = flags.fetching(context, |it| self.source.versions(self.tags.as_ref(), current, it))?;
        // An empty list would pass for "up to date" for ever.
        if listed.as_ref().is_some_and(|all| all.iter().all(|it| it.parse::<BundleVersion>().is_err())) {
            bail!("{}: no tag or release is a version that fits this source; check it against them", self.origin);
        }
        Ok(listed.map(|all| pattern::newer(all, current)))
    }

    /// What its `from:` names.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.source.paths(self.version.as_deref().unwrap_or_default())
    }
}
