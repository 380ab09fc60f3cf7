//! `apply`, `plan` and `status` for several bundles.

use anyhow::Result;

use super::{Bundles, view};
use crate::{
    bundle::Bundle,
    cli::{
        args,
        commands::{advise, exit_code, install, shared_options, unless_ready},
        context::Context,
        diff::{self, Diff},
        exit::{BadArguments, Exit},
        views::{Occasion, View},
    },
    install::{Error, Installer},
    plan::{Action, Policy, Report, offline, run::Mode},
};

pub(in crate::cli) fn apply(args: &args::Apply, bundles: &Bundles, context: &Context) -> Result<Exit> {
    let shared = shared_options(args, bundles.all_crd_names(), context)?;
    let members = bundles.with_options(&shared, &args.lease)?;
    let reports = install(context, shared, async |it| it.together(Mode::Apply, &members).await)?
        .map_err(advise(context.policy()))?;
    conclude(args, bundles, reports, Occasion::Done, false, context)
}

pub(in crate::cli) fn plan(args: &args::Plan, bundles: &Bundles, context: &Context) -> Result<Exit> {
    let mut shared = shared_options(&args.apply, bundles.all_crd_names(), context)?;
    (shared.policy.is_read_only, shared.policy.wording.is_read_only) = (args.read_only, args.read_only);
    let reports = if args.against.is_empty() {
        let members = bundles.with_options(&shared, &args.apply.lease)?;
        let advise = advise(shared.policy.clone());
        install(context, shared, async |it| it.together(Mode::Plan, &members).await)?.map_err(advise)?
    } else {
        against(args, bundles, &shared.policy, context)?
    };
    conclude(&args.apply, bundles, reports, Occasion::Planned, args.diff, context)
}

pub(in crate::cli) fn status(args: &args::Status, bundles: &Bundles, context: &Context) -> Result<Exit> {
    let look = async |it: Installer| it.statuses(bundles.iter(), args.wait, args.current).await;
    let reports = install(context, args.pace.options(context), look)?.map_err(advise(context.policy()))?;
    view::print(&reports.iter().map(|it| View::new(it, Occasion::Status)).collect::<Vec<_>>(), args.output.format)?;
    unless_ready(&reports.iter().flat_map(|report| &report.crds).collect::<Vec<_>>(), args.current, context)
}

/// Compares each bundle with its namesake in an earlier file. One that has none is a first install.
fn against(args: &args::Plan, bundles: &Bundles, shared: &Policy, context: &Context) -> Result<Vec<Report>> {
    let [path] = &args.against[..] else {
        return Err(BadArguments("with --bundles, give --against once, with the earlier file of bundles".into()).into());
    };
    let earlier = Bundles::load(path, None, &args.apply.bundle.sources, context)?;
    let compare = |new: &Bundle, policy: &Policy| match earlier.iter().find(|old| old.id().name == new.id().name) {
        Some(old) => offline::against(old, new, policy),
        None => offline::lint(new, policy),
    };
    let mut reports: Vec<Report> = bundles.members.iter().map(|it| it.judge_offline(shared, compare)).collect();
    if reports.iter().any(Report::is_refused) {
        let crds = reports.iter_mut().flat_map(|report| &mut report.crds);
        crds.filter(|crd| matches!(crd.action, Action::Create | Action::Update))
            .for_each(|it| it.action = Action::Held);
    }
    Ok(reports)
}

fn conclude(
    args: &args::Apply,
    bundles: &Bundles,
    mut reports: Vec<Report>,
    occasion: Occasion,
    with_diffs: bool,
    context: &Context,
) -> Result<Exit> {
    sift_unused_allowances(&mut reports, bundles);
    let diffs_of = |report| if with_diffs { diff::of(report) } else { Ok(Vec::new()) };
    let diffs: Vec<Vec<Diff>> = reports.iter().map(diffs_of).collect::<Result<_>>()?;
    let views = reports.iter().zip(&diffs);
    let views = views.map(|(report, diffs)| View { detail: args.detail, diffs, ..View::new(report, occasion) });
    view::print(&views.collect::<Vec<_>>(), args.output.format)?;
    // As for one bundle, a failure counts for more than a refusal.
    let worst = reports.into_iter().filter_map(|report| Error::unless_complete(report).err());
    worst
        .min_by_key(|error| matches!(error, Error::Refused(_)))
        .map_or(Ok(Exit::Done), |error| exit_code(Err(error), context))
}

/// A flag's allowance is for every bundle, so it is unused only if none uses it. The last report then names it.
fn sift_unused_allowances(reports: &mut [Report], bundles: &Bundles) {
    let mut unused_by_all = reports.first().map(|it| it.unused_allowances.clone()).unwrap_or_default();
    for (report, member) in reports.iter_mut().zip(&bundles.members) {
        let origins = || member.entry.allowances.iter().filter_map(|it| it.origin.as_deref());
        let is_own = |unused: &String| origins().any(|origin| unused.starts_with(&format!("{origin}: ")));
        unused_by_all.retain(|unused| report.unused_allowances.contains(unused) && !is_own(unused));
        report.unused_allowances.retain(is_own);
    }
    if let Some(last) = reports.last_mut() {
        last.unused_allowances.extend(unused_by_all);
    }
}
