//! A change to a live CRD, and the rules that need no look at its objects.

use std::collections::BTreeMap;

use super::{
    FIELD_MANAGER, Finding, Live, Policy, Rule, Stamps, Wording, conversion,
    migration::{self, Checkpoint, Milestone, rescue},
    objects::{Doubts, OldDefaults},
    probe,
    schema::{Side, compare},
    stamps::{DIGEST_ANNOTATION, stamp},
};
use crate::{
    bundle::{ApiVersion, BundleId, Definition, KEY_PREFIX, Manifest, Spec, Version},
    text::list,
};

const SELECTABLE_FIELDS: &str = "selectableFields";

#[derive(Clone, Debug)]
pub(crate) struct Update {
    /// The stamped definition that should stand in the end.
    pub target: Definition,
    /// The target with the outgoing versions still defined. Schemas are compared with this during a migration.
    pub with_outgoing: Spec,
    /// The manifest's spec as it was written.
    pub stated: Spec,
    /// The manifest's digest. Empty for `migrate`, which has no manifest.
    pub release: String,
    pub resume: Resume,
    /// Whether objects are migrated and `storedVersions` trimmed on the way.
    pub migrates: bool,
    /// Whether the definition stays as it is, so that only objects are written.
    pub is_in_place: bool,
    /// Whether this release has been installed here before.
    pub is_repair: bool,
    /// Whether it puts back fields of the installed release that another manager's schemas prune. Every write to an
    /// object destroys values until then.
    pub restores: bool,
    /// Whether `target` leaves part of the work to a second plan.
    pub is_partial: bool,
    /// Others who have replaced the schemas under our stamps, unless this update puts the stamped ones back. Etcd may
    /// hold values that their schemas hide.
    pub overwritten_by: Vec<String>,
    /// Whether it retires versions that `migrate` has defined again. The stamps stay as they are.
    pub is_rescue: bool,
    /// A version that holds objects and must be defined again before anything else can be done.
    pub stranded: Option<ApiVersion>,
    /// What the objects have shown, once they have been inspected.
    pub objects: Needs,
}

/// Whether the cluster holds an interim definition of this release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Resume {
    No,
    /// One that was widened after a rehearsal.
    Widened,
    /// One in format 1: the final schemas, with the outgoing versions unserved and nothing rehearsed.
    Format1,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub may_exist: bool,
    /// Whether a conversion webhook must be tried first.
    pub needs_probe: bool,
    /// Whether an object written after the check could be hurt.
    pub needs_watch: bool,
    /// Whether an object has a value that would be lost, and whether one could get such a value unopposed.
    pub has_losses: bool,
    pub accepts_losses: bool,
    /// Whether objects are compared before and after the write.
    pub needs_comparison: bool,
    pub doubts: Doubts,
    /// The defaults to store in objects first.
    pub pins: OldDefaults,
}

impl Update {
    pub(super) fn new(bundle: &BundleId, manifest: &Manifest, live: &Live, is_repair: bool, policy: &Policy) -> Self {
        let stamps = Stamps::of(&live.definition).unless_foreign(&bundle.name);
        let is_changed = stamps.digest != Some(&manifest.digest);
        let spec = conversion::resolve(manifest, live, is_changed);
        let unstamped = Definition { spec, ..manifest.definition.clone() };
        let mut update = Self {
            stated: manifest.spec().clone(),
            release: manifest.digest.clone(),
            is_repair,
            overwritten_by: if is_changed { live.overwriters() } else { Vec::new() },
            ..Self::to(stamp(unstamped, &bundle.name, bundle.version.as_ref(), &manifest.digest), live)
        };
        update.resume = update.find_resume(live);
        let has_old_versions = update.leaves_old_versions(live);
        update.restores = is_repair && prunes(live.spec(), &update.target.spec);
        if update.restores {
            // Retiring the other manager's versions can be refused or slow, and the fields must come back now.
            update.is_partial = update.outgoing(live).next().is_some() || policy.migrate && has_old_versions;
            let kept = live.spec().versions.iter().filter(|it| manifest.spec().version(&it.name).is_none());
            update.target.spec.versions.extend(kept.map(|version| Version { storage: false, ..version.clone() }));
            return update;
        }
        // Whoever began a migration had the right to, so it is finished whether or not this run asks.
        update.migrates = policy.migrate && has_old_versions || update.resume != Resume::No;
        update.is_in_place = update.migrates && live.has(&update.target) && migration::unchecked(live).is_empty();
        update
    }

