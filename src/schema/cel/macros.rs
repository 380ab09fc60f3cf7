//! Expands the server's macros that the cel crate lacks.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, IdedEntryExpr, MapEntryExpr, MapExpr, operators as op},
};

use super::syntax::{ACCUMULATOR, binding, boolean, fold, function, integer, list, method, node, variable};

/// The crate's loops have one variable. So this holds a list of two, from which the rule's variables are bound.
const PAIR: &str = "@pair";
const UNSORTED: &str = "@unsorted";

pub(super) fn is_macro(call: &CallExpr) -> bool {
    matches!(
        (call.func_name.as_str(), call.args.len()),
        ("or" | "orValue", 1)
            | ("optMap" | "optFlatMap" | "sortBy", 2)
            | ("all" | "exists" | "existsOne" | "exists_one", 3)
            | ("transformList" | "transformMap" | "transformMapEntry", 3 | 4)
    )
}

/// `None` if the call is malformed.
pub(super) fn expand(mut call: CallExpr) -> Option<IdedExpr> {
    let (receiver, body) = (*call.target?, call.args.pop()?);
    let name = |index: usize| if let Expr::Ident(name) = &call.args.get(index)?.expr { Some(name) } else { None };
    // The receiver is evaluated twice, which costs at least what the server charges.
    let if_present = |then, otherwise| function(op::CONDITIONAL, [method(&receiver, "hasValue"), then, otherwise]);
    let with_value = |body| Some(binding(name(0)?, method(&receiver, "value"), body));
    Some(match call.func_name.as_str() {
        // The server evaluates the argument only if it is needed, and the crate always does.
        "or" => if_present(receiver.clone(), body),
        "orValue" => if_present(method(&receiver, "value"), body),
        "optMap" => if_present(function("optional.of", [with_value(body)?]), function("optional.none", [])),
        "optFlatMap" => if_present(with_value(body)?, function("optional.none", [])),
        "sortBy" => {
            let keys = collect(variable(UNSORTED), name(0)?, None, body);
            binding(UNSORTED, receiver, function("#sortBy", [variable(UNSORTED), keys]))
        }
        other => over_pairs(other, receiver, [name(0)?, name(1)?], call.args.get(2).cloned(), body),
    })
}

/// A macro with two variables: an index or a key, and its value.
fn over_pairs(
    name: &str,
    range: IdedExpr,
    [key, value]: [&str; 2],
    filter: Option<IdedExpr>,
    body: IdedExpr,
) -> IdedExpr {
    let part = |index| function(op::INDEX, [variable(PAIR), integer(index)]);
    let bound = |body| binding(key, part(0), binding(value, part(1), body));
    let (pairs, filter, so_far) = (function("#pairs", [range]), filter.map(bound), || variable(ACCUMULATOR));
    let unless_false = |it| function(op::NOT_STRICTLY_FALSE, [it]);
    match name {
        "all" => {
            fold(pairs, PAIR, boolean(true), unless_false(so_far()), function(op::LOGICAL_AND, [so_far(), bound(body)]))
        }
        "exists" => {
            let condition = unless_false(function(op::LOGICAL_NOT, [so_far()]));
            fold(pairs, PAIR, boolean(false), condition, function(op::LOGICAL_OR, [so_far(), bound(body)]))
        }
        "transformList" => collect(pairs, PAIR, filter, bound(body)),
        "transformMap" => function("#merge", [collect(pairs, PAIR, filter, bound(map(variable(key), body)))]),
        "transformMapEntry" => function("#merge", [collect(pairs, PAIR, filter, bound(body))]),
        _ => {
            let step = function(op::CONDITIONAL, [bound(body), function(op::ADD, [so_far(), integer(1)]), so_far()]);
            function(op::EQUALS, [fold(pairs, PAIR, integer(0), boolean(true), step), integer(1)])
        }
    }
}

/// `range.map(item, filter, body)`.
fn collect(range: IdedExpr, item: &str, filter: Option<IdedExpr>, body: IdedExpr) -> IdedExpr {
    let append = function(op::ADD, [variable(ACCUMULATOR), list([body])]);
    let step = match filter {
        Some(filter) => function(op::CONDITIONAL, [filter, append, variable(ACCUMULATOR)]),
        None => append,
    };
    fold(range, item, list([]), boolean(true), step)
}

fn map(key: IdedExpr, value: IdedExpr) -> IdedExpr {
    let entry = IdedEntryExpr { id: 0, expr: EntryExpr::MapEntry(MapEntryExpr { key, value, optional: false }) };
    node(Expr::Map(MapExpr { entries: vec![entry] }))
}
