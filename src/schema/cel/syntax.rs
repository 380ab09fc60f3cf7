//! Builds the nodes of an expression.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue},
};

/// The variable in which every loop gathers its result.
pub(super) const ACCUMULATOR: &str = "@result";

pub(super) fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub(super) fn literal(value: LiteralValue) -> IdedExpr {
    node(Expr::Literal(value))
}

pub(super) fn boolean(value: bool) -> IdedExpr {
    literal(LiteralValue::Boolean(value.into()))
}

pub(super) fn integer(value: i64) -> IdedExpr {
    literal(LiteralValue::Int(value.into()))
}

pub(super) fn list(items: impl IntoIterator<Item = IdedExpr>) -> IdedExpr {
    node(Expr::List(ListExpr::new(items.into_iter().collect())))
}

pub(super) fn variable(name: &str) -> IdedExpr {
    node(Expr::Ident(name.into()))
}

pub(super) fn function(name: &str, arguments: impl IntoIterator<Item = IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: None, args: arguments.into_iter().collect() }))
}

pub(super) fn method(receiver: &IdedExpr, name: &str) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: Some(receiver.clone().into()), args: Vec::new() }))
}

/// `body`, with `name` standing for `value`. CEL spells that as a loop over nothing, with `name` as its accumulator.
pub(super) fn binding(name: &str, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list([]),
        iter_var: String::new(),
        iter_var2: None,
        accu_var: name.into(),
        accu_init: value,
        loop_cond: boolean(false),
        loop_step: boolean(false),
        result: body,
    })))
}

/// From `start`, takes `step` for each `item` of `range` while `condition` holds.
pub(super) fn fold(range: IdedExpr, item: &str, start: IdedExpr, condition: IdedExpr, step: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: range,
        iter_var: item.into(),
        iter_var2: None,
        accu_var: ACCUMULATOR.into(),
        accu_init: start,
        loop_cond: condition,
        loop_step: step,
        result: variable(ACCUMULATOR),
    })))
}
