//! The CA bundle of a conversion webhook.

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::jiff::{Timestamp, civil::Date, tz::Offset};
use serde_json::Value;
use x509_parser::pem::Pem;

use super::Spec;

/// The server rejects a placeholder such as `Cg==`, and an empty bundle would wipe the injected one.
pub(crate) fn drop_placeholder(spec: &mut Spec) {
    let holds_certificate =
        |bundle: &Value| String::from_utf8_lossy(&decode(bundle)).contains("-----BEGIN CERTIFICATE-----");
    let conversion = spec.fields.get_mut("conversion");
    if let Some(Value::Object(client)) = conversion.and_then(|it| it.pointer_mut("/webhook/clientConfig")) {
        client.retain(|field, value| field != "caBundle" || holds_certificate(value));
    }
}

/// The day on which its last certificate expired, if that has passed.
pub(crate) fn expired_on(spec: &Spec) -> Option<Date> {
    let (_, end) = spec.ca_validity().filter(|(_, end)| *end < Timestamp::now())?;
    Some(Offset::UTC.to_datetime(end).date())
}

impl Spec {
    pub(crate) fn ca_validity(&self) -> Option<(Timestamp, Timestamp)> {
        validity(self.ca_bundle()?)
    }
}

/// When the certificate in a CA bundle that lasts longest begins and ends.
pub(crate) fn validity(bundle: &Value) -> Option<(Timestamp, Timestamp)> {
    let validity = |block: Pem| {
        let validity = block.parse_x509().ok()?.validity().clone();
        let [start, end] = [validity.not_before, validity.not_after].map(|it| it.timestamp());
        // The year 9999, which stands for no end, is past the last `Timestamp`.
        Some((Timestamp::from_second(start).ok()?, Timestamp::from_second(end).unwrap_or(Timestamp::MAX)))
    };
    Pem::iter_from_buffer(&decode(bundle)).map_while(Result::ok).filter_map(validity).max_by_key(|(_, end)| *end)
}

fn decode(bundle: &Value) -> Vec<u8> {
    STANDARD.decode(bundle.as_str().unwrap_or_default().split_whitespace().collect::<String>()).unwrap_or_default()
}
