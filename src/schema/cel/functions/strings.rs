//! Searching, replacing, joining and formatting text.

use cel::common::types::{CelString, CelUInt};

use super::{Answer, Argument, Call, Item, boolean, integer, list, string, view};

pub(super) const NAMES: &str = "contains matches find findAll indexOf lastIndexOf replace join format strings.quote";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    use Argument::{Int, List, Text};
    Some(match (call.name, call.arguments) {
        ("contains", [Text(text), Text(wanted)]) => {
            call.charge_search(text, wanted.len())?;
            boolean(text.contains(wanted))
        }
        ("matches" | "find" | "findAll", [Text(text), Text(pattern), rest @ ..]) => {
            call.charge_search(text, pattern.len())?;
            let pattern = call.meter.pattern(pattern)?;
            match call.name {
                "matches" => boolean(pattern.is_match(text)),
                "find" => string(pattern.find(text).map_or("", |it| it.as_str())),
                _ => list(pattern.find_iter(text).take(limit(rest)?).map(|it| string(it.as_str()))),
            }
        }
        ("indexOf" | "lastIndexOf", [Text(text), Text(wanted), rest @ ..]) => {
            let offset = match rest {
                [] => None,
                [Int(offset)] => Some(text.char_indices().nth(usize::try_from(*offset).ok()?)?.0),
                _ => return None,
            };
            let found = find(text, wanted, offset, call.name == "lastIndexOf");
            integer(found.map_or(-1, |at| text[..at].chars().count() as i64))
        }
        ("replace", [Text(text), Text(old), Text(new), rest @ ..]) => {
            call.charge_search(text, new.len())?;
            string(text.replacen(old, new, limit(rest)?))
        }
        ("join", [List(items), separator @ ..]) => {
            let separator = if let [Text(separator)] = separator { separator } else { "" };
            let items = items.iter().map(|it| it.downcast_ref::<CelString<'_>>().map(CelString::inner));
            let items: Vec<&str> = items.collect::<Option<_>>()?;
            call.charge(items.iter().map(|it| it.len() + separator.len()).sum::<usize>() / 5)?;
            string(items.join(separator))
        }
        ("format", [Text(template), List(items)]) => string(format(template, items)?),
        ("strings.quote", [Text(text)]) => string(quote(text)),
        _ => return None,
    })
}

/// An optional last argument. A negative one is no limit.
fn limit(rest: &[Argument<'_, '_>]) -> Option<usize> {
    match rest {
        [] => Some(usize::MAX),
        [Argument::Int(limit)] => Some(usize::try_from(*limit).unwrap_or(usize::MAX)),
        _ => None,
    }
}

/// In bytes. The match starts at `offset`, or beyond it in the direction of the search.
fn find(text: &str, wanted: &str, offset: Option<usize>, is_backward: bool) -> Option<usize> {
    if is_backward {
        let end = offset.map_or(text.len(), |it| text.floor_char_boundary(it + wanted.len()));
        return text[..end].rfind(wanted);
    }
    let start = offset.unwrap_or(0);
    text[start..].find(wanted).map(|at| start + at)
}

/// Only for text, integers and booleans. The server writes fractions by a locale, and lists in a form of its own.
fn format(template: &str, items: &[Item<'_>]) -> Option<String> {
    let (mut characters, mut items, mut result) = (template.chars(), items.iter(), String::new());
    while let Some(character) = characters.next() {
        match if character == '%' { characters.next()? } else { '%' } {
            '%' => result.push(character),
            verb => result += &clause(verb, items.next()?)?,
        }
    }
    Some(result)
}

fn clause(verb: char, item: &Item<'_>) -> Option<String> {
    let (sign, number) = match (verb, view(&**item)) {
        ('s', Argument::Text(text)) => return Some(text.into()),
        ('s', Argument::Bool(set)) => return Some(set.to_string()),
        (_, Argument::Int(number)) => (if number < 0 { "-" } else { "" }, number.unsigned_abs()),
        _ => ("", *item.downcast_ref::<CelUInt>()?.inner()),
    };
    Some(match verb {
        's' | 'd' => format!("{sign}{number}"),
        'b' => format!("{sign}{number:b}"),
        'o' => format!("{sign}{number:o}"),
        'x' => format!("{sign}{number:x}"),
        'X' => format!("{sign}{number:X}"),
        _ => return None,
    })
}

fn quote(text: &str) -> String {
    let escape = |character: char| {
        let letter = "\x07\x08\x0c\n\r\t\x0b\\\"".find(character).and_then(|at| "abfnrtv\\\"".chars().nth(at));
        letter.map_or_else(|| character.into(), |it| format!("\\{it}"))
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
