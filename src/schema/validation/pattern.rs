//! Regular expressions as Go reads them.
//!
//! The regex crate has the same semantics and another spelling: its `\d`, `\s`, `\w` and `\b` are not limited to ASCII,
//! and it gives a meaning to characters that Go takes literally.

use regex::Regex;

/// `None` if the pattern is not understood here. The server has accepted it, so its errors need not be found.
pub(in crate::schema) fn compile(pattern: &str) -> Option<Regex> {
    let (mut rest, mut translated) = (pattern, String::new());
    while let Some(character) = next(&mut rest) {
        translated += &match character {
            '\\' if skip(&mut rest, "Q") => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                rest = after;
                regex::escape(quoted)
            }
            '\\' => escape(&mut rest)?.spelling(),
            '[' => class(&mut rest)?,
            '{' => repetition(&mut rest).unwrap_or_else(|| r"\{".into()),
            // Go allows more in the name of a group.
            '(' if skip(&mut rest, "?P<") || skip(&mut rest, "?<") => {
                rest = rest.split_once('>')?.1;
                "(".into()
            }
            other => other.into(),
        };
    }
    Regex::new(&translated).ok()
}

/// For a pattern that comes from an object. The server has not checked it, so only forms that Go surely takes are read.
#[cfg(feature = "cel")]
pub(in crate::schema) fn compile_unchecked(pattern: &str) -> Option<Regex> {
    static DOUBTFUL: std::sync::LazyLock<Option<Regex>> = std::sync::LazyLock::new(|| {
        let escapes = r"\\[^[:punct:]dDsSwW]|-\\[[:alpha:]]";
        let flags_and_named_classes = r"\(\?[^:]|\[:";
        // Go repeats no repetition, and nothing more than 1,000 times.
        let repetitions = r"[*+?}][*+{]|[*+?}]\?\?|\)\{|[{,][0-9]{4}";
        Regex::new(&[escapes, flags_and_named_classes, repetitions].join("|")).ok()
    });
    let is_doubtful = DOUBTFUL.as_ref()?.is_match(pattern.strip_prefix("(?i)").unwrap_or(pattern));
    if is_doubtful || pattern.len() > 1000 { None } else { compile(pattern) }
}

enum Item {
    Character(char),
    /// A class or an assertion, already translated.
    Other(String),
}

impl Item {
    fn spelling(self) -> String {
        match self {
            Self::Character(character) => format!(r"\x{{{:x}}}", u32::from(character)),
            Self::Other(text) => text,
        }
    }
}

/// What follows a backslash.
fn escape(rest: &mut &str) -> Option<Item> {
    let other = |text: &str| Some(Item::Other(text.into()));
    let code = |digits: &str, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?).map(Item::Character);
    match next(rest)? {
        'd' => other("[0-9]"),
        'D' => other("[^0-9]"),
        's' => other(r"[\t\n\f\r ]"),
        'S' => other(r"[^\t\n\f\r ]"),
        'w' => other("[0-9A-Za-z_]"),
        'W' => other("[^0-9A-Za-z_]"),
        letter @ ('b' | 'B') => other(&format!(r"(?-u:\{letter})")),
        letter @ ('A' | 'z') => other(&format!(r"\{letter}")),
        letter @ ('p' | 'P') => {
            let name = argument(rest, 1)?;
            let is_negated = (letter == 'P') != name.starts_with('^');
            other(&format!(r"\{}{{{}}}", if is_negated { 'P' } else { 'p' }, name.trim_start_matches('^')))
        }
        'x' => code(argument(rest, 2)?, 16),
        first @ '0'..='7' => {
            let length = rest.chars().take(2).take_while(|it| it.is_digit(8)).count();
            code(&format!("{first}{}", take(rest, length)?), 8)
        }
        letter if letter.is_alphanumeric() => {
            "\x07\x0c\n\r\t\x0b".chars().nth("afnrtv".find(letter)?).map(Item::Character)
        }
        punctuation => Some(Item::Character(punctuation)),
    }
}

/// What follows `[`.
fn class(rest: &mut &str) -> Option<String> {
    let start = if skip(rest, "^") { "[^" } else { "[" };
    let mut items = String::new();
    // A `]` at the start is a member.
    while items.is_empty() || !skip(rest, "]") {
        let first = class_item(rest)?;
        let is_range = matches!(first, Item::Character(_)) && !rest.starts_with("-]") && skip(rest, "-");
        items += &first.spelling();
        if is_range {
            items += &format!("-{}", class_item(rest)?.spelling());
        }
    }
    Some(format!("{start}{items}]"))
}

fn class_item(rest: &mut &str) -> Option<Item> {
    if let Some(end) = rest.strip_prefix("[:").and_then(|it| it.find(":]")) {
        return Some(Item::Other(take(rest, end + "[::]".len())?.into()));
    }
    match next(rest)? {
        '\\' => escape(rest),
        character => Some(Item::Character(character)),
    }
}

/// What follows `{`, if it is `{n}`, `{n,}` or `{n,m}`.
fn repetition(rest: &mut &str) -> Option<String> {
    let (bounds, after) = rest.split_once('}')?;
    let is_number = |text: &str| text.parse::<u32>().is_ok_and(|number| number.to_string() == text);
    let (min, max) = bounds.split_once(',').unwrap_or((bounds, ""));
    (is_number(min) && (max.is_empty() || is_number(max))).then(|| {
        *rest = after;
        format!("{{{bounds}}}")
    })
}

/// Text in braces, or else `length` bytes.
fn argument<'a>(rest: &mut &'a str, length: usize) -> Option<&'a str> {
    if !skip(rest, "{") {
        return take(rest, length);
    }
    let (inside, after) = rest.split_once('}')?;
    *rest = after;
    Some(inside)
}

fn next(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    take(rest, character.len_utf8()).map(|_| character)
}

fn take<'a>(rest: &mut &'a str, length: usize) -> Option<&'a str> {
    let (taken, after) = rest.split_at_checked(length)?;
    *rest = after;
    Some(taken)
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.starts_with(prefix) && take(rest, prefix.len()).is_some()
}
