//! A probe that puts an update's rules and conversion to the objects, while the way back is still on the CRD.

use super::has_other_rules;
use crate::{
    change::Update,
    model::{Definition, Live, ProbeRecord, Spec, Version, spare},
    schema::{Effect, Side, compare, widened, without_defaults_at},
};

/// The live versions, served and stored as now, with the target's rules and conversion. It prunes nothing that either
/// keeps. A default that is in doubt is left out: a client's write would store the new one for good, while it stores
/// nothing of a field that is absent.
pub(crate) fn definition(live: &Live, update: &Update) -> Option<Definition> {
    let (storage, target) = (live.spec().storage()?, &update.target.spec);
    let (mut probe, mut before) = (live.without_probe(), ProbeRecord::adding(&spare(storage), live));
    for old in &live.spec().versions {
        let new = target.version(&old.name).filter(|new| has_other_rules(old, new));
        // The way back names a spare, so the storage version gets one in any case.
        if let Some(new) = new.or(old.storage.then_some(old)) {
            let tried = without_defaults_at(&widened(new, [old]), update.objects.doubts.defaults.paths());
            before.replace(&mut probe.spec, &Version { served: old.served, storage: old.storage, ..tried });
        }
    }
    // A storage move has a probe of its own for the webhook, which waits for a CA to be injected.
    if target.has_webhook() && !update.objects.needs_probe {
        probe.spec.fields.insert("conversion".into(), target.field("conversion").clone());
    }
    before.annotate(&mut probe, live, update);
    before.onto(probe)
}

/// Whether a request about an object could fare otherwise under `new` than under `old`.
pub(crate) fn could_matter(old: &Spec, new: &Spec) -> bool {
    let differs = |old: &Version| new.version(&old.name).is_some_and(|new| has_other_rules(old, new));
    ["conversion", "preserveUnknownFields"].iter().any(|field| old.field(field) != new.field(field))
        || old.storage() != new.storage()
        || old.versions.iter().any(differs)
}

/// Whether a probe stands, under which objects do not show the defaults that they had.
pub(crate) fn hides_defaults(live: &Live) -> bool {
    let changes = |it: &Version| compare(Side(live.spec(), &it.name), Side(live.actual_spec(), &it.name));
    live.spec().versions.iter().flat_map(changes).any(|it| matches!(it.effect, Effect::ChangesDefault { .. }))
}
