//! The fields that the newest release moves, in their old and their new form.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Crd;

#[derive(Debug)]
pub struct Moves {
    pub kinds: Vec<Move>,
    /// Whether every release has only v1.
    pub is_within_version: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// Into a map that is new.
    Rename,
    /// In the items of a list with keys.
    Rows,
    /// In the items of an atomic list, with an expression.
    Tags,
    /// To another name, with an expression.
    Reshape,
    /// To another type, in place.
    Retype,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Old,
    New,
}

impl Moves {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut kinds = vec![Move::Rename, Move::Rows, Move::Tags, Move::Reshape, Move::Retype];
        rng.shuffle(&mut kinds);
        kinds.truncate(rng.usize(1..=3));
        Self { kinds, is_within_version: rng.bool() }
    }

    pub fn add_fields(&self, crd: Crd, form: Form) -> Crd {
        self.kinds.iter().fold(crd, |crd, kind| crd.property(None, kind.field(form), &kind.schema(form)))
    }

    /// As `bundle.yaml` lists them.
    pub fn entries(&self, crd: &str) -> Value {
        let entry = |kind: &Move| {
            let seconds = "string(self) + 's'";
            match kind {
                Move::Rename => json!({"crd": crd, "from": ".spec.tint", "to": ".spec.look.hue"}),
                Move::Rows => json!({"crd": crd, "from": ".spec.rows[*].tint", "to": ".spec.rows[*].hue"}),
                Move::Tags => {
                    json!({"crd": crd, "from": ".spec.tags[*].age", "to": ".spec.tags[*].ttl", "value": seconds})
                }
                Move::Reshape => json!({"crd": crd, "from": ".spec.wait", "to": ".spec.timeout", "value": seconds}),
                Move::Retype => json!({"crd": crd, "from": ".spec.delay", "value": seconds}),
            }
        };
        self.kinds.iter().map(entry).collect()
    }
}

impl Move {
    /// The field of `.spec` that holds the value.
    pub fn field(self, form: Form) -> &'static str {
        match (self, form) {
            (Self::Rename, Form::Old) => "tint",
            (Self::Rename, Form::New) => "look",
            (Self::Rows, _) => "rows",
            (Self::Tags, _) => "tags",
            (Self::Reshape, Form::Old) => "wait",
            (Self::Reshape, Form::New) => "timeout",
            (Self::Retype, _) => "delay",
        }
    }

    /// Each has its own, because an apply removes what its manager leaves out.
    pub fn manager(self) -> &'static str {
        match self {
            Self::Rename => "painter",
            Self::Rows => "rower",
            Self::Tags => "tagger",
            Self::Reshape => "waiter",
            Self::Retype => "delayer",
        }
    }

    /// What `field` holds for `number`.
    pub fn value(self, form: Form, number: u32) -> Value {
        let (text, seconds) = (number.to_string(), format!("{number}s"));
        match (self, form) {
            (Self::Rename, Form::Old) => json!(text),
            (Self::Rename, Form::New) => json!({"hue": text}),
            (Self::Rows, Form::Old) => json!([{"name": "a", "tint": text}, {"name": "b"}]),
            (Self::Rows, Form::New) => json!([{"name": "a", "hue": text}, {"name": "b"}]),
            (Self::Tags, Form::Old) => json!([{"age": number}, {"age": 1}]),
            (Self::Tags, Form::New) => json!([{"ttl": seconds}, {"ttl": "1s"}]),
            (Self::Reshape | Self::Retype, Form::Old) => json!(number),
            (Self::Reshape | Self::Retype, Form::New) => json!(seconds),
        }
    }

    fn schema(self, form: Form) -> Value {
        let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
        let list = |fields: Value| json!({"type": "array", "items": {"type": "object", "properties": fields}});
        match (self, form) {
            (Self::Rename, Form::New) => json!({"type": "object", "properties": {"hue": text}}),
            (Self::Rows, _) => {
                let mut rows = list(json!({"name": text, (if form == Form::Old { "tint" } else { "hue" }): text}));
                rows["items"]["required"] = json!(["name"]);
                rows["x-kubernetes-list-type"] = "map".into();
                rows["x-kubernetes-list-map-keys"] = json!(["name"]);
                rows
            }
            (Self::Tags, Form::Old) => list(json!({"age": integer})),
            (Self::Tags, Form::New) => list(json!({"ttl": text})),
            (Self::Reshape | Self::Retype, Form::Old) => integer,
            (Self::Rename, Form::Old) | (Self::Reshape | Self::Retype, Form::New) => text,
        }
    }
}
