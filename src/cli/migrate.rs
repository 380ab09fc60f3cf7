//! The `migrate` command.

use anyhow::Result;
use clap::Args;

use super::{
    Exit,
    commands::{chosen, conclude, install},
    context::Context,
    flags::{ChangeFlags, DetailFlags, OutputFlag, crd_name},
    views::Occasion,
};
use crate::{
    install::{Error, Installer},
    run::Mode,
};

#[derive(Args)]
pub(super) struct Migrate {
    /// The CRDs to migrate [default: all in the bundle]
    #[arg(value_name = "CRD", value_parser = crd_name)]
    crds: Vec<String>,
    /// Take every CRD in the cluster that needs it. One that is refused holds back no other
    #[arg(long, conflicts_with_all = ["crds", "include", "exclude", "verify_only"])]
    all: bool,
    /// Show the work, rehearse what needs no write, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detail: DetailFlags,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    pub change: ChangeFlags,
}

pub(super) fn migrate(args: &Migrate, context: &Context) -> Result<Exit> {
    let bundle = args.change.bundle.load(context)?;
    let mut names = chosen(&args.crds, &bundle)?;
    // With --all, --allow may name any CRD in the cluster.
    let strangers = args.change.policy.allowed_crds().filter(|_| args.all);
    let known = bundle.all_crd_names().chain(names.iter().copied()).chain(strangers);
    let mut options = args.change.options(known, context)?;
    options.policy = options.policy.for_bundle(&bundle);
    options.policy.names_all_objects = args.detail.all_objects;
    if names.is_empty() {
        names.extend(bundle.crd_names());
    }
    let mode = match (args.dry_run, args.all) {
        (true, _) => Mode::PlanMigration,
        (false, true) => Mode::MigrateEach,
        (false, false) => Mode::Migrate,
    };
    let migrate = async |it: Installer| match args.all {
        true => it.migrate_all(mode, &bundle).await,
        false => it.migrate_in(mode, &bundle, &names).await,
    };
    let result = install(context, options, migrate)?.and_then(Error::unless_complete);
    conclude(result, Occasion::Migrated { is_dry_run: args.dry_run }, args.output.format, args.detail, context)
}
