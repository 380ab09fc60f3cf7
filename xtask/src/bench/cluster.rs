//! The cluster that `hack/lib/cluster.sh` starts, and what it has been made to do.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fs_err as fs;

use super::{process, relay};
use crate::{host::path_setting, interrupt, outcome::log, program::Run};

/// It is stopped when this is dropped.
pub struct Cluster {
    library: PathBuf,
    pub folder: PathBuf,
    search_path: OsString,
}

impl Cluster {
    /// Nothing runs until `start_afresh`.
    pub fn new(checkout: &Path, programs: PathBuf, folder: PathBuf) -> Result<Self> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let search_path = env::join_paths([programs].into_iter().chain(env::split_paths(&inherited)))
            .context("the cache cannot be put on the PATH: set CRD_BOOTSTRAP_CACHE to a folder without a colon")?;
        Ok(Self { library: checkout.join("hack/lib/cluster.sh"), folder, search_path })
    }

    pub fn start_afresh(&self) -> Result<()> {
        let started = self.shell(r#"cluster_stop "$2"; cluster_start "$2""#).run_aside();
        started.context("could not start a cluster: see the messages above")
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", &format!(r#"source "$1"; {script}"#), "bench"]).args([&self.library, &self.folder]);
        command
    }

    /// A program that reaches this cluster, and never the user's own.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &self.search_path).env("KUBECONFIG", self.folder.join("kubeconfig"));
        command.env("KUBECACHEDIR", self.folder.join("kubectl-cache"));
        for name in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(name, self.folder.join("helm"));
        }
        command
    }

    /// The programs that `action` runs reach the server through a relay, which adds `delay` to each round trip.
    pub fn with_delay(&self, delay: Duration, action: impl FnOnce() -> Result<()>) -> Result<()> {
        let (path, url) = (self.folder.join("kubeconfig"), self.url()?);
        let (direct, relay) =
            (fs::read_to_string(&path)?, relay::start(url.trim_start_matches("https://").parse()?, delay)?);
        fs::write(&path, direct.replace(&url, &format!("https://{relay}")))?;
        let result = action();
        fs::write(&path, direct)?;
        result
    }

    pub fn versions(&self) -> Result<String> {
        let server = self.command("kube-apiserver").arg("--version").read()?;
        let etcd = self.command(path_setting("CLUSTER_ETCD").unwrap_or("etcd".into())).arg("--version").read()?;
        Ok(format!("{server}, {}", etcd.lines().next().unwrap_or_default()))
    }

    pub fn url(&self) -> Result<String> {
        let kubeconfig = fs::read_to_string(self.folder.join("kubeconfig"))?;
        let url = kubeconfig.lines().find_map(|line| line.trim().strip_prefix("server: "));
        url.map(String::from).context("the cluster's kubeconfig names no server")
    }

    /// Of kube-apiserver and etcd.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let of = |file| process::cpu_seconds(fs::read_to_string(self.folder.join(file))?.trim().parse()?);
        Ok(of("apiserver.pid")? + of("etcd.pid")?)
    }

    /// The server builds its OpenAPI documents after an install has ended, which the next sample must not pay for.
    pub fn await_quiet(&self) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(300) {
            let before = self.cpu_seconds()?;
            thread::sleep(Duration::from_millis(500));
            interrupt::check()?;
            // At most five ticks of 10 ms.
            if self.cpu_seconds()? - before < 0.055 {
                return Ok(());
            }
        }
        log("timed out after 300s waiting for the server to be idle");
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Not through `Run`, and in a group of its own, so that no interrupt leaves the servers running.
        if !self.shell(r#"cluster_stop "$2""#).process_group(0).status().is_ok_and(|it| it.success()) {
            log(format_args!("could not stop the cluster: end the servers that use {}", self.folder.display()));
        }
    }
}
