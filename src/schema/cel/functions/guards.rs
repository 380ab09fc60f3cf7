//! A guard passes its value on to the crate: charged for, and only if the crate is known to take it as the server does.

use cel::common::types::{CelDouble, CelUInt};

use super::{Argument, Call, Item, Scalar, boxed, conversions};

pub(super) enum Passed<'v> {
    AsItIs,
    As(Item<'v>),
}

pub(super) fn pass<'v>(call: &Call<'_, 'v>) -> Option<Passed<'v>> {
    let value = &**call.values.first()?;
    let is_plain = matches!(call.arguments, [Argument::Text(_) | Argument::Int(_) | Argument::Bool(_)])
        || value.downcast_ref::<CelUInt>().is_some();
    let replacement = match (call.name, call.arguments) {
        ("@copy", [Argument::Scalar(Scalar::Quantity(amount))]) => boxed(Scalar::Quantity(amount.shared())),
        ("@int", [Argument::Scalar(scalar)]) => conversions::to_integer(scalar)?,
        ("@string", [Argument::Scalar(scalar)]) => conversions::to_string(scalar)?,
        ("@loop", [_, Argument::Int(cost)]) => {
            let steps = value.as_sizer().map_or(0, |it| *it.size());
            return call.charge(steps.saturating_mul(*cost) as usize).map(|()| Passed::AsItIs);
        }
        // The server counts a second pass.
        ("@split", [Argument::Text(text)]) => return call.charge(text.len() / 10 + 1).map(|()| Passed::AsItIs),
        ("@copy", _) => return Some(Passed::AsItIs),
        ("@scalar" | "@int", _) if value.downcast_ref::<CelDouble>().is_some() => return Some(Passed::AsItIs),
        _ => return is_plain.then_some(Passed::AsItIs),
    };
    replacement.ok().map(Passed::As)
}
