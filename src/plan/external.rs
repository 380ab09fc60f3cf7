//! Whether a CRD that someone else installs serves what the bundle needs.

use std::collections::BTreeSet;

use super::{
    Action, Decision, Finding, Live, Policy, Rule,
    schema::{Side, compare},
};
use crate::{
    bundle::{Manifest, Spec},
    text::list,
};

pub(super) fn decide(manifest: &Manifest, live: Option<&Live>, policy: &Policy) -> Decision {
    let lack = match live.filter(|live| !live.terminating) {
        Some(live) => Some(missing(manifest.spec(), live.spec()))
            .filter(|it| !it.is_empty())
            .map(|it| format!("lacks {}", list(it))),
        None => Some("does not exist".into()),
    };
    let finding = lack.map(|lack| {
        let message = format!(
            "the cluster's CRD {lack}. It is only verified, never written. Have its owner install a release that has \
             what is missing, or apply the rest with {}",
            policy.wording.allow(Rule::RequirementUnmet, manifest.name())
        );
        Finding::new(Rule::RequirementUnmet, message)
    });
    let mut decision = Decision::nothing(Action::External).because("only verified");
    decision.raise(finding, manifest.name(), policy);
    decision
}

fn missing(ours: &Spec, live: &Spec) -> BTreeSet<String> {
    let mut missing = BTreeSet::new();
    for (what, ours, theirs) in
        [("scope", ours.field("scope"), live.field("scope")), ("kind", &ours.names()["kind"], &live.names()["kind"])]
    {
        missing.extend((ours != theirs).then(|| format!("the {what} {ours}")));
    }
    for version in ours.versions.iter().filter(|version| version.served) {
        let name = &version.name;
        let Some(theirs) = live.version(name).filter(|it| it.served) else {
            missing.insert(format!("the version {name}"));
            continue;
        };
        // With no webhook, a value must also fit the version that stores it.
        let storage = live.storage().filter(|_| !live.has_webhook());
        for through in std::iter::once(name).chain(storage.filter(|_| ours.storage() == Some(name))) {
            let losses = compare(Side(ours, name), Side(live, through)).into_iter().filter(|it| it.is_loss());
            missing.extend(losses.map(|it| format!("{} in {through}", it.path)));
        }
        let subresources =
            ["status", "scale"].into_iter().filter(|it| version.has_subresource(it) && !theirs.has_subresource(it));
        missing.extend(subresources.map(|it| format!("the {it} subresource in {name}")));
    }
    missing
}
