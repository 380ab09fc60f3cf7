//! The CA bundle that a manifest gives its conversion webhook.

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::jiff::{Timestamp, civil::Date, tz::Offset};
use serde_json::Value;
use x509_parser::pem::Pem;

use super::Spec;

/// The server rejects a placeholder such as `Cg==`, and an empty bundle would wipe the injected one.
pub(super) fn drop_placeholder(spec: &mut Spec) {
    let holds_certificate =
        |bundle: &Value| String::from_utf8_lossy(&decode(bundle)).contains("-----BEGIN CERTIFICATE-----");
    let conversion = spec.fields.get_mut("conversion");
    if let Some(Value::Object(client)) = conversion.and_then(|it| it.pointer_mut("/webhook/clientConfig")) {
        client.retain(|field, value| field != "caBundle" || holds_certificate(value));
    }
}

/// The day on which its last certificate expired, if that has passed.
pub(super) fn expired_on(spec: &Spec) -> Option<Date> {
    let pem = decode(spec.ca_bundle()?);
    let expiry = |block: Pem| Some(block.parse_x509().ok()?.validity().not_after.timestamp());
    let last = Pem::iter_from_buffer(&pem).map_while(Result::ok).filter_map(expiry).max()?;
    let last = Timestamp::from_second(last).ok().filter(|last| *last < Timestamp::now())?;
    Some(Offset::UTC.to_datetime(last).date())
}

fn decode(bundle: &Value) -> Vec<u8> {
    STANDARD.decode(bundle.as_str().unwrap_or_default().split_whitespace().collect::<String>()).unwrap_or_default()
}
