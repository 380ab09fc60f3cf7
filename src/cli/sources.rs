//! What `--from` names, and the flags that say how to get it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{context::Context, exit::BadArguments};
use crate::bundle::{Bundle, BundleBuilder};

#[derive(Clone, Default, clap::Args)]
pub(super) struct SourceFlags {
    /// Refuse unless the one --from has this digest, which `bundle list` shows
    #[arg(long, value_name = "sha256:HEX", value_parser = parse_digest)]
    pub digest: Option<String>,
    /// Also trust the certificates in this PEM file for downloads
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Allow downloads without TLS from hosts other than this one
    #[arg(long)]
    pub plain_http: bool,
}

impl SourceFlags {
    /// Adds `from` to `builder`, and builds the bundle.
    pub fn build(&self, builder: BundleBuilder, from: &[PathBuf], _context: &Context) -> Result<Bundle> {
        if self.digest.is_some() && from.len() != 1 {
            return Err(BadArguments("--digest pins one source; give exactly one --from".into()).into());
        }
        if from.iter().any(|it| is_remote(it)) {
            return Err(
                BadArguments("URLs are not fetched; run: curl -fsSL URL | crd-bootstrap apply -f -".into()).into()
            );
        }
        let builder = builder.pin(self.digest.clone());
        Ok(from.iter().fold(builder, |builder, path| builder.path(path)).build()?)
    }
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
