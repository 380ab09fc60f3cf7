//! The commands that do one thing to a cluster, report and exit.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use super::{
    BadArguments, Exit, args,
    bundles::Bundles,
    connection::Connection,
    context::Context,
    diff,
    flags::{DetailFlags, Format, LeaseFlags},
    sources::{SourceFlags, check_one_stdin},
    views::{Occasion, View, print_all},
};
use crate::{
    install::{Error, Installer, Options},
    model::{Action, Bundle, State},
    render::{CrdReport, Report},
    run::{Mode, offline},
    source,
    text::first_few,
};

pub(super) fn apply(args: &args::Apply, context: &Context) -> Result<Exit> {
    let (connection, (bundles, shared)) = Connection::during(context, || load(args, context))?;
    let reports = upgrade(Mode::Apply, &bundles, &shared, &args.lease, connection)?;
    conclude_all(args, &bundles, reports, Occasion::Done, false, context)
}

pub(super) fn plan(args: &args::Plan, context: &Context) -> Result<Exit> {
    let (connection, (bundles, mut shared)) = match args.against.is_empty() {
        true => Connection::during(context, || load(&args.apply, context)).map(|(it, loaded)| (Some(it), loaded))?,
        false => (None, load(&args.apply, context)?),
    };
    shared.policy.is_read_only = args.read_only;
    let reports = match connection {
        Some(connection) => upgrade(Mode::Plan, &bundles, &shared, &args.apply.lease, connection)?,
        None => against(args, &bundles, shared, context)?,
    };
    conclude_all(&args.apply, &bundles, reports, Occasion::Planned, args.diff, context)
}

/// The bundles, and the options that the flags give all of them.
fn load(args: &args::Apply, context: &Context) -> Result<(Bundles, Options)> {
    check_one_stdin(&args.objects, &[&args.change.bundle.from])?;
    let bundles = args.change.bundle.load_all(context)?;
    let mut shared = args.change.options(bundles.all_crd_names(), context)?;
    shared.policy.names_all_objects = args.detail.all_objects;
    if !args.objects.is_empty() {
        let crds = bundles.iter().flat_map(Bundle::manifests);
        shared.policy.manifests = Some(source::objects::read(&args.objects, crds)?.into());
    }
    Ok((bundles, shared))
}

fn upgrade(
    mode: Mode,
    all: &Bundles,
    shared: &Options,
    lease: &LeaseFlags,
    connection: Connection<'_>,
) -> Result<Vec<Report>> {
    let members = all.with_options(shared, lease)?;
    let members: Vec<_> = members.iter().map(|(bundle, options)| (bundle, options)).collect();
    let result = connection.install(shared.clone(), async |it| it.upgrade(mode, &members).await)?;
    result.map_err(|error| advise(&error, shared))
}

/// With `--bundles`, each is compared with the earlier bundle of its name. If there is none, it is a first install.
fn against(args: &args::Plan, bundles: &Bundles, mut shared: Options, context: &Context) -> Result<Vec<Report>> {
    let earlier = earlier(&args.against, bundles, &args.apply.change.bundle.sources, context)?;
    shared.voice.is_for_author = true;
    let options: Vec<Options> = bundles.members.iter().map(|member| member.options(&shared)).collect();
    let mut comparisons = Vec::new();
    for (new, Options { policy, .. }) in bundles.iter().zip(&options) {
        let old = earlier.iter().find(|old| !bundles.is_listed() || old.id().name == new.id().name);
        comparisons.push(offline::Comparison { old, new, policy });
    }
    let outcomes = offline::against(&comparisons).into_iter().zip(&options);
    let reports = outcomes.map(|(outcome, own)| own.voice.report(outcome, &own.policy));
    let is_whole_file = bundles.is_listed() && args.apply.change.bundle.bundle_name.is_empty();
    let gone = earlier.iter().filter(|old| is_whole_file && bundles.iter().all(|new| new.id().name != old.id().name));
    Ok(reports.chain(gone.map(|old| taken_out(old, bundles))).collect())
}

