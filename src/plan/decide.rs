//! Chooses the action for one CRD from its manifest and its live definition.

use super::{
    Action, Finding, Live, Policy, Rule, Stamps, Step, Update, Work, precedence::Precedence, stamps::stamp,
    update::unserved,
};
use crate::{
    bundle::{BundleId, Manifest},
    text::list,
};

pub(crate) fn decide(bundle: &BundleId, manifest: &Manifest, live: Option<Live>, policy: &Policy) -> Step {
    let mut step = match &live {
        None => create(bundle, manifest),
        Some(live) if live.terminating => create(bundle, manifest).because("once it has finished terminating"),
        Some(live) => change(bundle, manifest, live, policy),
    };
    step.live = live;
    step.check_size(policy);
    step
}

fn create(bundle: &BundleId, manifest: &Manifest) -> Step {
    let target = stamp(manifest.definition.clone(), &bundle.name, bundle.version.as_ref(), &manifest.digest);
    Step::new(manifest.name(), None, Work::Create(Box::new(target)))
}

fn change(bundle: &BundleId, manifest: &Manifest, live: &Live, policy: &Policy) -> Step {
    let name = manifest.name();
    let precedence = Precedence::new(bundle, &manifest.definition, live);
    let foreign = precedence.foreign_bundle();
    let newer = precedence.newer().filter(|_| foreign.is_none() || policy.allows(Rule::ForeignBundle, name));
    if let Some(reason) = &newer
        && !policy.allows(Rule::Downgrade, name)
    {
        return leave_newer(manifest, live).because(reason);
    }

    let mut update = Update::new(bundle, manifest, live);
    // Whoever began a migration had the right to, so it is finished whether or not this run asks.
    update.retires = (policy.migrate || update.resumed) && update.leaves_old_versions(live);
    let is_in_place = live.has(&update.target);
    if is_in_place && !update.retires && live.probing.is_none() {
        let findings = foreign_owner(live).into_iter().collect();
        return Step { findings, is_repair: true, ..Step::new(name, None, Work::Nothing(Action::Unchanged)) };
    }

    let stamps = Stamps::of(&live.definition).unless_foreign(&bundle.name);
    let is_same_release = precedence.is_same_release();
    let is_same_content = stamps.digest == Some(&manifest.digest);
    let mut findings: Vec<Finding> = foreign.into_iter().chain(foreign_owner(live)).collect();
    let mut changed_by = Vec::new();
    // The run that wrote the interim definition has passed these rules, and its outgoing versions would trip them.
    if !update.resumed {
        findings.extend(precedence.downgrade().into_iter().chain(precedence.channel_change()));
        findings.extend(update.version_findings(live));
    }
    let reason = match stamps.version {
        _ if update.resumed => "finishing an interrupted migration".to_owned(),
        _ if is_in_place && update.retires => "migrating objects".to_owned(),
        _ if is_in_place => "ending an interrupted webhook probe".to_owned(),
        _ if newer.is_some() => format!("rolling back: {}", newer.unwrap_or_default()),
        _ if is_same_release && is_same_content => {
            changed_by = live.rivals(&update.target);
            if changed_by.is_empty() {
                "drifted".to_owned()
            } else {
                format!("drifted: changed by {}", list(&changed_by))
            }
        }
        Some(version) if is_same_release => {
            findings.push(content_changed(version));
            "other content at the same version".to_owned()
        }
        Some(version) => format!("from {version}"),
        None if stamps.digest.is_some() => "from an unversioned bundle".to_owned(),
        None => {
            changed_by = live.rivals(&update.target);
            "taking it over".to_owned()
        }
    };
    let mut step = Step::new(name, None, Work::Update(Box::new(update))).because(reason);
    step.raise(findings, policy);
    Step { changed_by, is_repair: is_same_release && is_same_content, ..step }
}

fn leave_newer(manifest: &Manifest, live: &Live) -> Step {
    let warning = unserved(manifest.spec(), live.spec()).map(|versions| {
        let message = format!(
            "the newer CRD no longer serves {versions}, so clients built for this bundle may fail. Upgrade them."
        );
        Finding::new(Rule::ServedVersionRemoved, message)
    });
    Step { findings: warning.into_iter().collect(), ..Step::new(manifest.name(), None, Work::Nothing(Action::Newer)) }
}

fn content_changed(version: &str) -> Finding {
    let message = format!(
        "version {version} was installed with other content. The last apply, or the leader, wins. \
         Raise the bundle's version whenever a CRD changes."
    );
    Finding::new(Rule::ContentChanged, message)
}

fn foreign_owner(live: &Live) -> Option<Finding> {
    let (name, annotation) = (live.name(), |key: &str| live.definition.annotations.get(key).map(String::as_str));
    let message = match annotation("meta.helm.sh/release-name") {
        Some(release) if annotation("helm.sh/resource-policy") != Some("keep") => format!(
            "the Helm release {release} owns this CRD. Uninstalling it would delete the CRD and every object. \
             Run: kubectl annotate crd {name} helm.sh/resource-policy=keep, and mark it so in the chart."
        ),
        _ if !live.owners.is_empty() => format!(
            "{} owns this CRD. Deleting that would delete the CRD and every object. \
             Run: kubectl patch crd {name} --type merge -p '{{\"metadata\":{{\"ownerReferences\":null}}}}'",
            list(&live.owners)
        ),
        _ => return None,
    };
    Some(Finding::new(Rule::ForeignOwner, message))
}
