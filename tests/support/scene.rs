//! One test's corner of a control plane: an API group and a bundle name of its own.

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::{Api, Cli, ControlPlane, Crd, Outcome, Proxy, case};

pub struct Scene<'a> {
    pub cluster: &'a ControlPlane,
    pub api: &'a Api,
    pub bundle: String,
    pub group: String,
    /// `widgets.<group>`.
    pub name: String,
    pub leftovers: Option<Leftovers>,
}

/// Erases a group's objects from a shared server. Any that cannot be listed would hold up each later search for
/// references.
pub struct Leftovers(&'static ControlPlane, String);

impl Drop for Leftovers {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.erase(&format!("{}/", self.1));
        }
    }
}

impl Scene<'static> {
    #[track_caller]
    pub fn new() -> Self {
        Self::sharing(ControlPlane::shared())
    }

    /// On a server of the caller's file. It keeps tests that must list every kind from those that break one.
    #[track_caller]
    pub fn apart() -> Self {
        Self::sharing(ControlPlane::shared_by(std::panic::Location::caller().file().as_ref()))
    }

    fn sharing(cluster: &'static ControlPlane) -> Self {
        let scene = Self::on(cluster);
        Self { leftovers: Some(Leftovers(scene.cluster, scene.group.clone())), ..scene }
    }
}

impl<'a> Scene<'a> {
    pub fn on(cluster: &'a ControlPlane) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let bundle = format!("scene-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let group = format!("{bundle}.example.com");
        Self { cluster, api: &cluster.api, name: format!("widgets.{group}"), bundle, group, leftovers: None }
    }

    pub fn widgets(&self, versions: &str) -> Crd {
        Crd::new("widgets", &self.group, versions)
    }

    pub fn gadgets(&self, versions: &str) -> Crd {
        Crd::new("gadgets", &self.group, versions)
    }

    /// A copy of a file in `tests/cases`, moved to this scene's group.
    pub fn case(&self, path: &str) -> String {
        let group = format!("{}.example.com", path.split('/').next().unwrap());
        let copy = self.cluster.scratch_file("case.yaml");
        fs::write(&copy, fs::read_to_string(case(path)).unwrap().replace(&group, &self.group)).unwrap();
        copy.display().to_string()
    }

    pub fn file(&self, crds: &[&Crd]) -> PathBuf {
        let path = self.cluster.scratch_file("crds.yaml");
        fs::write(&path, crds.iter().map(|crd| format!("---\n{}\n", crd.0)).collect::<String>()).unwrap();
        path
    }

    /// A command for release `version` of this scene's bundle; unversioned if that is empty.
    pub fn cli(&self, command: &str, version: &str) -> Cli {
        let mut cli = self.cluster.cli(command).flags("--bundle-name").arg(&self.bundle);
        if !version.is_empty() {
            cli = cli.flags("--bundle-version").arg(version);
        }
        // Tests on one API server have nobody to wait for.
        let writes = ["apply", "migrate", "run"].iter().any(|name| command.starts_with(name));
        let waits = ["--settle-time", "--drain-time"].into_iter().filter(|flag| writes && !command.contains(flag));
        waits.fold(cli, |cli, flag| cli.arg(flag).arg("500ms"))
    }

    pub fn release(&self, command: &str, version: &str, crds: &[&Crd]) -> Cli {
        self.cli(command, version).from(self.file(crds))
    }

    pub fn apply(&self, version: &str, crds: &[&Crd]) -> Outcome {
        self.release("apply", version, crds).report()
    }

    pub fn run_case(&self, command: &str, version: &str, path: &str) -> Outcome {
        self.cli(command, version).from(self.case(path)).report()
    }

    pub fn proxy(&self) -> Proxy {
        Proxy::start(self.cluster)
    }

    /// The widgets' CRD.
    #[track_caller]
    pub fn live(&self) -> Value {
        self.api.crd(&self.name)
    }

    #[track_caller]
    pub fn stamped_version(&self) -> Value {
        self.live()["metadata"]["annotations"]["crd-bootstrap/version"].clone()
    }

    pub fn widget(&self, version: &str, name: &str, spec: &Value) -> Value {
        let metadata = json!({"name": name, "namespace": "default"});
        json!({"apiVersion": format!("{}/{version}", self.group), "kind": "Widget", "metadata": metadata, "spec": spec})
    }

    /// Applies a widget as the field manager `owner`.
    #[track_caller]
    pub fn put(&self, version: &str, name: &str, spec: &Value) -> Value {
        self.api.apply("owner", &self.widget(version, name, spec))
    }

    pub fn widgets_path(&self, version: &str) -> String {
        format!("/apis/{}/{version}/namespaces/default/widgets", self.group)
    }

    /// The widgets as etcd holds them.
    pub fn stored(&self) -> Vec<Value> {
        self.cluster.stored(&format!("{}/widgets/", self.group))
    }

    /// The distinct versions in which etcd holds widgets, separated by spaces.
    pub fn versions_in_etcd(&self) -> String {
        let version = |object: &Value| object["apiVersion"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
        let versions: std::collections::BTreeSet<String> = self.stored().iter().map(version).collect();
        versions.into_iter().collect::<Vec<_>>().join(" ")
    }
}
