//! The functions on quantities, such as `1.5Gi`.

use cel::common::types::CelDouble;

use super::{Answer, Argument, Call, Scalar, boolean, boxed, comparison, failure, integer};
use crate::schema::cel::quantity::Quantity;

pub(super) const NAMES: &str =
    "isQuantity quantity sign isInteger asInteger asApproximateFloat add sub isGreaterThan isLessThan compareTo";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    Some(match (call.name, call.arguments) {
        ("isQuantity", [Argument::Text(text)]) => boolean(Quantity::is_valid(text)?),
        ("quantity", [Argument::Text(text)]) if !Quantity::is_valid(text)? => failure(),
        ("quantity", [Argument::Text(text)]) => boxed(Scalar::Quantity(Quantity::parse(text)?)),
        (name, [Argument::Scalar(Scalar::Quantity(amount))]) => match name {
            "sign" => integer(amount.billionths.signum() as i64),
            "isInteger" => boolean(amount.as_integer()?.is_some()),
            "asInteger" => amount.as_integer()?.map_or_else(failure, integer),
            "asApproximateFloat" => boxed(CelDouble::from(amount.as_float()?)),
            _ => return None,
        },
        (name, [Argument::Scalar(Scalar::Quantity(one)), other]) => {
            let other = match other {
                Argument::Scalar(Scalar::Quantity(other)) => *other,
                Argument::Int(number) if ["add", "sub"].contains(&name) => Quantity::from_integer(*number),
                _ => return None,
            };
            match name {
                "add" => boxed(Scalar::Quantity(one.plus(1, other)?)),
                "sub" => boxed(Scalar::Quantity(one.plus(-1, other)?)),
                _ => comparison(name, one.billionths.cmp(&other.billionths))?,
            }
        }
        _ => return None,
    })
}
