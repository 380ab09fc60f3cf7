//! What `--from` names, and the flags that say how to get it.

use std::path::PathBuf;

use anyhow::Result;

use super::context::Context;
use crate::bundle::{Bundle, BundleBuilder};

#[derive(Clone, Default, clap::Args)]
pub(super) struct SourceFlags {}

impl SourceFlags {
    /// Adds `from` to `builder`, and builds the bundle.
    pub fn build(&self, builder: BundleBuilder, from: &[PathBuf], _context: &Context) -> Result<Bundle> {
        Ok(from.iter().fold(builder, |builder, path| builder.path(path)).build()?)
    }
}
