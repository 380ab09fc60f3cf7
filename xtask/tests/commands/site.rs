//! A file server on loopback, laid out as the Kubernetes and etcd download sites are.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use crate::sandbox::*;

pub const ETCD_RELEASE: &str = "site/etcd/v3.5.21";

pub struct Site<'a> {
    sandbox: &'a Sandbox,
    server: Child,
    url: String,
}

impl<'a> Site<'a> {
    /// With the default version, for amd64.
    pub fn start(sandbox: &'a Sandbox) -> Self {
        // A version manager's shim would not be the server's own process.
        static PYTHON: LazyLock<String> =
            LazyLock::new(|| succeed(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])));
        let server = Command::new(&*PYTHON)
            .args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", "site", "0"])
            .current_dir(&sandbox.root)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut site = Self { sandbox, server, url: String::new() };
        let mut greeting = String::new();
        BufReader::new(site.server.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        site.url = format!("http://127.0.0.1:{}", greeting.split(' ').nth(5).unwrap());
        site.publish("1.34.3", "amd64");
        site
    }

    pub fn publish(&self, version: &str, architecture: &str) {
        for program in ["kube-apiserver", "kubectl"] {
            let file = format!("site/kubernetes/v{version}/bin/linux/{architecture}/{program}");
            self.sandbox.stand_in(&file, &format!("{program} {version} {architecture}"));
            self.sandbox.write(&format!("{file}.sha256"), &self.sandbox.shell(&format!("sha256sum {file}"))[..64]);
        }
        let archive = format!("etcd-v3.5.21-linux-{architecture}");
        for program in ["etcd", "etcdctl"] {
            self.sandbox.stand_in(&format!("{archive}/{program}"), &format!("{program} {architecture}"));
        }
        self.sandbox.shell(&format!(
            "mkdir -p {ETCD_RELEASE}
             tar -czf {ETCD_RELEASE}/{archive}.tar.gz {archive}
             cd {ETCD_RELEASE}
             sha256sum -- *.tar.gz >SHA256SUMS"
        ));
    }

    /// `hack/control-plane`, with this site for its mirrors.
    pub fn control_plane(&self) -> Command {
        let mut command = self.sandbox.hack("control-plane");
        command.env("KUBERNETES_RELEASE_URL", format!("{}/kubernetes", self.url));
        command.env("ETCD_RELEASE_URL", format!("{}/etcd", self.url));
        command
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
