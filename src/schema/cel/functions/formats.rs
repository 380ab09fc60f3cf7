//! The named formats, such as `format.dns1123Label()`, and `validate`.

use std::{collections::HashMap, sync::LazyLock};

use super::{Answer, Argument, Call, Scalar, boxed, optional};
use crate::{
    model::{is_dns_subdomain, is_short_dns_label},
    schema::{
        cel::values::Complaints,
        validation::{formats, url::consists_of},
    },
};

pub(super) const NAMES: &str = "validate format.named format.dns1123Label format.dns1123Subdomain format.dns1035Label \
    format.dns1123LabelPrefix format.dns1123SubdomainPrefix format.dns1035LabelPrefix format.qualifiedName \
    format.labelValue format.uri format.uuid format.byte format.date format.datetime";

/// Those that a schema can name too.
static SCHEMA_FORMATS: LazyLock<HashMap<&str, formats::Test>> = LazyLock::new(|| {
    ["uri", "uuid", "byte", "date", "datetime"]
        .into_iter()
        .filter_map(|it| Some((it, formats::test(it, None)?)))
        .collect()
});

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    Some(match (call.name, call.arguments) {
        ("format.named", [Argument::Text(name)]) => optional(named(name).and_then(|it| boxed(it).ok())),
        (name, []) => boxed(named(name.strip_prefix("format.")?)?),
        ("validate", [Argument::Scalar(Scalar::Format(name)), Argument::Text(text)]) => {
            // The server charges as for a pattern of at most this length.
            call.charge_search(text, if *name == "uri" { 1103 } else { 128 })?;
            optional(if is_valid(name, text)? { None } else { Some(Box::new(Complaints(call.meter.clone()))) })
        }
        _ => return None,
    })
}

fn named(name: &str) -> Option<Scalar> {
    let mut known = NAMES.split(' ').filter_map(|it| it.strip_prefix("format.")).filter(|it| *it != "named");
    known.find(|it| *it == name).map(Scalar::Format)
}

fn is_valid(format: &str, text: &str) -> Option<bool> {
    if let Some(format) = format.strip_suffix("Prefix") {
        // The server puts one letter in the place of a last dash and the byte before it.
        return match text.strip_suffix('-').filter(|it| !it.is_empty()) {
            Some(start) => start.get(..start.len() - 1).map_or(Some(false), |it| is_valid(format, &format!("{it}a"))),
            None => is_valid(format, text),
        };
    }
    Some(match format {
        "dns1123Label" => is_short_dns_label(text),
        "dns1035Label" => is_short_dns_label(text) && text.starts_with(|it: char| it.is_ascii_lowercase()),
        "dns1123Subdomain" => is_dns_subdomain(text),
        "labelValue" => text.is_empty() || is_label_name(text),
        "qualifiedName" => match text.split_once('/') {
            Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_name(name),
            None => is_label_name(text),
        },
        _ => SCHEMA_FORMATS.get(format)?(text)?,
    })
}

fn is_label_name(text: &str) -> bool {
    (1..=63).contains(&text.len()) && consists_of(text, "-_.") && text.trim_matches(['-', '_', '.']) == text
}
