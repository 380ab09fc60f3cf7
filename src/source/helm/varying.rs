//! What two renderings of one CRD disagree on.

use serde_json::Value;

use crate::{model::Definition, source::webhook::CA_INJECTION};

/// Removes it from `crd`, and names it. The error names a part that cannot be left out.
pub(super) fn leave_out(crd: &mut Definition, again: &mut Definition) -> Result<Vec<String>, &'static str> {
    let mut left_out = Vec::new();
    // The running webhook's certificate was not signed by a CA that was generated just now.
    if crd.spec.ca_bundle() != again.spec.ca_bundle() {
        for spec in [&mut crd.spec, &mut again.spec] {
            if let Some(Value::Object(client)) = spec.webhook_client_mut() {
                client.remove("caBundle");
            }
        }
        left_out.push("the conversion webhook's caBundle".to_owned());
    }
    if crd.spec.webhook_address() != again.spec.webhook_address() {
        return Err("the address of the conversion webhook");
    }
    if crd.spec.has_webhook() && CA_INJECTION.iter().any(|key| crd.annotations.get(*key) != again.annotations.get(*key))
    {
        return Err("the CA injection annotation");
    }
    if crd.spec != again.spec {
        return Err("the spec");
    }
    let metadata =
        [("label", &mut crd.labels, &again.labels), ("annotation", &mut crd.annotations, &again.annotations)];
    for (kind, ours, theirs) in metadata {
        let differing = ours.extract_if(.., |key, value| theirs.get(key) != Some(value));
        left_out.extend(differing.map(|(key, _)| format!("the {kind} {key}")));
    }
    Ok(left_out)
}
