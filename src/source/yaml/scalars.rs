//! A YAML tree to JSON. In a CRD, each unquoted scalar is typed by its place.
//!
//! kubectl reads YAML 1.1, where `yes` is true and `0644` is 420. So do we, except where only text can be meant:
//! in keys, in the CRD's text fields, and in values under `type: string`.

use serde_json::{Map, Number, Value};

use super::{Node, tree::Content};
use crate::model::BundleError;

/// Etcd holds a tenth of this. The limit keeps one absurd CRD from taking gigabytes as JSON.
const MAX_VALUES_IN_CRD: usize = 500_000;

#[derive(Clone, Copy)]
enum Place<'n, 'a> {
    /// The CRD's own fields, outside its schemas.
    Crd,
    Text,
    /// A schema. Under `anyOf` and its like, types are declared by another one: `typed_by`.
    Schema {
        typed_by: Option<&'n Node<'a>>,
    },
    /// A schema's `properties`.
    Properties {
        typed_by: Option<&'n Node<'a>>,
    },
    /// A schema's `enum`.
    Choices {
        schema: &'n Node<'a>,
    },
    /// A default, example or choice, with the schema that describes it.
    Data {
        schema: Option<&'n Node<'a>>,
    },
}

impl<'n, 'a> Place<'n, 'a> {
    fn of_entry(self, map: &'n Node<'a>, key: &str) -> Self {
        match self {
            Self::Text => Self::Text,
            Self::Crd if key == "openAPIV3Schema" => Self::Schema { typed_by: None },
            Self::Crd | Self::Choices { .. } => Self::of_field(key),
            Self::Schema { typed_by } => match key {
                "properties" | "patternProperties" | "definitions" => Self::Properties { typed_by },
                "items" | "additionalProperties" => Self::Schema { typed_by: typed_by.and_then(|it| it.get(key)) },
                "allOf" | "anyOf" | "oneOf" | "not" => Self::Schema { typed_by: typed_by.or(Some(map)) },
                "enum" => Self::Choices { schema: typed_by.unwrap_or(map) },
                "default" | "example" => Self::Data { schema: typed_by.or(Some(map)) },
                _ => Self::of_field(key),
            },
            Self::Properties { typed_by } => Self::Schema { typed_by: typed_by.and_then(|it| property(it, key)) },
            Self::Data { schema } => Self::Data { schema: schema.and_then(|it| property(it, key)) },
        }
    }

    fn of_field(key: &str) -> Self {
        const TEXT_FIELDS: &[&str] = &[
            "annotations",
            "caBundle",
            "categories",
            "deprecationWarning",
            "description",
            "fieldPath",
            "format",
            "group",
            "jsonPath",
            "kind",
            "labels",
            "listKind",
            "message",
            "messageExpression",
            "name",
            "namespace",
            "path",
            "pattern",
            "plural",
            "required",
            "rule",
            "shortNames",
            "singular",
            "title",
            "x-kubernetes-list-map-keys",
        ];
        if TEXT_FIELDS.contains(&key) { Self::Text } else { Self::Crd }
    }

    fn of_item(self) -> Self {
        match self {
            Self::Choices { schema } => Self::Data { schema: Some(schema) },
            Self::Data { schema } => Self::Data { schema: schema.and_then(|it| it.get("items")) },
            other => other,
        }
    }

    fn read(self, text: &str) -> Option<Value> {
        let says = |schema: &'n Node<'a>, key: &str| schema.get(key).and_then(Node::text);
        let is_int_or_string =
            |schema| says(schema, "x-kubernetes-int-or-string").and_then(boolean).is_some_and(|set| set == true);
        match self {
            Self::Text => None,
            Self::Data { schema: Some(schema) } if says(schema, "type") == Some("string") => None,
            Self::Data { schema: Some(schema) } if is_int_or_string(schema) => number(text),
            _ => boolean(text).or_else(|| number(text)),
        }
    }
}

fn property<'n, 'a>(schema: &'n Node<'a>, key: &str) -> Option<&'n Node<'a>> {
    schema.get("properties").and_then(|it| it.get(key)).or_else(|| schema.get("additionalProperties"))
}

pub(crate) fn to_json(crd: &Node<'_>) -> Result<Value, BundleError> {
    convert(crd, Place::Crd, &mut 0)
}

/// An object's manifest as kubectl reads it, whatever its schema says. `lines` gets the line of each value.
pub(crate) fn object_to_json(node: &Node<'_>, lines: &mut Vec<u32>) -> Value {
    lines.push(node.line as u32);
    match &node.content {
        Content::Plain(_) if node.is_null() => Value::Null,
        Content::Plain(text) => boolean(text).or_else(|| number(text).map(whole)).unwrap_or_else(|| (**text).into()),
        Content::Text(text) => (**text).into(),
        Content::List(items) => items.iter().map(|item| object_to_json(item, lines)).collect(),
        Content::Map(entries) => entries.iter().map(|(key, value)| (&**key, object_to_json(value, lines))).collect(),
    }
}

/// Whether kubectl reads `text` as text when it has no quotes.
pub(crate) fn stays_text(text: &str) -> bool {
    object_to_json(&Node { line: 0, content: Content::Plain(text.into()) }, &mut Vec::new()).is_string()
}

/// kubectl sends `1.0` as `1`.
fn whole(number: Value) -> Value {
    let float = number.as_f64().filter(|it| number.is_f64() && it.fract() == 0.0 && it.abs() < 1e15);
    float.map_or(number, |it| (it as i64).into())
}

fn convert<'n, 'a>(node: &'n Node<'a>, place: Place<'n, 'a>, values: &mut usize) -> Result<Value, BundleError> {
    *values += 1;
    if *values > MAX_VALUES_IN_CRD {
        let message = format!("more than {MAX_VALUES_IN_CRD} values in one CRD, which no API server would store");
        return Err(BundleError::at(node.line, message));
    }
    Ok(match &node.content {
        Content::Plain(_) if node.is_null() => Value::Null,
        Content::Plain(text) => place.read(text).unwrap_or_else(|| Value::from(&**text)),
        Content::Text(text) => Value::from(&**text),
        Content::List(items) => {
            Value::Array(items.iter().map(|item| convert(item, place.of_item(), values)).collect::<Result<_, _>>()?)
        }
        Content::Map(entries) => {
            let mut map = Map::new();
            for (key, value) in entries.iter() {
                map.insert(key.to_string(), convert(value, place.of_entry(node, key), values)?);
            }
            Value::Object(map)
        }
    })
}

fn boolean(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => Some(true.into()),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => Some(false.into()),
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "").to_ascii_lowercase();
    let (radix, whole) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?)))
        .unwrap_or((10, &digits));
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let integer = u64::from_str_radix(whole, radix).ok().filter(|_| !whole.starts_with('+'));
    integer
        .and_then(|integer| Number::from_i128(i128::from(sign) * i128::from(integer)))
        .or_else(|| Number::from_f64(f64::from(sign) * digits.parse::<f64>().ok()?))
        .map(Value::Number)
}
