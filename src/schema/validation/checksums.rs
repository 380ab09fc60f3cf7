//! The formats of numbers that end in a check digit.

/// For each issuer that the server knows: what its numbers start with, and their lengths.
const CARDS: [(&str, &[usize]); 4] = [
    ("4", &[13, 16]),
    ("35 51 52 53 54 55 65 6011", &[16]),
    ("34 37 1800 2131", &[15]),
    ("36 38 300 301 302 303 304 305", &[14]),
];

pub(super) fn is_isbn10(text: &str) -> bool {
    let number = without_separators(text);
    let digit = |(place, it): (u32, char)| Some(place * if (place, it) == (10, 'X') { 10 } else { it.to_digit(10)? });
    number.len() == 10 && (1..).zip(number.chars()).map(digit).sum::<Option<u32>>().is_some_and(|sum| sum % 11 == 0)
}

pub(super) fn is_isbn13(text: &str) -> bool {
    let number = without_separators(text);
    let digits = [1, 3].into_iter().cycle().zip(number.chars()).map(|(weight, it)| Some(weight * it.to_digit(10)?));
    number.len() == 13 && digits.sum::<Option<u32>>().is_some_and(|sum| sum % 10 == 0)
}

/// Anything but a digit is skipped.
pub(super) fn is_credit_card(text: &str) -> bool {
    let number: String = text.chars().filter(char::is_ascii_digit).collect();
    let is_issued = CARDS.iter().any(|(starts, lengths)| {
        lengths.contains(&number.len()) && starts.split(' ').any(|start| number.starts_with(start))
    });
    let products =
        [1, 2].into_iter().cycle().zip(number.bytes().rev()).map(|(weight, it)| weight * u32::from(it - b'0'));
    is_issued && products.map(|it| it / 10 + it % 10).sum::<u32>() % 10 == 0
}

fn without_separators(text: &str) -> String {
    text.replace(|it: char| it == '-' || it.is_ascii_whitespace(), "")
}
