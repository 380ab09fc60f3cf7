//! `flags.txt` has a command and a flag on each line, taken from every command's `-h`. A flag has each value that the
//! help lists, or else an example, and `--allow` has each rule that it took. The old binary accepted every line.

use crate::{fixture, support::*};

/// Arguments are parsed in order, so `--help` is reached only if those before it are good. The command never runs.
fn parse(line: &str) -> Outcome {
    Cli::new(line).flags("--help").run()
}

#[test]
fn every_flag_of_every_command_is_still_accepted() {
    parse("apply --no-such-flag").exits(2);
    parse("apply --output no-such-value").exits(2);

    let lines = fixture("flags.txt");
    let rejected: Vec<&str> = lines.lines().filter(|line| parse(line).code != 0).collect();

    assert!(rejected.is_empty(), "{rejected:#?}");
}
