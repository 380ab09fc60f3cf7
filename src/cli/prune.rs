//! The `prune` command.

use anyhow::Result;
use clap::Args;

use super::{
    Exit, allow,
    commands::{borrowed, conclude, install},
    context::Context,
    flags::{BackupFlags, BundleFlags, DetailFlags, LeaseFlags, OutputFlag, PaceFlags, crd_name},
    views::Occasion,
};
use crate::model::{Bundle, Selection};

#[derive(Args)]
pub(super) struct Prune {
    /// The CRDs to delete
    #[arg(value_name = "CRD", required_unless_present = "all", value_parser = crd_name)]
    crds: Vec<String>,
    /// Delete every CRD with the bundle's label, and its guards and Lease. --bundle-name is enough to name it
    #[arg(long, conflicts_with = "crds")]
    all: bool,
    /// With --all: data-loss lets the objects go too, and dependents-deleted what they own; repeatable
    #[arg(long, value_name = "RULE[=CRD]", conflicts_with = "crds", value_parser = allow::parse_entries)]
    allow: Vec<allow::Entries>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    pub bundle: BundleFlags,
    #[command(flatten)]
    backup: BackupFlags,
    #[command(flatten)]
    lease: LeaseFlags,
}

pub(super) fn prune(args: &Prune, context: &Context) -> Result<Exit> {
    let (bundle, mut options) = (args.load(context)?, args.backup.onto(args.pace.options(context)));
    options.policy.allowances = args.allow.concat();
    (options.policy, options.lease) = (options.policy.for_bundle(&bundle), Some(args.lease.lease(&bundle)));
    let result = install(context, options, async |it| match args.all {
        true => it.prune_all(&bundle).await,
        false => it.prune(&bundle, &borrowed(&args.crds)).await,
    })?;
    conclude(result, Occasion::Done, args.output.format, DetailFlags::default(), context)
}

impl Prune {
    /// A bundle that is leaving may have no source any more, and the embedded CRDs are not its own.
    fn load(&self, context: &Context) -> Result<Bundle> {
        let BundleFlags { from, bundles, globs, verify_only, .. } = &self.bundle;
        match &self.bundle.bundle_name[..] {
            [name] if self.all && from.is_empty() && bundles.is_none() => {
                let (include, exclude) = (globs.include.clone(), globs.exclude.clone());
                let selection = Selection { include, exclude, verify_only: verify_only.clone() };
                Ok(Bundle::by_name(name, self.bundle.bundle_version.as_deref(), selection)?)
            }
            _ => self.bundle.load(context),
        }
    }
}
