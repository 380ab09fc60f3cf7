//! Chooses the action for one CRD from its manifest and its live definition.

#[cfg(test)]
mod properties;

use std::cmp::Ordering;

use super::{Reason, decision::Decision};
use crate::{
    change::{Change, Deletion, Resume, Update, helm, migration::rescue},
    model::{Action, ApiVersion, Bundle, BundleId, Live, Manifest, Milestone, Policy, Rule, Stamps, stamp},
    rules::{
        Finding, Precedence, ReleaseOrder, VersionChange, clients, doctor::Ailment, external, foreign_owner, manifests,
        moves, newer_stamp, prune, size, versions, webhook,
    },
};

/// `was_installed` is for a CRD that is known to have had this release, though its stamps may have been wiped since.
pub(super) fn decide(
    bundle: &BundleId,
    manifest: &Manifest,
    live: Option<&Live>,
    was_installed: bool,
    policy: &Policy,
) -> Decision {
    let mut decision = match live {
        None => create(bundle, manifest),
        Some(live) if live.terminating => create(bundle, manifest).because(Reason::Terminating),
        Some(live) => change(bundle, manifest, live, was_installed, policy),
    };
    let too_large = decision.change().and_then(|change| size::check(change, live, policy));
    let expired_ca = decision.change().and_then(|_| webhook::expired_ca(manifest, live));
    decision.raise(too_large.into_iter().chain(expired_ca), manifest.name(), policy);
    if decision.change().is_some() && !decision.is_repair {
        let unmade = moves::behind_webhook(manifest, live.map(Live::spec));
        decision.raise(moves::findings(manifest, None).into_iter().chain(unmade), manifest.name(), policy);
    }
    decision
}

/// Judges the user's manifests under the definition that `decision` leaves.
pub(super) fn check_manifests(
    decision: &mut Decision,
    bundle: &Bundle,
    crd: &str,
    live: Option<&Live>,
    policy: &Policy,
) {
    let Some(files) = policy.manifests.as_ref().and_then(|it| it.0.get(crd)) else { return };
    let old = live.filter(|live| !live.terminating).map(Live::spec);
    if let Some(new) = decision.change().and_then(Change::target).map(|it| &it.spec).or(old) {
        let moves = bundle.manifest(crd).map_or(&[][..], |it| &it.moves);
        let (findings, count) = manifests::check(files, old, new, moves, policy);
        decision.raise(findings, crd, policy);
        decision.manifests = count;
    }
}

/// For `migrate`, which keeps the definition that the cluster has.
pub(super) fn decide_migration(bundle: &BundleId, live: &Live) -> Decision {
    if let Some(newer) = newer_stamp(bundle, live) {
        return Decision::nothing(Action::Newer).because(Reason::Newer(newer));
    }
    let redefined: Vec<ApiVersion> = rescue::redefined(live).into_iter().map(|version| version.name.clone()).collect();
    if redefined.is_empty() {
        return Decision::to(Change::Update(Box::new(Update::in_place(live)))).because(Reason::Migrating);
    }
    let (spec, is_as_before) = rescue::final_spec(live);
    let findings =
        (!is_as_before).then(|| Finding::new(Rule::Drifted, Ailment::EditedDuringRescue)).into_iter().collect();
    Decision { findings, ..Decision::to(Change::Update(Box::new(Update::rescue(spec, live)))) }
        .because(Reason::Rescuing(redefined))
}

pub(super) fn decide_deletion(bundle: &Bundle, name: &str, live: Option<&Live>, what: Deletion) -> Decision {
    let decision = match live {
        // An earlier run may have been killed after deleting it.
        None => Decision::nothing(Action::Unchanged).because(Reason::Absent),
        Some(_) => Decision::to(Change::Delete(what)),
    };
    Decision { findings: prune::objection(bundle, name, live, what).into_iter().collect(), ..decision }
}

