//! YAML or JSON text to one stream of tokens, each with its line.

use std::{borrow::Cow, ops::Range};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use crate::model::BundleError;

pub(super) struct Token<'a> {
    pub kind: Kind<'a>,
    pub line: usize,
    pub anchor: Option<usize>,
    pub bytes: Range<usize>,
}

pub(super) enum Kind<'a> {
    /// Unquoted: a number, boolean, null or text.
    Plain(Cow<'a, str>),
    Text(Cow<'a, str>),
    Alias(usize),
    List,
    Map,
    /// Closes a list, a map or the stream.
    End,
}

/// JSON is only nearly YAML: its values may follow each other with no `---`, as jq prints them, its keys have no limit
/// on length, and its strings may hold characters that YAML forbids.
pub(super) enum Tokens<'a> {
    Yaml(Box<Parser<'a, StrInput<'a>>>),
    /// `rest` is known to be well formed.
    Json {
        rest: &'a str,
        size: usize,
        line: usize,
    },
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, BundleError> {
        Ok(if is_json(text)? {
            Self::Json { rest: text, size: text.len(), line: 1 }
        } else {
            Self::Yaml(Parser::new_from_str(text).into())
        })
    }

    pub fn next(&mut self) -> Result<Token<'a>, BundleError> {
        match self {
            Self::Yaml(parser) => next_in_yaml(parser),
            Self::Json { rest, size, line } => {
                let start = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
                *line += rest[..rest.len() - start.len()].bytes().filter(|&byte| byte == b'\n').count();
                let (kind, length) = first_in_json(start).map_err(|error| broken_json(&error).on_line(*line))?;
                *rest = &start[length..];
                Ok(Token { kind, line: *line, anchor: None, bytes: *size - start.len()..*size - rest.len() })
            }
        }
    }
}

fn next_in_yaml<'a>(parser: &mut Parser<'a, StrInput<'a>>) -> Result<Token<'a>, BundleError> {
    while let Some(next) = parser.next_event() {
        let (event, span) =
            next.map_err(|error| BundleError::at(error.marker().line(), format!("not valid YAML: {}", error.info())))?;
        let anchor = event.anchor_id();
        let kind = match event {
            Event::Scalar(text, style, _, tag) => {
                let is_text = tag.map_or(style != ScalarStyle::Plain, |tag| {
                    !matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                if is_text { Kind::Text(text) } else { Kind::Plain(text) }
            }
            Event::Alias(id) => Kind::Alias(id),
            Event::SequenceStart(..) => Kind::List,
            Event::MappingStart(..) => Kind::Map,
            Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => Kind::End,
            _ => continue,
        };
        return Ok(Token { kind, line: span.start.line(), anchor, bytes: span.byte_range().unwrap_or_default() });
    }
    Ok(Token { kind: Kind::End, line: 0, anchor: None, bytes: 0..0 })
}

/// The token that `text` starts with, and its length.
fn first_in_json(text: &str) -> serde_json::Result<(Kind<'_>, usize)> {
    Ok(match text.as_bytes().first() {
        None => (Kind::End, 0),
        Some(b'}' | b']') => (Kind::End, 1),
        Some(b'{') => (Kind::Map, 1),
        Some(b'[') => (Kind::List, 1),
        Some(b'"') => {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<JsonString<'_>>();
            let JsonString(string) = strings.next().transpose()?.unwrap_or_default();
            (Kind::Text(string), strings.byte_offset())
        }
        Some(_) => {
            let length = text.find(|it: char| !it.is_ascii_alphanumeric() && !"+-.".contains(it)).unwrap_or(text.len());
            (Kind::Plain(text[..length].into()), length)
        }
    })
}

/// Borrows from the input, unless the string has escapes.
#[derive(Default, serde::Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// YAML may start with a bracket too, so a fault is JSON's only in a second value, which YAML cannot have.
fn is_json(text: &str) -> Result<bool, BundleError> {
    let opens_value = |text: &str| text.trim_start().starts_with(['{', '[']);
    if !opens_value(text) {
        return Ok(false);
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut parsed = 0;
    while let Some(value) = values.next() {
        match value {
            Ok(_) => parsed = values.byte_offset(),
            Err(error) if parsed > 0 && opens_value(&text[parsed..]) => {
                return Err(broken_json(&error).on_line(error.line()));
            }
            Err(_) => return Ok(false),
        }
    }
    Ok(true)
}

fn broken_json(error: &serde_json::Error) -> BundleError {
    let message = error.to_string();
    BundleError::new(format!("not valid JSON: {}", message.split(" at line ").next().unwrap_or_default()))
}
