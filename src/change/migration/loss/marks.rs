//! Tells a mark from a lost value. A mark is a webhook's own: the time or the author of each write, or the data that a
//! conversion keeps in an annotation for the way back.

use serde_json::Value;

use super::{
    Damage,
    compare::{document, is_annotation},
    path,
};
use crate::model::{Object, pointer};

/// No time of day is written with fewer.
const DIGITS_OF_A_TIME: usize = 6;

/// A scalar outside `.status` to which a rewrite gave another value.
pub(crate) struct Replacement {
    keys: Vec<String>,
    old: Value,
    new: Value,
}

/// What further dry runs of the object have shown. One that could not be made shows nothing.
#[derive(Default)]
pub(crate) struct Echoes {
    /// Whether the rewrite passed through a conversion webhook.
    pub is_converted: bool,
    /// The object as the storage version shows it, and the answer to a dry run there, which converts nothing.
    pub unconverted: Option<(Value, Value)>,
    /// Likewise through the version of the rewrite.
    pub repeated: Option<(Value, Value)>,
}

impl Damage {
    pub fn replacements(&self, read: &Object, answer: &Object) -> Vec<Replacement> {
        if !self.has_lost_values() {
            return Vec::new();
        }
        let [read, answer] = [read, answer].map(Object::to_value);
        let replacement = |keys: &Vec<String>| {
            let scalar = |object: &Value| {
                pointer(keys).resolve(object).ok().filter(|it| it.is_string() || it.is_number()).cloned()
            };
            Some(Replacement { keys: keys.clone(), old: scalar(&read)?, new: scalar(&answer)? })
        };
        self.lost.iter().filter(|keys| keys[0] != "status").filter_map(replacement).collect()
    }
}

impl Replacement {
    pub fn path(&self) -> String {
        path(&self.keys)
    }

    /// Whether a second dry run could differ only once the clock has moved on.
    pub fn may_be_a_time(&self) -> bool {
        self.new.to_string().bytes().filter(u8::is_ascii_digit).count() >= DIGITS_OF_A_TIME
    }

    /// Labels and fields are acted on, so they need both signs: admission sets them, and differently each time.
    pub fn is_mark(&self, echoes: &Echoes) -> bool {
        let pointer = pointer(&self.keys);
        let [unconverted, repeated] = [&echoes.unconverted, &echoes.repeated]
            .map(|echo| echo.as_ref().map(|(read, answer)| [read, answer].map(|it| pointer.resolve(it).ok())));
        let is_admissions = !echoes.is_converted || unconverted.is_some_and(|[read, answer]| read != answer);
        let changes_again =
            repeated.is_some_and(|[read, answer]| read != answer && answer.is_some_and(|it| *it != self.new));
        if !is_annotation(&self.keys) {
            return is_admissions && changes_again;
        }
        // The webhook turns it into fields of the other version, and makes it anew from those.
        let is_conversion_data = unconverted.is_some_and(|[read, _]| read.is_none())
            && [&self.old, &self.new].into_iter().all(|it| document(it).is_some());
        is_admissions || changes_again || is_conversion_data
    }
}