/// For a CRD that someone else installs.
pub(super) fn decide_external(manifest: Option<&Manifest>, live: Option<&Live>, policy: &Policy) -> Decision {
    let mut decision = Decision::nothing(Action::External).because(Reason::OnlyVerified);
    manifest.inspect(|manifest| decision.raise(external::finding(manifest, live), manifest.name(), policy));
    decision
}

fn create(bundle: &BundleId, manifest: &Manifest) -> Decision {
    let target =
        stamp(helm::kept(manifest.definition.clone(), None), &bundle.name, bundle.version.as_ref(), &manifest.digest);
    Decision::to(Change::Create(Box::new(target)))
}

fn change(bundle: &BundleId, manifest: &Manifest, live: &Live, was_installed: bool, policy: &Policy) -> Decision {
    let name = manifest.name();
    let precedence = Precedence::new(bundle, &manifest.definition, live);
    let foreign = precedence.foreign_bundle();
    let newer = precedence.newer().filter(|_| foreign.is_none() || policy.allows(Rule::ForeignBundle, name));
    if let Some(newer) = &newer
        && !policy.allows(Rule::Downgrade, name)
    {
        let mut decision = Decision::nothing(Action::Newer).because(Reason::Newer(newer.clone()));
        decision.findings.extend(versions::unserved(manifest.spec(), live.spec(), VersionChange::UnservedAlready));
        decision.raise(precedence.miscounted(Ordering::Less), name, policy);
        return decision;
    }
    let stamps = Stamps::of(&live.definition).unless_foreign(&bundle.name);
    let is_same_release = precedence.is_same_release();
    let is_repair = is_same_release && stamps.digest == Some(&manifest.digest)
        || was_installed && Stamps::of(&live.definition).digest.is_none();
    if foreign.is_none() && live.checkpoint().is_some_and(|it| it.reached == Milestone::Removed || it.unverified) {
        return Decision { is_repair, ..Decision::to(Change::Confirm).because(Reason::Resuming) };
    }

    let update = Update::new(bundle, manifest, live, is_repair, policy);
    let is_in_place = live.has(&update.target);
    if is_in_place && !update.migrates() && live.probing.is_none() {
        let findings = foreign_owner::finding(manifest, live).into_iter().collect();
        return Decision { findings, is_repair: true, ..Decision::nothing(Action::Unchanged) };
    }

    let mut findings: Vec<Finding> = foreign.into_iter().chain(foreign_owner::finding(manifest, live)).collect();
    // The run that wrote the interim definition has passed these rules, and its outgoing versions would trip them.
    if update.resume() == Resume::No {
        findings.extend(precedence.downgrade().into_iter().chain(precedence.channel_change()));
        findings.extend(versions::findings(live.spec(), &update.target.spec));
        findings.extend(clients::findings(live.spec(), &update.target.spec));
        findings.extend(webhook::kept(manifest.spec(), &update.target.spec).filter(|_| !is_repair));
    }
    let reason = match (stamps.version, newer) {
        _ if update.resume() != Resume::No => Reason::Resuming,
        _ if is_in_place && update.migrates() => Reason::Migrating,
        _ if is_in_place => Reason::EndingProbe,
        (_, Some(newer)) => Reason::RollingBack(newer),
        _ if is_repair && live.is_being_rescued() => Reason::UnfinishedRescue,
        _ if is_repair => Reason::Drifted,
        (Some(version), _) if is_same_release => {
            findings.push(Finding::new(Rule::ContentChanged, ReleaseOrder::ContentChanged(version.to_owned())));
            Reason::OtherContent
        }
        (None, _) if stamps.digest.is_none() => Reason::Takeover,
        (version, _) => Reason::From(version.map(str::to_owned)),
    };
    let changed_by =
        if matches!(reason, Reason::Drifted | Reason::Takeover) { live.rivals(&update.target) } else { Vec::new() };
    let mut decision = Decision::to(Change::Update(Box::new(update))).because(reason);
    decision.raise(findings, name, policy);
    Decision { changed_by, is_repair, ..decision }
}
