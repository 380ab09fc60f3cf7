//! The functions on URLs.

use std::collections::HashMap;

use cel::common::types::{CelMap, CelMapKey};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::{Answer, Argument, Call, Scalar, boolean, boxed, failure, list, string};
use crate::schema::validation::url::{self, Unparsed, Url, consists_of, has_valid_escapes};

pub(super) const NAMES: &str = "isURL url getScheme getHost getHostname getPort getEscapedPath getQuery";

/// Newer releases of Go drop a query with more.
const MAX_PARAMETERS: usize = 10_000;

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    Some(match (call.name, call.arguments) {
        ("isURL", [Argument::Text(text)]) => boolean(url::is_valid(text)?),
        ("url", [Argument::Text(text)]) => match Url::parse(text) {
            Ok(url) => boxed(Scalar::Url(url.into(), (*text).into())),
            Err(Unparsed::Invalid) => failure(),
            Err(Unparsed::Doubtful) => return None,
        },
        (name, [Argument::Scalar(Scalar::Url(url, _))]) => match name {
            "getScheme" => string(&url.scheme),
            "getHost" => string(&url.host),
            "getHostname" => string(name_and_port(&url.host).0),
            "getPort" => string(name_and_port(&url.host).1),
            "getEscapedPath" => string(escaped(&url.path)),
            "getQuery" => parameters(&url.query)?,
            _ => return None,
        },
        _ => return None,
    })
}

fn name_and_port(host: &str) -> (&str, &str) {
    let (name, port) = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((host, ""));
    (name.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(name), port)
}

/// A path stays as it was written, unless something in it needs escaping. Then it is all decoded and escaped anew.
fn escaped(path: &str) -> String {
    if consists_of(path, "-._~$&+,/:;=@!'()*[]%") {
        return path.into();
    }
    let escape = |byte: u8| {
        let is_kept = byte.is_ascii_alphanumeric() || b"-._~$&+,/:;=@".contains(&byte);
        if is_kept { char::from(byte).to_string() } else { percent_encode_byte(byte).into() }
    };
    percent_decode_str(path).map(escape).collect()
}

/// A malformed parameter is skipped. `None` if one is not UTF-8.
fn parameters<'v>(query: &str) -> Option<Answer<'v>> {
    if query.split('&').count() > MAX_PARAMETERS {
        return None;
    }
    let decode = |text: &str| Some(percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into_owned());
    let mut found: HashMap<String, Vec<String>> = HashMap::new();
    for parameter in query.split('&').filter(|it| !it.is_empty() && !it.contains(';') && has_valid_escapes(it)) {
        let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        found.entry(decode(key)?).or_default().push(decode(value)?);
    }
    let entry =
        |(key, values): (String, Vec<String>)| Some((CelMapKey::from(key), list(values.into_iter().map(string)).ok()?));
    Some(boxed(CelMap::from(found.into_iter().map(entry).collect::<Option<HashMap<_, _>>>()?)))
}