    /// A plain write of `target`.
    pub fn to(target: Definition, live: &Live) -> Self {
        let mut with_outgoing = target.spec.clone();
        let outgoing = live.spec().versions.iter().filter(|version| target.spec.version(&version.name).is_none());
        with_outgoing.versions.extend(outgoing.map(|it| Version { served: false, storage: false, ..it.clone() }));
        // Only the webhook in place is known to understand the outgoing versions.
        if live.spec().has_webhook() {
            with_outgoing.fields.insert("conversion".into(), live.spec().field("conversion").clone());
        }
        Self {
            stated: target.spec.clone(),
            target,
            with_outgoing,
            release: String::new(),
            resume: Resume::No,
            migrates: false,
            is_in_place: false,
            is_repair: false,
            restores: false,
            is_partial: false,
            overwritten_by: Vec::new(),
            is_rescue: false,
            stranded: None,
            objects: Needs::default(),
        }
    }

    /// A migration under the definition that is there already.
    pub(super) fn in_place(live: &Live) -> Self {
        let overwritten_by = live.overwriters();
        Self { migrates: true, is_in_place: true, overwritten_by, ..Self::to(live.definition.clone(), live) }
    }

    /// A migration to `spec`, from a definition that a rescue has widened.
    pub(super) fn rescue(spec: Spec, live: &Live) -> Self {
        // An earlier run has ended between two of its writes.
        let is_half_defined = |it: &&Version| !it.served || !live.stored_versions.contains(&it.name);
        Self {
            stated: Spec { fields: <_>::default(), versions: Vec::new() },
            migrates: true,
            is_rescue: true,
            stranded: rescue::redefined(live).into_iter().find(is_half_defined).map(|it| it.name.clone()),
            ..Self::to(Definition { spec, ..probe::as_it_was(live) }, live)
        }
    }

    /// Whether it is the work of `migrate`, which has no manifest.
    pub fn keeps_release(&self) -> bool {
        self.migrates && self.release.is_empty()
    }

    fn find_resume(&self, live: &Live) -> Resume {
        let is_ours = |it: &Checkpoint| it.release == self.release && it.reached >= Milestone::Widened;
        let is_intact = || live.overwriters().is_empty() || live.has(&self.interim(live.spec().clone(), live));
        if live.has_metadata_of(&self.target) {
            Resume::No
        } else if live.last_checkpoint.as_ref().is_some_and(is_ours)
            && live.spec().storage() == self.target.spec.storage()
            && is_intact()
        {
            Resume::Widened
        } else if live.has(&self.interim(self.with_outgoing.clone(), live)) {
            Resume::Format1
        } else {
            Resume::No
        }
    }

    /// `spec`, stamped as a definition that stands between `live` and the target.
    pub fn interim(&self, spec: Spec, live: &Live) -> Definition {
        let ours = Stamps::of(&self.target);
        let bundle = ours.bundle.unwrap_or_default();
        let mut interim = Definition { spec, ..self.target.clone() };
        if self.is_rescue {
            return interim;
        }
        interim.annotations.remove(super::VERSION_ANNOTATION);
        // The digest differs from the final one even if the spec does not, so an interrupted run is never `unchanged`.
        let digest = interim.digest();
        // With the higher version stamped, an older leader leaves the CRD alone until a rollback is complete.
        let installed = Stamps::of(&live.definition).unless_foreign(bundle).release();
        stamp(interim, bundle, ours.release().max(installed).as_ref(), &digest)
    }

    /// The spec under which existing objects are next written.
    pub fn next_spec(&self) -> &Spec {
        if self.migrates { &self.with_outgoing } else { &self.target.spec }
    }

