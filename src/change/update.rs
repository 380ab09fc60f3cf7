//! A change to a live CRD.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Doubts, Needs, conversion, helm,
    migration::{self, rescue},
};
use crate::{
    model::{
        ApiVersion, BundleId, Checkpoint, Definition, KEY_PREFIX, Live, Manifest, Milestone, Policy, Retirement, Rule,
        Spec, Stamps, VERSION_ANNOTATION, Version, helm::RESOURCE_POLICY, stamp,
    },
    schema::{Side, compare, moves::Carrier},
};

#[derive(Clone, Debug)]
pub(crate) struct Update {
    /// The stamped definition that should stand in the end.
    pub target: Definition,
    /// The target with the outgoing versions still defined. Schemas are compared with this during a migration.
    pub with_outgoing: Spec,
    /// The manifest's spec as it was written.
    pub stated: Spec,
    /// `None` for `migrate`, which has no manifest.
    pub manifest_digest: Option<String>,
    pub kind: UpdateKind,
    /// Whether this release has been installed here before.
    pub is_repair: bool,
    /// Others who have replaced the schemas under our stamps, unless this update puts the stamped ones back. Etcd may
    /// hold values that their schemas hide.
    pub overwritten_by: Vec<String>,
    pub objects: Needs,
    /// The release's moves. Only a migration makes them.
    pub carrier: Option<Arc<Carrier>>,
    /// Whether ownerReferences or Helm releases name its `retirement`, and are to be mended.
    pub mends_references: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum UpdateKind {
    /// Writes the target.
    Replace,
    /// Puts back fields of the installed release that another manager's schemas prune. Every write to an object
    /// destroys values until then, so with `is_partial` the slower work is left to a second plan.
    PutBackFields { is_partial: bool },
    /// Moves the objects and trims `storedVersions` on the way to the target.
    Migrate(Resume),
    /// As `Migrate`, under the definition that is there already.
    MigrateInPlace,
    /// Defines again a removed version that holds objects. The rescue is planned after that.
    Redefine(ApiVersion),
    /// Migrates away from the versions that were defined again. The stamps stay as they are.
    Rescue,
    /// Writes the target, once a rescue has moved the objects.
    EndRescue,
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

impl Update {
    pub fn new(bundle: &BundleId, manifest: &Manifest, live: &Live, is_repair: bool, policy: &Policy) -> Self {
        let stamps = Stamps::of(&live.definition).unless_foreign(&bundle.name);
        let is_changed = stamps.digest != Some(&manifest.digest);
        let spec = conversion::resolve(manifest, live, is_changed);
        let unstamped = helm::kept(Definition { spec, ..manifest.definition.clone() }, Some(live));
        let mut update = Self {
            stated: manifest.spec().clone(),
            manifest_digest: Some(manifest.digest.clone()),
            is_repair,
            overwritten_by: if is_changed { live.overwriters() } else { Vec::new() },
            ..Self::to(stamp(unstamped, &bundle.name, bundle.version.as_ref(), &manifest.digest), live)
        };
        if !is_repair {
            update.carrier = Carrier::new(&manifest.moves, Some(live.spec()), &update.target.spec).map(Arc::new);
        }
        let (resume, migrates) = (update.find_resume(live), policy.migrate && update.leaves_old_versions(live));
        update.kind = if is_repair && prunes(live.spec(), &update.target.spec) {
            let is_partial = update.outgoing(live).next().is_some() || migrates;
            let kept = live.spec().versions.iter().filter(|it| manifest.spec().version(&it.name).is_none());
            update.target.spec.versions.extend(kept.map(|version| Version { storage: false, ..version.clone() }));
            UpdateKind::PutBackFields { is_partial }
        } else if migrates && live.has(&update.target) && migration::unchecked(live).is_empty() {
            UpdateKind::MigrateInPlace
        } else if migrates || resume != Resume::No {
            // Whoever began a migration had the right to, so it is finished whether or not this run asks.
            UpdateKind::Migrate(resume)
        } else {
            UpdateKind::Replace
        };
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
            manifest_digest: None,
            kind: UpdateKind::Replace,
            is_repair: false,
            overwritten_by: Vec::new(),
            objects: Needs::default(),
            carrier: None,
            mends_references: false,
        }
    }

    pub fn in_place(live: &Live) -> Self {
        let (kind, overwritten_by) = (UpdateKind::MigrateInPlace, live.overwriters());
        Self { kind, overwritten_by, ..Self::to(live.definition.clone(), live) }
    }

    /// A migration to `spec`, from a definition that a rescue has widened.
    pub fn rescue(spec: Spec, live: &Live) -> Self {
        // An earlier run has ended between two of its writes.
        let is_half_defined = |it: &&Version| !it.served || !live.stored_versions.contains(&it.name);
        let half_defined = rescue::redefined(live).into_iter().find(is_half_defined);
        Self {
            stated: Spec { fields: <_>::default(), versions: Vec::new() },
            kind: half_defined.map_or(UpdateKind::Rescue, |it| UpdateKind::Redefine(it.name.clone())),
            ..Self::to(Definition { spec, ..live.without_probe() }, live)
        }
    }

    /// The write of the target over `live`, which may be an interim definition by now.
    pub fn last_step(&self, live: &Live) -> Self {
        let kind = if self.is_rescue() { UpdateKind::EndRescue } else { UpdateKind::Replace };
        Self { stated: self.stated.clone(), kind, ..Self::to(self.target.clone(), live) }
    }

    /// What is left of this migration, as seen from its probe.
    pub fn after_probe(&self, probed: &Live) -> Self {
        Self { kind: UpdateKind::Migrate(Resume::No), ..Self::to(self.target.clone(), probed) }
    }

    pub fn migrates(&self) -> bool {
        use UpdateKind::{Migrate, MigrateInPlace, Redefine, Rescue};
        matches!(self.kind, Migrate(_) | MigrateInPlace | Redefine(_) | Rescue)
    }

    /// The moves that it makes.
    pub fn moves(&self) -> Option<&Arc<Carrier>> {
        self.carrier.as_ref().filter(|_| matches!(self.kind, UpdateKind::Migrate(_)))
    }

    pub fn is_in_place(&self) -> bool {
        self.kind == UpdateKind::MigrateInPlace
    }

    pub fn is_rescue(&self) -> bool {
        matches!(self.kind, UpdateKind::Redefine(_) | UpdateKind::Rescue | UpdateKind::EndRescue)
    }

    pub fn puts_back_fields(&self) -> bool {
        matches!(self.kind, UpdateKind::PutBackFields { .. })
    }

    pub fn resume(&self) -> Resume {
        if let UpdateKind::Migrate(resume) = self.kind { resume } else { Resume::No }
    }

    /// Whether it is the work of `migrate`.
    pub fn keeps_release(&self) -> bool {
        self.migrates() && self.manifest_digest.is_none()
    }

    fn find_resume(&self, live: &Live) -> Resume {
        let is_ours =
            |it: &Checkpoint| Some(&it.release) == self.manifest_digest.as_ref() && it.reached >= Milestone::Widened;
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
        if self.is_rescue() {
            return interim;
        }
        interim.annotations.remove(VERSION_ANNOTATION);
        // The digest differs from the final one even if the spec does not, so an interrupted run is never `unchanged`.
        let digest = interim.digest();
        // With the higher version stamped, an older leader leaves the CRD alone until a rollback is complete.
        let installed = Stamps::of(&live.definition).unless_foreign(bundle).release();
        stamp(interim, bundle, ours.release().max(installed).as_ref(), &digest)
    }

    /// The spec under which existing objects are next written.
    pub fn next_spec(&self) -> &Spec {
        if self.migrates() { &self.with_outgoing } else { &self.target.spec }
    }

    /// Whether it moves storage behind a webhook with no migration, whose own round trip would show what that loses.
    pub fn needs_round_trip(&self, policy: &Policy) -> bool {
        let is_waived = self.puts_back_fields() || policy.allows(Rule::WebhookUnreachable, &self.target.name);
        !self.migrates() && self.objects.needs_probe && !is_waived
    }

    /// Whether a probe can settle its doubts before the write. A storage move has a probe of its own for the webhook,
    /// and only the webhook in place is known to understand versions that go.
    pub fn needs_trial(&self, live: &Live) -> bool {
        let Doubts { versions, defaults, conversion } = &self.objects.doubts;
        let keeps_webhook = self.migrates() && live.spec().has_webhook() && self.outgoing(live).next().is_some();
        let has_rules = !self.migrates() && versions.iter().any(|version| live.spec().serves(version));
        let has_webhook = *conversion && !self.objects.needs_probe && !keeps_webhook;
        self.resume() == Resume::No && (has_rules || has_webhook || !defaults.is_empty())
    }

    /// Whether it declares a field under which etcd may hold old values, and no trial or rehearsal would meet those.
    pub fn could_show_hidden_values(&self, live: &Live) -> bool {
        let is_untried = self.objects.needs_comparison && !self.migrates() && !self.needs_trial(live);
        is_untried && prunes(live.spec(), &self.target.spec)
    }

    /// Whether it writes to objects.
    pub fn rewrites(&self) -> bool {
        self.migrates() || !self.objects.pins.is_empty()
    }

    /// Whether the CRD is as the manifest has it, but for our stamps and Helm's `keep`.
    pub fn only_stamps(&self, live: &Live) -> bool {
        let (ours, theirs) = (&self.target, &live.definition);
        let is_there = |(ours, theirs): (&BTreeMap<String, String>, &BTreeMap<String, String>)| {
            ours.iter().all(|(key, value)| {
                key.starts_with(KEY_PREFIX) || key == RESOURCE_POLICY || theirs.get(key) == Some(value)
            })
        };
        ours.spec == *live.actual_spec()
            && !self.migrates()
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
        let is_saved = self.migrates() && checkpoint.saved && checkpoint.reached >= safe;
        policy.backs_up && (self.rewrites() || self.objects.needs_probe) && !is_saved
    }

    /// Whether objects that are written up to the change must be saved as they come. What a migration's last step
    /// drops may show only then.
    pub fn needs_late_backup(&self, policy: &Policy) -> bool {
        policy.backs_up && (self.objects.accepts_losses || self.migrates()) && !self.puts_back_fields()
    }

    /// The versions that the cluster defines and the target does not.
    pub fn outgoing<'a>(&'a self, live: &'a Live) -> impl Iterator<Item = &'a ApiVersion> {
        live.spec().versions.iter().map(|it| &it.name).filter(|name| self.target.spec.version(name).is_none())
    }

    /// The versions that it stops serving. For `migrate`, all that are not served.
    pub fn retirement(&self, live: &Live) -> Option<Retirement> {
        let (old, new) = (live.spec(), &self.target.spec);
        // An earlier run may have unserved them, and ended before it had mended everything.
        let unserved = self.outgoing(live).filter(|_| self.resume() != Resume::No);
        match &self.kind {
            UpdateKind::PutBackFields { .. } | UpdateKind::Redefine(_) => None,
            _ if self.keeps_release() => Retirement::past(new),
            _ => Retirement::of(old.served().chain(unserved), new).filter(|_| live.is_established),
        }
    }

    /// Whether any object could be stored in, or name, a version that it should not.
    pub fn leaves_old_versions(&self, live: &Live) -> bool {
        let storage = self.target.spec.storage();
        self.outgoing(live).next().is_some() || live.possibly_stored().iter().any(|stored| Some(stored) != storage)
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
