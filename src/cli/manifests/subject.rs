//! The bundle or bundles that `manifests` prints for.

use anyhow::Result;

use crate::{
    cli::{
        BadArguments,
        bundles::Bundles,
        context::Context,
        flags::{BundleFlags, LeaseFlags},
    },
    install::Options,
    model::Bundle,
    text::list,
};

pub(super) struct Subject {
    pub loaded: Bundles,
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
        let loaded = flags.load_all(context)?;
        let shared = shared(loaded.all_crd_names().collect())?;
        Ok(Self { bundles: loaded.with_options(&shared, lease)?, loaded, shared })
    }

    /// What the objects are named after.
    pub fn name(&self) -> &str {
        &self.loaded.name
    }

    /// "a 1.0.0 and b 2.0.0".
    pub fn releases(&self) -> String {
        list(self.bundles.iter().map(|(bundle, _)| bundle.id()))
    }
}
