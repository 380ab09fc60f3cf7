//! A place in a schema, and the values that an object has there.

use std::{collections::BTreeSet, fmt};

use jsonptr::Token;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Backups store it, so its JSON form must not change.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Path(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Segment {
    Field(String),
    /// Every key but the declared ones: map values, or preserved unknown fields.
    OtherKeys {
        declared: BTreeSet<String>,
    },
    Items,
}

impl Segment {
    /// Whether it leads into the key `name` of a map.
    pub fn covers(&self, name: &str) -> bool {
        match self {
            Self::Field(field) => field == name,
            Self::OtherKeys { declared } => !declared.contains(name),
            Self::Items => false,
        }
    }
}

impl Path {
    pub fn of_fields(names: &[String]) -> Self {
        Self(names.iter().cloned().map(Segment::Field).collect())
    }

    pub(super) fn of(segments: &[Segment]) -> Self {
        Self(segments.to_vec())
    }

    /// The inverse of `text`. In `.*`, every key counts as undeclared.
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut segments = Vec::new();
        while !text.is_empty() {
            let (segment, rest) = if let Some(rest) = text.strip_prefix("[*]") {
                (Segment::Items, rest)
            } else if let Some(quoted) = text.strip_prefix("[\"") {
                quoted.split_once("\"]").map(|(name, rest)| (Segment::Field(name.to_owned()), rest))?
            } else {
                match text.strip_prefix('.').map(|it| it.split_at(it.find(['.', '[']).unwrap_or(it.len())))? {
                    ("", _) => return None,
                    ("*", rest) => (Segment::OtherKeys { declared: BTreeSet::new() }, rest),
                    (name, rest) => (Segment::Field(name.to_owned()), rest),
                }
            };
            segments.push(segment);
            text = rest;
        }
        Some(Self(segments))
    }

    /// Whether it is `other`, or lies inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.len() >= other.0.len() && self.overlaps(other)
    }

    /// As reports and `--allow` write it: `.` for the whole object.
    pub fn text(&self) -> String {
        if self.0.is_empty() { ".".into() } else { self.to_string() }
    }

    pub(super) fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The parent and the name, if it ends in a declared field.
    pub(super) fn split_field(&self) -> Option<(Self, &str)> {
        let (Segment::Field(name), parent) = self.0.split_last()? else { return None };
        Some((Self(parent.to_vec()), name))
    }

    pub(super) fn join(&self, segment: Segment) -> Self {
        Self([&self.0[..], &[segment]].concat())
    }

    pub(super) fn with_ancestors(&self) -> impl Iterator<Item = Self> {
        (0..=self.0.len()).map(|length| Self(self.0[..length].to_vec()))
    }

    pub(super) fn ends_in_items(&self) -> bool {
        self.0.last() == Some(&Segment::Items)
    }

    /// Whether an object has at most one value here.
    pub(super) fn is_single(&self) -> bool {
        self.0.iter().all(|segment| matches!(segment, Segment::Field(_)))
    }

    pub fn is_in_status(&self) -> bool {
        matches!(self.0.first(), Some(Segment::Field(name)) if name == "status")
    }

    /// Whether some value could lie on or under both paths.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|pair| match pair {
            (Segment::Field(name), segment) | (segment, Segment::Field(name)) => segment.covers(name),
            (Segment::OtherKeys { .. }, Segment::OtherKeys { .. }) => true,
            (one, other) => one == other,
        })
    }

    /// Whether the `fieldsV1` of a managedFields entry hold this path. `within_atomic` is the answer for a path inside
    /// a list or map that is owned as a whole.
    pub fn is_owned(&self, fields: &Value, within_atomic: bool) -> bool {
        fn walk(segments: &[Segment], fields: &Value, within_atomic: bool) -> bool {
            let Some((segment, rest)) = segments.split_first() else { return true };
            let Some(children) = fields.as_object().filter(|it| !it.is_empty()) else { return within_atomic };
            if let Segment::Field(name) = segment {
                return children.get(&format!("f:{name}")).is_some_and(|child| walk(rest, child, within_atomic));
            }
            children.iter().any(|(key, child)| {
                let is_item = *segment == Segment::Items && key != ".";
                let is_on_path = key.strip_prefix("f:").map_or(is_item, |name| segment.covers(name));
                is_on_path && walk(rest, child, within_atomic)
            })
        }
        walk(&self.0, fields, within_atomic)
    }

    /// If it ends in the undeclared keys of a map: the path of each that `object` has.
    pub fn other_keys_in(&self, object: &Value) -> Vec<String> {
        let Some((Segment::OtherKeys { declared }, parent)) = self.0.split_last() else { return Vec::new() };
        let (parent, mut found) = (Self(parent.to_vec()), Vec::new());
        parent.any(object, |map| {
            let keys = map.as_object().into_iter().flat_map(|map| map.keys()).filter(|key| !declared.contains(*key));
            found.extend(keys.map(|key| parent.join(Segment::Field(key.clone())).text()));
            false
        });
        found
    }

    /// The JSON pointer of its schema, if it ends in a declared field.
    pub fn schema_pointer(&self) -> Option<String> {
        let step = |segment: &Segment| match segment {
            Segment::Field(name) => format!("/properties/{}", Token::new(name).encoded()),
            Segment::OtherKeys { .. } => "/additionalProperties".to_owned(),
            Segment::Items => "/items".to_owned(),
        };
        self.split_field().map(|_| self.0.iter().map(step).collect())
    }

    /// Whether `object` has a value here that `test` accepts.
    pub fn any(&self, object: &Value, mut test: impl FnMut(&Value) -> bool) -> bool {
        fn walk(segments: &[Segment], value: &Value, test: &mut impl FnMut(&Value) -> bool) -> bool {
            let Some((segment, rest)) = segments.split_first() else { return test(value) };
            match (segment, value) {
                (Segment::Field(name), Value::Object(fields)) => {
                    fields.get(name).is_some_and(|it| walk(rest, it, test))
                }
                (Segment::OtherKeys { declared }, Value::Object(fields)) => {
                    fields.iter().any(|(key, it)| !declared.contains(key) && walk(rest, it, test))
                }
                (Segment::Items, Value::Array(items)) => items.iter().any(|it| walk(rest, it, test)),
                _ => false,
            }
        }
        walk(&self.0, object, &mut test)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("the object");
        }
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Field(name) if name.contains(['.', ' ', '*', '[']) || name.rfind('@') > Some(0) => {
                write!(f, "[{name:?}]")
            }
            Segment::Field(name) => write!(f, ".{name}"),
            Segment::OtherKeys { .. } => f.write_str(".*"),
            Segment::Items => f.write_str("[*]"),
        })
    }
}
