//! Evaluates the few validation keywords that a CRD can have.
//!
//! A general JSON Schema crate would read patterns as JavaScript does, and formats as their RFCs do.

mod addresses;
mod checksums;
pub(super) mod formats;
pub(super) mod pattern;
pub(super) mod url;

use serde_json::Value;

use super::types::Type;

/// Whether a value is valid. `None` if that depends on a format that cannot tell.
pub(super) type Check = Box<dyn Fn(&Value) -> Option<bool> + Send + Sync>;

/// `None` if `schema` has a keyword or pattern that cannot be evaluated here. `minor` is the release of Kubernetes.
pub(super) fn compile(schema: &Value, minor: Option<u32>) -> Option<Check> {
    let checks = schema.as_object()?.iter().map(|(keyword, argument)| keyword_check(keyword, argument, schema, minor));
    let checks: Vec<Check> = checks.collect::<Option<_>>()?;
    // Only `nullable` decides about null, except that null fails every enum.
    let takes_null = schema["enum"].is_null();
    partial(move |value| if value.is_null() { Some(takes_null) } else { all(checks.iter().map(|check| check(value))) })
}

/// A keyword ignores values of other types: `minLength` passes every number.
fn keyword_check(keyword: &str, argument: &Value, schema: &Value, minor: Option<u32>) -> Option<Check> {
    match keyword {
        "exclusiveMinimum" | "exclusiveMaximum" => check(|_| true),
        "minimum" if schema["exclusiveMinimum"] == true => bound(Value::as_f64, argument, f64::gt),
        "maximum" if schema["exclusiveMaximum"] == true => bound(Value::as_f64, argument, f64::lt),
        "minimum" => bound(Value::as_f64, argument, f64::ge),
        "maximum" => bound(Value::as_f64, argument, f64::le),
        "minLength" => bound(characters, argument, f64::ge),
        "maxLength" => bound(characters, argument, f64::le),
        "minItems" => bound(items, argument, f64::ge),
        "maxItems" => bound(items, argument, f64::le),
        "minProperties" => bound(properties, argument, f64::ge),
        "maxProperties" => bound(properties, argument, f64::le),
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
            let pattern = pattern::compile(argument.as_str()?)?;
            check(move |value| value.as_str().is_none_or(|text| pattern.is_match(text)))
        }
        "format" => match formats::test(argument.as_str()?, minor) {
            Some(is_valid) => partial(move |value| value.as_str().map_or(Some(true), &is_valid)),
            None => check(|_| true),
        },
        "properties" => {
            let fields =
                argument.as_object()?.iter().map(|(name, schema)| Some((name.clone(), compile(schema, minor)?)));
            let fields: Vec<(String, Check)> = fields.collect::<Option<_>>()?;
            partial(move |value| all(fields.iter().filter_map(|(name, check)| value.get(name).map(check))))
        }
        "items" => {
            let item = compile(argument, minor)?;
            partial(move |value| all(value.as_array().into_iter().flatten().map(&item)))
        }
        "not" => {
            let excluded = compile(argument, minor)?;
            partial(move |value| excluded(value).map(|it| !it))
        }
        "allOf" => branches(argument, minor, |passed, all| passed == all),
        "anyOf" => branches(argument, minor, |passed, _| passed > 0),
        "oneOf" => branches(argument, minor, |passed, _| passed == 1),
        _ => None,
    }
}

fn check(is_valid: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Option<Check> {
    partial(move |value| Some(is_valid(value)))
}

fn partial(is_valid: impl Fn(&Value) -> Option<bool> + Send + Sync + 'static) -> Option<Check> {
    Some(Box::new(is_valid))
}

/// One failure decides, whatever else is unknown.
fn all(verdicts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut is_known = true;
    for verdict in verdicts {
        if verdict == Some(false) {
            return verdict;
        }
        is_known &= verdict.is_some();
    }
    is_known.then_some(true)
}

fn bound(measure: fn(&Value) -> Option<f64>, limit: &Value, holds: fn(&f64, &f64) -> bool) -> Option<Check> {
    let limit = limit.as_f64()?;
    check(move |value| measure(value).is_none_or(|measured| holds(&measured, &limit)))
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

fn branches(schemas: &Value, minor: Option<u32>, is_enough: fn(usize, usize) -> bool) -> Option<Check> {
    let branches: Vec<Check> = schemas.as_array()?.iter().map(|it| compile(it, minor)).collect::<Option<_>>()?;
    partial(move |value| {
        let verdicts: Vec<Option<bool>> = branches.iter().map(|branch| branch(value)).collect();
        let count = |wanted| verdicts.iter().filter(|it| **it == wanted).count();
        let (passed, unknown) = (count(Some(true)), count(None));
        // The verdict stands if it is the same however many of the unknown branches pass.
        let verdict = is_enough(passed, branches.len());
        (passed..=passed + unknown).all(|it| is_enough(it, branches.len()) == verdict).then_some(verdict)
    })
}
