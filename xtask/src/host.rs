//! What the environment and the machine say.

use std::{
    env,
    fmt::{self, Display},
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::program::Run;

/// An environment variable. An empty one counts as unset.
pub fn setting(name: &str) -> Option<String> {
    path_setting(name).map(|it| it.to_string_lossy().into())
}

pub fn path_setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from)
}

pub fn absolute(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = path.as_ref();
    path::absolute(path).with_context(|| format!("could not resolve '{}': give an absolute path", path.display()))
}

/// As uname names it, which the cache's entries follow.
pub struct Machine {
    system: String,
    pub hardware: String,
}

impl Machine {
    pub fn this() -> Result<Self> {
        let answer = Command::new("uname").arg("-sm").read()?;
        let (system, hardware) = answer.split_once(' ').with_context(|| format!("uname -sm printed '{answer}'"))?;
        Ok(Self { system: system.into(), hardware: hardware.into() })
    }

    /// As Go names it, on the two kinds of machine that have downloads.
    pub fn linux_architecture(&self) -> Option<&'static str> {
        match (&*self.system, &*self.hardware) {
            ("Linux", "x86_64") => Some("amd64"),
            ("Linux", "aarch64" | "arm64") => Some("arm64"),
            _ => None,
        }
    }
}

impl Display for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.system, self.hardware)
    }
}
