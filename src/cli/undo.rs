//! `backup` and `restore`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{
    commands::{chosen, conclude, install},
    context::Context,
    exit::{BadArguments, Exit},
    flags::{BundleFlags, DetailFlags, GlobFlags, OutputFlag, PaceFlags, crd_name, destination, namespace},
    views::Occasion,
};
use crate::{
    bundle::{Bundle, BundleId, Selection},
    install::{Error, RestoreOptions, Wanted},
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
    // Globs on the cluster's CRDs leave the bundle nothing to choose.
    let searches = args.all || args.crds.iter().any(|crd| crd_name(crd).is_err());
    let (bundles, file_name) = match args.bundle.load_all(context)? {
        Some(file) => (file.iter().cloned().collect(), Some(file.name)),
        None if searches => (vec![args.bundle.load_choosing(GlobFlags::default(), context)?], None),
        None => (vec![args.bundle.load(context)?], None),
    };
    let (first, GlobFlags { include, exclude }) = (&bundles[0], args.bundle.globs.clone());
    let named = if args.all { vec!["*"] } else { args.crds.iter().map(String::as_str).collect() };
    if file_name.is_none() {
        chosen(&args.crds, first)?;
    }
    let id = file_name
        .filter(|_| bundles.len() > 1)
        .map_or_else(|| first.id().clone(), |name| BundleId { name, version: None });
    let otherwise = bundles.iter().flat_map(Bundle::crd_names).collect();
    let wanted =
        Wanted { id, named: &named, otherwise, selection: Selection { include, exclude, verify_only: Vec::new() } };
    match install(context, args.pace.options(context), async |it| it.back_up(first, wanted, args.to.clone()).await)? {
        Err(Error::Globs(error)) => Err(BadArguments(error.message.replacen("include glob", "glob", 1)).into()),
        result => conclude(result, Occasion::BackedUp, args.output.format, DetailFlags::default(), context),
    }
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
