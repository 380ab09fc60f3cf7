//! Runs other programs. Their stderr is ours unless the caller redirects it.

use std::{
    fmt::{self, Display},
    io,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output, Stdio},
};

use anyhow::{Context, Result};

use crate::interrupt;

/// A program that ran and did not succeed.
#[derive(Debug)]
pub struct Failed {
    name: String,
    pub status: ExitStatus,
}

impl Display for Failed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ended with {}", self.name, self.status)
    }
}

impl std::error::Error for Failed {}

/// The first of `names` that is on the PATH.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    names.iter().find_map(|name| which::which(name).ok())
}

pub fn is_executable(path: &Path) -> bool {
    // With no folder in it, the name would be looked up on the PATH.
    which::which(Path::new(".").join(path)).is_ok()
}

/// A program that is killed when this is dropped.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub trait Run {
    fn start(&mut self) -> Result<Child>;

    /// Waits for the program, whatever its exit code.
    fn finish(&mut self) -> Result<Output>;

    /// Fails unless the program succeeds. Returns its stdout, if that is piped.
    fn run(&mut self) -> Result<Vec<u8>>;

    /// Runs it with its stdout on our stderr, since callers read our stdout.
    fn run_aside(&mut self) -> Result<()>;

    /// Its stdout, without the last line break.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn start(&mut self) -> Result<Child> {
        interrupt::check()?;
        self.spawn().with_context(|| format!("could not start {}: check that it is installed", name_of(self)))
    }

    fn finish(&mut self) -> Result<Output> {
        let child = self.start()?;
        let output = interrupt::while_running(child.id(), || child.wait_with_output());
        interrupt::check()?;
        output.with_context(|| format!("could not wait for {}", name_of(self)))
    }

    fn run(&mut self) -> Result<Vec<u8>> {
        let Output { status, stdout, .. } = self.finish()?;
        if status.success() { Ok(stdout) } else { Err(Failed { name: name_of(self), status }.into()) }
    }

    fn run_aside(&mut self) -> Result<()> {
        self.stdout(io::stderr()).run().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.stdout(Stdio::piped()).run()?).trim_end_matches('\n').into())
    }
}

fn name_of(command: &Command) -> String {
    let program = command.get_program();
    Path::new(program).file_name().unwrap_or(program).display().to_string()
}
