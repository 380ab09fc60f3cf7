//! What `--from` names, and the flags that say how to get it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::{BadArguments, context::Context};
use crate::{
    model::{Bundle, HelmRelease},
    source::{
        BundleBuilder, Rendering,
        fetch::{FetchError, Indexes, Location, Settings, Unpinned, fetch},
    },
};

#[derive(Clone, Default, clap::Args)]
pub(super) struct SourceFlags {
    /// Refuse unless the one --from has this digest, which `bundle list` shows
    #[arg(long, value_name = "sha256:HEX", value_parser = parse_digest)]
    pub digest: Option<String>,
    /// Render a chart's CRDs with the values in this file; repeatable
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Render a chart's CRDs for this Helm release, and mark them as its own
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub helm_release: Option<HelmRelease>,
    /// Point conversion webhooks, and their CA injection annotations, at this namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = super::flags::namespace)]
    pub webhook_namespace: Option<String>,
    /// Also trust the certificates in this PEM file for downloads
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Allow downloads without TLS from hosts other than this one
    #[arg(long)]
    pub plain_http: bool,
    #[arg(skip)]
    pub unpinned: Unpinned,
    #[arg(skip)]
    pub indexes: Indexes,
}

impl SourceFlags {
    /// Adds `from` to `builder`, and builds the bundle. It blocks, so call it before a runtime starts.
    pub fn build(&self, mut builder: BundleBuilder, from: &[PathBuf], context: &Context) -> Result<Bundle> {
        if self.digest.is_some() && from.len() != 1 {
            return Err(BadArguments("--digest pins one source; give exactly one --from".into()).into());
        }
        builder = self.prepare(builder);
        let locations = from.iter().map(|path| self.locate(path)).collect::<Result<Vec<_>, _>>()?;
        for (path, location) in from.iter().zip(locations) {
            builder = match location {
                Some(location) => {
                    builder.download(self.fetching(context, |it| fetch(&location, self.digest.as_deref(), it))?)
                }
                None => builder.path(path).pin(self.digest.clone()),
            };
        }
        Ok(builder.build()?)
    }

    /// Tells `builder` how to render what it is given.
    pub fn prepare(&self, builder: BundleBuilder) -> BundleBuilder {
        let builder = builder.rendering(Rendering { release: self.helm_release.clone(), values: self.values.clone() });
        self.webhook_namespace.iter().fold(builder, BundleBuilder::webhook_namespace)
    }

    /// `None` for a local path. An error does not quote `from`, which may hold a password.
    fn locate(&self, from: &Path) -> Result<Option<Location>, BadArguments> {
        let text = from.to_string_lossy();
        if !is_remote(from) {
            return match text.contains("://") && !from.exists() {
                true => Err(BadArguments("--from: of URLs, only https:// and oci:// are read; pipe others in".into())),
                false => Ok(None),
            };
        }
        let location = Location::parse(&text).map_err(|cause| BadArguments(format!("--from: {cause}")))?;
        if location.digest().zip(self.digest.as_deref()).is_some_and(|(own, given)| own != given) {
            return Err(BadArguments(format!("{location} and --digest name two digests; keep one")));
        }
        Ok(Some(location))
    }

    /// Runs `fetch`, with a progress bar. It blocks.
    pub fn fetching<T>(
        &self,
        context: &Context,
        fetch: impl FnOnce(&Settings<'_>) -> Result<T, FetchError>,
    ) -> Result<T> {
        let settings = Settings {
            ca_file: self.ca_file.as_deref(),
            allows_plain_http: self.plain_http,
            cache: cache_folder(),
            unpinned: self.unpinned,
            indexes: self.indexes.clone(),
            meter: &|bytes, size| context.bar.downloaded(bytes, size),
        };
        let fetched = fetch(&settings);
        context.bar.clear();
        fetched.map_err(|error| match error {
            FetchError::BadInput(error) => error.into(),
            FetchError::Unfinished(message) => anyhow!(message),
        })
    }
}

/// A container's user often has a home that does not exist, or that is `/`.
fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = std::env::home_dir().filter(|home| home.is_dir() && home.parent().is_some());
    chosen.or(usual.map(|home| home.join(".cache"))).map(|cache| cache.join("crd-bootstrap/downloads"))
}

/// Whether `from` is a URL or names something in a registry.
pub(super) fn is_remote(from: &Path) -> bool {
    let scheme = from.to_str().and_then(|text| text.split_once("://")).map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| ["https", "http", "oci"].iter().any(|it| scheme.eq_ignore_ascii_case(it)))
}

/// Takes what `sha256sum` prints too, and returns `sha256:` and lower-case digits.
pub(super) fn parse_digest(text: &str) -> Result<String, String> {
    let hex = text.strip_prefix("sha256:").unwrap_or(text);
    let is_valid = hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_valid
        .then(|| format!("sha256:{}", hex.to_ascii_lowercase()))
        .ok_or_else(|| "expected sha256: and 64 hexadecimal digits".into())
}

/// One bundle may name it twice, since a CRD that is given twice counts once.
pub(super) fn check_one_stdin(manifests: &[PathBuf], bundles: &[&[PathBuf]]) -> Result<(), BadArguments> {
    let is_stdin = |path: &PathBuf| path.as_os_str() == "-";
    let readers = bundles.iter().filter(|paths| paths.iter().any(is_stdin)).count();
    match readers + manifests.iter().filter(|it| is_stdin(it)).count() {
        0 | 1 => Ok(()),
        _ => Err(BadArguments("standard input can be read only once; give a file or a folder to the others".into())),
    }
}
