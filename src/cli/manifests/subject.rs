//! The bundle or bundles that `manifests` prints for.

use anyhow::Result;

use crate::{
    bundle::Bundle,
    cli::{
        bundles::Bundles,
        context::Context,
        exit::BadArguments,
        flags::{BundleFlags, LeaseFlags},
    },
    install::Options,
    text::list,
};

pub(super) struct Subject {
    /// `None` without `--bundles`.
    pub file: Option<Bundles>,
    /// Never empty.
    pub bundles: Vec<(Bundle, Options)>,
    /// What the flags give every bundle.
    pub shared: Options,
}

impl Subject {
    /// `shared` is given the name of every CRD.
    pub fn load(
        flags: &BundleFlags,
        lease: &LeaseFlags,
        context: &Context,
        shared: impl FnOnce(Vec<&str>) -> Result<Options, BadArguments>,
    ) -> Result<Self> {
        if let Some(file) = flags.load_all(context)? {
            let shared = shared(file.all_crd_names().collect())?;
            return Ok(Self { bundles: file.with_options(&shared, lease)?, file: Some(file), shared });
        }
        let bundle = flags.load(context)?;
        let shared = shared(bundle.all_crd_names().collect())?;
        let options = Options { lease: Some(lease.lease(&bundle)), ..shared.clone() };
        Ok(Self { file: None, bundles: vec![(bundle, options)], shared })
    }

    /// What the objects are named after.
    pub fn name(&self) -> &str {
        self.file.as_ref().map_or(&self.bundles[0].0.id().name, |file| &file.name)
    }

    /// "a 1.0.0 and b 2.0.0".
    pub fn releases(&self) -> String {
        list(self.bundles.iter().map(|(bundle, _)| bundle.id()))
    }
}
