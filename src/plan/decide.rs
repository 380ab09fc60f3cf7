//! Chooses the action for one CRD from its manifest and its live definition.

use std::cmp::Ordering;

use super::{
    Action, Change, CrdReport, Decision, Finding, Live, Policy, Resume, Rule, Stamps, Update, Wording, clients,
    conversion, foreign_owner,
    migration::{Milestone, rescue},
    precedence::{Precedence, newer_stamp},
    size,
    stamps::stamp,
    update::unserved,
};
use crate::{
    bundle::{BundleId, Manifest},
    text::list,
};

const RESUMING: &str = "finishing an interrupted migration";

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
        Some(live) if live.terminating => create(bundle, manifest).because("once it has finished terminating"),
        Some(live) => change(bundle, manifest, live, was_installed, policy),
    };
    let too_large = decision.change().and_then(|change| size::check(change, live, policy));
    let expired_ca = decision.change().and_then(|_| conversion::expired_ca(manifest, live));
    decision.raise(too_large.into_iter().chain(expired_ca), manifest.name(), policy);
    decision
}

/// For `migrate`, which keeps the definition that the cluster has.
pub(super) fn decide_migration(bundle: &BundleId, live: &Live) -> Decision {
    if let Some(reason) = newer_stamp(bundle, live) {
        return Decision::nothing(Action::Newer).because(reason);
    }
    let redefined = list(rescue::redefined(live).into_iter().map(|version| &version.name));
    if redefined.is_empty() {
        return Decision::to(Change::Update(Box::new(Update::in_place(live)))).because("migrating objects");
    }
    let (spec, is_restored) = rescue::final_spec(live);
    let edited = "the schemas were edited during the rescue, so they stay as they are, and prune nothing. \
                  Apply the CRD's manifest again afterwards.";
    let findings = (!is_restored).then(|| Finding::new(Rule::Drifted, edited)).into_iter().collect();
    Decision { findings, ..Decision::to(Change::Update(Box::new(Update::rescue(spec, live)))) }
        .because(rescuing(&redefined))
}

pub(super) fn rescuing(versions: &impl std::fmt::Display) -> String {
    format!("rescuing objects from {versions}")
}

fn create(bundle: &BundleId, manifest: &Manifest) -> Decision {
    let target = stamp(manifest.definition.clone(), &bundle.name, bundle.version.as_ref(), &manifest.digest);
    Decision::to(Change::Create(Box::new(target)))
}

fn change(bundle: &BundleId, manifest: &Manifest, live: &Live, was_installed: bool, policy: &Policy) -> Decision {
    let name = manifest.name();
    let precedence = Precedence::new(bundle, &manifest.definition, live, policy.wording);
    let foreign = precedence.foreign_bundle();
    let newer = precedence.newer().filter(|_| foreign.is_none() || policy.allows(Rule::ForeignBundle, name));
    if let Some(reason) = &newer
        && !policy.allows(Rule::Downgrade, name)
    {
        let mut decision = leave_newer(manifest, live).because(reason);
        decision.raise(precedence.miscounted(Ordering::Less), name, policy);
        return decision;
    }
    let stamps = Stamps::of(&live.definition).unless_foreign(&bundle.name);
    let is_same_release = precedence.is_same_release();
    let is_repair = is_same_release && stamps.digest == Some(&manifest.digest)
        || was_installed && Stamps::of(&live.definition).digest.is_none();
    if foreign.is_none() && live.checkpoint().is_some_and(|it| it.reached == Milestone::Removed || it.unverified) {
        return Decision { is_repair, ..Decision::to(Change::Confirm).because(RESUMING) };
    }

    let update = Update::new(bundle, manifest, live, is_repair, policy);
    let is_in_place = live.has(&update.target);
    if is_in_place && !update.migrates && live.probing.is_none() {
        let findings = foreign_owner::finding(live, &policy.shell).into_iter().collect();
        return Decision { findings, is_repair: true, ..Decision::nothing(Action::Unchanged) };
    }

    let mut findings: Vec<Finding> = foreign.into_iter().chain(foreign_owner::finding(live, &policy.shell)).collect();
    let mut changed_by = Vec::new();
    // The run that wrote the interim definition has passed these rules, and its outgoing versions would trip them.
    if update.resume == Resume::No {
        findings.extend(precedence.downgrade().into_iter().chain(precedence.channel_change()));
        findings.extend(update.version_findings(live, policy.wording));
        findings.extend(clients::findings(live.spec(), &update.target.spec));
        findings.extend(conversion::kept(manifest.spec(), &update.target.spec).filter(|_| !is_repair));
    }
    if let Some(refusals) = policy.lossy_conversions.get(name).filter(|_| update.moves_storage(live)) {
        findings.extend(refusals.iter().cloned());
    }
    let reason = match (stamps.version, newer) {
        _ if update.resume != Resume::No => RESUMING.to_owned(),
        _ if is_in_place && update.migrates => "migrating objects".to_owned(),
        _ if is_in_place => "ending an interrupted webhook probe".to_owned(),
        (_, Some(newer)) => format!("{}: {newer}", CrdReport::ROLLING_BACK),
        _ if is_repair && rescue::is_unfinished(live) => "a rescue of stranded objects is not finished".to_owned(),
        _ if is_repair => {
            changed_by = live.rivals(&update.target);
            drifted(&changed_by)
        }
        (Some(version), _) if is_same_release => {
            findings.push(content_changed(version, policy.wording));
            "other content at the same version".to_owned()
        }
        (Some(version), _) => format!("from {version}"),
        (None, _) if stamps.digest.is_some() => "from an unversioned bundle".to_owned(),
        (None, _) => {
            changed_by = live.rivals(&update.target);
            "taking it over".to_owned()
        }
    };
    let mut decision = Decision::to(Change::Update(Box::new(update))).because(reason);
    decision.raise(findings, name, policy);
    Decision { changed_by, is_repair, ..decision }
}

fn drifted(changed_by: &[String]) -> String {
    if changed_by.is_empty() { "drifted".to_owned() } else { format!("drifted: changed by {}", list(changed_by)) }
}

impl Decision {
    /// Once a write has adopted a rival's fields, the CRD no longer shows whose they were. The plan before it does.
    pub(super) fn keep_rivals_of(&mut self, earlier: &Self) {
        if self.update().is_some() && self.changed_by.is_empty() {
            self.changed_by.clone_from(&earlier.changed_by);
            if self.reason == Some(drifted(&[])) {
                self.reason = Some(drifted(&self.changed_by));
            }
        }
    }
}

fn leave_newer(manifest: &Manifest, live: &Live) -> Decision {
    let warning = unserved(manifest.spec(), live.spec()).map(|versions| {
        let message = format!(
            "the newer CRD no longer serves {versions}, so clients built for this bundle may fail. Upgrade them."
        );
        Finding::new(Rule::ServedVersionRemoved, message)
    });
    Decision { findings: warning.into_iter().collect(), ..Decision::nothing(Action::Newer) }
}

pub(super) fn content_changed(version: &str, wording: Wording) -> Finding {
    let message = if wording.is_for_author {
        format!("version {version} was released with other content. Raise the bundle's version whenever a CRD changes.")
    } else {
        format!("version {version} was installed with other content. The last apply, or the leader, wins.")
    };
    Finding::new(Rule::ContentChanged, message)
}
