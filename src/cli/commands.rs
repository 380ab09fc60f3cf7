//! The commands that do one thing to a cluster, report and exit.

use anyhow::{Result, bail};
use include_dir::Dir;

use super::{Exit, args, flags::Format, output, progress::Bar, run, views};
use crate::{
    bundle::Bundle,
    cluster::Target,
    install::{Error, Operation, Options},
    plan::{Action, Report, State, offline},
    text::first_few,
};

pub(super) struct Context {
    pub embedded: &'static Dir<'static>,
    pub target: Target,
    pub bar: Bar,
}

impl Context {
    /// Connects, and does `work` until it ends or a signal comes.
    fn operate<T>(&self, bundle: &Bundle, options: &Options, work: impl AsyncFnOnce(&Operation<'_>) -> T) -> Result<T> {
        let result = run::block_on(async {
            let operation = Operation::new(&self.target.load().await?.connect().await?, bundle, options, &self.bar);
            // As a container's first process, it would otherwise ignore SIGTERM.
            let mut signals = run::Signals::new()?;
            tokio::select! {
                result = work(&operation) => return Ok(result),
                () = signals.next() => {}
            }
            tokio::select! {
                () = operation.abandon() => {}
                () = signals.next() => {}
            }
            bail!("interrupted; nothing is lost, and running this again finishes the job")
        });
        self.bar.clear();
        result
    }
}

pub(super) fn apply(args: &args::Apply, context: &Context) -> Result<Exit> {
    let (bundle, options) = load(args, context)?;
    conclude(context.operate(&bundle, &options, async |it| it.apply().await)?, args.output.format)
}

pub(super) fn plan(args: &args::Plan, context: &Context) -> Result<Exit> {
    let (bundle, options) = load(&args.apply, context)?;
    let plan = if args.against.is_empty() {
        context.operate(&bundle, &options, async |it| it.plan().await)??
    } else {
        let old = args.against.iter().fold(Bundle::builder(), |builder, path| builder.path(path)).build()?;
        offline::against(&old, &bundle, &options.policy)
    };
    let report = plan.report();
    let diffs = if args.diff { super::diff::of(&plan)? } else { Vec::new() };
    match args.apply.output.format {
        Format::Text => output::print(&views::planned(&report, &diffs))?,
        Format::Json => output::print_json(&super::diff::attach(&report, &diffs)?)?,
    }
    if report.crds.iter().any(|crd| crd.error.is_some()) {
        return Err(Error::Unfinished(Box::new(report)).into());
    }
    Ok(if report.is_refused() { Exit::Refused } else { Exit::Done })
}

pub(super) fn status(args: &args::Status, context: &Context) -> Result<Exit> {
    let bundle = args.bundle.load(context.embedded)?;
    let report = context.operate(&bundle, &args.pace.options(), async |it| it.status(args.wait).await)??;
    output::print_report(&report, args.output.format, views::status)?;
    let members = report.crds.iter().filter(|crd| crd.action != Action::Orphan);
    let unusable: Vec<&str> =
        members.filter(|crd| crd.state != Some(State::Usable)).map(|crd| crd.name.as_str()).collect();
    if !unusable.is_empty() {
        bail!("not usable: {}; install with: crd-bootstrap apply", first_few(&unusable, unusable.len()));
    }
    Ok(Exit::Done)
}

pub(super) fn migrate(args: &args::Migrate, context: &Context) -> Result<Exit> {
    let (bundle, names) = (args.bundle.load(context.embedded)?, distinct(&args.crds));
    let mut options = args.policy.options(&args.pace, bundle.crd_names().chain(names.iter().copied()))?;
    options.policy.migrate = true;
    conclude(context.operate(&bundle, &options, async |it| it.migrate(&names).await)?, args.output.format)
}

pub(super) fn prune(args: &args::Prune, context: &Context) -> Result<Exit> {
    let (bundle, names) = (args.bundle.load(context.embedded)?, distinct(&args.crds));
    conclude(context.operate(&bundle, &args.pace.options(), async |it| it.prune(&names).await)?, args.output.format)
}

fn load(args: &args::Apply, context: &Context) -> Result<(Bundle, Options)> {
    let bundle = args.bundle.load(context.embedded)?;
    let options = args.policy.options(&args.pace, bundle.crd_names())?;
    let lease = Some(args.lease.lease(&bundle));
    Ok((bundle, Options { lease, ..options }))
}

fn distinct(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Prints the report, whenever there is one.
fn conclude(result: Result<Report, Error>, format: Format) -> Result<Exit> {
    let report = match &result {
        Ok(report) => Some(report),
        Err(Error::Refused(report) | Error::Unfinished(report)) => Some(&**report),
        Err(_) => None,
    };
    report.map(|report| output::print_report(report, format, views::done)).transpose()?;
    match result {
        Ok(_) => Ok(Exit::Done),
        Err(Error::Refused(_)) => Ok(Exit::Refused),
        Err(error) => Err(error.into()),
    }
}
