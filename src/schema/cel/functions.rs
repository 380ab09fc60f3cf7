//! The functions that Kubernetes adds to CEL, and the standard ones that the cel crate gets wrong or cannot meter.

use std::{cmp::Ordering, net::IpAddr, ops::RangeInclusive};

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        ast::operators as op,
        types::{CelBool, CelDouble, CelInt, CelList, CelString, CelUInt, DYN_TYPE},
        value::{CowVal, Val},
    },
};

use super::{
    meter::Meter,
    values::{self, Scalar, Unordered, contains, equal, weight},
};
use crate::model::units;

/// Takes the meter, the name of the function, and then its arguments, receiver first.
pub(super) const CALL: &str = "@call";
pub(super) const ARITIES: RangeInclusive<usize> = 1..=3;

const NAMES: &str = "size double contains matches find findAll replace join isSorted sum min max sets.contains \
    sets.equivalent sets.intersects duration timestamp isQuantity quantity isGreaterThan isLessThan compareTo sign \
    isIP ip family isCIDR cidr prefixLength containsIP";
/// For one `==` or `in`. Items of sets are compared pairwise.
const MAX_COMPARISONS: usize = 1_000_000;

type Answer = Result<Box<dyn Val>, ExecutionError>;

/// An argument, in a form that can be matched.
#[derive(Clone, Copy)]
enum Argument<'a, 'v> {
    Text(&'a str),
    Int(i64),
    Scalar(Scalar),
    List(&'a [Box<dyn Val + 'v>]),
    Other,
}

pub(super) fn is_ours(name: &str) -> bool {
    [op::EQUALS, op::NOT_EQUALS, op::IN, op::ADD, op::SUBSTRACT].contains(&name)
        || NAMES.split(' ').any(|it| it == name)
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let types = |arity: usize| (0..arity + 2).map(|_| DYN_TYPE).collect();
    ARITIES.into_iter().try_for_each(|arity| env.add_overload(CALL, &format!("call_{arity}"), types(arity), call))
}

