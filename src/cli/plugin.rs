//! Running as a kubectl plugin: help and messages then say `kubectl crd-bootstrap`.

use std::{env, path::Path};

use clap::{Command, CommandFactory, FromArgMatches};

use super::args::Arguments;
use crate::program::{OWN_NAME, PROGRAM};

/// As `Arguments::parse`, in the name by which the program was started.
pub(super) fn parse_arguments() -> Arguments {
    let mut command = Arguments::command();
    if let Some(words) = env::args_os().next().and_then(|path| typed_for(Path::new(&path))) {
        PROGRAM.set(&words);
        command = with_examples_for(&words, command.bin_name(&words));
    }
    Arguments::from_arg_matches(&command.get_matches_mut()).unwrap_or_else(|error| error.format(&mut command).exit())
}

/// In a plugin's file name, kubectl reads `-` as a space and `_` as `-`.
fn typed_for(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?;
    // A download such as kubectl-crd_bootstrap.linux is not being run through kubectl.
    let is_plugin = name.starts_with("kubectl-") && name.chars().all(|it| it.is_ascii_lowercase() || "-_".contains(it));
    is_plugin.then(|| name.replace('-', " ").replace('_', "-"))
}

fn with_examples_for(words: &str, command: Command) -> Command {
    // The name is replaced only where a command starts. Elsewhere it names a user, an image or a folder.
    let rename = |text: String, start| text.replace(&format!("{start}{OWN_NAME} "), &format!("{start}{words} "));
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let command = command.after_help(["\n  ", "| ", "("].into_iter().fold(examples, rename));
    command.mut_subcommands(|subcommand| with_examples_for(words, subcommand))
}
