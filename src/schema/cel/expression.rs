//! The CEL expression of a move, which gives a value and not a verdict.

use std::sync::Arc;

use cel::{
    Context, IdedExpr,
    objects::{Key, OptionalValue},
};
use serde_json::{Number, Value};

use super::{
    ENV, MAX_COST_OF_A_VALUE,
    meter::{self, Meter, Patterns},
    parse,
    rewrite::Rewriter,
    values,
};

pub(in crate::schema) struct Expression {
    tree: IdedExpr,
    patterns: Arc<Patterns>,
    uses_object: bool,
}

impl Expression {
    pub fn compile(text: &str) -> Option<Self> {
        let mut rewriter = Rewriter::new(&Value::Null, &["self", "object"]);
        let tree = parse(text, &mut rewriter).filter(|_| !rewriter.uses_old_self)?;
        Some(Self { tree, patterns: Arc::new(rewriter.patterns), uses_object: text.contains("object") })
    }

    /// Values are typed as JSON has them, so that a file gives what the cluster does. `None` after an error.
    pub fn evaluate(&self, value: &Value, object: &Value) -> Option<Value> {
        let (meter, mut context) =
            (Meter::new(MAX_COST_OF_A_VALUE, self.patterns.clone()), Context::with_env(ENV.clone()?));
        context.add_variable_as_val(meter::VARIABLE, Box::new(meter.clone()));
        context.add_variable_as_val("self", values::typed(value, &Value::Null, "", values::Reading::All)?);
        if self.uses_object {
            context.add_variable_as_val("object", values::typed(object, &Value::Null, "", values::Reading::All)?);
        }
        to_json(&context.resolve(&self.tree).ok().filter(|_| !meter.has_given_up())?)
    }
}

fn to_json(value: &cel::Value) -> Option<Value> {
    Some(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(it) => (*it).into(),
        cel::Value::Int(it) => (*it).into(),
        cel::Value::UInt(it) => (*it).into(),
        // The server writes `2.0` as `2`.
        cel::Value::Float(it) if it.fract() == 0.0 && it.abs() < 1e15 => (*it as i64).into(),
        cel::Value::Float(it) => Number::from_f64(*it)?.into(),
        cel::Value::String(it) => it.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect::<Option<_>>()?,
        cel::Value::Map(map) => {
            let entry = |(key, value): (&Key, _)| {
                if let Key::String(key) = key { Some((key.to_string(), to_json(value)?)) } else { None }
            };
            let mut fields = Value::Object(map.map.iter().map(entry).collect::<Option<_>>()?);
            fields.sort_all_objects();
            fields
        }
        cel::Value::Opaque(it) => it.downcast_ref::<OptionalValue>()?.value().map_or(Some(Value::Null), to_json)?,
        _ => return None,
    })
}
