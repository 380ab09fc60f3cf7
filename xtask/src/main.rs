//! Runs the command that a script in `hack/` stands for. `hack/lib/xtask.sh` builds and starts it.

mod bench;
mod checksum;
mod download;
mod host;
mod interrupt;
mod outcome;
mod program;
mod release;
mod scratch;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use anyhow::{Result, bail};

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let [checkout, command, arguments @ ..] = &arguments[..] else {
        eprintln!("Usage: xtask CHECKOUT COMMAND [ARGUMENT]...\nRun it through the commands in hack/.");
        return ExitCode::from(2);
    };
    let command = command.to_string_lossy();
    outcome::name_command(&command);
    let result = run(Path::new(checkout), &command, arguments);
    interrupt::end_if_received();
    outcome::conclude(result)
}

fn run(checkout: &Path, command: &str, arguments: &[OsString]) -> Result<()> {
    match command {
        "bench" => bench::main(checkout, arguments),
        "control-plane" => download::control_plane::main(arguments),
        "debian-etcd" => download::debian_etcd::main(arguments),
        "lint-tools" => download::lint_tools::main(arguments),
        "registry-tools" => download::registry_tools::main(arguments),
        "release" => release::main(checkout, arguments),
        _ => bail!("xtask has no such command: add it to xtask/src/main.rs"),
    }
}
