//! Plans that need no cluster: a bundle on its own, or against an earlier release.

use super::{
    Action, Change, Finding, Inspection, Live, Policy, Report, Rule, Severity,
    names::Registry,
    run::{Batch, Check, Fact, Mode, Outcome, Proposal, Run},
    stamps::stamp,
};
use crate::bundle::{Bundle, Manifest};

/// What can be known of a first install.
pub(crate) fn lint(bundle: &Bundle, policy: &Policy) -> Report {
    plan(bundle, Vec::new(), policy)
}

/// An upgrade from `old`, supposing objects of every shape that it allows, in every version that it defines.
pub(crate) fn against(old: &Bundle, new: &Bundle, policy: &Policy) -> Report {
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
                let warning = Finding { severity: Severity::Warning, ..Finding::new(Rule::Downgrade, message) };
                crd.findings.insert(0, policy.judge(warning, &crd.name));
                crd.action = if policy.strict { Action::Refused } else { Action::Newer };
            }
            Action::Orphan => crd.reason = None,
            _ if crd.detail.diff.is_some() => crd.reason = from.as_ref().map(|version| format!("from {version}")),
            _ => {}
        }
        // There is no cluster in which to probe.
        crd.findings.retain(|finding| finding.rule != Rule::WebhookUnreachable);
    }
    if report.is_refused() {
        let due = report.crds.iter_mut().filter(|crd| matches!(crd.action, Action::Create | Action::Update));
        due.for_each(|crd| crd.action = Action::Held);
    }
    report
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
                let dropped = cluster.iter().filter(|live| bundle.manifest(live.name()).is_none());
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
    let (Change::Update(update), Some(live)) = (proposal.change, proposal.live) else { return Outcome::passed() };
    let mut verdict = Inspection::without_objects(live, update, policy).verdict();
    // With a cluster, the dry run finds these.
    let (old, new) = (live.spec(), &update.target.spec);
    let fields =
        [("scope", old.field("scope"), new.field("scope")), ("names.kind", &old.names()["kind"], &new.names()["kind"])];
    for (field, old, new) in fields.into_iter().filter(|(_, old, new)| old != new) {
        let message =
            format!("spec.{field} would change from {old} to {new}, which no server allows. Ship a new CRD instead.");
        verdict.findings.push(Finding::new(Rule::ServerRejected, message));
    }
    Outcome::Inspected(verdict)
}
