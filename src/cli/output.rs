//! Results, on stdout.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Result, anyhow};
use console::Style;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// Whether `stream` is a terminal whose user wants colour and animation.
pub(super) fn is_fancy(stream: &impl IsTerminal) -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !is_set("NO_COLOR") && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(super) fn paint(text: &str, style: Style) -> String {
    style.force_styling(is_fancy(&io::stdout())).apply_to(text).to_string()
}

/// A closed pipe is the reader's choice, and changes nothing about the exit code.
pub(super) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(anyhow!("cannot write the result: {error}")),
        _ => Ok(()),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Text that Markdown shows as it is. What stands between backticks stays code.
pub(super) fn escape_markdown(text: &str) -> String {
    let escape = |character: char| match character {
        // GitHub would take it for a mention, and notify that user.
        '@' => "@&#8203;".to_owned(),
        _ if "\\`*_[]<>|~&$#".contains(character) => format!("\\{character}"),
        _ => character.to_string(),
    };
    let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let parts = if has_spans { text.split('`').collect() } else { vec![text] };
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => part.chars().map(escape).collect(),
        _ => format!("`{part}`"),
    };
    parts.into_iter().enumerate().map(part).collect::<Vec<String>>().concat()
}

/// One YAML document, which kubectl reads as the same JSON.
pub(super) fn yaml(value: &impl Serialize) -> Result<String> {
    Ok(serde_saphyr::to_string(&ForKubectl(&serde_json::to_value(value)?))?)
}

/// Quotes text that starts with white space. As a block, kubectl would take a tab there for indentation.
struct ForKubectl<'a>(&'a Value);

impl Serialize for ForKubectl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.starts_with(char::is_whitespace) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, Self(value)))),
            other => other.serialize(serializer),
        }
    }
}
