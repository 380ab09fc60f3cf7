//! A version's `schema` field. It is kept as text, since it takes up to thirty times as much memory once parsed.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};

use super::normalise;

const OPEN_API: &str = "openAPIV3Schema";

#[derive(Clone, Debug)]
pub(crate) struct Schema(Arc<Forms>);

#[derive(Debug)]
struct Forms {
    /// Compact JSON with sorted keys.
    text: Box<RawValue>,
    open_api: Mutex<Weak<Value>>,
}

impl Schema {
    pub(super) fn new(mut schema: Value) -> serde_json::Result<Self> {
        schema.sort_all_objects();
        let text = serde_json::value::to_raw_value(&schema)?;
        Ok(Self(Arc::new(Forms { text, open_api: Mutex::default() })))
    }

    pub(super) fn of(open_api: Value) -> serde_json::Result<Self> {
        Self::new(Map::from_iter([(OPEN_API.to_owned(), open_api)]).into())
    }

    pub fn text(&self) -> &str {
        self.0.text.get()
    }

    pub(super) fn open_api(&self) -> Value {
        self.parse().get_mut(OPEN_API).map(Value::take).unwrap_or_default()
    }

    pub(super) fn shared(&self) -> Arc<Value> {
        let mut known = self.0.open_api.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = known.upgrade().unwrap_or_else(|| Arc::new(self.open_api()));
        *known = Arc::downgrade(&shared);
        shared
    }

    fn parse(&self) -> Value {
        // The text was written from a value, no deeper than a parser has already accepted.
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    fn as_stored(&self) -> Value {
        let mut schema = self.parse();
        normalise::round_bounds(&mut schema);
        schema
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() || self.as_stored() == other.as_stored()
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.text.serialize(serializer)
    }
}
