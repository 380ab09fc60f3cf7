//! A change to a live CRD, and the rules that need no look at its objects.

use super::{
    Finding, Live, Rule, Stamps, conversion,
    stamps::{DIGEST_ANNOTATION, stamp},
};
use crate::{
    bundle::{ApiVersion, BundleId, Definition, Manifest, Spec, Version},
    text::list,
};

#[derive(Clone, Debug)]
pub(crate) struct Update {
    /// The stamped definition that should stand in the end.
    pub target: Definition,
    /// The target with the outgoing versions still defined: what stands while objects are migrated.
    pub interim: Definition,
    /// The manifest's spec as it was written.
    pub stated: Spec,
    /// Whether the cluster already holds the interim definition, so that the checks before it have been passed.
    pub resumed: bool,
    /// Whether objects are migrated and `storedVersions` trimmed on the way.
    pub retires: bool,
    /// Whether a conversion webhook must be tried first.
    pub needs_probe: bool,
    /// Others who have replaced the schemas under our stamps, unless this update puts the stamped ones back. Etcd may
    /// hold values that their schemas hide.
    pub overwritten_by: Vec<String>,
}

impl Update {
    pub(super) fn new(bundle: &BundleId, manifest: &Manifest, live: &Live) -> Self {
        let stamps = Stamps::of(&live.definition).unless_foreign(&bundle.name);
        let is_changed = stamps.digest != Some(&manifest.digest);
        let spec = conversion::resolve(manifest.spec(), live, is_changed);
        let unstamped = Definition { spec, ..manifest.definition.clone() };
        let interim = interim(bundle, &unstamped, live, &manifest.digest);
        Self {
            resumed: live.has(&interim),
            target: stamp(unstamped, &bundle.name, bundle.version.as_ref(), &manifest.digest),
            interim,
            stated: manifest.spec().clone(),
            retires: false,
            needs_probe: false,
            overwritten_by: if is_changed { live.overwriters() } else { Vec::new() },
        }
    }

    /// A migration under the definition that is there already.
    pub fn in_place(live: &Live) -> Self {
        let (target, stated) = (live.definition.clone(), live.spec().clone());
        Self {
            interim: target.clone(),
            target,
            stated,
            resumed: false,
            retires: true,
            needs_probe: false,
            overwritten_by: live.overwriters(),
        }
    }

    /// The spec under which existing objects are next written.
    pub fn next_spec(&self) -> &Spec {
        if self.retires { &self.interim.spec } else { &self.target.spec }
    }

    /// The versions that the cluster defines and the target does not.
    pub fn outgoing<'a>(&'a self, live: &'a Live) -> impl Iterator<Item = &'a ApiVersion> {
        live.spec().versions.iter().map(|it| &it.name).filter(|name| self.target.spec.version(name).is_none())
    }

    /// Whether any object could be stored in, or name, a version that it should not.
    pub fn leaves_old_versions(&self, live: &Live) -> bool {
        let storage = self.target.spec.storage();
        self.outgoing(live).next().is_some() || live.stored_versions.iter().any(|stored| Some(stored) != storage)
    }

    pub(super) fn version_findings(&self, live: &Live) -> impl Iterator<Item = Finding> {
        let (old, new, name) = (live.spec(), &self.target.spec, live.name());
        let moved = old.storage().zip(new.storage()).filter(|(from, to)| from != to);
        let backwards = moved.filter(|(from, to)| from.is_later_than(to)).map(|(from, to)| {
            let message = format!(
                "the storage version would move back from {from} to {to}. Objects would be rewritten in the older \
                 form, losing what it cannot hold. Keep {from} as the storage version, or accept that with \
                 --allow storage-downgrade={name}"
            );
            Finding::new(Rule::StorageDowngrade, message)
        });
        let sudden = moved.filter(|(from, to)| old.version(to).is_none() && !from.is_later_than(to)).map(|(_, to)| {
            let message = format!(
                "{to} is added and made the storage version in one release. The release before cannot read objects \
                 stored in it, so a rollback needs --migrate. Serve a version for one release before storing in it."
            );
            Finding::new(Rule::NewVersionAsStorage, message)
        });
        let dropped = unserved(old, new).map(|versions| {
            let message = format!("{versions} would no longer be served. Move clients to a served version first.");
            Finding::new(Rule::ServedVersionRemoved, message)
        });
        [backwards, sudden, dropped].into_iter().flatten()
    }
}

fn interim(bundle: &BundleId, target: &Definition, live: &Live, manifest_digest: &str) -> Definition {
    let mut interim = target.clone();
    let outgoing = live.spec().versions.iter().filter(|version| target.spec.version(&version.name).is_none());
    interim.spec.versions.extend(outgoing.map(|version| Version { served: false, storage: false, ..version.clone() }));
    // Only the webhook in place is known to understand the outgoing versions.
    if live.spec().has_webhook() {
        interim.spec.fields.insert("conversion".into(), live.spec().field("conversion").clone());
    }
    // The digest differs from the final one even when no version is outgoing: an interrupted run is never `unchanged`.
    let digest = stamp(interim.clone(), &bundle.name, None, manifest_digest).digest();
    // With the higher version stamped, an older leader leaves the CRD alone until a rollback is complete.
    let installed = Stamps::of(&live.definition).unless_foreign(&bundle.name).release();
    stamp(interim, &bundle.name, bundle.version.clone().max(installed).as_ref(), &digest)
}

/// The versions that `old` serves and `new` does not, in words.
pub(super) fn unserved(old: &Spec, new: &Spec) -> Option<String> {
    Some(list(old.served().filter(|version| !new.serves(version)))).filter(|versions| !versions.is_empty())
}

impl Live {
    /// Whether applying `wanted` would change nothing. Other people's labels and annotations do not count.
    pub fn has(&self, wanted: &Definition) -> bool {
        self.has_metadata_of(wanted) && self.definition.spec == wanted.spec
    }

    fn overwriters(&self) -> Vec<String> {
        let (ownership, versions) = (self.ownership(), ["spec", "versions"]);
        let is_overwritten =
            ownership.is_ours(&["metadata", "annotations", DIGEST_ANNOTATION]) && !ownership.is_ours(&versions);
        ownership.others(&versions).filter(|_| is_overwritten).map(str::to_owned).collect()
    }

    /// The definition without other people's labels and annotations, which applying `wanted` would leave as they are.
    pub fn as_compared_with(&self, wanted: &Definition) -> Definition {
        let (mut compared, ours) = (self.definition.clone(), super::probe::as_it_was(self));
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
