//! An object's values as CEL sees them: typed by their schema.

use std::{any::Any, cmp::Ordering, collections::HashMap, net::IpAddr};

use base64::{Engine, engine::general_purpose::URL_SAFE};
use cel::{
    ExecutionError,
    common::{
        traits::{Comparer, Indexer, Iterable, Sizer},
        types::{
            CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, Kind,
            LIST_TYPE, Type,
        },
        value::{StaticVal, Val},
    },
};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{meter::Meter, quantity::Quantity};
use crate::{
    model::units,
    schema::{types, validation::url::Url},
};

static SCALAR_TYPE: Type = Type::simple_type(Kind::Opaque, "scalar");

/// The types of Kubernetes' own, and those that the crate parses otherwise than Go does.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    /// In nanoseconds, like the next.
    Duration(i128),
    Timestamp(i128),
    Quantity(Quantity),
    Ip(IpAddr),
    Cidr(IpAddr, u8),
    /// With the text that it was read from.
    Url(Box<Url>, String),
    /// With no build metadata, which does not count.
    Version(semver::Version),
    /// A format of CEL's, by its name.
    Format(&'static str),
    /// In place of a field that the rule does not name. Only a comparison of the whole can reach it.
    Unread,
}

/// Which fields of an object a rule gets.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    /// Those that it names, which is much faster and enough for most.
    Named,
    All,
}

/// A set or a map list, which equals any list with the same items.
#[derive(Clone, Debug)]
pub(super) struct Unordered(CelList<'static>);

/// The list of complaints that `validate` gives. Their words and number vary by release, so a look inside gives up.
#[derive(Clone, Debug)]
pub(super) struct Complaints(pub Meter);

/// `None` if something in `value` that `rule` may read does not fit its schema, or has a form that is not read here.
pub(super) fn typed(value: &Value, schema: &Value, rule: &str, reading: Reading) -> Option<Box<dyn Val>> {
    if !types::Type::named(schema["type"].as_str()).accepts(value) {
        return None;
    }
    Some(match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(set) => Box::new(CelBool::from(*set)),
        Value::Number(number) if schema["type"] == "integer" || number.is_i64() && schema["type"] != "number" => {
            Box::new(CelInt::from(number.as_i64()?))
        }
        Value::Number(number) => Box::new(CelDouble::from(number.as_f64()?)),
        Value::String(text) => match schema["format"].as_str().filter(|_| schema["type"] == "string") {
            Some("byte") => Box::new(CelBytes::from(URL_SAFE.decode(text).ok()?)),
            Some("date") => Box::new(timestamp(&format!("{text}T00:00:00Z"))?),
            Some("date-time") => Box::new(timestamp(text)?),
            Some("duration") => Box::new(Scalar::Duration(units::duration(text)?)),
            _ => Box::new(CelString::from(text.clone())),
        },
        Value::Array(items) => {
            let items: Vec<_> =
                items.iter().map(|item| typed(item, &schema["items"], rule, reading)).collect::<Option<_>>()?;
            match schema["x-kubernetes-list-type"].as_str() {
                Some("set" | "map") => Box::new(Unordered(items.into())),
                _ => Box::new(CelList::from(items)),
            }
        }
        Value::Object(fields) => {
            let mut map = HashMap::new();
            // A field that is null counts as absent. A map's value does not.
            for (key, field) in fields.iter().filter(|(_, it)| !it.is_null() || schema["properties"].is_null()) {
                let declared = schema["properties"].get(key);
                let is_unnamed = declared.is_some() && is_unnamed(key, rule);
                let field = match reading {
                    Reading::Named if is_unnamed => None,
                    _ => typed(field, declared.unwrap_or(&schema["additionalProperties"]), rule, reading),
                };
                let unread = || is_unnamed.then(|| -> Box<dyn Val> { Box::new(Scalar::Unread) });
                map.insert(CelMapKey::from(key.clone()), field.or_else(unread)?);
            }
            Box::new(CelMap::from(map))
        }
    })
}

/// Whether `rule` surely does not name the declared field `name`. One with other characters is spelt otherwise in it.
pub(super) fn is_unnamed(name: &str, rule: &str) -> bool {
    name.chars().all(char::is_alphanumeric) && !rule.contains(name)
}

/// Only the plain form of RFC 3339, on which all parsers agree.
pub(super) fn timestamp(text: &str) -> Option<Scalar> {
    let shape: String = text.chars().map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    let rest = shape.strip_prefix("0000-00-00T00:00:00")?;
    let offset = rest.strip_prefix(".0").map_or(rest, |it| it.trim_start_matches('0'));
    let is_plain = ["Z", "+00:00", "-00:00"].contains(&offset) && &text[17..19] != "60" && !text.starts_with("000");
    let time = text.parse::<Timestamp>().ok().filter(|_| is_plain)?;
    Some(Scalar::Timestamp(time.as_nanosecond()))
}

