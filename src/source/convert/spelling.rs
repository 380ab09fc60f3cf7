//! Writes new entries in a manifest's own style. Where the manifest has the value already, its text is used again.

use serde_json::Value;

use super::lines;
use crate::source::yaml::{
    outline::{Entry, Outline},
    scalars::stays_text,
};

/// Where an entry is to stand.
#[derive(Clone)]
pub(super) struct Place {
    pub indent: String,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Block,
    /// In brackets, with an entry on each line.
    Lines,
    Inline,
}

/// An entry of the manifest as it was, with its value.
#[derive(Clone, Copy)]
pub(super) struct Original<'a>(pub &'a Entry, pub &'a Value);

#[derive(Clone, Copy)]
pub(super) struct Speller<'a> {
    /// The manifest as it was.
    text: &'a str,
    pub newline: &'a str,
    /// One level of indentation.
    unit: &'a str,
    is_json: bool,
    /// After a colon or a comma.
    pub gap: &'a str,
    /// What the move in hand takes away, and then what all moves do.
    pub originals: [&'a [Original<'a>]; 2],
}

impl Place {
    pub fn of(text: &str, entry: &Entry) -> Self {
        let style = match entry.is_in_flow {
            false => Style::Block,
            true if lines::is_first_on_line(text, entry.key.start) => Style::Lines,
            true => Style::Inline,
        };
        Self { indent: lines::indent(text, entry), style }
    }

    pub fn inline(&self) -> Self {
        Self { style: Style::Inline, ..self.clone() }
    }

    fn deeper(&self, by: &str) -> Self {
        Self { indent: format!("{}{by}", self.indent), ..*self }
    }
}

impl<'a> Speller<'a> {
    pub fn new(text: &'a str, object: &Outline, newline: &'a str) -> Self {
        let unit = |outer: &Entry| {
            let inner = outer.value.entries.first()?;
            lines::margin(text, inner.key.start).strip_prefix(&lines::indent(text, outer)).filter(|it| !it.is_empty())
        };
        let first = object.entries.first().filter(|it| object.is_flow && text[it.key.start..].starts_with('"'));
        let gap = if first.is_some_and(|it| it.after_colon == it.value.bytes.start) { "" } else { " " };
        let unit = object.entries.iter().find_map(unit).unwrap_or("  ");
        Self { text, newline, unit, is_json: first.is_some(), gap, originals: [&[], &[]] }
    }

    /// The entry for the first of `keys`, which holds `value` at the others. `source` is where that came from.
    pub fn entry(&self, keys: &[String], value: &Value, source: Option<Original<'_>>, place: &Place) -> String {
        let Some((name, inner)) = keys.split_first() else { return String::new() };
        let source_entry = source.map(|it| it.0).filter(|_| inner.is_empty());
        let above = source_entry.filter(|it| !it.is_in_flow && place.style == Style::Block).map(|it| {
            let comments = self.text[lines::extent(self.text, it).start..it.key.start].lines().map(str::trim_start);
            comments.filter(|it| !it.is_empty()).map(|it| format!("{it}{}", self.line_break(place))).collect::<String>()
        });
        let key = self.key(name, source_entry);
        format!("{}{key}:{}", above.unwrap_or_default(), self.tail(inner, value, source, place))
    }

