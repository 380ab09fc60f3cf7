//! The lines around a place in a text, and those that belong to an entry of a map.

use std::ops::Range;

use crate::source::yaml::outline::Entry;

const BLANKS: [char; 2] = [' ', '\t'];

pub(super) fn start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |it| it + 1)
}

/// Before the line break.
pub(super) fn end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |it| at + it)
}

/// The start of the line after.
pub(super) fn next(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |it| at + it + 1)
}

/// The white space that starts the line.
pub(super) fn margin(text: &str, at: usize) -> &str {
    leading_blanks(&text[start(text, at)..])
}

pub(super) fn leading_blanks(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(BLANKS).len()]
}

pub(super) fn is_first_on_line(text: &str, at: usize) -> bool {
    text[..at].trim_end_matches(BLANKS).chars().next_back().is_none_or(|it| it == '\n')
}

/// What the entry's siblings are indented by. After a list's dash, that is more than its own line has.
pub(super) fn indent(text: &str, entry: &Entry) -> String {
    match entry.is_in_flow {
        true => margin(text, entry.key.start).to_owned(),
        false => " ".repeat(entry.key.start - start(text, entry.key.start)),
    }
}

/// An entry of a block map, with the comments that are right above it and those that are indented below it.
pub(super) fn extent(text: &str, entry: &Entry) -> Range<usize> {
    let column = indent(text, entry).len();
    let comment_at = |line: usize| Some(line + margin(text, line).len()).filter(|at| text[*at..].starts_with('#'));
    let (mut first, mut last) = (entry.key.start, end(text, entry.value.bytes.end));
    while is_first_on_line(text, first)
        && let Some(above) = start(text, first).checked_sub(1).map(|it| start(text, it))
        && let Some(comment) = comment_at(above).filter(|at| at - above == column && *at >= entry.floor)
    {
        first = comment;
    }
    while let below = next(text, last)
        && let Some(comment) = comment_at(below).filter(|at| at - below > column)
    {
        last = end(text, comment);
    }
    first..last
}

/// `text` with its later lines indented by `new` in place of `old`.
pub(super) fn reindented(text: &str, old: &str, new: &str) -> String {
    let shift = |(index, line): (usize, &str)| match line.strip_prefix(old) {
        Some(rest) if index > 0 && !rest.trim_end_matches(['\r', '\n']).is_empty() => format!("{new}{rest}"),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').enumerate().map(shift).collect()
}
