//! `backup` and `restore`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{
    BadArguments, Exit,
    commands::{borrowed, chosen, conclude, install},
    context::Context,
    flags::{BundleFlags, DetailFlags, GlobFlags, OutputFlag, PaceFlags, crd_name, destination, namespace},
    views::Occasion,
};
use crate::{
    install::{Error, RestoreOptions, Wanted},
    model::{Bundle, BundleId, Selection},
};

#[derive(Args)]
pub(super) struct Backup {
    /// The CRDs to save, by name or glob [default: all in the bundle, or in --bundles]
    #[arg(value_name = "CRD", value_parser = name_or_glob)]
    crds: Vec<String>,
    /// Save every CRD in the cluster
    #[arg(long, conflicts_with = "crds")]
    all: bool,
    /// Where to make the backup: a folder, or secrets://NAMESPACE
    #[arg(long, value_name = "DESTINATION", value_parser = destination())]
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
    /// A backup, a folder of them, or secrets://NAMESPACE[/BACKUP]
    #[arg(value_name = "BACKUP")]
    from: PathBuf,
    /// Also bring back the objects that are gone, and their CRD if that is gone too
    #[arg(long)]
    recreate: bool,
    /// Show what would be restored, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The namespace for objects that were cluster-scoped, if their CRD no longer is
    #[arg(short, long, requires = "recreate", value_name = "NAMESPACE", value_parser = namespace)]
    namespace: Option<String>,
    /// Restore what can be, and exit 0 though some is left out
    #[arg(long)]
    partial: bool,
    /// Take a backup of another cluster, and find its objects here by name
    #[arg(long)]
    other_cluster: bool,
    /// Put a saved value also in place of a default that its owner may have chosen since
    #[arg(long)]
    replace_defaults: bool,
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
    // With --all or a glob, --include and --exclude filter the cluster's CRDs, so they need not match the bundle's.
    let searches = args.all || args.crds.iter().any(|crd| crd_name(crd).is_err());
    let globs = if searches { GlobFlags::default() } else { args.bundle.globs.clone() };
    let bundles = args.bundle.load_choosing(globs, context)?;
    let (first, GlobFlags { include, exclude }) = (&bundles.members[0].bundle, args.bundle.globs.clone());
    let named = if args.all { vec!["*"] } else { borrowed(&args.crds) };
    if !bundles.is_listed() {
        chosen(&args.crds, first)?;
    }
    let id = match bundles.members.len() {
        1 => first.id().clone(),
        _ => BundleId { name: bundles.name.clone(), version: None },
    };
    let otherwise = bundles.iter().flat_map(Bundle::crd_names).collect();
    let wanted =
        Wanted { id, named: &named, otherwise, selection: Selection { include, exclude, verify_only: Vec::new() } };
    let result =
        install(context, args.pace.options(context), async |it| it.back_up(first, wanted, args.to.clone()).await)?;
    conclude(result, Occasion::BackedUp, args.output.format, DetailFlags::default(), context)
}

fn name_or_glob(text: &str) -> Result<String, String> {
    if text.contains(['*', '?', '[']) { Ok(text.to_owned()) } else { crd_name(text) }
}

pub(super) fn restore(args: &Restore, context: &Context) -> Result<Exit> {
    let mut options = args.pace.options(context);
    options.policy.names_all_objects = args.detail.all_objects;
    let restore = RestoreOptions {
        recreate: args.recreate,
        dry_run: args.dry_run,
        partial: args.partial,
        other_cluster: args.other_cluster,
        replace_defaults: args.replace_defaults,
        namespace: args.namespace.clone(),
        include: args.globs.include.clone(),
        exclude: args.globs.exclude.clone(),
    };
    match install(context, options, async |it| it.restore(&args.from, &restore).await)? {
        Err(Error::Backup(error)) => Err(BadArguments(error.to_string()).into()),
        result => {
            conclude(result, Occasion::Restored { is_dry_run: args.dry_run }, args.output.format, args.detail, context)
        }
    }
}