    /// What follows the colon of an entry that holds `value` at `keys`.
    pub fn tail(&self, keys: &[String], value: &Value, source: Option<Original<'_>>, place: &Place) -> String {
        if !keys.is_empty() {
            return self.collection(['{', '}'], &[self.entry(keys, value, source, &place.deeper(self.unit))], place);
        }
        if let Some(text) = source.filter(|it| it.1 == value).and_then(|it| self.as_written(it.0, place)) {
            return text;
        }
        let mut tail = match value {
            Value::Object(_) => self.collection(['{', '}'], &self.fields(value, &place.deeper(self.unit)), place),
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|it| self.item(it, &place.deeper(self.unit))).collect();
                self.collection(['[', ']'], &items, place)
            }
            _ => format!("{}{}", self.gap, self.scalar(value, source.map_or("", |it| self.value_text(it.0)))),
        };
        let remark = source.filter(|_| place.style == Style::Block).and_then(|it| self.remark(it.0));
        tail.insert_str(lines::end(&tail, 0), remark.unwrap_or_default());
        tail
    }

    /// In the quotes that `earlier` had, unless that name needed them.
    pub fn key(&self, name: &str, earlier: Option<&Entry>) -> String {
        self.scalar(&name.into(), earlier.filter(|it| is_plain(&it.name)).map_or("", |it| &self.text[it.key.clone()]))
    }

    pub fn line_break(&self, place: &Place) -> String {
        format!("{}{}", self.newline, place.indent)
    }

    /// In the quotes of `earlier`, where it can have them.
    pub fn scalar(&self, value: &Value, earlier: &str) -> String {
        // YAML takes these for line breaks, or forbids them.
        let is_odd =
            |it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        match value.as_str().filter(|_| !self.is_json && !earlier.starts_with('"')) {
            Some(text) if earlier.starts_with('\'') && !text.contains(is_odd) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            Some(text) if is_plain(text) => text.to_owned(),
            _ => {
                let escape = |it: char| if is_odd(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
                value.to_string().chars().map(escape).collect()
            }
        }
    }

    /// Those that the manifest had come first, in its order.
    fn fields(&self, map: &Value, place: &Place) -> Vec<String> {
        let original = |name: &String, value: &Value| {
            let equal = || self.originals.into_iter().flatten().filter(|it| it.1 == value);
            let is_collection = value.is_object() || value.is_array();
            equal().find(|it| it.0.name == *name).or_else(|| equal().find(|_| is_collection)).copied()
        };
        let mut fields: Vec<_> =
            map.as_object().into_iter().flatten().map(|(name, value)| (name, value, original(name, value))).collect();
        fields.sort_by_key(|(.., original)| original.map_or(usize::MAX, |it| it.0.key.start));
        fields.into_iter().map(|(name, value, it)| self.entry(std::slice::from_ref(name), value, it, place)).collect()
    }

    fn item(&self, value: &Value, place: &Place) -> String {
        let bare = |place: &Place| self.tail(&[], value, None, place).trim_start().to_owned();
        match place.style {
            Style::Block if value.as_object().is_some_and(|it| !it.is_empty()) => {
                let inside = place.deeper("  ");
                format!("- {}", self.fields(value, &inside).join(&self.line_break(&inside)))
            }
            Style::Block => format!("- {}", bare(&place.inline())),
            _ => bare(place),
        }
    }

    fn collection(&self, [open, close]: [char; 2], parts: &[String], place: &Place) -> String {
        let (gap, inner, outer) = (self.gap, self.line_break(&place.deeper(self.unit)), self.line_break(place));
        match place.style {
            Style::Block if !parts.is_empty() => format!("{inner}{}", parts.join(&inner)),
            Style::Lines if !parts.is_empty() => {
                format!("{gap}{open}{inner}{}{outer}{close}", parts.join(&format!(",{inner}")))
            }
            _ => format!("{gap}{open}{}{close}", parts.join(&format!(",{gap}"))),
        }
    }

    /// What follows the colon of `entry`. `None` if that cannot stand in brackets, and must.
    fn as_written(&self, entry: &Entry, place: &Place) -> Option<String> {
        let value = self.value_text(entry);
        let is_token =
            entry.value.is_flow || entry.value.is_scalar() && (value.starts_with(['"', '\'']) || is_word(value));
        let end = match entry.is_in_flow {
            false if place.style == Style::Block => lines::extent(self.text, entry).end,
            false if !is_token => return None,
            _ => entry.value.bytes.end,
        };
        let text =
            lines::reindented(&self.text[entry.after_colon..end], &lines::indent(self.text, entry), &place.indent);
        Some(if text.starts_with(char::is_whitespace) { text } else { format!("{}{text}", self.gap) })
    }

    /// From its tag or its `|`, if it has one.
    fn value_text(&self, entry: &Entry) -> &'a str {
        self.text[entry.after_colon..entry.value.bytes.end].trim_start()
    }

    /// The comment on the line of its key, with the blanks before it.
    fn remark(&self, entry: &Entry) -> Option<&'a str> {
        let line_end = lines::end(self.text, entry.after_colon);
        let start = Some(entry.value.bytes.end).filter(|it| *it <= line_end).unwrap_or(entry.after_colon);
        Some(&self.text[start..line_end]).filter(|it| it.trim_start().starts_with('#'))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-/".contains(it))
}

/// Whether every YAML parser reads it as text, with no quotes. Some know dates.
fn is_plain(text: &str) -> bool {
    let is_letter = |it: char| it.is_ascii_alphabetic();
    let starts_well = text.starts_with(is_letter) || text.starts_with(char::is_numeric) && text.ends_with(is_letter);
    is_word(text) && starts_well && stays_text(text)
}
