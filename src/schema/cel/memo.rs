//! Remembers a rule's verdicts by what it can see. Most rules read only a type, a kind or a port, which many objects
//! share, and running one takes several times as long as looking at those.

use std::{collections::HashMap, sync::Mutex};

use serde_json::Value;

use super::values::is_unnamed;
use crate::schema::Impact;

const MAX_KEY_BYTES: usize = 512;
const MAX_VERDICTS: usize = 64;

/// With its cost.
pub(super) type Verdict = (Option<Impact>, u64);

/// The JSON of the values, with a mark in place of each field that `Reading::Named` leaves out.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key(Vec<u8>);

#[derive(Default)]
pub(super) struct Memo(Mutex<HashMap<Key, Verdict>>);

impl Memo {
    pub fn get(&self, key: &Key) -> Option<Verdict> {
        self.0.lock().ok()?.get(key).copied()
    }

    pub fn insert(&self, key: Key, verdict: Verdict) {
        let Ok(mut verdicts) = self.0.lock() else { return };
        // The common ones are soon back.
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(key, verdict);
    }
}

impl Key {
    /// `None` if it would be too long.
    pub fn of(value: &Value, old: Option<&Value>, schema: &Value, rule: &str) -> Option<Self> {
        let mut key = Self(Vec::with_capacity(MAX_KEY_BYTES / 4));
        [value].into_iter().chain(old).try_for_each(|it| key.add(it, schema, rule)).map(|()| key)
    }

    fn add(&mut self, value: &Value, schema: &Value, rule: &str) -> Option<()> {
        match value {
            Value::Array(items) => {
                self.0.push(b'[');
                items.iter().try_for_each(|item| self.add(item, &schema["items"], rule))?;
            }
            Value::Object(fields) => {
                self.0.push(b'{');
                let (properties, others) = (&schema["properties"], &schema["additionalProperties"]);
                for (name, field) in fields {
                    serde_json::to_writer(&mut self.0, name).ok()?;
                    match properties.get(name) {
                        Some(_) if is_unnamed(name, rule) && !field.is_null() => self.0.push(b'?'),
                        declared => self.add(field, declared.unwrap_or(others), rule)?,
                    }
                }
            }
            Value::String(text) if text.len() > MAX_KEY_BYTES => return None,
            scalar => serde_json::to_writer(&mut self.0, scalar).ok()?,
        }
        self.0.push(b';');
        (self.0.len() <= MAX_KEY_BYTES).then_some(())
    }
}