fn call<'b, 'v>(mut values: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let mut arguments = values.split_off(2);
    let (Some(meter), Some(name)) = (values[0].downcast_ref::<Meter>(), values[1].downcast_ref::<CelString<'_>>())
    else {
        return Err(ExecutionError::undeclared_reference(CALL));
    };
    let (name, first) = (name.inner(), &*arguments[0]);
    let viewed: Vec<Argument<'_, '_>> = arguments.iter().map(|it| view(&**it)).collect();
    // A list or a map knows its size. Everything else may go over all of its arguments.
    if name != "size" || matches!(viewed[0], Argument::Text(_)) {
        meter.charge(arguments.iter().map(|it| weight(&**it)).sum())?;
    }
    if name.starts_with('@') && name != op::IN {
        return guard(name, first, &viewed, meter).map(|()| arguments.swap_remove(0));
    }
    match (name, &viewed[..]) {
        ("size", _) => Ok(CowVal::owned(first.as_sizer().ok_or_else(|| error(name))?.size())),
        (op::ADD | op::SUBSTRACT, [Argument::Scalar(one), Argument::Scalar(other)]) => {
            sum(*one, *other, name == op::SUBSTRACT).map(CowVal::owned).ok_or_else(|| meter.give_up())
        }
        // Adding to a set or a map list merges.
        (op::ADD, _) if first.downcast_ref::<Unordered>().is_some() => Err(meter.give_up()),
        (op::ADD, _) => {
            Ok(CowVal::Owned(first.as_adder().ok_or_else(|| error(name))?.add(&*arguments[1])?.into_owned()))
        }
        (op::SUBSTRACT, _) => {
            let difference = first.as_subtractor().ok_or_else(|| error(name))?.sub(&*arguments[1])?;
            Ok(CowVal::Owned(difference.into_owned()))
        }
        _ => {
            let answer = comparison(name, &arguments, &viewed).map(|it| boxed(CelBool::from(it)));
            let answer = answer
                .or_else(|| text(name, &viewed, meter))
                .or_else(|| list(name, &viewed))
                .or_else(|| amount(name, &viewed, first))
                .or_else(|| network(name, &viewed));
            Ok(CowVal::Owned(answer.ok_or_else(|| meter.give_up())??))
        }
    }
}

/// A guard passes its value on to the crate: charged for, and only if the crate is known to take it as the server does.
fn guard(name: &str, value: &dyn Val, arguments: &[Argument<'_, '_>], meter: &Meter) -> Result<(), ExecutionError> {
    let is_plain = matches!(arguments[0], Argument::Text(_) | Argument::Int(_))
        || value.downcast_ref::<CelBool>().is_some()
        || value.downcast_ref::<CelUInt>().is_some();
    match (name, arguments) {
        ("@copy", _) => Ok(()),
        ("@plain" | "@scalar", _) if is_plain => Ok(()),
        ("@scalar", _) if value.downcast_ref::<CelDouble>().is_some() => Ok(()),
        ("@loop", [_, Argument::Int(cost)]) => {
            meter.charge(value.as_sizer().map_or(0, |it| *it.size() * cost) as usize)
        }
        _ => Err(meter.give_up()),
    }
}

fn view<'a, 'v>(value: &'a (dyn Val + 'v)) -> Argument<'a, 'v> {
    (value.downcast_ref::<CelString<'_>>().map(|it| Argument::Text(it.inner())))
        .or_else(|| value.downcast_ref::<CelInt>().map(|it| Argument::Int(**it)))
        .or_else(|| value.downcast_ref::<Scalar>().map(|it| Argument::Scalar(*it)))
        .or_else(|| values::items(value).map(Argument::List))
        .unwrap_or(Argument::Other)
}

// Each of the following gives `None` for a call that it cannot answer, and an error where the server has one.

fn comparison(name: &str, values: &[CowVal<'_, '_>], arguments: &[Argument<'_, '_>]) -> Option<bool> {
    let budget = &mut { MAX_COMPARISONS };
    let mut count_in = |these: &[Box<dyn Val + '_>], those: &[Box<dyn Val + '_>]| {
        these.iter().map(|item| contains(those, &**item, budget).map(usize::from)).sum::<Option<usize>>()
    };
    match (name, arguments) {
        ("sets.contains", [Argument::List(all), Argument::List(some)]) => Some(count_in(some, all)? == some.len()),
        ("sets.intersects", [Argument::List(one), Argument::List(other)]) => Some(count_in(one, other)? > 0),
        ("sets.equivalent", [Argument::List(one), Argument::List(other)]) => {
            Some(count_in(one, other)? == one.len() && count_in(other, one)? == other.len())
        }
        (op::EQUALS | op::NOT_EQUALS, _) => Some(equal(&*values[0], &*values[1], budget)? == (name == op::EQUALS)),
        (op::IN, [_, Argument::List(items)]) => contains(*items, &*values[0], budget),
        (op::IN, _) => values[1].as_container()?.contains(&*values[0]).ok(),
        _ => None,
    }
}

fn text(name: &str, arguments: &[Argument<'_, '_>], meter: &Meter) -> Option<Answer> {
    let string = |text: &str| Box::new(CelString::from(text.to_owned())) as Box<dyn Val>;
    let product = |one: &str, other: &str| meter.charge((one.len() / 10 + 1).saturating_mul(other.len() / 4 + 1)).ok();
    Some(match (name, arguments) {
        ("matches" | "find" | "findAll" | "contains", [Argument::Text(text), Argument::Text(wanted)]) => {
            product(text, wanted)?;
            match name {
                "contains" => boxed(CelBool::from(text.contains(wanted))),
                "matches" => boxed(CelBool::from(meter.pattern(wanted).ok()?.is_match(text))),
                "find" => Ok(string(meter.pattern(wanted).ok()?.find(text).map_or("", |it| it.as_str()))),
                _ => {
                    let found = meter.pattern(wanted).ok()?.find_iter(text).map(|it| string(it.as_str()));
                    boxed(CelList::from(found.collect::<Vec<_>>()))
                }
            }
        }
        ("replace", [Argument::Text(text), Argument::Text(old), Argument::Text(new)]) => {
            product(text, new)?;
            Ok(string(&text.replace(old, new)))
        }
        ("join", [Argument::List(items), separator @ ..]) => {
            let separator = if let [Argument::Text(separator)] = separator { separator } else { "" };
            meter.charge(items.len().saturating_mul(separator.len() / 10)).ok()?;
            let items = items.iter().map(|it| it.downcast_ref::<CelString<'_>>().map(CelString::inner));
            Ok(string(&items.collect::<Option<Vec<_>>>()?.join(separator)))
        }
        _ => return None,
    })
}

fn list(name: &str, arguments: &[Argument<'_, '_>]) -> Option<Answer> {
    let [Argument::List(items)] = arguments else { return None };
    let integers = || items.iter().map(|it| it.downcast_ref::<CelInt>().map(|it| **it)).collect::<Option<Vec<i64>>>();
    let integer = |result: Option<i64>| result.map_or_else(|| Err(error(name)), |it| boxed(CelInt::from(it)));
    Some(match name {
        "isSorted" => {
            let orders = items.windows(2).map(|pair| pair[0].as_comparer()?.compare(&*pair[1]).ok());
            boxed(CelBool::from(!orders.collect::<Option<Vec<_>>>()?.contains(&Ordering::Greater)))
        }
        // The sum of no items has the type that the schema gives them, which is not known here.
        "sum" if !items.is_empty() => integer(integers()?.into_iter().try_fold(0, i64::checked_add)),
        "min" => integer(integers()?.into_iter().min()),
        "max" => integer(integers()?.into_iter().max()),
        _ => return None,
    })
}

fn amount(name: &str, arguments: &[Argument<'_, '_>], first: &dyn Val) -> Option<Answer> {
    // Kubernetes takes some odd forms, but none with other characters.
    let is_no_quantity = |text: &str| text.is_empty() || text.contains(|it| !"0123456789.+-eEinumkKMGTP".contains(it));
    Some(match (name, arguments) {
        ("double", [Argument::Int(number)]) => boxed(CelDouble::from(*number as f64)),
        ("double", [Argument::Text(text)]) => {
            boxed(CelDouble::from(text.parse().ok().filter(|it: &f64| it.is_finite())?))
        }
        ("double", _) => boxed(*first.downcast_ref::<CelDouble>()?),
        ("duration", [Argument::Text(text)]) => {
            units::duration(text).map_or_else(|| Err(error(name)), |it| boxed(Scalar::Duration(it)))
        }
        ("timestamp", [Argument::Text(text)]) => boxed(values::timestamp(text)?),
        ("duration" | "timestamp", [Argument::Scalar(same)]) => boxed(*same),
        ("isQuantity", [Argument::Text(text)]) if is_no_quantity(text) => boxed(CelBool::from(false)),
        ("isQuantity", [Argument::Text(text)]) => boxed(CelBool::from(units::quantity(text).map(|_| true)?)),
        ("quantity", [Argument::Text(text)]) if is_no_quantity(text) => Err(error(name)),
        ("quantity", [Argument::Text(text)]) => boxed(Scalar::Quantity(units::quantity(text)?)),
        ("sign", [Argument::Scalar(Scalar::Quantity(amount))]) => boxed(CelInt::from(amount.signum() as i64)),
        (_, [Argument::Scalar(Scalar::Quantity(one)), Argument::Scalar(Scalar::Quantity(other))]) => match name {
            "isGreaterThan" => boxed(CelBool::from(one > other)),
            "isLessThan" => boxed(CelBool::from(one < other)),
            "compareTo" => boxed(CelInt::from(one.cmp(other) as i64)),
            _ => return None,
        },
        _ => return None,
    })
}

fn network(name: &str, arguments: &[Argument<'_, '_>]) -> Option<Answer> {
    // An IPv4 address in the form of IPv6 is not allowed.
    let ip = |text: &str| text.parse::<IpAddr>().ok().filter(|ip| ip.to_canonical() == *ip);
    let width = |ip: IpAddr| if ip.is_ipv4() { 32 } else { 128 };
    let cidr = |text: &str| {
        let (address, prefix) = text.split_once('/')?;
        let (address, bits) = (ip(address)?, prefix.parse::<u8>().ok()?);
        (bits <= width(address) && bits.to_string() == prefix).then_some(Scalar::Cidr(address, bits))
    };
    let covers = |network: IpAddr, bits: u8, address: IpAddr| {
        let [one, other] = [network, address].map(|ip| match ip {
            IpAddr::V4(ip) => u128::from(ip.to_bits()) << 96,
            IpAddr::V6(ip) => ip.to_bits(),
        });
        boxed(CelBool::from(width(network) == width(address) && (one ^ other).leading_zeros() >= bits.into()))
    };
    Some(match (name, arguments) {
        ("isIP", [Argument::Text(text)]) => boxed(CelBool::from(ip(text).is_some())),
        ("isCIDR", [Argument::Text(text)]) => boxed(CelBool::from(cidr(text).is_some())),
        ("ip", [Argument::Text(text)]) => ip(text).map_or_else(|| Err(error(name)), |it| boxed(Scalar::Ip(it))),
        ("cidr", [Argument::Text(text)]) => cidr(text).map_or_else(|| Err(error(name)), boxed),
        ("ip", [Argument::Scalar(Scalar::Cidr(address, _))]) => boxed(Scalar::Ip(*address)),
        ("family", [Argument::Scalar(Scalar::Ip(ip))]) => boxed(CelInt::from(if ip.is_ipv4() { 4 } else { 6 })),
        ("prefixLength", [Argument::Scalar(Scalar::Cidr(_, bits))]) => boxed(CelInt::from(i64::from(*bits))),
        ("containsIP", [Argument::Scalar(Scalar::Cidr(network, bits)), address]) => match address {
            Argument::Scalar(Scalar::Ip(address)) => covers(*network, *bits, *address),
            Argument::Text(text) => covers(*network, *bits, ip(text)?),
            _ => return None,
        },
        _ => return None,
    })
}

/// `None` for other types, and if the result does not fit in 64 bits of nanoseconds.
fn sum(one: Scalar, other: Scalar, subtracts: bool) -> Option<Scalar> {
    let add = |one: i128, other: i128| {
        Some(if subtracts { one - other } else { one + other }).filter(|it| i64::try_from(*it).is_ok())
    };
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

fn boxed(value: impl Val + 'static) -> Answer {
    Ok(Box::new(value))
}

fn error(function: &str) -> ExecutionError {
    ExecutionError::function_error(function, "failed")
}
