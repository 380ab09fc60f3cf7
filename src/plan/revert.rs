//! The way back from a write that turns out to hurt objects.

use serde_json::json;

use super::{Live, Resume, Update, migration::Checkpoint, schema::keeping_values};
use crate::bundle::{ApiVersion, Definition, Version};

/// The definition to go back to, for an update that was planned from `planned`.
pub(crate) fn previous(planned: &Live, update: &Update) -> Definition {
    let mut previous = planned.as_compared_with(&update.target);
    // An earlier run moved storage, and the definition from before that is not known.
    let earlier = planned.stored_versions.iter().rfind(|stored| Some(*stored) != planned.spec().storage());
    if let Some(earlier) = earlier.filter(|_| update.resume != Resume::No) {
        previous.spec.versions.iter_mut().for_each(|version| version.storage = version.name == *earlier);
    }
    previous
}

/// `previous`, still able to hold whatever clients have written under `now`. The versions that only `now` has stay
/// defined, unserved.
pub(crate) fn keeping(previous: &Definition, now: &Live) -> Definition {
    let mut kept = previous.clone();
    for version in &now.spec().versions {
        match kept.spec.version_mut(&version.name) {
            Some(ours) => *ours = keeping_values(ours, version),
            None => kept.spec.versions.push(Version { served: false, storage: false, ..version.clone() }),
        }
    }
    if now.spec().has_webhook() && !previous.spec.has_webhook() {
        kept.spec.fields.insert("conversion".into(), now.spec().field("conversion").clone());
    }
    kept
}

/// `live` with the versions that `checkpoint` says were removed. Their schemas are not known, so they prune nothing.
/// They are served, so that a migration can check what their objects hold.
pub(crate) fn with_removed_versions(live: &Live, checkpoint: &Checkpoint) -> Definition {
    let mut definition = super::probe::as_it_was(live);
    let keeps_all = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let restored = |name: &ApiVersion| {
        let bare = Version { name: name.clone(), served: true, storage: false, fields: <_>::default(), schema: None };
        bare.with_schema(keeps_all.clone())
    };
    definition.spec.versions.extend(checkpoint.removed.iter().map(restored));
    if let Some(conversion) = &checkpoint.conversion {
        definition.spec.fields.insert("conversion".into(), conversion.clone());
    }
    definition
}
