//! A quantity, with the form in which the server holds it. Some answers depend on that: `1000m` is no integer.

use crate::model::units;

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Quantity {
    pub billionths: i128,
    form: Form,
    is_sum: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// An integer of 64 bits, times ten to this power, which is at least -9.
    Scaled(i32),
    /// A decimal of any length, with nine places.
    Long,
    Unknown,
}

/// The parts of a quantity's text.
struct Parts<'a> {
    number: &'a str,
    whole: &'a str,
    fraction: &'a str,
    suffix: &'a str,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        let digits = |text: &'a str| text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
        let (whole, rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), digits);
        Self { number: &text[..text.len() - suffix.len()], whole, fraction, suffix }
    }

    fn exponent(&self) -> Option<i64> {
        self.suffix.strip_prefix(['e', 'E'])?.parse().ok()
    }
}

impl Quantity {
    /// `None` for a huge exponent, and for a text with no digits, which the server may take for zero.
    pub fn is_valid(text: &str) -> Option<bool> {
        let parts = Parts::of(text);
        let is_named = DECIMAL_SUFFIXES.contains(&parts.suffix) || BINARY_SUFFIXES.contains(&parts.suffix);
        if text.is_empty() || !is_named && parts.exponent().is_none() {
            return Some(false);
        }
        let has_digits = !parts.whole.is_empty() || !parts.fraction.is_empty();
        (has_digits && parts.exponent().is_none_or(|it| (-99..=99).contains(&it))).then_some(true)
    }

    /// `None` also for an amount that the server rounds or caps.
    pub fn parse(text: &str) -> Option<Self> {
        let parts = Parts::of(text);
        let exponent = parts.exponent().map_or(Some(0), |it| i32::try_from(it).ok())?;
        let amount = units::quantity(if parts.exponent().is_some() { parts.number } else { text })?;
        let factor = 10_i128.checked_pow(exponent.unsigned_abs())?;
        let billionths =
            if exponent < 0 { (amount % factor == 0).then_some(amount / factor) } else { amount.checked_mul(factor) }?;

        let length = |digits: &str| i32::try_from(digits.len()).ok();
        let (whole, places) = (length(parts.whole.trim_start_matches('0'))?.max(1), length(parts.fraction)?);
        let place_in = |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, it)| **it == parts.suffix).map(|it| it.0);
        let scale = match place_in(&BINARY_SUFFIXES) {
            Some(place) => (places == 0 && whole + 3 * place <= 11).then_some(0),
            None => {
                let scale = place_in(&DECIMAL_SUFFIXES).map_or(exponent, |place| 3 * place - 9) - places;
                (whole + places <= 18 && scale >= -9).then_some(scale)
            }
        };
        let long = if billionths == 0 { Form::Unknown } else { Form::Long };
        Some(Self { billionths, form: scale.map_or(long, Form::Scaled), is_sum: false })
    }

    pub fn from_integer(number: i64) -> Self {
        Self { billionths: i128::from(number) * 1_000_000_000, form: Form::Scaled(0), is_sum: false }
    }

    /// For one that a variable may come to hold. In the server, a comparison can change the form of its receiver, and
    /// before 1.37 a sum can change its amount.
    pub fn shared(self) -> Self {
        Self { form: Form::Unknown, ..self }
    }

    /// `None` if `other` is a sum, which the server fails to compare.
    pub fn equals(self, other: Self) -> Option<bool> {
        (!other.is_sum).then_some(self.billionths == other.billionths)
    }

    /// `sign` is 1 to add `other`, and -1 to subtract it.
    pub fn plus(self, sign: i128, other: Self) -> Option<Self> {
        let billionths = self.billionths.checked_add(other.billionths.checked_mul(sign)?)?;
        let form = match (self.form, other.form) {
            (Form::Unknown, _) => return None,
            (_, Form::Unknown) => Form::Unknown,
            (Form::Long, _) | (_, Form::Long) => Form::Long,
            (form, _) if other.billionths == 0 => form,
            (Form::Scaled(ours), Form::Scaled(theirs)) => {
                let scale = if self.billionths == 0 { theirs } else { ours.min(theirs) };
                let fits =
                    [self.billionths, other.billionths, billionths].iter().all(|it| mantissa(*it, scale).is_some());
                if fits { Form::Scaled(scale) } else { Form::Unknown }
            }
        };
        Some(Self { billionths, form, is_sum: true })
    }

    /// `Some(None)` if the server takes it for no integer.
    pub fn as_integer(self) -> Option<Option<i64>> {
        match self.form {
            Form::Scaled(0..) => Some(i64::try_from(self.billionths / 1_000_000_000).ok()),
            Form::Scaled(_) | Form::Long => Some(None),
            Form::Unknown => None,
        }
    }

    /// Rounded twice, as in the server.
    pub fn as_float(self) -> Option<f64> {
        let (digits, scale) = match self.form {
            Form::Scaled(scale) => (mantissa(self.billionths, scale)? as f64, scale),
            Form::Long => (self.billionths as f64, -9),
            Form::Unknown => return None,
        };
        Some(digits * format!("1e{scale}").parse::<f64>().ok()?)
    }
}

/// `None` if it does not fit in 64 bits with either sign.
fn mantissa(billionths: i128, scale: i32) -> Option<i64> {
    let unit = 10_i128.checked_pow(u32::try_from(scale + 9).ok()?)?;
    i64::try_from(billionths / unit).ok().filter(|it| *it != i64::MIN)
}
