//! How a chart's templates are rendered.

use std::path::PathBuf;

use crate::model::HelmRelease;

#[derive(Clone, Debug, Default)]
pub(crate) struct Rendering {
    pub release: Option<HelmRelease>,
    /// Files, as for helm's `--values`.
    pub values: Vec<PathBuf>,
}
