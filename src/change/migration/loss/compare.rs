//! Finds the values of one JSON text that another lacks.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use super::{MAX_DEPTH, fields, items};
use crate::model::is_same_amount;

/// The server owns the rest of the metadata.
const USERS_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

pub(super) struct Comparison<'a> {
    is_ordered: &'a dyn Fn(&[String]) -> bool,
    /// The way to the value in hand. An item of a list has an empty key.
    keys: Vec<String>,
    lost: Vec<Vec<String>>,
}

impl<'a> Comparison<'a> {
    pub fn new(is_ordered: &'a dyn Fn(&[String]) -> bool) -> Self {
        Self { is_ordered, keys: Vec::new(), lost: Vec::new() }
    }

    /// The keys that lead to each value of `read` that `answer` lacks or has replaced.
    pub fn lost(mut self, read: &RawValue, answer: &RawValue) -> Vec<Vec<String>> {
        self.compare_fields(read, answer);
        self.lost
    }

    fn compare(&mut self, read: &RawValue, answer: Option<&RawValue>) {
        if answer.is_some_and(|answer| answer.get() == read.get()) || self.is_nothing(read) {
            return;
        }
        let Some(answer) = answer.filter(|_| self.keys.len() < MAX_DEPTH) else {
            return self.lost.push(self.keys.clone());
        };
        let is_kept = match (read.get().as_bytes().first(), answer.get().as_bytes().first()) {
            (Some(b'{'), Some(b'{')) => return self.compare_fields(read, answer),
            (Some(b'['), Some(b'[')) => self.keeps_items(items(read), items(answer)),
            _ => self.keeps_scalar(read, answer),
        };
        if !is_kept {
            self.lost.push(self.keys.clone());
        }
    }

    fn compare_fields(&mut self, read: &RawValue, answer: &RawValue) {
        let answer = fields(answer);
        for (key, value) in fields(read) {
            let is_exempt = match self.keys.as_slice() {
                [] => ["apiVersion", "kind"].contains(&key.as_str()),
                [top] if top == "metadata" => !USERS_METADATA.contains(&key.as_str()),
                _ => false,
            };
            if !is_exempt {
                let answer = answer.get(&key).copied();
                self.keys.push(key);
                self.compare(value, answer);
                self.keys.pop();
            }
        }
    }

    /// Whether each item has one of its own in `answer`, which may have more.
    fn keeps_items(&mut self, mut read: Vec<&RawValue>, answer: Vec<&RawValue>) -> bool {
        read.retain(|item| !self.is_nothing(item));
        let mut rest = answer.iter();
        read.iter().all(|item| rest.any(|candidate| self.keeps_item(item, candidate)))
            || !self.has_order() && self.keeps_items_in_any_order(read, answer)
    }

    fn keeps_items_in_any_order(&mut self, read: Vec<&RawValue>, answer: Vec<&RawValue>) -> bool {
        let mut unmatched: BTreeMap<&str, usize> = BTreeMap::new();
        answer.iter().for_each(|item| *unmatched.entry(item.get()).or_default() += 1);
        let mut take = |item: &RawValue| unmatched.get_mut(item.get()).filter(|it| **it > 0).map(|left| *left -= 1);
        // Equal items pair up first, so that a smaller item cannot take the partner of a larger one.
        let changed: Vec<&RawValue> = read.into_iter().filter(|item| take(item).is_none()).collect();
        let mut candidates: Vec<&RawValue> = answer.into_iter().filter(|item| take(item).is_some()).collect();
        changed.into_iter().all(|item| {
            let partner = candidates.iter().position(|candidate| self.keeps_item(item, candidate));
            partner.map(|index| candidates.remove(index)).is_some()
        })
    }

    fn keeps_item(&mut self, item: &RawValue, candidate: &RawValue) -> bool {
        let known = self.lost.len();
        self.keys.push(String::new());
        self.compare(item, Some(candidate));
        self.keys.pop();
        self.lost.split_off(known).is_empty()
    }

    fn keeps_scalar(&mut self, read: &RawValue, answer: &RawValue) -> bool {
        let [read, answer] = [read, answer].map(|it| serde_json::from_str(it.get()).unwrap_or(Value::Null));
        // A webhook that parses an annotation's JSON writes it back in its own spelling.
        let documents = document(&read).zip(document(&answer)).filter(|_| is_annotation(&self.keys));
        documents.map_or_else(|| is_same_amount(&read, &answer), |(read, answer)| self.keeps_item(read, answer))
    }

    fn has_order(&self) -> bool {
        let is_metadata_set = matches!(self.keys.as_slice(), [.., parent, list]
            if parent == "metadata" && ["finalizers", "ownerReferences"].contains(&list.as_str()));
        !self.is_in_status() && !is_metadata_set && (self.is_ordered)(&self.keys)
    }

    /// An empty value can have a meaning, as in `selfSigned: {}`. A controller writes its status again.
    fn is_nothing(&self, value: &RawValue) -> bool {
        value.get() == "null" || self.is_in_status() && is_empty(value, self.keys.len())
    }

    fn is_in_status(&self) -> bool {
        self.keys.first().is_some_and(|top| top == "status")
    }
}

pub(super) fn is_annotation(keys: &[String]) -> bool {
    matches!(keys, [top, field, _] if top == "metadata" && field == "annotations")
}

/// The JSON map or list that a string holds.
pub(super) fn document(value: &Value) -> Option<&RawValue> {
    serde_json::from_str(value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?).ok()
}

/// Zero and false are values, not empty ones.
fn is_empty(value: &RawValue, depth: usize) -> bool {
    let inside = |value: &RawValue| depth < MAX_DEPTH && is_empty(value, depth + 1);
    match value.get().as_bytes().first() {
        Some(b'{') => fields(value).into_values().all(inside),
        Some(b'[') => items(value).into_iter().all(inside),
        _ => ["null", r#""""#].contains(&value.get()),
    }
}
