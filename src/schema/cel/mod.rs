//! Evaluates a CRD's CEL rules as the API server does, or says that it cannot.
//!
//! The cel crate parses and runs them. This adds what Kubernetes does: values typed by the schema, its own functions,
//! and a limit on cost.

mod expression;
mod functions;
mod macros;
mod memo;
mod meter;
mod quantity;
mod rewrite;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

use std::{
    sync::{Arc, LazyLock},
    thread,
};

use cel::{Context, Env, IdedExpr, common::types::CelOptional};
use serde_json::Value;

pub(super) use self::expression::Expression;
use super::{Impact, ratchet::Place};
use memo::{Key, Memo, Verdict};
use meter::{Meter, Patterns};
use values::Reading;

/// The server's limit. Our count is never below its own, so a rule that it would cut short is not evaluated here.
const MAX_COST_OF_A_VALUE: u64 = 1_000_000;
/// The parser is recursive, and needs much stack for each level of a rule and each link of a chain.
const MAX_RULE_BYTES: usize = 8 << 10;
const PARSER_STACK_BYTES: usize = 256 << 20;

static ENV: LazyLock<Option<Arc<Env>>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // In the server, the last one wins.
    env.set_error_on_duplicate_map_keys(false);
    env.add_extension(cel::extensions::strings).and_then(|()| functions::declare(&mut env)).ok()?;
    Some(Arc::new(env))
});

pub(super) struct Program {
    rule: String,
    expression: IdedExpr,
    patterns: Arc<Patterns>,
    /// What the steps outside any loop cost at most.
    base_cost: usize,
    uses_old_self: bool,
    is_old_self_optional: bool,
    memo: Memo,
}

fn parse(text: &str, rewriter: &mut rewrite::Rewriter<'_>) -> Option<IdedExpr> {
    let parse = || rewriter.rewrite(ENV.as_ref().filter(|_| text.len() <= MAX_RULE_BYTES)?.parser().parse(text).ok()?);
    let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
    thread::scope(|scope| parser.spawn_scoped(scope, parse).ok()?.join().ok()?)
}

impl Program {
    /// `None` if the rule uses anything that is not known to work here as it does in the server.
    pub fn compile(rule: &str, is_old_self_optional: bool, schema: &Value) -> Option<Self> {
        let mut rewriter = rewrite::Rewriter::new(schema, &["self"]);
        let expression = parse(rule, &mut rewriter)?;
        let (patterns, base_cost, uses_old_self) =
            (Arc::new(rewriter.patterns), rewriter.nodes, rewriter.uses_old_self);
        Some(Self {
            rule: rule.to_owned(),
            expression,
            patterns,
            base_cost,
            uses_old_self,
            is_old_self_optional,
            memo: Memo::default(),
        })
    }

    /// `None` if the value passes. Takes its cost from `budget`.
    pub fn evaluate(&self, place: Place<'_>, budget: &mut u64) -> Option<Impact> {
        let old = place.old.filter(|old| self.uses_old_self && !old.is_null());
        if place.value.is_null() || self.uses_old_self && old.is_none() && !self.is_old_self_optional {
            return None;
        }
        let (limit, key) = (MAX_COST_OF_A_VALUE.min(*budget), Key::of(place.value, old, place.schema, &self.rule));
        let known = key.as_ref().and_then(|key| self.memo.get(key)).filter(|(_, cost)| *cost <= limit);
        let (impact, cost) = known.unwrap_or_else(|| match self.run(place, old, limit, Reading::Named) {
            (Some(Impact::NotEvaluated), _) => self.run(place, old, limit, Reading::All),
            verdict => {
                key.into_iter().for_each(|key| self.memo.insert(key, verdict));
                verdict
            }
        });
        *budget -= cost;
        impact
    }

    fn run(&self, place: Place<'_>, old: Option<&Value>, limit: u64, reading: Reading) -> Verdict {
        let meter = Meter::new(limit, self.patterns.clone());
        let result = self.context(place, old, &meter, reading).map(|context| context.resolve(&self.expression));
        let impact = match result.filter(|_| !meter.has_given_up()) {
            None => Some(Impact::NotEvaluated),
            Some(Ok(cel::Value::Bool(true))) => None,
            Some(Ok(_)) if !self.uses_old_self => Some(Impact::Hit),
            // Neither an error nor a rule about a transition is ratcheted.
            Some(_) => Some(Impact::TakesNoWrite),
        };
        (impact, meter.spent())
    }

    fn context(
        &self,
        place: Place<'_>,
        old: Option<&Value>,
        meter: &Meter,
        reading: Reading,
    ) -> Option<Context<'static, 'static>> {
        meter.charge(self.base_cost).ok()?;
        let mut context = Context::with_env(ENV.clone()?);
        context.add_variable_as_val(meter::VARIABLE, Box::new(meter.clone()));
        context.add_variable_as_val("self", values::typed(place.value, place.schema, &self.rule, reading)?);
        match old.map_or(Some(None), |old| values::typed(old, place.schema, &self.rule, reading).map(Some))? {
            old if self.is_old_self_optional => {
                context.add_variable_as_val("oldSelf", Box::new(CelOptional::from(old)))
            }
            Some(old) => context.add_variable_as_val("oldSelf", old),
            None => {}
        }
        Some(context)
    }
}