/// The report on a bundle that only the earlier file has.
fn taken_out(old: &Bundle, bundles: &Bundles) -> Report {
    let orphan = |crd: &str| {
        let reason = match bundles.iter().find(|new| new.own_crd_names().any(|it| it == crd)) {
            Some(heir) => format!("its bundle is no longer in the file, and {} has it now", heir.id().name),
            None => "its bundle is no longer in the file; it stays in the cluster until `prune --all`".to_owned(),
        };
        CrdReport { reason: Some(reason), ..CrdReport::new(crd, Action::Orphan, false) }
    };
    Report::new(old.id().clone(), old.own_crd_names().map(orphan).collect())
}

/// What `--against` names.
pub(super) fn earlier(
    paths: &[PathBuf],
    bundles: &Bundles,
    sources: &SourceFlags,
    context: &Context,
) -> Result<Bundles> {
    let sources = SourceFlags { digest: None, ..sources.clone() };
    match paths {
        paths if !bundles.is_listed() => {
            Ok(Bundles::of(sources.build(Bundle::builder().sharing_rendering(), paths, context)?))
        }
        [path] => Bundles::load(path, &[], &sources, context),
        _ => bail!(BadArguments("with --bundles, give --against once, with the earlier file of bundles".into())),
    }
}

pub(super) fn status(args: &args::Status, context: &Context) -> Result<Exit> {
    let (connection, bundles) = Connection::during(context, || args.bundle.load_all(context))?;
    let all: Vec<&Bundle> = bundles.iter().collect();
    let look = async |it: Installer| {
        if args.wait { it.await_statuses(&all, args.current).await } else { it.statuses(&all).await }
    };
    let reports =
        connection.install(args.pace.options(context), look)?.map_err(|it| advise(&it, &context.options()))?;
    let views: Vec<_> = reports.iter().map(|report| View::new(report, Occasion::Status)).collect();
    print_all(&views, bundles.is_listed(), args.output.format)?;
    unless_ready(&reports.iter().flat_map(|report| &report.crds).collect::<Vec<_>>(), args.current, context)
}

/// The end of `status`: an error that names the worst fault, if there is any.
fn unless_ready(crds: &[&CrdReport], current: bool, context: &Context) -> Result<Exit> {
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

/// `names`, unless `--include` or `--exclude` leaves one of them out.
pub(super) fn chosen<'a>(names: &'a [String], bundle: &Bundle) -> Result<Vec<&'a str>, BadArguments> {
    match names.iter().find(|name| !bundle.selection().chooses(name)) {
        Some(name) => {
            Err(BadArguments(format!("{name} is named, and left out by --include or --exclude; drop one of the two")))
        }
        None => Ok(borrowed(names)),
    }
}

pub(super) fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// Connects, and does `work` until it ends or a signal stops it.
pub(super) fn install<T>(context: &Context, options: Options, work: impl AsyncFnOnce(Installer) -> T) -> Result<T> {
    Connection::new(context)?.install(options, work)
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
    exit_code(result.err(), context)
}

fn conclude_all(
    args: &args::Apply,
    bundles: &Bundles,
    reports: Vec<Report>,
    occasion: Occasion,
    with_diffs: bool,
    context: &Context,
) -> Result<Exit> {
    let view = |report| {
        let diffs = if with_diffs { diff::of(report)? } else { Vec::new() };
        Ok(View { detail: args.detail, diffs, ..View::new(report, occasion) })
    };
    print_all(&reports.iter().map(view).collect::<Result<Vec<_>>>()?, bundles.is_listed(), args.output.format)?;
    // A failure counts for more than a refusal.
    let errors = reports.into_iter().filter_map(|report| Error::unless_complete(report).err());
    exit_code(errors.min_by_key(|error| matches!(error, Error::Refused(_))), context)
}

fn exit_code(error: Option<Error>, context: &Context) -> Result<Exit> {
    match error {
        None => Ok(Exit::Done),
        Some(Error::Refused(_)) => Ok(Exit::Refused),
        Some(error) => Err(advise(&error, &context.options())),
    }
}

pub(super) fn advise(error: &Error, options: &Options) -> anyhow::Error {
    match error {
        // `doctor` and `backup` take globs as arguments, and not with --include.
        Error::Globs(error) => BadArguments(error.message.replacen("include glob", "glob", 1)).into(),
        _ => anyhow!(error.with_advice(options)),
    }
}