    /// Whether it moves storage behind a webhook with no migration, whose own round trip would show what that loses.
    pub fn needs_round_trip(&self, policy: &Policy) -> bool {
        let is_waived = self.restores || policy.allows(Rule::WebhookUnreachable, &self.target.name);
        !self.migrates && self.objects.needs_probe && !is_waived
    }

    /// Whether a probe can settle its doubts before the write. A storage move has a probe of its own for the webhook,
    /// and only the webhook in place is known to understand versions that go.
    pub fn needs_trial(&self, live: &Live) -> bool {
        let Doubts { versions, defaults, conversion } = &self.objects.doubts;
        let keeps_webhook = self.migrates && live.spec().has_webhook() && self.outgoing(live).next().is_some();
        let has_rules = !self.migrates && versions.iter().any(|version| live.spec().serves(version));
        let has_webhook = *conversion && !self.objects.needs_probe && !keeps_webhook;
        self.resume == Resume::No && (has_rules || has_webhook || !defaults.is_empty())
    }

    /// Whether it writes to objects.
    pub fn rewrites(&self) -> bool {
        self.migrates || !self.objects.pins.is_empty()
    }

    /// Whether the CRD is as the manifest has it, but for our stamps.
    pub fn only_stamps(&self, live: &Live) -> bool {
        let (ours, theirs) = (&self.target, &live.definition);
        let is_there = |(ours, theirs): (&BTreeMap<String, String>, &BTreeMap<String, String>)| {
            ours.iter().all(|(key, value)| key.starts_with(KEY_PREFIX) || theirs.get(key) == Some(value))
        };
        ours.spec == *live.actual_spec()
            && !self.migrates
            && [(&ours.labels, &theirs.labels), (&ours.annotations, &theirs.annotations)].into_iter().all(is_there)
    }

    /// Whether an earlier release has written this very definition, so that only the version's stamp changes.
    pub fn only_changes_release(&self, live: &Live) -> bool {
        let (ours, theirs) = (Stamps::of(&self.target), Stamps::of(&live.definition));
        (ours.bundle, ours.digest) == (theirs.bundle, theirs.digest) && self.only_stamps(live)
    }

    pub fn moves_storage(&self, live: &Live) -> bool {
        live.spec().storage() != self.target.spec.storage()
    }

    /// Whether it saves every object, and no earlier run has. Which ones a webhook hurts shows only later.
    pub fn saves_all(&self, live: &Live, policy: &Policy) -> bool {
        let checkpoint = Checkpoint::of(live, self);
        // The backup must also name what the round trip finds.
        let safe = if live.spec().has_webhook() { Milestone::Verified } else { Milestone::Widened };
        let is_saved = self.migrates && checkpoint.saved && checkpoint.reached >= safe;
        policy.backs_up && (self.rewrites() || self.objects.needs_probe) && !is_saved
    }

    /// Whether objects that are written up to the change must be saved as they come. What a migration's last step
    /// drops may show only then.
    pub fn needs_late_backup(&self, policy: &Policy) -> bool {
        policy.backs_up && (self.objects.accepts_losses || self.migrates) && !self.restores
    }

    /// The versions that the cluster defines and the target does not.
    pub fn outgoing<'a>(&'a self, live: &'a Live) -> impl Iterator<Item = &'a ApiVersion> {
        live.spec().versions.iter().map(|it| &it.name).filter(|name| self.target.spec.version(name).is_none())
    }

    /// Whether any object could be stored in, or name, a version that it should not.
    pub fn leaves_old_versions(&self, live: &Live) -> bool {
        let storage = self.target.spec.storage();
        self.outgoing(live).next().is_some() || live.possibly_stored().iter().any(|stored| Some(stored) != storage)
    }

