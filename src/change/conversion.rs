//! The one part of a spec that others may fill in: how versions are converted.

use serde_json::{Map, Value};

use crate::model::{CLIENT_CONFIG, Live, Manifest, Ownership, Spec};

/// The spec that should stand once `manifest` is applied over `live`.
pub(super) fn resolve(manifest: &Manifest, live: &Live, manifest_changed: bool) -> Spec {
    let mut spec = manifest.spec().clone();
    match spec.fields.get_mut("conversion") {
        // Many projects patch their webhook in at deploy time. Dropping it would garble objects.
        None if live.spec().has_webhook() && spec.versions.len() > 1 => {
            spec.fields.insert("conversion".into(), live.spec().field("conversion").clone());
        }
        None => {}
        Some(ours) => {
            let ours = ours.pointer_mut(CLIENT_CONFIG).and_then(Value::as_object_mut);
            let theirs = live.actual_spec().field("conversion").pointer(CLIENT_CONFIG).and_then(Value::as_object);
            if let (Some(ours), Some(theirs)) = (ours, theirs) {
                keep_what_others_wrote(ours, theirs, &live.ownership(), manifest_changed);
                if let Some(ca) = live.actual_spec().ca_bundle().filter(|_| manifest.ca_expired_on.is_some()) {
                    ours.insert("caBundle".into(), ca.clone());
                }
            }
        }
    }
    spec.with_conversion_defaults()
}

fn keep_what_others_wrote(
    ours: &mut Map<String, Value>,
    live: &Map<String, Value>,
    ownership: &Ownership,
    manifest_changed: bool,
) {
    let by_others =
        |field: &[&str]| !ownership.is_ours(&[&["spec", "conversion", "webhook", "clientConfig"], field].concat());
    // Whoever installed the CRD before us wrote its CA bundle along with the rest, and injected nothing.
    let is_injected = || {
        let installers: Vec<&str> = ownership.others(&["spec", "group"]).collect();
        let path = ["spec", "conversion", "webhook", "clientConfig", "caBundle"];
        !ownership.others(&path).any(|manager| installers.contains(&manager))
    };
    if let Some(ca) = live.get("caBundle").filter(|_| by_others(&["caBundle"]))
        && (!ours.contains_key("caBundle") || !manifest_changed || is_injected())
    {
        ours.insert("caBundle".into(), ca.clone());
    }

    if let (Some(Value::Object(ours)), Some(Value::Object(live))) = (ours.get_mut("service"), live.get("service")) {
        for (field, value) in live.iter().filter(|(field, _)| by_others(&["service", field])) {
            if !manifest_changed || !ours.contains_key(field) {
                ours.insert(field.clone(), value.clone());
            }
        }
    } else if !manifest_changed
        && let Some((address, value)) = live.iter().find(|(field, _)| *field != "caBundle" && by_others(&[field]))
    {
        // A webhook has a url or a service, never both.
        ours.retain(|field, _| field == "caBundle");
        ours.insert(address.clone(), value.clone());
    }
}
