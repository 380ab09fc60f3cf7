//! Plans that need no cluster: a bundle on its own, or against an earlier release.

use super::{
    Action, Finding, Inspection, Live, Plan, Policy, Rule, Severity, Step, Work, decide, names, stamps::stamp,
};
use crate::bundle::{Bundle, BundleId, Manifest};

/// What can be known of a first install.
pub(crate) fn lint(bundle: &Bundle, policy: &Policy) -> Plan {
    let steps = bundle.manifests().iter().map(|manifest| decide(bundle.id(), manifest, None, policy)).collect();
    finish(bundle, steps, policy)
}

/// An upgrade from `old`, supposing objects of every shape that it allows, in every version that it defines.
pub(crate) fn against(old: &Bundle, new: &Bundle, policy: &Policy) -> Plan {
    // One version alone orders nothing.
    let versions = old.id().version.clone().zip(new.id().version.clone()).unzip();
    let id = BundleId { version: versions.1, ..new.id().clone() };
    let installed = |manifest: &Manifest| {
        Live::imagined(stamp(manifest.definition.clone(), &id.name, versions.0.as_ref(), &manifest.digest))
    };
    let upgrade = |manifest: &Manifest| {
        let mut step = decide(&id, manifest, old.manifest(manifest.name()).map(installed), policy);
        if step.action() == Action::Newer {
            let message = "the release to compare with is the newer one, so apply would leave it alone and no schema was \
                           compared. Raise this bundle's version, or check a rollback with --allow downgrade.";
            step.raise([Finding { severity: Severity::Warning, ..Finding::new(Rule::Downgrade, message) }], policy);
        }
        if let Some((live, update)) = step.update() {
            let (findings, _) = Inspection::without_objects(live, update).finish();
            let immutable = immutable_fields(live, manifest);
            step.raise(findings.into_iter().chain(immutable), policy);
            step.reason = versions.0.as_ref().map(|version| format!("from {version}"));
        }
        step
    };
    let dropped = old.manifests().iter().filter(|manifest| new.manifest(manifest.name()).is_none());
    let orphans = dropped.map(|it| Step::new(it.name(), Some(installed(it)), Work::Nothing(Action::Orphan)));
    finish(new, new.manifests().iter().map(upgrade).chain(orphans).collect(), policy)
}

fn finish(bundle: &Bundle, mut steps: Vec<Step>, policy: &Policy) -> Plan {
    names::check(&mut steps, &[], policy);
    let mut plan = Plan { bundle: bundle.id().clone(), steps };
    plan.hold_all_if_refused();
    plan
}

/// With a cluster, the dry run finds these.
fn immutable_fields(live: &Live, manifest: &Manifest) -> Vec<Finding> {
    let (old, new) = (live.spec(), manifest.spec());
    let fields =
        [("scope", old.field("scope"), new.field("scope")), ("names.kind", &old.names()["kind"], &new.names()["kind"])];
    let rejection = |(field, old, new)| {
        let message =
            format!("spec.{field} would change from {old} to {new}, which no server allows. Ship a new CRD instead.");
        Finding::new(Rule::ServerRejected, message)
    };
    fields.into_iter().filter(|(_, old, new)| old != new).map(rejection).collect()
}
