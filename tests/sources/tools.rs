//! The real helm, oras, flux and registry.

use std::{
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::json;

use super::server::IDENTITY;
use crate::{files::helpers::*, support::*};

/// The password's bcrypt hash.
const HTPASSWD: &str = "user:$2b$04$QVlgQbfhIo7sk.JOBF8BaeiDq5pR5uuesnyAukwiXmKhu/d2ydsu6\n";

pub struct Tools(PathBuf);

impl Tools {
    pub fn get() -> &'static Self {
        static TOOLS: LazyLock<Tools> = LazyLock::new(|| {
            let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/hack/registry-tools")).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            Tools(String::from_utf8(output.stdout).unwrap().trim().into())
        });
        &TOOLS
    }

    /// Runs `words` in `folder`, with `.home` there for a home. They may start with `NAME=value`.
    #[track_caller]
    pub fn run(&self, words: &str, folder: &Folder) -> String {
        let path = format!("PATH={}", self.0.display());
        output_of("env", &[&*path].into_iter().chain(words.split_whitespace()).collect::<Vec<_>>(), folder)
    }
}

pub struct Registry {
    pub host: String,
    process: Process,
    folder: Folder,
}

impl Registry {
    /// Plain HTTP, and no password.
    pub fn open(tools: &Tools) -> Self {
        Self::start(tools, false)
    }

    /// TLS, and a password.
    pub fn locked(tools: &Tools) -> Self {
        Self::start(tools, true)
    }

    fn start(tools: &Tools, is_locked: bool) -> Self {
        let host = format!("127.0.0.1:{}", free_port());
        let mut config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": host}});
        if is_locked {
            config["http"]["tls"] = json!({"certificate": "server.crt", "key": "server.key"});
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": "htpasswd"}});
        }
        let folder = Folder::new()
            .with("config.json", config.to_string())
            .with("htpasswd", HTPASSWD)
            .with("server.crt", IDENTITY.cert.pem())
            .with("server.key", IDENTITY.signing_key.serialize_pem());
        let mut command = Command::new(tools.0.join("docker-registry"));
        command.env_clear().args(["serve", "config.json"]).current_dir(folder.path());
        let mut process = Process::start(&mut command, &folder.join("log"));
        wait_until("the registry", || {
            assert!(!process.has_exited(), "{}", process.log());
            TcpStream::connect(&host).is_ok()
        });
        Self { host, process, folder }
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.join("server.crt")
    }

    pub fn url(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.host)
    }

    pub fn stop(&mut self) {
        self.process.kill();
    }
}

/// A folder for `DOCKER_CONFIG`, in which `host` has this entry.
pub fn docker_config(host: &str, entry: &serde_json::Value) -> Folder {
    Folder::new().with("config.json", json!({"auths": {host: entry}}).to_string())
}

pub fn shown(path: &Path) -> &str {
    path.to_str().unwrap()
}
