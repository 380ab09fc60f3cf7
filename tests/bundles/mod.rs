//! `--bundles`: the file, and the commands that take several bundles. Each `Scene` is one bundle.

mod apply;
mod file;
mod mutations;
mod outdated;
mod review;
mod run;
mod update;

use std::{fs, path::PathBuf};

use crate::support::{Cli, ControlPlane, Crd, Outcome, Scene};
use serde_json::{Value, json};

impl Scene<'_> {
    fn entry(&self, version: &str, crds: &[&Crd]) -> Value {
        json!({"name": self.bundle, "version": version, "from": self.file(crds)})
    }

    /// Changes with any write to the widgets' CRD.
    fn revision(&self) -> Value {
        self.live()["metadata"]["resourceVersion"].clone()
    }
}

impl Outcome {
    /// Each bundle's actions, with `|` between bundles.
    #[track_caller]
    fn do_each(self, actions: &str) -> Self {
        let of = |report: &Value| {
            let actions = report["crds"].as_array().unwrap().iter().map(|crd| crd["action"].as_str().unwrap());
            actions.collect::<Vec<_>>().join(" ")
        };
        let found: Vec<String> = self.json()["bundles"].as_array().unwrap().iter().map(of).collect();
        assert_eq!(found.join(" | "), actions, "{}\n{}", self.stdout, self.stderr);
        self
    }
}

fn with(mut entry: Value, key: &str, value: Value) -> Value {
    entry[key] = value;
    entry
}

/// The first entry is on line 2, and each takes one line.
fn listing(entries: &[Value]) -> PathBuf {
    let path = ControlPlane::shared().scratch_file("bundles.yaml");
    fs::write(&path, entries.iter().fold("bundles:\n".to_owned(), |text, it| format!("{text}- {it}\n"))).unwrap();
    path
}

fn together(command: &str, entries: &[Value]) -> Cli {
    let cli = ControlPlane::shared().cli(command).arg("--bundles").arg(listing(entries));
    // Tests on one API server have nobody to wait for.
    let writes = command.starts_with("apply") || command.starts_with("run");
    cli.flags(if writes { "--settle-time 500ms --drain-time 500ms" } else { "" })
}
