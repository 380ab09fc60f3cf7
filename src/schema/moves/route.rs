//! One move, with its paths parsed and its expression compiled.

use std::sync::OnceLock;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    model::{Move, hex, to_json},
    schema::{Path, Segment},
};

/// The keys and indices that lead to one value.
pub(crate) type Keys = Vec<String>;

type Evaluate = Box<dyn Fn(&Value, &Value) -> Option<Value> + Send + Sync>;

pub(crate) struct Route {
    pub declared: Move,
    pub from: Path,
    /// `None` for a value that changes its type in place, or goes.
    pub to: Option<Path>,
    /// `None` if it cannot be evaluated here.
    expression: OnceLock<Option<Evaluate>>,
}

impl Route {
    /// The error says what is wrong with its form.
    pub fn parse(declared: &Move) -> Result<Self, String> {
        let (from, to) = (path(&declared.from)?, declared.to.as_deref().map(path).transpose()?);
        let to = to.filter(|to| *to != from);
        match &to {
            None if declared.value.is_none() => {
                return Err("it needs a to that differs from its from, or a value".into());
            }
            None => {}
            Some(_) if from.ends_in_items() => return Err("a list's items cannot leave it; move the list".into()),
            Some(to) if !from.segments().starts_with(&to.segments()[..wildcard_depth(to)]) => {
                return Err("up to its last *, to must be the same as from".into());
            }
            Some(_) => {}
        }
        Ok(Self { declared: declared.clone(), from, to, expression: OnceLock::new() })
    }

    /// Where the value ends up.
    pub fn destination(&self) -> &Path {
        self.to.as_ref().unwrap_or(&self.from)
    }

    /// A hash of all that `object` has at the destination.
    pub fn fingerprint(&self, object: &Value) -> String {
        let mut found = json!([self.declared.from, find(self.destination(), object)]);
        found.sort_all_objects();
        hex(&Sha256::digest(to_json(&found))[..8])
    }

    /// How many segments its two paths share.
    pub(super) fn shared_depth(&self) -> usize {
        self.from.segments().iter().zip(self.destination().segments()).take_while(|(one, other)| one == other).count()
    }

    /// Each value that `object` has at `from`, with the keys of its source and its destination.
    pub(super) fn values<'a>(&self, object: &'a Value) -> Vec<(&'a Value, Keys, Keys)> {
        let destination = |from: &Keys| {
            let key = |(index, segment): (usize, &Segment)| match segment {
                Segment::Field(name) => name.clone(),
                _ => from[index].clone(),
            };
            self.destination().segments().iter().enumerate().map(key).collect()
        };
        find(&self.from, object).into_iter().map(|(keys, value)| (value, keys.clone(), destination(&keys))).collect()
    }

    pub(super) fn can_be_evaluated(&self) -> bool {
        self.declared.value.is_none() || self.expression().is_some()
    }

    /// What `value` of `object` becomes. `None` after an error.
    pub(super) fn new_value(&self, value: &Value, object: &Value) -> Option<Value> {
        if self.declared.value.is_none() || value.is_null() {
            Some(value.clone())
        } else {
            self.expression()?(value, object)
        }
    }

    fn expression(&self) -> Option<&Evaluate> {
        self.expression.get_or_init(|| compile(self.declared.value.as_deref()?)).as_ref()
    }
}

#[cfg(feature = "cel")]
fn compile(text: &str) -> Option<Evaluate> {
    let expression = crate::schema::cel::Expression::compile(text)?;
    Some(Box::new(move |value, object| expression.evaluate(value, object)))
}

#[cfg(not(feature = "cel"))]
fn compile(_: &str) -> Option<Evaluate> {
    None
}

fn path(text: &str) -> Result<Path, String> {
    let form =
        || format!(r#"{text:?} is no path; write it as in .spec.rows[*].labels["app.name"], with .* for any key"#);
    let path = Path::parse(text).ok_or_else(form)?;
    match path.segments().first() {
        Some(Segment::Field(top)) if !["apiVersion", "kind", "metadata", "status"].contains(&top.as_str()) => Ok(path),
        Some(Segment::Field(top)) => Err(format!("nothing can move from or to .{top}")),
        _ => Err(form()),
    }
}

/// The number of segments up to and including the last that stands for many values.
fn wildcard_depth(path: &Path) -> usize {
    path.segments().iter().rposition(|it| !matches!(it, Segment::Field(_))).map_or(0, |index| index + 1)
}

fn find<'a>(path: &Path, object: &'a Value) -> Vec<(Keys, &'a Value)> {
    path.segments().iter().fold(vec![(Vec::new(), object)], |found, segment| {
        let children = |(keys, value): (Keys, &'a Value)| {
            let fields = value.as_object().into_iter().flatten().filter(|(key, _)| segment.covers(key));
            let items = value.as_array().into_iter().flatten().enumerate().filter(|_| *segment == Segment::Items);
            let all = fields.map(|(key, it)| (key.clone(), it)).chain(items.map(|(index, it)| (index.to_string(), it)));
            all.map(move |(key, it)| ([&keys[..], &[key]].concat(), it))
        };
        found.into_iter().flat_map(children).collect()
    })
}
