//! Plans that need no cluster: a bundle on its own, or against an earlier release.

use super::{
    Action, Change, CrdReport, Finding, Inspection, Live, Policy, Report, Rule, Wording,
    decide::content_changed,
    lint,
    names::Registry,
    run::{Batch, Check, Fact, Mode, Outcome, Proposal, Run},
    stamps::stamp,
};
use crate::bundle::{Bundle, Manifest};

/// What can be known of a first install.
pub(crate) fn lint(bundle: &Bundle, policy: &Policy) -> Report {
    Report { unused_allowances: Vec::new(), ..plan(bundle, Vec::new(), policy) }
}

/// An upgrade from `old`, supposing objects of every shape that it allows, in every version that it defines.
pub(crate) fn against(old: &Bundle, new: &Bundle, policy: &Policy) -> Report {
    let policy = &Policy { wording: Wording { is_for_author: true, ..policy.wording }, ..policy.clone() };
    // One version alone orders nothing.
    let (from, to) = old.id().version.clone().zip(new.id().version.clone()).unzip();
    let installed = |manifest: &Manifest| {
        Live::imagined(stamp(manifest.definition.clone(), &new.id().name, from.as_ref(), &manifest.digest))
    };
    let mut report = plan(&new.clone().with_version(to), old.manifests().iter().map(installed).collect(), policy);
    report.bundle = new.id().clone();
    for crd in report.crds.iter_mut().filter(|crd| old.manifest(&crd.name).is_some()) {
        match crd.action {
            Action::Newer => {
                let message = "the release to compare with is the newer one, so apply would leave it alone and no schema \
                               was compared. Raise this bundle's version, or check a rollback with --allow downgrade.";
                warn(crd, Finding::warning(Rule::Downgrade, message), policy);
            }
            Action::Orphan => crd.reason = None,
            _ if crd.detail.diff.is_some() => crd.reason = from.as_ref().map(|version| format!("from {version}")),
            _ => {}
        }
        // With no objects read, nothing is known to hit none.
        crd.findings.iter_mut().for_each(|finding| finding.is_minor = false);
        // There is no cluster in which to probe.
        crd.findings.retain(|finding| finding.rule != Rule::WebhookUnreachable);
    }
    if let Some(version) = from.as_ref().filter(|_| from == new.id().version) {
        // A CRD that comes or goes changes the release too.
        let is_in_both = |name: &str| old.manifest(name).and(new.manifest(name)).is_some();
        for crd in report.crds.iter_mut().filter(|crd| !is_in_both(&crd.name)) {
            warn(crd, content_changed(&version.to_string(), policy.wording), policy);
        }
    }
    report.unused_allowances = policy.unused_allowances(&report.crds);
    if report.is_refused() {
        let due = report.crds.iter_mut().filter(|crd| matches!(crd.action, Action::Create | Action::Update));
        due.for_each(|crd| crd.action = Action::Held);
    }
    report
}

fn warn(crd: &mut CrdReport, warning: Finding, policy: &Policy) {
    let finding = policy.judge(warning, &crd.name);
    if finding.is_error() {
        crd.action = Action::Refused;
    }
    crd.findings.insert(0, finding);
}

/// Answers the run from `cluster`, with every check passed that only a server could make.
fn plan(bundle: &Bundle, cluster: Vec<Live>, policy: &Policy) -> Report {
    let mut run = Run::new(bundle, policy, Mode::Plan, &bundle.crd_names().collect::<Vec<_>>());
    while let Some(batch) = run.next() {
        let facts = match &batch {
            Batch::Read { crds, .. } => {
                let read = |crd: &&str| {
                    Fact::new(crd, Outcome::Read).with(cluster.iter().find(|it| it.name() == *crd).cloned())
                };
                let dropped = cluster.iter().filter(|live| bundle.has_dropped(live.name()));
                let orphans =
                    dropped.map(|it| Fact::new(it.name(), Outcome::Orphan { objects: None }).with(Some(it.clone())));
                crds.iter().map(read).chain(orphans).collect()
            }
            Batch::Check(check, proposals) => {
                let names = Registry::new(run.claimants());
                let outcome = |proposal: &Proposal<'_>| match check {
                    Check::Definition => inspect(proposal, policy),
                    Check::Names => Outcome::found(names.conflicts(proposal.claimant())),
                    _ => Outcome::passed(),
                };
                proposals.iter().map(|proposal| Fact::new(proposal.crd, outcome(proposal))).collect()
            }
            Batch::Write(..) | Batch::Undo(_) | Batch::End(..) => break,
        };
        run.record(batch.topic(), facts, None);
    }
    run.report()
}

fn inspect(proposal: &Proposal<'_>, policy: &Policy) -> Outcome {
    let faults = proposal.change.target().map(|target| lint::findings(&target.spec)).unwrap_or_default();
    match (proposal.change, proposal.live) {
        (Change::Update(update), Some(live)) if faults.is_empty() => {
            Outcome::Inspected(Inspection::without_objects(live, update, policy).verdict())
        }
        _ => Outcome::found(faults),
    }
}
