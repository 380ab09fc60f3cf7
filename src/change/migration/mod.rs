//! The pure parts of a migration: its interim definitions, and how a rewrite is made and judged.

pub(crate) mod carry;
mod harm;
mod loss;
mod progress;
pub(crate) mod rescue;
mod rewrite;

pub(crate) use self::{
    harm::Harm,
    loss::{Damage, Echoes, Replacement, has_untraced_value},
    rescue::keeping_all,
    rewrite::{Patch, Relabel, Rewriting},
};
use super::{Resume, Update};
use crate::{
    model::{ApiVersion, Definition, Live, Version},
    schema::{widened, without_defaults},
};

/// Storage has moved, every version that was served still is, and no schema prunes what the old or the new one keeps.
pub(crate) fn widen(live: &Live, update: &Update) -> Definition {
    let (old, mut spec) = (live.spec(), update.with_outgoing.clone());
    // With no webhook, an object goes into the storage version with the fields that it has.
    let holders = if spec.has_webhook() { Vec::new() } else { live.possibly_stored() };
    let unchecked = unchecked(live);
    for version in &mut spec.versions {
        let before = old.version(&version.name);
        // The objects were rehearsed under the storage version's final rules, types and defaults.
        let base = before.filter(|it| it.served && !version.storage).unwrap_or(version);
        let sources = holders.iter().filter(|_| version.storage).filter_map(|holder| old.version(holder));
        let probed = live.actual_spec().version(&version.name);
        let served = base.served
            || version.served
            || version.storage
            || unchecked.contains(&version.name)
            || update.resume() == Resume::Format1 && update.target.spec.version(&version.name).is_none();
        let wide = widened(base, sources.chain(before).chain([&*version]).chain(probed));
        *version = Version { served, storage: version.storage, ..for_both_forms(wide, live, update) };
    }
    update.interim(spec, live)
}

/// `version`, holding and taking objects before and after the update's moves. A write through a version that lacked
/// either field would drop the value.
pub(super) fn for_both_forms(version: Version, live: &Live, update: &Update) -> Version {
    let Some(carrier) = update.moves() else { return version };
    let (stored, target) = (live.possibly_stored(), &update.target.spec);
    let holders =
        stored.iter().filter_map(|it| live.spec().version(it)).chain(target.versions.iter().filter(|it| it.storage));
    carrier.open(&widened(&version, &holders.map(without_defaults).collect::<Vec<_>>()))
}

/// The widened definition `live`, taking writes through its outgoing versions and to the fields that move, or not.
pub(crate) fn serving_outgoing(live: &Live, update: &Update, served: bool) -> Definition {
    let mut spec = live.spec().clone();
    let outgoing = spec.versions.iter_mut().filter(|version| update.target.spec.version(&version.name).is_none());
    outgoing.for_each(|version| version.served = served);
    if let Some(carrier) = update.moves() {
        spec.versions.iter_mut().for_each(|version| *version = carrier.sealed(version, !served));
    }
    update.interim(spec, live)
}

/// The versions that may hold objects and are not served, so that nothing shows what a webhook makes of those objects.
pub(crate) fn unchecked(live: &Live) -> Vec<ApiVersion> {
    let spec = live.spec();
    let is_hidden =
        |version: &ApiVersion| spec.has_webhook() && !spec.serves(version) && spec.storage() != Some(version);
    live.possibly_stored().into_iter().filter(is_hidden).collect()
}

/// The versions through which a dry run shows what the webhook loses on the way into the storage version.
pub(crate) fn round_trip_versions(live: &Live) -> Vec<ApiVersion> {
    let spec = live.spec();
    let is_old = |version: &ApiVersion| spec.has_webhook() && spec.serves(version) && spec.storage() != Some(version);
    live.possibly_stored().into_iter().filter(is_old).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{installed, release, update, versions};

    #[test]
    fn widening_moves_storage_and_keeps_every_served_version_and_stored_field() {
        let live = installed(&release("1.0.0", "v1alpha1*", &["size", "old"]));
        let update = update(&release("2.0.0", "v1*", &["size", "new"]), &live, true);

        let wide = widen(&live, &update);

        assert_eq!(versions(&wide.spec), "v1* v1alpha1");
        let fields = wide.spec.versions[0].open_api_schema()["properties"]["spec"]["properties"].clone();
        assert_eq!(fields, json!({"size": {"type": "string"}, "old": {"type": "string"}, "new": {"type": "string"}}));
        assert_eq!(wide.spec.versions[1].schema, live.spec().versions[0].schema);
        assert_ne!(wide.annotations["crd-bootstrap/digest"], update.manifest_digest.unwrap());
    }

    #[test]
    fn widening_a_widened_definition_changes_nothing() {
        let (old, new) = (release("1.0.0", "v1alpha1* v1", &["old"]), release("2.0.0", "v1*", &["new"]));
        let live = installed(&old);
        let mut wide = Live::imagined(widen(&live, &update(&new, &live, true)));
        wide.stored_versions.insert(0, "v1alpha1".into());

        assert_eq!(widen(&wide, &update(&new, &wide, true)), wide.definition);
    }
}
