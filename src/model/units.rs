//! Durations and quantities, as Go and Kubernetes write them.

use serde_json::Value;

const NANO: i128 = 1_000_000_000;

/// Whether two scalars mean the same. Go types respell what they parse: 1h as 1h0m0s, and 1024Mi as 1Gi.
pub(crate) fn is_same_amount(one: &Value, other: &Value) -> bool {
    if let (Value::Number(one), Value::Number(other)) = (one, other) {
        return one == other || (one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64();
    }
    let [a, b] = [one, other].map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
    // With no unit, "1.0" and "1" may be versions.
    let has_unit = [&a, &b].iter().any(|it| it.ends_with(|last: char| last.is_ascii_alphabetic()));
    let is_same = |parse: fn(&str) -> Option<i128>| parse(&a).is_some_and(|it| Some(it) == parse(&b));
    one == other || has_unit && (is_same(duration) || is_same(quantity))
}

/// In nanoseconds, as `time.ParseDuration` reads it.
pub(crate) fn duration(text: &str) -> Option<i128> {
    let (sign, mut rest) = split_sign(text);
    if rest.is_empty() || rest == "0" {
        return (rest == "0").then_some(0);
    }
    let mut sum: i128 = 0;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let scale = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => NANO,
            "m" => 60 * NANO,
            "h" => 3600 * NANO,
            _ => return None,
        };
        (sum, rest) = (sum.checked_add(scaled(number, scale)?.0)?, after);
    }
    i64::try_from(sign * sum).ok().map(i128::from)
}

/// In billionths. `None` also for the rare forms that Kubernetes rounds, caps or writes with an exponent.
pub(crate) fn quantity(text: &str) -> Option<i128> {
    let (sign, rest) = split_sign(text);
    let (number, suffix) = rest.split_at(rest.find(|it| !is_numeric(it)).unwrap_or(rest.len()));
    let power = |suffixes: &[&str]| u32::try_from(suffixes.iter().position(|it| *it == suffix)?).ok();
    let decimal = power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|power| 1000_i128.pow(power));
    let binary = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| NANO * 1024_i128.pow(power));
    let (amount, is_exact) = scaled(number, decimal.or(binary)?)?;
    (is_exact && amount / NANO < i64::MAX.into()).then_some(sign * amount)
}

fn is_numeric(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

fn split_sign(text: &str) -> (i128, &str) {
    text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest))
}

/// A decimal number times `scale`, rounded down, and whether that is exact.
fn scaled(number: &str, scale: i128) -> Option<(i128, bool)> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    // Further digits are below any unit, and would overflow.
    let kept = fraction.get(..18).unwrap_or(fraction);
    let digits: i128 = format!("{whole}{kept}").parse().ok().filter(|_| !fraction.contains('.'))?;
    let (product, divisor) = (digits.checked_mul(scale)?, 10_i128.pow(kept.len() as u32));
    Some((product / divisor, product % divisor == 0 && kept == fraction))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn other_spellings_of_an_amount_are_the_same_and_other_amounts_are_not() {
        let same =
            [("1h", "1h0m0s"), ("90s", "1.5m"), ("0", "0s"), ("1Gi", "1024Mi"), ("500m", "0.5"), ("-1m", "-60s")];
        let different = [("1h", "1h0m1s"), ("1G", "1Gi"), ("1.0", "1"), ("1m", "-1m"), ("s", "0s"), ("1..0s", "1s")];
        for (pairs, expected) in [(same, true), (different, false)] {
            for (one, other) in pairs {
                assert_eq!(is_same_amount(&json!(one), &json!(other)), expected, "{one} and {other}");
            }
        }
    }
}
