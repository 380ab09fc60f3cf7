//! What a command tells its caller: messages, usage and the exit code.

use std::{
    ffi::OsString,
    fmt::{self, Display},
    io::{self, Write},
    process::ExitCode,
    sync::OnceLock,
};

use anyhow::{Context, Error, Result};

use crate::program::Failed;

static COMMAND: OnceLock<String> = OnceLock::new();

pub fn name_command(name: &str) {
    COMMAND.get_or_init(|| name.into());
}

pub fn log(message: impl Display) {
    quote(format_args!("{}: {message}", COMMAND.get().map_or("xtask", String::as_str)));
}

/// Writes a line to stderr as it is. A closed stderr must not stop the work.
pub fn quote(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Writes a line to stdout.
pub fn answer(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("could not write to stdout")
}

/// Shows the end of what a program wrote.
pub fn quote_last_lines(text: &str, count: usize) {
    let lines: Vec<_> = text.lines().collect();
    for line in &lines[lines.len().saturating_sub(count)..] {
        quote(format_args!("{line:.300}"));
    }
}

/// An error whose exit code is not 1.
#[derive(Debug)]
enum Exit {
    Usage { text: &'static str, was_asked_for: bool },
    Code(u8, String),
}

impl Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Usage { text, .. } => text,
            Self::Code(_, message) => message,
        })
    }
}

/// Ends the command with its usage, and with 0 only if `argument` asks for help.
pub fn usage(text: &'static str, argument: Option<&OsString>) -> Error {
    Error::msg(Exit::Usage { text, was_asked_for: argument.is_some_and(|it| it == "-h" || it == "--help") })
}

pub fn refuse_arguments(text: &'static str, arguments: &[OsString]) -> Result<()> {
    if arguments.is_empty() { Ok(()) } else { Err(usage(text, arguments.first())) }
}

/// Callers skip their work on 77.
pub fn host_cannot(reason: &str) -> Error {
    Error::msg(Exit::Code(77, reason.into()))
}

/// Explains a program's failure, and ends the command with that program's exit code.
pub fn pass_on(error: Error, message: impl Display) -> Error {
    let code = error.downcast_ref::<Failed>().and_then(|it| u8::try_from(it.status.code()?).ok());
    error.context(Exit::Code(code.unwrap_or(1), message.to_string()))
}

pub fn conclude(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    let code = match error.downcast_ref() {
        Some(Exit::Usage { text, was_asked_for: true }) => return conclude(answer(text)),
        Some(Exit::Usage { text, was_asked_for: false }) => {
            quote(text);
            return ExitCode::from(2);
        }
        Some(Exit::Code(code, _)) => *code,
        None => 1,
    };
    let causes: Vec<_> = error.chain().skip(1).map(ToString::to_string).collect();
    if causes.is_empty() {
        log(error);
    } else {
        log(format_args!("{error} ({})", causes.join(": ")));
    }
    ExitCode::from(code)
}
