//! Equality, `in`, `+`, `-` and `size`.

use cel::common::{ast::operators as op, value::CowVal};

use super::{Answer, Argument, Call, MAX_COMPARISONS, Scalar, boolean, boxed, failure};
use crate::schema::cel::values::{Unordered, contains, equal, is_known};

pub(super) const NAMES: &str = "size _==_ _!=_ @in _+_ _-_";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    if !call.values.iter().all(|it| is_known(&**it)) {
        return None;
    }
    let budget = &mut { MAX_COMPARISONS };
    Some(match (call.name, call.arguments, call.values) {
        ("size", _, [value]) => value.as_sizer().map_or_else(failure, |it| boxed(it.size())),
        (op::EQUALS, _, [one, other]) => boolean(equal(&**one, &**other, budget)?),
        (op::NOT_EQUALS, _, [one, other]) => boolean(!equal(&**one, &**other, budget)?),
        (op::IN, [_, Argument::List(items)], [wanted, _]) => boolean(contains(*items, &**wanted, budget)?),
        (op::IN, _, [key, map]) => boolean(map.as_container()?.contains(&**key).ok()?),
        (op::ADD, [Argument::Scalar(one), Argument::Scalar(other)], _) => boxed(sum(one, 1, other)?),
        (op::SUBSTRACT, [Argument::Scalar(one), Argument::Scalar(other)], _) => boxed(sum(one, -1, other)?),
        // Adding to a set or a map list merges.
        (op::ADD, _, [one, _]) if one.downcast_ref::<Unordered>().is_some() => return None,
        (op::ADD, _, [one, other]) => {
            one.as_adder().map_or_else(failure, |it| it.add(&**other).map(CowVal::into_owned))
        }
        (op::SUBSTRACT, _, [one, other]) => {
            one.as_subtractor().map_or_else(failure, |it| it.sub(&**other).map(CowVal::into_owned))
        }
        _ => return None,
    })
}

/// `None` for other types than times, and if the result does not fit in 64 bits of nanoseconds.
pub(super) fn sum(one: &Scalar, sign: i128, other: &Scalar) -> Option<Scalar> {
    let add = |one: &i128, other: &i128| Some(one + sign * other).filter(|it| i64::try_from(*it).is_ok());
    match (one, other) {
        (Scalar::Duration(one), Scalar::Duration(other)) | (Scalar::Timestamp(one), Scalar::Timestamp(other)) => {
            add(one, other).map(Scalar::Duration)
        }
        (Scalar::Timestamp(one), Scalar::Duration(other)) | (Scalar::Duration(one), Scalar::Timestamp(other)) => {
            add(one, other).map(Scalar::Timestamp)
        }
        _ => None,
    }
}
