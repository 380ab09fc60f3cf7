//! The `doctor` command.

use anyhow::{Result, anyhow};
use clap::Args;

use super::{
    BadArguments, Exit, allow,
    commands::{advise, borrowed, install},
    context::Context,
    flags::{DetailFlags, OutputFlag, PaceFlags},
    views::Checkup,
};
use crate::{
    install::Error,
    model::{DEFAULT_MAX_CRD_BYTES, Policy},
    text::printable,
};

#[derive(Args)]
pub(super) struct Doctor {
    /// Examine only the CRDs whose whole names match [default: all]
    #[arg(value_name = "GLOB")]
    globs: Vec<String>,
    /// Exit 3 on warnings too, and if anything could not be checked
    #[arg(long)]
    strict: bool,
    /// Accept what a rule finds, in every CRD, in one, or in one field; repeatable
    #[arg(long, value_name = "RULE[=CRD[:PATH]]", value_parser = allow::parse_entries)]
    allow: Vec<allow::Entries>,
    /// Judge as this release of Kubernetes would, such as 1.36 [default: the server's]
    #[arg(long, value_name = "VERSION", value_parser = minor_version)]
    kubernetes_version: Option<u32>,
    /// Etcd's --max-request-bytes, if that has been raised
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_MAX_CRD_BYTES)]
    max_crd_bytes: usize,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    detail: DetailFlags,
    #[command(flatten)]
    pace: PaceFlags,
}

pub(super) fn doctor(args: &Doctor, context: &Context) -> Result<Exit> {
    if let Some(allowance) = args.allow.iter().flatten().find(|it| it.release.is_some()) {
        let why = format!("--allow {allowance}: doctor has no bundle, so drop the @ and its release");
        return Err(BadArguments(printable(&why)).into());
    }
    let mut options = args.pace.options(context);
    options.policy = Policy {
        allowances: args.allow.concat(),
        strict: args.strict,
        kubernetes_minor: args.kubernetes_version,
        max_crd_bytes: args.max_crd_bytes,
        names_all_objects: args.detail.all_objects,
        ..options.policy
    };
    let globs = borrowed(&args.globs);
    let diagnosis = install(context, options, async |it| it.doctor(&globs).await)?.map_err(|error| match error {
        Error::Forbidden { .. } => anyhow!("{error}\nIt also needs to list each CRD's objects"),
        _ => advise(&error, &context.options()),
    })?;
    let migrate_all = context.shell.ours("migrate --all");
    Checkup { diagnosis: &diagnosis, detail: args.detail, migrate_all }.print(args.output.format)?;
    Ok(if diagnosis.has_errors() { Exit::Refused } else { Exit::Done })
}

/// Takes what kubeadm and providers write too, such as v1.36.2-gke.100.
fn minor_version(text: &str) -> Result<u32, &'static str> {
    let rest = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
    rest.and_then(|it| it.split('.').next()?.parse().ok()).ok_or("expected a release such as 1.36 or v1.36.2")
}
