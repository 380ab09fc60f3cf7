//! Backups and restores, judged by what etcd holds.

mod backup;
mod hidden;
mod kills;
mod listing;
mod property;
mod recreate;
mod restore;
mod secrets;
mod webhooks;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::support::*;
use serde_json::{Value, json};
use tempfile::TempDir;

/// An upgrade that loses values, with its backup.
struct Mistake {
    scene: Scene<'static>,
    old: Crd,
    new: Crd,
    folder: TempDir,
}

impl Mistake {
    /// Widgets whose `.spec.<field>` has the schema `old`, and then `new` or none.
    fn new(field: &str, old: Value, new: Option<Value>) -> Self {
        let scene = Scene::new();
        let widgets = scene.widgets("v1*").set("spec/versions/0/subresources/status", json!({}));
        let new = new.map_or(widgets.clone(), |new| widgets.clone().property(None, field, &new));
        let old = widgets.property(None, field, &old);
        Self { scene, old, new, folder: tempfile::tempdir().unwrap() }
    }

    /// The widgets `a`, `b` and `plain`. The first two have a tint, which the upgrade drops.
    fn of_tint() -> Self {
        let mistake = Self::new("tint", json!({"type": "string"}), None).installed();
        for (name, spec) in [("a", json!({"tint": "red"})), ("b", json!({"tint": "blue"})), ("plain", json!({}))] {
            mistake.scene.put("v1", name, &spec);
        }
        mistake
    }

    fn installed(self) -> Self {
        self.scene.apply("1.0.0", &[&self.old]).exits(0);
        self
    }

    fn upgrade_with(&self, flags: &str) -> Cli {
        // The marker shows when the server has adopted the schema.
        let marked = self.new.clone().set(
            "spec/versions/0/schema/openAPIV3Schema/properties/marker",
            json!({"type": "boolean", "default": true}),
        );
        self.scene.release("apply --allow data-loss", "2.0.0", &[&marked]).flags(flags)
    }

    fn upgrade(&self) -> Cli {
        self.upgrade_with("--backup").arg(self.folder.path())
    }

    /// Upgrades, and writes every object, so that the values are gone from etcd.
    fn make(&self) {
        self.upgrade().run().exits(0);
        lose_values(&self.scene, &self.scene.widgets_path("v1"));
    }

    fn roll_back(&self) {
        self.scene
            .release("apply --allow downgrade --allow data-loss --no-backup", "1.0.0", &[&self.old])
            .run()
            .exits(0);
        await_marker(&self.scene, &self.scene.widgets_path("v1"), Value::Null);
    }

    fn restore(&self, flags: &str) -> Outcome {
        self.scene.cluster.cli("restore").arg(self.folder.path()).flags(flags).report()
    }

    fn specs(&self) -> Vec<Value> {
        self.scene.stored().iter().map(|object| object["spec"].clone()).collect()
    }
}

fn await_marker(scene: &Scene, collection: &str, marker: Value) -> Vec<Value> {
    wait_for("the schema", || {
        Some(scene.api.items(collection)).filter(|all| all.iter().all(|it| it["marker"] == marker))
    })
}

fn lose_values(scene: &Scene, collection: &str) {
    for object in await_marker(scene, collection, true.into()) {
        let path = format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap());
        scene.api.merge(&path, "client", &json!({"metadata": {"labels": {"touched": "yes"}}}));
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect()
}

/// The names in every objects file, each once.
fn saved_names(folder: &Path) -> Vec<String> {
    let lists = files_in(folder).into_iter().filter(|it| it.ends_with("objects.json"));
    let items = lists.flat_map(|it| {
        serde_json::from_slice::<Value>(&fs::read(it).unwrap()).unwrap()["items"].as_array().unwrap().clone()
    });
    let names: std::collections::BTreeSet<String> =
        items.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).collect();
    names.into_iter().collect()
}

/// Each field manager's fields.
fn owners(object: &Value) -> Value {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.map(|it| (it["manager"].as_str().unwrap(), it["fieldsV1"].clone())).collect()
}

/// What must be the same after a restore.
fn essence(object: &Value) -> Value {
    json!([object["metadata"]["name"], object["spec"], object["status"], owners(object)])
}

/// Runs `cli`, and kills it at the first request that `is_fatal` picks. False if it ends before that.
fn kill_at(scene: &Scene, cli: Cli, is_fatal: impl Fn(&Request) -> bool + Send + Sync + 'static) -> bool {
    let (proxy, is_reached) = (scene.proxy(), Arc::new(AtomicBool::new(false)));
    let flag = is_reached.clone();
    proxy.intercept(move |request| {
        (flag.load(Ordering::SeqCst) || is_fatal(request) || request.path == "/end").then(|| {
            flag.store(true, Ordering::SeqCst);
            Fault::Drop
        })
    });
    let mut process = cli.kubeconfig(&proxy.kubeconfig).spawn(&scene.cluster.scratch_file("log"));
    wait_until("the request", || is_reached.load(Ordering::SeqCst) || process.has_exited());
    let was_reached = is_reached.load(Ordering::SeqCst);
    process.kill();
    // The proxy insists that its rule has fired.
    Api::new(&proxy.url).try_call("GET", "/end", "", None);
    was_reached
}
