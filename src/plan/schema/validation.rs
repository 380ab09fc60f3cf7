//! Evaluates the few validation keywords that a CRD can have.
//!
//! A general JSON Schema crate would add megabytes to the binary, and read patterns as JavaScript does, not as Go.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::jiff::{Timestamp, civil::Date};
use regex_lite::Regex;
use serde_json::Value;

use super::types::Type;

/// Whether a value is valid.
pub(super) type Check = Box<dyn Fn(&Value) -> bool + Send + Sync>;

/// `None` if `schema` has a keyword, pattern or format that cannot be evaluated here.
pub(super) fn compile(schema: &Value) -> Option<Check> {
    let checks = schema.as_object()?.iter().map(|(keyword, argument)| keyword_check(keyword, argument, schema));
    let checks: Vec<Check> = checks.collect::<Option<_>>()?;
    // Null is a matter for `nullable`.
    check(move |value| value.is_null() || checks.iter().all(|check| check(value)))
}

/// A keyword passes every value of a type that it is not about.
fn keyword_check(keyword: &str, argument: &Value, schema: &Value) -> Option<Check> {
    match keyword {
        "exclusiveMinimum" | "exclusiveMaximum" => check(|_| true),
        "minimum" => bound(Value::as_f64, argument, at_least(schema["exclusiveMinimum"] == true)),
        "maximum" => bound(Value::as_f64, argument, at_most(schema["exclusiveMaximum"] == true)),
        "minLength" => bound(characters, argument, at_least(false)),
        "maxLength" => bound(characters, argument, at_most(false)),
        "minItems" => bound(items, argument, at_least(false)),
        "maxItems" => bound(items, argument, at_most(false)),
        "minProperties" => bound(properties, argument, at_least(false)),
        "maxProperties" => bound(properties, argument, at_most(false)),
        "multipleOf" => {
            bound(Value::as_f64, argument, |value, step| (value / step - (value / step).round()).abs() < 1e-9)
        }
        "type" => {
            let wanted = Type::named(argument.as_str());
            check(move |value| wanted.accepts(value))
        }
        "enum" => {
            let choices = argument.as_array()?.clone();
            check(move |value| choices.contains(value))
        }
        "required" => {
            let names: Vec<String> = serde_json::from_value(argument.clone()).ok()?;
            check(move |value| {
                value.as_object().is_none_or(|fields| names.iter().all(|name| fields.contains_key(name)))
            })
        }
        "pattern" => {
            let pattern = Regex::new(argument.as_str()?).ok()?;
            check(move |value| value.as_str().is_none_or(|text| pattern.is_match(text)))
        }
        "format" => {
            let is_valid = format(argument.as_str()?)?;
            check(move |value| value.as_str().is_none_or(is_valid))
        }
        "properties" => {
            let fields = argument.as_object()?.iter().map(|(name, schema)| Some((name.clone(), compile(schema)?)));
            let fields: Vec<(String, Check)> = fields.collect::<Option<_>>()?;
            check(move |value| fields.iter().all(|(name, check)| check(&value[name])))
        }
        "items" => {
            let item = compile(argument)?;
            check(move |value| value.as_array().into_iter().flatten().all(&item))
        }
        "not" => {
            let excluded = compile(argument)?;
            check(move |value| !excluded(value))
        }
        "allOf" => branches(argument, |passed, all| passed == all),
        "anyOf" => branches(argument, |passed, _| passed > 0),
        "oneOf" => branches(argument, |passed, _| passed == 1),
        _ => None,
    }
}

fn check(is_valid: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Option<Check> {
    Some(Box::new(is_valid))
}

fn bound(measure: fn(&Value) -> Option<f64>, limit: &Value, holds: fn(f64, f64) -> bool) -> Option<Check> {
    let limit = limit.as_f64()?;
    check(move |value| measure(value).is_none_or(|measured| holds(measured, limit)))
}

fn at_least(is_exclusive: bool) -> fn(f64, f64) -> bool {
    if is_exclusive { |value, limit| value > limit } else { |value, limit| value >= limit }
}

fn at_most(is_exclusive: bool) -> fn(f64, f64) -> bool {
    if is_exclusive { |value, limit| value < limit } else { |value, limit| value <= limit }
}

fn characters(value: &Value) -> Option<f64> {
    Some(value.as_str()?.chars().count() as f64)
}

fn items(value: &Value) -> Option<f64> {
    Some(value.as_array()?.len() as f64)
}

fn properties(value: &Value) -> Option<f64> {
    Some(value.as_object()?.len() as f64)
}

fn branches(schemas: &Value, is_enough: fn(usize, usize) -> bool) -> Option<Check> {
    let branches: Vec<Check> = schemas.as_array()?.iter().map(compile).collect::<Option<_>>()?;
    check(move |value| is_enough(branches.iter().filter(|branch| branch(value)).count(), branches.len()))
}

fn format(name: &str) -> Option<fn(&str) -> bool> {
    Some(match name {
        "byte" => |text| STANDARD.decode(text).is_ok(),
        "date" => |text| text.len() == "2006-01-02".len() && text.parse::<Date>().is_ok(),
        "date-time" | "datetime" => |text| text.parse::<Timestamp>().is_ok(),
        "ipv4" => |text| text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => |text| {
            let (address, prefix) = text.split_once('/').unwrap_or_default();
            matches!(
                (address.parse(), prefix.parse::<u8>()),
                (Ok(IpAddr::V4(_)), Ok(..=32)) | (Ok(IpAddr::V6(_)), Ok(..=128))
            )
        },
        "uuid" => |text| text.bytes().filter(|byte| *byte != b'-').map(|byte| byte.is_ascii_hexdigit()).eq([true; 32]),
        _ => return None,
    })
}
