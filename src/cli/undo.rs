//! `backup` and `restore`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{
    commands::{chosen, conclude, install},
    context::Context,
    exit::{BadArguments, Exit},
    flags::{BundleFlags, DetailFlags, GlobFlags, OutputFlag, PaceFlags, crd_name, namespace},
    views::Occasion,
};
use crate::install::{Error, RestoreOptions};

#[derive(Args)]
pub(super) struct Backup {
    /// The CRDs to save [default: all in the bundle]
    #[arg(value_name = "CRD", value_parser = crd_name)]
    crds: Vec<String>,
    /// The folder in which to make the backup
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    pub bundle: BundleFlags,
}

#[derive(Args)]
pub(super) struct Restore {
    /// A backup, or a folder of them
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also bring back the objects that are gone, and their CRD if that is gone too
    #[arg(long)]
    recreate: bool,
    /// Show what would be restored, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The namespace for objects that were cluster-scoped, if their CRD no longer is
    #[arg(short, long, requires = "recreate", value_name = "NAMESPACE", value_parser = namespace)]
    namespace: Option<String>,
    /// Restore the rest where a CRD cannot hold some values, or the server rejects some objects
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    globs: GlobFlags,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    detail: DetailFlags,
    #[command(flatten)]
    pace: PaceFlags,
}

pub(super) fn backup(args: &Backup, context: &Context) -> Result<Exit> {
    let bundle = args.bundle.load(context)?;
    let names = chosen(&args.crds, &bundle)?;
    let result = install(context, args.pace.options(context), async |it| it.backup(&bundle, &names, &args.to).await)?;
    conclude(result, Occasion::BackedUp, args.output.format, DetailFlags::default(), context)
}

pub(super) fn restore(args: &Restore, context: &Context) -> Result<Exit> {
    let mut options = args.pace.options(context);
    options.policy.names_all_objects = args.detail.all_objects;
    let restore = RestoreOptions {
        recreate: args.recreate,
        dry_run: args.dry_run,
        partial: args.partial,
        namespace: args.namespace.clone(),
        include: args.globs.include.clone(),
        exclude: args.globs.exclude.clone(),
    };
    match install(context, options, async |it| it.restore(&args.folder, &restore).await)? {
        Err(Error::Backup(error)) => Err(BadArguments(error.to_string()).into()),
        result => {
            conclude(result, Occasion::Restored { is_dry_run: args.dry_run }, args.output.format, args.detail, context)
        }
    }
}
