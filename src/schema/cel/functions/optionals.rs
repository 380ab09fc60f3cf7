//! The functions that make and unwrap optional values, beyond the crate's.

use cel::common::types::CelOptional;

use super::{Answer, Argument, Call, list, optional};

pub(super) const NAMES: &str = "first last unwrapOpt optional.unwrap optional.ofNonZeroValue";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    use Argument::{Bool, Int, List, Text};
    Some(match (call.name, call.arguments) {
        ("first", [List(items)]) => optional(items.first().cloned()),
        ("last", [List(items)]) => optional(items.last().cloned()),
        ("unwrapOpt" | "optional.unwrap", [List(items)]) => {
            let items: Vec<_> = items.iter().map(|it| it.downcast_ref::<CelOptional<'_>>()).collect::<Option<_>>()?;
            list(items.into_iter().filter_map(CelOptional::inner).map(|it| Ok(it.clone_as_boxed())))
        }
        // An empty list or map is zero if the rule made it, and not if it is the object's. So those are left out.
        ("optional.ofNonZeroValue", [Text("") | Int(0) | Bool(false)]) => optional(None),
        ("optional.ofNonZeroValue", [Text(_) | Int(_) | Bool(_)]) => optional(Some(call.values[0].clone_as_boxed())),
        _ => return None,
    })
}
