//! What each tool runs, with its output and its peak memory kept.

use std::{
    cell::Cell,
    ffi::OsStr,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};
use fs_err::{self as fs, File, OpenOptions};

use super::{bundle::Bundle, cluster::Cluster};
use crate::program::Run;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Ours,
    Kubectl,
    Helm,
    Curl,
}

impl Tool {
    pub const ALL: [Self; 4] = [Self::Ours, Self::Kubectl, Self::Helm, Self::Curl];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Curl => "curl",
        }
    }
}

/// What a tool that keeps releases can be asked to do.
#[derive(Clone, Copy)]
pub enum Action {
    Install,
    Reapply,
    Upgrade,
}

pub struct Tools<'a> {
    pub binary: &'a Path,
    pub cluster: &'a Cluster,
    log: PathBuf,
    peaks: PathBuf,
    /// Of a program that is still running, which the kernel has not yet added to our children's.
    noted_cpu_seconds: Cell<f64>,
}

impl<'a> Tools<'a> {
    pub fn new(binary: &'a Path, cluster: &'a Cluster, work: &Path) -> Self {
        Self {
            binary,
            cluster,
            log: work.join("tool.log"),
            peaks: work.join("peaks"),
            noted_cpu_seconds: Cell::new(0.0),
        }
    }

    pub fn act(&self, tool: Tool, action: Action, bundle: &Bundle) -> Result<()> {
        match (tool, action) {
            (Tool::Ours, _) => self.apply(bundle, bundle.version),
            (Tool::Kubectl, Action::Install) => self.kubectl_install(bundle),
            (Tool::Kubectl, Action::Reapply) => self.kubectl("apply", bundle)?.run().map(drop),
            (Tool::Kubectl, Action::Upgrade) => self.kubectl_diff(bundle).and_then(|()| self.kubectl_install(bundle)),
            (Tool::Helm, _) => self.helm_install(bundle),
            (Tool::Curl, _) => unreachable!("curl's rows send their own requests"),
        }
    }

    pub fn apply(&self, bundle: &Bundle, version: &str) -> Result<()> {
        let mut command = self.tracked(self.binary)?;
        command.args(["apply", "--from"]).arg(bundle.files()).arg("--from").arg(bundle.bundle_file());
        command.args(["--bundle-version", version]).run().map(drop)
    }

    /// A tool is not credited with exiting 0.
    pub fn check_installed(&self, bundle: &Bundle) -> Result<()> {
        let mut command = self.logged(self.binary)?;
        command.args(["status", "--wait", "--timeout", "5m", "--from"]).arg(bundle.files()).run().map(drop)
    }

    fn kubectl(&self, verb: &str, bundle: &Bundle) -> Result<Command> {
        let mut command = self.tracked("kubectl")?;
        command.args([verb, "--server-side", "--filename"]).arg(bundle.files());
        Ok(command)
    }

    fn kubectl_install(&self, bundle: &Bundle) -> Result<()> {
        self.kubectl("apply", bundle)?.run()?;
        let mut wait = self.tracked("kubectl")?;
        wait.args(["wait", "--for", "condition=Established", "--timeout", "30m", "crd", "--all"]).run().map(drop)
    }

    fn kubectl_diff(&self, bundle: &Bundle) -> Result<()> {
        let status = self.kubectl("diff", bundle)?.stdout(Stdio::null()).finish()?.status;
        // It exits 1 when there are differences.
        ensure!(matches!(status.code(), Some(0 | 1)), "kubectl diff ended with {status}");
        Ok(())
    }

    fn helm_install(&self, bundle: &Bundle) -> Result<()> {
        let mut command = self.tracked("helm")?;
        command.args(["upgrade", "--install", "--namespace", "default", "--wait", "--timeout", "30m", "bench"]);
        command.arg(bundle.chart()).run().map(drop)
    }

    /// A program whose output goes to the log.
    pub fn logged(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = self.cluster.command(program);
        command.stdout(append_to(&self.log)?.into_file()).stderr(append_to(&self.log)?.into_file());
        Ok(command)
    }

    /// The same, with its peak memory noted. The kernel would tell us only the largest of all our children.
    pub fn tracked(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = self.logged("time")?;
        command.args(["--quiet", "--format", "%M", "--append", "--output"]).arg(&self.peaks).arg(program);
        Ok(command)
    }

    pub fn note_peak(&self, kilobytes: u64) -> Result<()> {
        Ok(writeln!(append_to(&self.peaks)?, "{kilobytes}")?)
    }

    pub fn note_cpu(&self, seconds: f64) {
        self.noted_cpu_seconds.set(seconds);
    }

    /// Empties the log and the notes.
    pub fn reset(&self) -> Result<()> {
        self.note_cpu(0.0);
        fs::write(&self.log, "")?;
        Ok(fs::write(&self.peaks, "")?)
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        let peak = fs::read_to_string(&self.peaks)?.lines().filter_map(|line| line.parse::<u64>().ok()).max();
        Ok(peak.unwrap_or(0) as f64 / 1024.0)
    }

    pub fn noted_cpu_seconds(&self) -> f64 {
        self.noted_cpu_seconds.get()
    }
}

fn append_to(path: &Path) -> Result<File> {
    Ok(OpenOptions::new().create(true).append(true).open(path)?)
}
