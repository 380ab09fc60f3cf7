//! The conversions between types that the crate lacks, or makes otherwise than the server.

use cel::common::types::{CelBytes, CelDouble, CelUInt};

use super::{Answer, Argument, Call, Scalar, boolean, boxed, failure, integer, string, times};

pub(super) const NAMES: &str = "bool bytes double";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    let double = |number: f64| boxed(CelDouble::from(number));
    Some(match (call.name, call.arguments) {
        ("bool", [Argument::Bool(same)]) => boolean(*same),
        ("bool", [Argument::Text("1" | "t" | "T" | "true" | "True" | "TRUE")]) => boolean(true),
        ("bool", [Argument::Text("0" | "f" | "F" | "false" | "False" | "FALSE")]) => boolean(false),
        ("bool", [Argument::Text(_)]) => failure(),
        ("bytes", [Argument::Text(text)]) => boxed(CelBytes::from(text.as_bytes().to_vec())),
        ("double", [Argument::Int(number)]) => double(*number as f64),
        ("double", [Argument::Text(text)]) => double(text.parse().ok().filter(|it: &f64| it.is_finite())?),
        ("double", [Argument::Other]) => match call.values[0].downcast_ref::<CelUInt>() {
            Some(number) => double(*number.inner() as f64),
            None => boxed(*call.values[0].downcast_ref::<CelDouble>()?),
        },
        _ => return None,
    })
}

pub(super) fn to_integer<'v>(scalar: &Scalar) -> Option<Answer<'v>> {
    let number = match scalar {
        Scalar::Duration(nanoseconds) => *nanoseconds,
        Scalar::Timestamp(nanoseconds) => nanoseconds.div_euclid(times::SECOND),
        _ => return None,
    };
    Some(integer(number.try_into().ok()?))
}

/// `None` for a timestamp, which the server writes with the offset that it was read with.
pub(super) fn to_string<'v>(scalar: &Scalar) -> Option<Answer<'v>> {
    Some(string(match scalar {
        Scalar::Duration(nanoseconds) => format!("{}s", times::in_units(*nanoseconds, times::SECOND)),
        Scalar::Ip(address) => address.to_string(),
        Scalar::Cidr(address, bits) => format!("{address}/{bits}"),
        _ => return None,
    }))
}
