//! Runs the binary, shut off from the user's own kubeconfig.

use std::{
    ffi::OsStr,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;

use super::Process;

pub struct Cli {
    pub command: Command,
    stdin: Vec<u8>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Cli {
    /// `words` are split at spaces, here and in `flags`.
    pub fn new(words: &str) -> Self {
        let binary = std::env::var_os("CRD_BOOTSTRAP_BINARY").unwrap_or(env!("CARGO_BIN_EXE_crd-bootstrap").into());
        let mut command = Command::new(binary);
        command.env_clear().env("HOME", "/nonexistent").env("PATH", std::env::var_os("PATH").unwrap_or_default());
        Self { command, stdin: Vec::new() }.flags(words)
    }

    pub fn flags(mut self, words: &str) -> Self {
        self.command.args(words.split_whitespace());
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn from(self, path: impl AsRef<OsStr>) -> Self {
        self.arg("--from").arg(path)
    }

    pub fn kubeconfig(mut self, path: &Path) -> Self {
        self.command.env("KUBECONFIG", path);
        // Backups then go when the control plane does.
        if !self.command.get_envs().any(|(name, _)| name == "XDG_STATE_HOME") {
            self.command.env("XDG_STATE_HOME", path.with_extension("state"));
        }
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    pub fn run(mut self) -> Outcome {
        let mut child =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let feeder = std::thread::spawn(move || stdin.write_all(&self.stdin));
        let output = child.wait_with_output().unwrap();
        // It need not read all of its input.
        let _ = feeder.join();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Outcome { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Runs it with `-o json`.
    pub fn report(self) -> Outcome {
        self.flags("-o json").run()
    }

    pub fn spawn(mut self, log: &Path) -> Process {
        Process::start(&mut self.command, log)
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// On either output.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// The report's actions, in order and separated by spaces.
    #[track_caller]
    pub fn does(self, actions: &str) -> Self {
        assert_eq!(self.actions().join(" "), actions, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Exit 3, with errors from exactly these rules, in order and separated by spaces.
    #[track_caller]
    pub fn refuses(self, rules: &str) -> Self {
        let outcome = self.exits(3);
        assert_eq!(outcome.rules("error").join(" "), rules, "{}", outcome.stdout);
        outcome
    }

    /// Warnings from exactly these rules.
    #[track_caller]
    pub fn warns(self, rules: &str) -> Self {
        assert_eq!(self.rules("warning").join(" "), rules, "{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }

    pub fn crds(&self) -> Vec<Value> {
        self.json()["crds"].as_array().unwrap().clone()
    }

    pub fn actions(&self) -> Vec<String> {
        self.crds().iter().map(|crd| crd["action"].as_str().unwrap().to_owned()).collect()
    }

    pub fn findings(&self) -> Vec<Value> {
        self.crds().iter().flat_map(|crd| crd["findings"].as_array().unwrap().clone()).collect()
    }

    #[track_caller]
    pub fn finding(&self, rule: &str) -> Value {
        self.findings()
            .into_iter()
            .find(|it| it["rule"] == rule)
            .unwrap_or_else(|| panic!("no {rule} in {}", self.stdout))
    }

    pub fn rules(&self, severity: &str) -> Vec<String> {
        let findings = self.findings().into_iter().filter(|finding| finding["severity"] == severity);
        let mut rules: Vec<String> = findings.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect();
        rules.dedup();
        rules
    }
}
