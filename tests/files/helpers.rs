//! The clean manifest, scratch folders, and the two verdicts on an input: the same as clean, or refused.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub const CLEAN: &str = include_str!("widgets.yaml");
pub const NAME: &str = "widgets.files.example.com";

/// Read by another parser than the one under test.
pub fn clean_json() -> Value {
    serde_saphyr::from_str(CLEAN).unwrap()
}

/// The clean manifest, with one passage replaced.
#[track_caller]
pub fn edited(old: &str, new: &str) -> String {
    assert_eq!(CLEAN.matches(old).count(), 1, "{old:?}");
    CLEAN.replace(old, new)
}

/// A cluster that has the clean manifest.
pub fn cluster() -> &'static ControlPlane {
    static CLUSTER: LazyLock<ControlPlane> = LazyLock::new(|| {
        let cluster = ControlPlane::start();
        cluster.cli("apply -f -").stdin(CLEAN).report().exits(0).does("create");
        cluster
    });
    &CLUSTER
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.join(name).parent().unwrap()).unwrap();
        fs::write(self.join(name), content).unwrap();
        self
    }

    pub fn with_link(self, name: &str, target: impl AsRef<Path>) -> Self {
        std::os::unix::fs::symlink(target, self.join(name)).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}

/// Something to load a bundle from.
pub trait Input {
    fn given_to(&self, cli: Cli) -> Cli;

    fn listed(&self) -> Outcome {
        self.given_to(Cli::new("bundle list")).report()
    }

    #[track_caller]
    fn digests(&self) -> Vec<Value> {
        self.listed().exits(0).crds().iter().map(|crd| crd["digest"].clone()).collect()
    }

    /// The CRDs as they would be sent.
    #[track_caller]
    fn exported(&self) -> Vec<Value> {
        self.given_to(Cli::new("bundle export")).report().exits(0).json()["items"].as_array().unwrap().clone()
    }

    /// It has the clean manifest's digest, and plans as `unchanged` where that is installed.
    #[track_caller]
    fn is_clean(&self) -> Outcome {
        assert_eq!(self.digests(), CLEAN.digests());
        self.given_to(cluster().cli("plan")).report().exits(0).does("unchanged")
    }

    /// `apply` exits 2 with `message`, and sends no request.
    #[track_caller]
    fn is_refused(&self, message: &str) -> Outcome {
        let proxy = Proxy::start(ControlPlane::shared());
        let outcome = self.given_to(Cli::new("apply").kubeconfig(&proxy.kubeconfig)).run().exits(2).says(message);
        assert_eq!((proxy.count(|_| true), &*outcome.stdout), (0, ""));
        outcome
    }
}

/// On standard input.
impl Input for [u8] {
    fn given_to(&self, cli: Cli) -> Cli {
        cli.from("-").stdin(self)
    }
}

impl Input for str {
    fn given_to(&self, cli: Cli) -> Cli {
        self.as_bytes().given_to(cli)
    }
}

impl Input for Path {
    fn given_to(&self, cli: Cli) -> Cli {
        cli.from(self)
    }
}

impl Input for Folder {
    fn given_to(&self, cli: Cli) -> Cli {
        cli.from(self.path())
    }
}

/// Any other mix of arguments.
impl<F: Fn(Cli) -> Cli> Input for F {
    fn given_to(&self, cli: Cli) -> Cli {
        self(cli)
    }
}

/// The output of a program that runs with no kubeconfig.
#[track_caller]
pub fn output_of(program: impl AsRef<OsStr>, arguments: &[&str], folder: &Folder) -> String {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder.join(".home"));
    let output = command.args(arguments).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The documents that kubectl sees in `yaml`.
#[track_caller]
pub fn read_by_kubectl(yaml: &str) -> Vec<Value> {
    let arguments = ["patch", "--local", "--type=merge", "--patch={}", "--filename=in.yaml", "--output=json"];
    let json = output_of(binaries().join("kubectl"), &arguments, &Folder::new().with("in.yaml", yaml));
    serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
}
