//! Plans that need no cluster: a bundle on its own, or against an earlier release.

use super::{
    Batch, Check, CrdSummary, Fact, Mode, Outcome, Proposal, Reason, Run, Summary, summary::find_unused_allowances,
};
use crate::{
    change::{Change, Update},
    model::{Action, Bundle, Live, Manifest, Policy, Rule, stamp},
    rules::{Finding, Inspection, Registry, ReleaseOrder, lint, moves},
};

/// A bundle, and the release to compare it with. With none, it is a first install.
pub(crate) struct Comparison<'a> {
    pub old: Option<&'a Bundle>,
    pub new: &'a Bundle,
    pub policy: &'a Policy,
}

/// What can be known of a first install.
pub(crate) fn lint(bundle: &Bundle, policy: &Policy) -> Summary {
    let mut summary = plan(bundle, &[], policy, Inspection::without_objects);
    for (name, warning) in lint::warnings(bundle).collect::<Vec<_>>().into_iter().rev() {
        summary.crds.iter_mut().filter(|crd| crd.name == name).for_each(|crd| raise(crd, warning.clone(), policy));
    }
    summary.crds.iter_mut().for_each(|crd| crd.findings.sort_by_key(|finding| finding.severity));
    summary
}

/// Upgrades that suppose objects of every shape that the old release allows, in every version that it defines.
pub(crate) fn against(comparisons: &[Comparison<'_>]) -> Vec<Summary> {
    let summary =
        |it: &Comparison<'_>| it.old.map_or_else(|| lint(it.new, it.policy), |old| upgrade(old, it.new, it.policy));
    let mut summaries: Vec<Summary> = comparisons.iter().map(summary).collect();
    find_unused_allowances(&mut summaries, &comparisons.iter().map(|it| it.policy).collect::<Vec<_>>());
    if summaries.iter().any(Summary::is_refused) {
        let crds = summaries.iter_mut().flat_map(|summary| &mut summary.crds);
        crds.filter(|crd| matches!(crd.action, Action::Create | Action::Update))
            .for_each(|crd| crd.action = Action::Held);
    }
    summaries
}

fn upgrade(old: &Bundle, new: &Bundle, policy: &Policy) -> Summary {
    // One version alone orders nothing.
    let (from, to) = old.id().version.clone().zip(new.id().version.clone()).unzip();
    let installed = |manifest: &Manifest| {
        Live::imagined(stamp(manifest.definition.clone(), &new.id().name, from.as_ref(), &manifest.digest))
    };
    let cluster: Vec<Live> = old.manifests().iter().map(installed).collect();
    let mut summary = Summary {
        bundle: new.id().clone(),
        ..plan(&new.clone().with_version(to), &cluster, policy, Inspection::without_objects)
    };
    for crd in summary.crds.iter_mut().filter(|crd| old.manifest(&crd.name).is_some()) {
        match crd.action {
            Action::Newer => raise(crd, Finding::warning(Rule::Downgrade, ReleaseOrder::ComparedWithNewer), policy),
            Action::Orphan => crd.reason = None,
            _ if crd.detail.diff.is_some() => crd.reason = from.as_ref().map(|it| Reason::From(Some(it.to_string()))),
            _ => {}
        }
        if let Some((manifest, earlier)) = new.manifest(&crd.name).zip(old.manifest(&crd.name)) {
            let flaws = moves::findings(manifest, Some(earlier.spec()));
            flaws.into_iter().rev().for_each(|flaw| raise(crd, flaw, policy));
        }
        // With no objects read, nothing is known to hit none.
        crd.findings.iter_mut().for_each(|finding| finding.is_minor = false);
        // There is no cluster in which to probe.
        crd.findings.retain(|finding| finding.rule != Rule::WebhookUnreachable);
    }
    if let Some(version) = from.as_ref().filter(|_| from == new.id().version) {
        // A CRD that comes or goes changes the release too.
        let is_in_both = |name: &str| old.manifest(name).and(new.manifest(name)).is_some();
        for crd in summary.crds.iter_mut().filter(|crd| !is_in_both(&crd.name)) {
            raise(crd, Finding::new(Rule::ContentChanged, ReleaseOrder::ContentChanged(version.to_string())), policy);
        }
    }
    summary
}

fn raise(crd: &mut CrdSummary, finding: Finding, policy: &Policy) {
    let finding = policy.judge(finding, &crd.name);
    if finding.is_error() {
        crd.action = Action::Refused;
    }
    if !crd.findings.contains(&finding) {
        crd.findings.insert(0, finding);
    }
}

/// Answers the run from `cluster`, with every check passed that only a server could make.
pub(crate) fn plan(
    bundle: &Bundle,
    cluster: &[Live],
    policy: &Policy,
    inspect: impl Fn(&Live, &Update, &Policy) -> Inspection,
) -> Summary {
    let mut run = Run::new(bundle, policy, Mode::Plan, &bundle.crd_names().collect::<Vec<_>>());
    while let Some(batch) = run.next() {
        let facts = match &batch {
            Batch::Read { crds, .. } => {
                let read = |crd: &&str| {
                    // Nothing is known of a CRD that someone else installs, so it is taken to be as the bundle needs.
                    let external = bundle.manifest(crd).filter(|_| bundle.selection().only_verifies(crd));
                    let installed = || cluster.iter().find(|it| it.name() == *crd).cloned();
                    Fact::new(crd, Outcome::Read)
                        .with(external.map(|it| Live::imagined(it.definition.clone())).or_else(installed))
                };
                let dropped = cluster.iter().filter(|live| bundle.has_dropped(live.name()));
                let orphans =
                    dropped.map(|it| Fact::new(it.name(), Outcome::Orphan { objects: None }).with(Some(it.clone())));
                crds.iter().map(read).chain(orphans).collect()
            }
            Batch::Check(check, proposals) => {
                let names = Registry::new(run.claimants());
                let outcome = |proposal: &Proposal<'_>| match check {
                    Check::Definition => check_definition(proposal, |live, update| inspect(live, update, policy)),
                    Check::Names => Outcome::found(names.conflicts(proposal.claimant())),
                    _ => Outcome::passed(),
                };
                proposals.iter().map(|proposal| Fact::new(proposal.crd, outcome(proposal))).collect()
            }
            Batch::Write(..) | Batch::Rollback(_) | Batch::End(..) => break,
        };
        run.record(batch.topic(), facts, None);
    }
    run.summary()
}

fn check_definition(proposal: &Proposal<'_>, inspect: impl Fn(&Live, &Update) -> Inspection) -> Outcome {
    let faults = proposal.change.target().map(|target| lint::findings(&target.spec)).unwrap_or_default();
    match (proposal.change, proposal.live) {
        (Change::Update(update), Some(live)) if faults.is_empty() => {
            Outcome::Inspected(inspect(live, update).verdict())
        }
        _ => Outcome::found(faults),
    }
}
