//! One CRD with many objects, and how each tool migrates and restores them.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use fs_err as fs;
use serde_json::{Value, json};

use super::tools::{Tool, Tools};
use crate::program::Run;

const CRD: &str = "widgets.bench.example.com";
const OBJECTS: &str = "/apis/bench.example.com/v1/namespaces/default/widgets";

pub struct Widgets<'a> {
    tools: &'a Tools<'a>,
    count: u32,
}

impl<'a> Widgets<'a> {
    /// Stores `count` objects of about 1 KB in v1alpha1.
    pub fn seed(tools: &'a Tools<'a>, count: u32) -> Result<Self> {
        let widgets = Self { tools, count };
        let mut apply = tools.logged(tools.binary)?;
        apply.args(["apply", "--bundle-name=widgets", "--bundle-version=1.0.0", "--from"]);
        apply.arg(widgets.release(&["v1alpha1"])?).run()?;
        let widget = |number| {
            let (metadata, spec) = (json!({"name": format!("w{number}")}), json!({"note": "x".repeat(1000)}));
            json!({"apiVersion": "bench.example.com/v1alpha1", "kind": "Widget", "metadata": metadata, "spec": spec})
        };
        widgets.write_objects((0..count).map(widget).collect())?;
        widgets.kubectl_with_objects("create")?;
        Ok(widgets)
    }

    /// To a release with only v1. `flags` are for us.
    pub fn migrate(&self, tool: Tool, flags: &[&str]) -> Result<()> {
        if tool == Tool::Ours {
            let mut apply = self.tools.tracked(self.tools.binary)?;
            apply.args(["apply", "--migrate", "--bundle-name=widgets", "--bundle-version=2.0.0"]).args(flags);
            apply.arg("--backup").arg(self.path("migrated")).arg("--from").arg(self.release(&["v1"])?);
            return apply.run().map(drop);
        }
        // By hand, with no backup, rehearsal or drain, and no repair of managedFields.
        let apply = |versions| {
            let mut apply = self.kubectl(&["apply", "--server-side", "--force-conflicts", "--filename"])?;
            apply.arg(self.release(versions)?).run().map(drop)
        };
        apply(&["v1", "v1alpha1"])?;
        self.write_objects(self.list()?)?;
        self.kubectl_with_objects("replace")?;
        let trim = r#"--patch={"status":{"storedVersions":["v1"]}}"#;
        self.kubectl(&["patch", "crd", CRD, "--subresource=status", "--type=merge", trim])?.run()?;
        apply(&["v1"])
    }

    pub fn save_and_delete(&self, tool: Tool) -> Result<()> {
        if tool == Tool::Ours {
            self.tools.logged(self.tools.binary)?.args(["backup", CRD, "--to"]).arg(self.path("saved")).run()?;
        } else {
            let unstored = |mut object: Value| {
                object["metadata"] = json!({"name": object["metadata"]["name"]});
                object
            };
            self.write_objects(self.list()?.into_iter().map(unstored).collect())?;
        }
        self.kubectl(&["delete", "--raw", OBJECTS])?.run().map(drop)
    }

    pub fn restore(&self, tool: Tool) -> Result<()> {
        if tool != Tool::Ours {
            return self.kubectl_with_objects("create");
        }
        self.tools.tracked(self.tools.binary)?.args(["restore", "--recreate"]).arg(self.path("saved")).run().map(drop)
    }

    /// A tool is not credited with exiting 0.
    pub fn check_all_are_in_v1(&self) -> Result<()> {
        let mut get = self.tools.cluster.command("kubectl");
        let stored = get.args(["get", "crd", CRD, "--output=jsonpath={.status.storedVersions[*]}"]).read()?;
        let found = self.list()?.iter().filter(|it| it["spec"]["note"].is_string()).count();
        ensure!(stored == "v1" && found == self.count as usize, "{found} objects are stored in {stored}");
        Ok(())
    }

    fn list(&self) -> Result<Vec<Value>> {
        let list = self.tools.cluster.command("kubectl").args(["get", "--raw", OBJECTS]).read()?;
        Ok(serde_json::from_value(serde_json::from_str::<Value>(&list)?["items"].take())?)
    }

    /// The first of `versions` is the storage version.
    fn release(&self, versions: &[&str]) -> Result<PathBuf> {
        let spec = json!({"type": "object", "properties": {"note": {"type": "string"}}});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        let version =
            |name| json!({"name": name, "served": true, "storage": versions.first() == Some(name), "schema": schema});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": CRD},
            "spec": {
                "group": "bench.example.com",
                "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": versions.iter().map(version).collect::<Vec<_>>(),
            },
        });
        let path = self.path("widgets-crd.json");
        write(&path, &crd).map(|()| path)
    }

    fn write_objects(&self, objects: Vec<Value>) -> Result<()> {
        write(&self.path("widgets.json"), &json!({"apiVersion": "v1", "kind": "List", "items": objects}))
    }

    /// Validation would cost it a request for each object of a list.
    fn kubectl_with_objects(&self, verb: &str) -> Result<()> {
        self.kubectl(&[verb, "--validate=false", "--filename"])?.arg(self.path("widgets.json")).run().map(drop)
    }

    fn kubectl(&self, arguments: &[&str]) -> Result<Command> {
        let mut kubectl = self.tools.tracked("kubectl")?;
        kubectl.args(arguments);
        Ok(kubectl)
    }

    /// It goes when the cluster does.
    fn path(&self, name: &str) -> PathBuf {
        self.tools.cluster.folder.join(name)
    }
}

fn write(path: &Path, value: &Value) -> Result<()> {
    Ok(fs::write(path, value.to_string())?)
}
