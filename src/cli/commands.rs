//! The commands that do one thing to a cluster, report and exit.

use anyhow::{Result, anyhow, bail};

use super::{
    args, bundles,
    context::Context,
    diff,
    exit::{BadArguments, Exit},
    flags::{DetailFlags, Format},
    runtime,
    sources::SourceFlags,
    views::{Occasion, View},
};
use crate::{
    bundle::Bundle,
    install::{Error, Installer, Options},
    plan::{Action, CrdReport, Policy, Report, State, offline},
    text::first_few,
};

pub(super) fn apply(args: &args::Apply, context: &Context) -> Result<Exit> {
    if let Some(bundles) = args.bundle.load_all(context)? {
        return bundles::commands::apply(args, &bundles, context);
    }
    let (bundle, options) = load(args, context)?;
    conclude(
        install(context, options, async |it| it.apply(&bundle).await)?,
        Occasion::Done,
        args.output.format,
        args.detail,
        context,
    )
}

pub(super) fn plan(args: &args::Plan, context: &Context) -> Result<Exit> {
    if let Some(bundles) = args.apply.bundle.load_all(context)? {
        return bundles::commands::plan(args, &bundles, context);
    }
    let (bundle, options) = load(&args.apply, context)?;
    let report = if args.against.is_empty() {
        let plan = async |it: Installer| {
            if args.read_only { it.plan_read_only(&bundle).await } else { it.plan(&bundle).await }
        };
        let mut policy = context.policy();
        policy.wording.is_read_only = args.read_only;
        install(context, options, plan)?.map_err(advise(policy))?
    } else {
        let sources = SourceFlags { digest: None, ..args.apply.bundle.sources.clone() };
        let old = sources.build(Bundle::builder(), &args.against, context)?;
        offline::against(&old, &bundle, &options.policy)
    };
    let diffs = if args.diff { diff::of(&report)? } else { Vec::new() };
    let view = View { detail: args.apply.detail, diffs: &diffs, ..View::new(&report, Occasion::Planned) };
    view.print(args.apply.output.format)?;
    exit_code(Error::unless_complete(report), context)
}

pub(super) fn status(args: &args::Status, context: &Context) -> Result<Exit> {
    if let Some(bundles) = args.bundle.load_all(context)? {
        return bundles::commands::status(args, &bundles, context);
    }
    let bundle = args.bundle.load(context)?;
    let look = async |it: Installer| {
        if args.wait { it.await_status(&bundle, args.current).await } else { it.status(&bundle).await }
    };
    let report = install(context, args.pace.options(context), look)?.map_err(advise(context.policy()))?;
    View::new(&report, Occasion::Status).print(args.output.format)?;
    unless_ready(&report.crds.iter().collect::<Vec<_>>(), args.current, context)
}

/// The end of `status`: an error that names the worst fault, if there is any.
pub(super) fn unless_ready(crds: &[&CrdReport], current: bool, context: &Context) -> Result<Exit> {
    let install = &*format!("install with: {}", context.shell.with_source("apply"));
    let fault = |crd: &CrdReport| match crd.action {
        _ if crd.is_ready(current) => None,
        _ if crd.is_unmet() => Some(("not as this release needs", "ask its owner to upgrade it")),
        _ if crd.state == Some(State::Unserved) && crd.is_served_as_meant() => Some((
            "no version is served",
            "its release says so. Apply one that serves a version, or leave it out with --exclude",
        )),
        _ if !crd.is_ready(false) => Some(("not usable", install)),
        Action::Newer => Some(("overwritten since a newer release", "apply that release again")),
        _ => Some(("not at this release", install)),
    };
    let worst = crds.iter().copied().filter(|crd| fault(crd).is_some()).min_by_key(|crd| crd.is_ready(false));
    if let Some(worst @ (what, advice)) = worst.and_then(fault) {
        let alike = crds.iter().filter(|crd| fault(crd) == Some(worst));
        let names: Vec<&str> = alike.map(|crd| crd.name.as_str()).collect();
        bail!("{what}: {}; {advice}", first_few(&names, names.len()));
    }
    Ok(Exit::Done)
}

pub(super) fn prune(args: &args::Prune, context: &Context) -> Result<Exit> {
    let (bundle, names) = (args.bundle.load(context)?, borrowed(&args.crds));
    conclude(
        install(context, args.pace.options(context), async |it| it.prune(&bundle, &names).await)?,
        Occasion::Done,
        args.output.format,
        DetailFlags::default(),
        context,
    )
}

fn load(args: &args::Apply, context: &Context) -> Result<(Bundle, Options)> {
    let bundle = args.bundle.load(context)?;
    let options = shared_options(args, bundle.all_crd_names(), context)?;
    let lease = Some(args.lease.lease(&bundle));
    let policy = options.policy.for_bundle(&bundle);
    Ok((bundle, Options { lease, policy, ..options }))
}

/// Those that are the same for every bundle.
pub(super) fn shared_options<'a>(
    args: &args::Apply,
    crds: impl Iterator<Item = &'a str>,
    context: &Context,
) -> Result<Options> {
    let mut options = args.policy.options(&args.pace, crds, context)?;
    options.policy.names_all_objects = args.detail.all_objects;
    args.backup.apply_to(&mut options);
    Ok(options)
}

pub(super) fn chosen<'a>(names: &'a [String], bundle: &Bundle) -> Result<Vec<&'a str>, BadArguments> {
    match names.iter().find(|name| !bundle.selection().chooses(name)) {
        Some(name) => {
            Err(BadArguments(format!("{name} is named, and left out by --include or --exclude; drop one of the two")))
        }
        None => Ok(borrowed(names)),
    }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// Connects, and does `work` until it ends or a signal stops it.
pub(super) fn install<T>(context: &Context, options: Options, work: impl AsyncFnOnce(Installer) -> T) -> Result<T> {
    let if_aborted = "stopped at once by a second signal; run this again to finish";
    let result = runtime::block_on(runtime::for_command(), if_aborted, async |mut stop| {
        let cluster = tokio::select! {
            cluster = async { context.target.load()?.connect().await } => cluster?,
            _ = stop.wait_for(|is_set| *is_set) => bail!("interrupted before any request"),
        };
        Ok(work(Installer::with_options(cluster, options).progress(context.bar.clone()).stopping_on(stop)).await)
    });
    context.bar.clear();
    result
}

/// Prints the report, whenever there is one.
pub(super) fn conclude(
    result: Result<Report, Error>,
    occasion: Occasion,
    format: Format,
    detail: DetailFlags,
    context: &Context,
) -> Result<Exit> {
    let report = match &result {
        Ok(report) => Some(report),
        Err(Error::Refused(report) | Error::Unfinished(report)) => Some(&**report),
        Err(_) => None,
    };
    report.map(|report| View { detail, ..View::new(report, occasion) }.print(format)).transpose()?;
    exit_code(result, context)
}

pub(super) fn exit_code(result: Result<Report, Error>, context: &Context) -> Result<Exit> {
    match result {
        Ok(_) => Ok(Exit::Done),
        Err(Error::Refused(_)) => Ok(Exit::Refused),
        Err(error) => Err(advise(context.policy())(error)),
    }
}

pub(super) fn advise(policy: Policy) -> impl Fn(Error) -> anyhow::Error {
    move |error| anyhow!(error.with_advice(&policy))
}
