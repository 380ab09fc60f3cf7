//! The functions that Kubernetes adds to CEL, and the standard ones that the cel crate gets wrong or cannot meter.
//!
//! Each file is one library. A name that starts with `@` is a guard or the crate's `in`, and one that starts with `#`
//! is a step of a macro. No rule can spell either.

mod conversions;
mod formats;
mod guards;
mod lists;
mod maps;
mod networks;
mod operators;
mod optionals;
mod quantities;
mod sets;
mod strings;
mod times;
mod urls;
mod versions;

use std::{cmp::Ordering, ops::RangeInclusive};

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        ast::operators as op,
        types::{CelBool, CelInt, CelList, CelOptional, CelString, DYN_TYPE},
        value::{CowVal, Val},
    },
};

use super::{
    meter::Meter,
    values::{self, Scalar, weight},
};

/// Takes the meter, the name of the function, and then its arguments, receiver first.
pub(super) const CALL: &str = "@call";
pub(super) const ARITIES: RangeInclusive<usize> = 0..=4;

/// For one call. Items of sets are compared pairwise.
const MAX_COMPARISONS: usize = 1_000_000;

/// Each library's names, and its function. Some names are in two.
const LIBRARIES: [(&str, Library); 13] = [
    (operators::NAMES, operators::call),
    (strings::NAMES, strings::call),
    (lists::NAMES, lists::call),
    (maps::NAMES, maps::call),
    (sets::NAMES, sets::call),
    (optionals::NAMES, optionals::call),
    (conversions::NAMES, conversions::call),
    (times::NAMES, times::call),
    (quantities::NAMES, quantities::call),
    (networks::NAMES, networks::call),
    (urls::NAMES, urls::call),
    (versions::NAMES, versions::call),
    (formats::NAMES, formats::call),
];

/// Gives `None` for a call that it cannot answer, and an error where the server has one.
type Library = for<'v> fn(&Call<'_, 'v>) -> Option<Answer<'v>>;
type Answer<'v> = Result<Item<'v>, ExecutionError>;
type Item<'v> = Box<dyn Val + 'v>;

struct Call<'a, 'v> {
    name: &'a str,
    arguments: &'a [Argument<'a, 'v>],
    /// The arguments as they came.
    values: &'a [CowVal<'a, 'v>],
    meter: &'a Meter,
}

/// An argument, in a form that can be matched.
#[derive(Clone, Copy)]
enum Argument<'a, 'v> {
    Text(&'a str),
    Int(i64),
    Bool(bool),
    Scalar(&'a Scalar),
    List(&'a [Item<'v>]),
    Other,
}

impl Call<'_, '_> {
    /// For what the server charges beyond one pass over the arguments.
    fn charge(&self, cost: usize) -> Option<()> {
        self.meter.charge(cost).ok()
    }

    /// What the server charges to search `text` with a pattern of `length`.
    fn charge_search(&self, text: &str, length: usize) -> Option<()> {
        self.charge((text.len() / 10 + 1).saturating_mul(length / 4 + 1))
    }
}

pub(super) fn is_ours(name: &str) -> bool {
    LIBRARIES.iter().any(|(names, _)| names.split(' ').any(|it| it == name))
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let types = |arity: usize| (0..arity + 2).map(|_| DYN_TYPE).collect();
    ARITIES.into_iter().try_for_each(|arity| env.add_overload(CALL, &format!("call_{arity}"), types(arity), dispatch))
}

fn dispatch<'b, 'v>(mut first: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let mut values = first.split_off(2);
    let (Some(meter), Some(name)) = (first[0].downcast_ref::<Meter>(), first[1].downcast_ref::<CelString<'_>>()) else {
        return Err(ExecutionError::undeclared_reference(CALL));
    };
    let arguments: Vec<Argument<'_, '_>> = values.iter().map(|it| view(&**it)).collect();
    let call = Call { name: name.inner(), arguments: &arguments, values: &values, meter };
    // A list or a map knows its size. Everything else may go over all of its arguments.
    if call.name != "size" || matches!(call.arguments, [Argument::Text(_)]) {
        meter.charge(values.iter().map(|it| weight(&**it)).sum())?;
    }
    if call.name.starts_with('@') && call.name != op::IN {
        return match guards::pass(&call).ok_or_else(|| meter.give_up())? {
            guards::Passed::AsItIs => Ok(values.swap_remove(0)),
            guards::Passed::As(other) => Ok(CowVal::Owned(other)),
        };
    }
    LIBRARIES.iter().find_map(|(_, library)| library(&call)).ok_or_else(|| meter.give_up())?.map(CowVal::Owned)
}

fn view<'a, 'v>(value: &'a (dyn Val + 'v)) -> Argument<'a, 'v> {
    (value.downcast_ref::<CelString<'_>>().map(|it| Argument::Text(it.inner())))
        .or_else(|| value.downcast_ref::<CelInt>().map(|it| Argument::Int(**it)))
        .or_else(|| value.downcast_ref::<CelBool>().map(|it| Argument::Bool(*it.inner())))
        .or_else(|| value.downcast_ref::<Scalar>().map(Argument::Scalar))
        .or_else(|| values::items(value).map(Argument::List))
        .unwrap_or(Argument::Other)
}

/// The methods by which quantities and versions are compared.
fn comparison<'v>(name: &str, order: Ordering) -> Option<Answer<'v>> {
    match name {
        "isGreaterThan" => Some(boolean(order.is_gt())),
        "isLessThan" => Some(boolean(order.is_lt())),
        "compareTo" => Some(integer(order as i64)),
        _ => None,
    }
}

fn boxed<'v>(value: impl Val + 'v) -> Answer<'v> {
    Ok(Box::new(value))
}

fn boolean<'v>(value: bool) -> Answer<'v> {
    boxed(CelBool::from(value))
}

fn integer<'v>(value: i64) -> Answer<'v> {
    boxed(CelInt::from(value))
}

fn string<'v>(text: impl Into<String>) -> Answer<'v> {
    boxed(CelString::from(text.into()))
}

fn list<'v>(items: impl IntoIterator<Item = Answer<'v>>) -> Answer<'v> {
    boxed(CelList::from(items.into_iter().collect::<Result<Vec<_>, _>>()?))
}

fn optional(value: Option<Item<'_>>) -> Answer<'_> {
    boxed(CelOptional::from(value))
}

/// An error that the server has too. Its words are never shown.
fn failure<'v>() -> Answer<'v> {
    Err(ExecutionError::function_error(CALL, "failed"))
}
