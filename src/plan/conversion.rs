//! The one part of a spec that others may fill in: how versions are converted.

use serde_json::{Map, Value};

use super::{Finding, Live, Rule, doctor::ServiceName, ownership::Ownership};
use crate::bundle::{Manifest, Spec};

const CLIENT_CONFIG: &str = "/webhook/clientConfig";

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

pub(crate) fn service(spec: &Spec) -> Option<ServiceName> {
    let service = spec.field("conversion").pointer(CLIENT_CONFIG)?.get("service")?;
    Some(ServiceName { namespace: service["namespace"].as_str()?.into(), name: service["name"].as_str()?.into() })
}

/// The webhook's URL, or its Service as `namespace/name:port/path`. The usual port is left out.
pub(super) fn address(spec: &Spec) -> Option<String> {
    let config = spec.field("conversion").pointer(CLIENT_CONFIG).filter(|_| spec.has_webhook())?;
    let Some(name) = service(spec) else { return config["url"].as_str().map(str::to_owned) };
    let port = config["service"]["port"].as_u64().filter(|port| *port != 443).map(|port| format!(":{port}"));
    Some(format!("{name}{}{}", port.unwrap_or_default(), config["service"]["path"].as_str().unwrap_or_default()))
}

pub(super) fn kept(manifest: &Spec, resolved: &Spec) -> Option<Finding> {
    let message = "the manifest has no spec.conversion, so the cluster's conversion webhook is kept. \
                   To drop it, set spec.conversion.strategy: None in the manifest.";
    (resolved.has_webhook() && !manifest.has_webhook()).then(|| Finding::new(Rule::WebhookKept, message))
}

pub(super) fn expired_ca(manifest: &Manifest, live: Option<&Live>) -> Option<Finding> {
    let effect = match live.and_then(|live| live.actual_spec().ca_bundle()) {
        Some(_) => "The cluster's stays",
        None => "The API server would not trust the webhook with it, and it never replaces one in the cluster",
    };
    let message = format!(
        "the caBundle of the conversion webhook expired on {}. {effect}. Renew it, or leave it out for an injector to fill in.",
        manifest.ca_expired_on?
    );
    Some(Finding::new(Rule::ExpiredCa, message))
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
