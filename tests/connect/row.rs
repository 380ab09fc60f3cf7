//! One way to connect, which kubectl and the binary both try.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};

use crate::support::*;

/// It is in every credential that must not work, and no output may have it.
pub const SECRET: &str = "hunter2";

pub struct Row<'a> {
    server: &'a ApiServer,
    cluster: Value,
    user: Value,
    environment: Vec<(String, OsString)>,
    flags: Vec<String>,
}

impl Row<'static> {
    /// An administrator with a token.
    pub fn new() -> Self {
        Self::on(ControlPlane::shared())
    }
}

impl<'a> Row<'a> {
    pub fn on(server: &'a ApiServer) -> Self {
        let cluster = json!({"server": server.api.url, "certificate-authority": server.ca_file()});
        Self { server, cluster, user: json!({"token": ADMIN_TOKEN}), environment: Vec::new(), flags: Vec::new() }
    }

    /// Sets these fields, or with `null` removes them.
    pub fn cluster(mut self, fields: Value) -> Self {
        let cluster = self.cluster.as_object_mut().unwrap();
        cluster.extend(fields.as_object().unwrap().clone());
        cluster.retain(|_, value| !value.is_null());
        self
    }

    pub fn user(self, user: Value) -> Self {
        Self { user, ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn flags(mut self, words: &str) -> Self {
        self.flags.extend(words.split_whitespace().map(str::to_owned));
        self
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.server.kubeconfig_at(&self.cluster, &self.user)
    }

    /// Whether kubectl can list CRDs.
    pub fn kubectl(&self) -> bool {
        let mut kubectl = Command::new(binaries().join("kubectl"));
        kubectl.env_clear().env("HOME", "/nonexistent").env("PATH", std::env::var_os("PATH").unwrap());
        kubectl.env("KUBECONFIG", self.kubeconfig()).envs(self.environment.clone());
        kubectl.args(["get", "--raw", &crd_path("")]).args(&self.flags).output().unwrap().status.success()
    }

    pub fn cli(&self, command: &str) -> Cli {
        let mut cli = Cli::new(command).kubeconfig(&self.kubeconfig());
        cli.command.envs(self.environment.clone()).args(&self.flags);
        cli
    }

    #[track_caller]
    pub fn ours(&self) -> Outcome {
        self.cli("plan --read-only --verbose").run().never_says(SECRET).never_says(ADMIN_TOKEN)
    }

    #[track_caller]
    pub fn both_work(&self) -> Outcome {
        assert!(self.kubectl(), "kubectl fails");
        self.ours().exits(0)
    }

    #[track_caller]
    pub fn both_fail(&self, ours_saying: &str) {
        assert!(!self.kubectl(), "kubectl works");
        self.ours().exits(1).says(ours_saying);
    }

    #[track_caller]
    pub fn only_ours_works(&self) -> Outcome {
        assert!(!self.kubectl(), "kubectl works");
        self.ours().exits(0)
    }

    #[track_caller]
    pub fn only_kubectl_works(&self, ours_saying: &str) {
        assert!(self.kubectl(), "kubectl fails");
        self.ours().exits(1).says(ours_saying);
    }
}

/// Beside the kubeconfigs of the shared server.
pub fn file(content: impl AsRef<[u8]>) -> PathBuf {
    let path = ControlPlane::shared().scratch_file("file");
    fs::write(&path, content).unwrap();
    path
}

/// A user whose credential plugin is this shell script.
pub fn plugin(script: &str) -> Value {
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
        "command": "sh", "args": ["-c", script],
    }})
}

pub fn credential(status: &Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
}

/// A script that prints `status`.
pub fn printing(status: &Value) -> String {
    format!("cat {}", file(credential(status)).display())
}

pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
