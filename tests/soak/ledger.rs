//! What the API servers have acknowledged to clients.

use std::{collections::BTreeMap, sync::Mutex};

use serde_json::Value;

/// Each field has one writer, who waits for each answer, so its writes have an order.
#[derive(Clone)]
pub struct Entry {
    pub manager: &'static str,
    /// The last acknowledged value, then any later ones whose fate is unknown. Null stands for none.
    pub values: Vec<Value>,
}

pub type Fields = BTreeMap<&'static str, Entry>;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Acknowledged,
    Unknown,
    Rejected,
}

impl Fate {
    pub fn of(answer: Option<&(u16, Value)>) -> Self {
        match answer {
            Some((..300, _)) => Self::Acknowledged,
            // An apply of a field that the schema lacks, or of the wrong type.
            Some((500, status)) if status.to_string().contains("failed to create typed patch object") => Self::Rejected,
            None | Some((500.., _)) => Self::Unknown,
            Some(_) => Self::Rejected,
        }
    }
}

impl Entry {
    fn record(&mut self, value: Value, fate: Fate) {
        match fate {
            Fate::Acknowledged => self.values = vec![value],
            Fate::Unknown => self.values.push(value),
            Fate::Rejected => {}
        }
    }
}

/// By the object's name.
#[derive(Default)]
pub struct Ledger(Mutex<BTreeMap<String, Fields>>);

impl Ledger {
    pub fn record_write(&self, name: &str, manager: &'static str, field: &'static str, value: Value, fate: Fate) {
        let mut objects = self.0.lock().unwrap();
        let entry = objects.entry(name.to_owned()).or_default().entry(field);
        entry.or_insert(Entry { manager, values: vec![Value::Null] }).record(value, fate);
    }

    pub fn record_delete(&self, name: &str, fate: Fate) {
        let mut objects = self.0.lock().unwrap();
        objects.get_mut(name).into_iter().flat_map(Fields::values_mut).for_each(|it| it.record(Value::Null, fate));
    }

    pub fn objects(&self) -> BTreeMap<String, Fields> {
        self.0.lock().unwrap().clone()
    }
}