    pub(super) fn version_findings(&self, live: &Live, wording: Wording) -> impl Iterator<Item = Finding> {
        let (old, new) = (live.spec(), &self.target.spec);
        let moved = old.storage().zip(new.storage()).filter(|(from, to)| from != to);
        let backwards = moved.filter(|(from, to)| from.is_later_than(to)).map(|(from, to)| {
            let message = format!(
                "the storage version would move back from {from} to {to}. Objects would be rewritten in the older \
                 form, losing what it cannot hold. Keep {from} as the storage version, or accept that with {}",
                wording.allow(Rule::StorageDowngrade, live.name())
            );
            Finding::new(Rule::StorageDowngrade, message)
        });
        let sudden = moved.filter(|(from, to)| old.version(to).is_none() && !from.is_later_than(to)).map(|(_, to)| {
            let message = format!(
                "{to} is added and made the storage version in one release. The release before cannot read objects \
                 stored in it, so a rollback needs {}.",
                wording.setting("migrate")
            );
            if wording.is_for_author {
                Finding::new(
                    Rule::NewVersionAsStorage,
                    message + " Serve a version for one release before storing in it.",
                )
            } else {
                Finding::new(Rule::NewVersionAsStorage, message).minor()
            }
        });
        let dropped = unserved(old, new).map(|versions| {
            let message = format!("{versions} would no longer be served. Move clients to a served version first.");
            Finding::new(Rule::ServedVersionRemoved, message)
        });
        [backwards, sudden, dropped].into_iter().flatten()
    }
}

/// Whether a write under `live` drops values that `installed` keeps.
fn prunes(live: &Spec, installed: &Spec) -> bool {
    let same_versions = installed.versions.iter().map(|version| (&version.name, &version.name));
    let storage = installed.storage().zip(live.storage()).filter(|_| !live.has_webhook());
    same_versions
        .chain(storage)
        .any(|(ours, theirs)| compare(Side(installed, ours), Side(live, theirs)).iter().any(|it| it.is_pruning()))
}

/// The versions that `old` serves and `new` does not, in words.
pub(super) fn unserved(old: &Spec, new: &Spec) -> Option<String> {
    Some(list(old.served().filter(|version| !new.serves(version)))).filter(|versions| !versions.is_empty())
}

impl Live {
    /// Whether applying `wanted` would change nothing. Other people's labels and annotations do not count.
    pub fn has(&self, wanted: &Definition) -> bool {
        self.has_metadata_of(wanted)
            && (self.definition.spec == wanted.spec
                || self.has_lost_selectable_fields && self.definition.spec == without_selectable_fields(&wanted.spec))
    }

    /// Whether we wrote the versions last, and they have none of the `selectableFields` that `manifest` gives them.
    pub fn lacks_selectable_fields_of(&self, manifest: &Manifest) -> bool {
        let has_some = |spec: &Spec| spec.versions.iter().any(|it| it.fields.contains_key(SELECTABLE_FIELDS));
        has_some(manifest.spec()) && !has_some(self.spec()) && self.ownership().is_ours(&["spec", "versions"])
    }

    pub(super) fn overwriters(&self) -> Vec<String> {
        let (ownership, versions) = (self.ownership(), ["spec", "versions"]);
        let is_overwritten =
            ownership.is_ours(&["metadata", "annotations", DIGEST_ANNOTATION]) && !ownership.is_ours(&versions);
        // A rescue only widens.
        let is_rival = |manager: &&str| *manager != FIELD_MANAGER || !rescue::is_unfinished(self);
        ownership.others(&versions).filter(|_| is_overwritten).filter(is_rival).map(str::to_owned).collect()
    }

    /// The definition without other people's labels and annotations, which applying `wanted` would leave as they are.
    pub fn as_compared_with(&self, wanted: &Definition) -> Definition {
        let (mut compared, ours) = (self.definition.clone(), probe::as_it_was(self));
        compared.labels.retain(|key, _| wanted.labels.contains_key(key) || ours.labels.contains_key(key));
        compared
            .annotations
            .retain(|key, _| wanted.annotations.contains_key(key) || ours.annotations.contains_key(key));
        compared
    }

    pub fn has_metadata_of(&self, wanted: &Definition) -> bool {
        let live = &self.definition;
        Stamps::of(live) == Stamps::of(wanted)
            && wanted.labels.iter().all(|(key, value)| live.labels.get(key) == Some(value))
            && wanted.annotations.iter().all(|(key, value)| live.annotations.get(key) == Some(value))
    }
}

fn without_selectable_fields(spec: &Spec) -> Spec {
    let mut spec = spec.clone();
    spec.versions.iter_mut().for_each(|version| drop(version.fields.remove(SELECTABLE_FIELDS)));
    spec
}