/// `None` for anything but a list.
pub(super) fn items<'a, 'v>(value: &'a (dyn Val + 'v)) -> Option<&'a [Box<dyn Val + 'v>]> {
    let unordered = value.downcast_ref::<Unordered>().map(|list| list.0.inner());
    unordered.or_else(|| value.downcast_ref::<CelList<'_>>().map(CelList::inner))
}

/// About the work of copying or comparing `value`, in the server's units.
pub(super) fn weight(value: &dyn Val) -> usize {
    1 + if let Some(text) = value.downcast_ref::<CelString<'_>>() {
        text.len() / 10
    } else if let Some(bytes) = value.downcast_ref::<CelBytes<'_>>() {
        bytes.len() / 10
    } else if let Some(map) = value.downcast_ref::<CelMap<'_>>() {
        map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(&**value)).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional<'_>>() {
        optional.inner().map_or(0, weight)
    } else if let Some(Scalar::Url(_, text)) = value.downcast_ref() {
        text.len() / 10
    } else {
        items(value).map_or(0, |items| items.iter().map(|item| weight(&**item)).sum())
    }
}

/// As in the server, the left side decides whether order counts. `None` once `budget` comparisons are spent,
/// or if it depends on what is not known here.
pub(super) fn equal(one: &dyn Val, other: &dyn Val, budget: &mut usize) -> Option<bool> {
    *budget = budget.checked_sub(1).filter(|_| is_known(one) && is_known(other))?;
    if let (Some(one), Some(other)) = (one.downcast_ref::<Scalar>(), other.downcast_ref::<Scalar>()) {
        return match (one, other) {
            (Scalar::Quantity(one), Scalar::Quantity(other)) => one.equals(*other),
            // They may differ in a part that is not kept here, or only in spelling.
            (Scalar::Url(ours, _), Scalar::Url(theirs, _)) if one != other => {
                (ours.scheme != theirs.scheme || ours.host != theirs.host || ours.query != theirs.query)
                    .then_some(false)
            }
            _ => Some(one == other),
        };
    }
    if let (Some(ours), Some(theirs)) = (items(one), items(other)) {
        let is_ordered = one.downcast_ref::<Unordered>().is_none();
        for (index, theirs) in theirs.iter().enumerate().filter(|_| ours.len() == theirs.len()) {
            // The same place is tried first, which is nearly always the match.
            let others = if is_ordered { &[] } else { ours };
            if !contains(ours[index..=index].iter().chain(others), &**theirs, budget)? {
                return Some(false);
            }
        }
        // The set `[1, 2]` equals `[1, 1]` before 1.37, and not from then on.
        for (index, ours) in ours.iter().enumerate().filter(|_| !is_ordered && ours.len() == theirs.len()) {
            let mut matches = theirs[index..=index].iter().chain(theirs).map(|it| equal(&**ours, &**it, budget));
            matches.find(|it| *it != Some(false))??;
        }
        return Some(ours.len() == theirs.len());
    }
    if let (Some(ours), Some(theirs)) = (one.downcast_ref::<CelMap<'_>>(), other.downcast_ref::<CelMap<'_>>()) {
        for (key, ours) in ours.inner() {
            if !theirs.get(key.inner()).map_or(Some(false), |theirs| equal(&**ours, &*theirs, budget))? {
                return Some(false);
            }
        }
        return Some(ours.len() == theirs.len());
    }
    match [one, other].map(|it| it.downcast_ref::<CelOptional<'_>>().and_then(CelOptional::inner)) {
        [Some(one), Some(other)] => equal(one, other, budget),
        _ => Some(one.equals(other)),
    }
}

pub(super) fn is_known(value: &dyn Val) -> bool {
    value.downcast_ref::<Scalar>() != Some(&Scalar::Unread) && value.downcast_ref::<Complaints>().is_none()
}

pub(super) fn contains<'a, 'v: 'a>(
    list: impl IntoIterator<Item = &'a Box<dyn Val + 'v>>,
    wanted: &dyn Val,
    budget: &mut usize,
) -> Option<bool> {
    list.into_iter().map(|item| equal(&**item, wanted, budget)).find(|it| *it != Some(false)).unwrap_or(Some(false))
}

impl StaticVal for Scalar {}

impl Val for Scalar {
    fn get_type(&self) -> &Type {
        &SCALAR_TYPE
    }

    fn cel_type() -> &'static Type {
        &SCALAR_TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>() == Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Comparer for Scalar {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        match (self, other.downcast_ref::<Self>()) {
            (Self::Duration(one), Some(Self::Duration(other)))
            | (Self::Timestamp(one), Some(Self::Timestamp(other))) => Ok(one.cmp(other)),
            _ => Err(ExecutionError::no_such_overload("<", Vec::new())),
        }
    }
}

impl StaticVal for Unordered {}

impl Val for Unordered {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &LIST_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        self.0.as_indexer()
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> {
        self.0.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Complaints {
    fn give_up<T>(&self) -> Option<T> {
        self.0.give_up();
        None
    }
}

impl StaticVal for Complaints {}

impl Val for Complaints {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &LIST_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        self.give_up()
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> {
        self.give_up()
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
