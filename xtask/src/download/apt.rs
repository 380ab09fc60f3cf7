//! Takes a program out of a Debian package, and installs nothing.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use fs_err as fs;

use crate::program::{self, Run};

pub fn is_available() -> bool {
    program::find(&["apt-get"]).is_some()
}

pub fn has_package(package: &str) -> bool {
    let answer = Command::new("apt-cache").args(["show", package]).stderr(Stdio::null()).read();
    answer.is_ok_and(|it| it.lines().any(|line| line.starts_with("Package:")))
}

/// The first source of this machine's own release. It is known even before the first `apt-get update`.
pub fn mirror() -> Result<Option<String>> {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let codename = release.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME=")).unwrap_or_default();
    let sources = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
        .args([&format!("Release: {codename}"), "Component: main"])
        .read()?;
    Ok(sources.lines().next().map(String::from))
}

/// Apt, with a folder to work in.
pub struct Apt {
    work: PathBuf,
    config: Option<PathBuf>,
}

impl Apt {
    /// With the machine's own package lists.
    pub fn new(prefix: &Path) -> Result<Self> {
        let work = prefix.join("apt");
        fs::create_dir_all(&work)?;
        Ok(Self { work, config: None })
    }

    /// With fresh lists of `source`, a line of sources.list. The machine's own stay as they are.
    pub fn with_source(prefix: &Path, source: &str) -> Result<Self> {
        let work = Self::new(prefix)?.work;
        fs::create_dir_all(work.join("lists/partial"))?;
        fs::create_dir(work.join("empty"))?;
        fs::write(work.join("sources.list"), format!("{source}\n"))?;
        let config = work.join("apt.conf");
        fs::write(&config, private_config(&work))?;
        let apt = Self { work, config: Some(config) };
        apt.get().args(["--error-on=any", "update"]).run_aside()?;
        Ok(apt)
    }

    pub fn download(&self, package: &str) -> Result<()> {
        self.get().args(["download", package]).run_aside()
    }

    /// Moves `program` from the downloaded package into `folder`, and removes all else.
    pub fn extract(self, program: &str, folder: &Path) -> Result<()> {
        let archive = fs::read_dir(&self.work)?
            .flatten()
            .map(|item| item.path())
            .find(|path| path.extension().is_some_and(|it| it == "deb"))
            .with_context(|| format!("apt downloaded no package for {program}: run apt-get update"))?;
        let files = self.work.join("files");
        Command::new("dpkg-deb").arg("--extract").args([&archive, &files]).run_aside()?;
        fs::rename(files.join("usr/bin").join(program), folder.join(program))
            .with_context(|| format!("Debian's package has no {program}: name the one that has, in xtask/"))?;
        Ok(fs::remove_dir_all(&self.work)?)
    }

    fn get(&self) -> Command {
        let mut command = Command::new("apt-get");
        command.current_dir(&self.work).arg("-qq");
        if let Some(config) = &self.config {
            command.arg("--config-file").arg(config);
        }
        command
    }
}

/// Read after the machine's configuration, whose hooks would act on the machine's own caches.
fn private_config(work: &Path) -> String {
    let work = work.display();
    format!(
        r#"Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "{work}/empty";
Dir::State::Lists "{work}/lists";
Dir::State::Status "/dev/null";
Dir::Cache "{work}";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"#
    )
}
