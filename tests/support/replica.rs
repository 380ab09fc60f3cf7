//! A `crd-bootstrap run` process, seen from outside.

use std::{
    ops::{Deref, DerefMut},
    path::Path,
};

use serde_json::Value;

use super::{Api, Cli, Process, wait_for, wait_until};

pub struct Replica {
    process: Process,
    /// Its `--listen` address.
    pub http: Api,
    pub identity: String,
}

impl Replica {
    /// Election timings that make a test quick, and still leave a busy machine time to renew.
    pub const BRISK: &str =
        "--leader-elect-lease-duration 3s --leader-elect-renew-deadline 2500ms --leader-elect-retry-period 200ms";

    /// `cli` is a `run` command.
    pub fn start(cli: Cli, log: &Path) -> Self {
        let mut process = cli.flags("--listen 127.0.0.1:0 --log-format json").spawn(log);
        let mut field = |message: &str, name: &str| {
            wait_for(message, || {
                assert!(!process.has_exited(), "{}", process.log());
                let line =
                    lines(&process).into_iter().find(|line| line["message"].as_str().unwrap().contains(message))?;
                Some(line[name].as_str()?.to_owned())
            })
        };
        let (identity, address) = (field("starting", "identity"), field("--listen", "address"));
        Self { process, http: Api::new(&format!("http://{address}")), identity }
    }

    /// The body of `/readyz`: `ok`, or why not.
    pub fn readiness(&self) -> String {
        let (code, body) = self.http.call("GET", "/readyz", "", None);
        let body = body.as_str().unwrap().trim().to_owned();
        assert_eq!(code, if body == "ok" { 200 } else { 503 }, "{body}");
        body
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until("readiness", || self.readiness() == "ok");
    }

    #[track_caller]
    pub fn wait_until_unready(&self, because: &str) {
        wait_until(because, || self.readiness().contains(because));
    }

    #[track_caller]
    pub fn wait_until_leading(&self) {
        wait_until("leadership", || self.is_leader());
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
    }

    pub fn is_leader(&self) -> bool {
        self.metric("leader", &[]) == Some(1.0)
    }

    /// The first series of `crd_bootstrap_<name>` that has all of `labels`.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let metrics = self.http.get("/metrics");
        let is_match = |line: &&str| {
            line.split(['{', ' ']).next() == Some(&format!("crd_bootstrap_{name}"))
                && labels.iter().all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")))
        };
        metrics.as_str().unwrap().lines().find(is_match)?.rsplit(' ').next()?.parse().ok()
    }

    pub fn log_lines(&self) -> Vec<Value> {
        lines(&self.process)
    }
}

fn lines(process: &Process) -> Vec<Value> {
    let log = process.log();
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

impl Deref for Replica {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the log of {}:\n{}", self.identity, self.log());
        }
    }
}
