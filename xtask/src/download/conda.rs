//! Installs packages from conda-forge.

use std::{
    fmt::{self, Display},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::Result;

use crate::{
    outcome::quote_last_lines,
    program::{self, Run},
};

pub struct Conda(PathBuf);

impl Conda {
    pub fn find() -> Option<Self> {
        program::find(&["micromamba", "mamba", "conda"]).map(Self)
    }

    pub fn install(&self, prefix: &Path, packages: &[String]) -> Result<()> {
        self.create("--quiet", prefix, packages).run_aside()
    }

    /// Whether there are builds for this machine. If not, it shows conda's reason.
    pub fn offers(&self, prefix: &Path, packages: &[String]) -> Result<bool> {
        let output =
            self.create("--dry-run", prefix, packages).stdout(Stdio::piped()).stderr(Stdio::piped()).finish()?;
        if !output.status.success() {
            quote_last_lines(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), 10);
        }
        Ok(output.status.success())
    }

    fn create(&self, flag: &str, prefix: &Path, packages: &[String]) -> Command {
        let mut command = Command::new(&self.0);
        command.args(["create", "--yes", flag, "--prefix"]).arg(prefix);
        command.args(["--override-channels", "--channel", "conda-forge"]).args(packages);
        command
    }
}

impl Display for Conda {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}
