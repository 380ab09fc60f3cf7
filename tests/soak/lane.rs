//! Where rounds run one after another: an API group, a bundle, a Lease, webhooks and a write guard of its own.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    hooks::{CANARY, Hooks},
    servers::Servers,
};
use crate::support::*;

pub const APPLY: &str = "application/apply-patch+yaml";

pub struct Lane<'a> {
    pub servers: &'a Servers,
    pub scene: Scene<'a>,
    pub hooks: Hooks,
}

impl<'a> Lane<'a> {
    pub fn open(servers: &'a Servers) -> Self {
        let scene = Scene::on(&servers.cluster);
        // Not CRD_BOOTSTRAP_BINARY, which may be from before the guard.
        let mut print = Command::new(env!("CARGO_BIN_EXE_crd-bootstrap"));
        print.args(["manifests", "guard", "--writes", "--bundle-name", &scene.bundle, "--from"]);
        let output = print.arg(scene.file(&[&scene.widgets("v1*")])).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let guard: Vec<Value> = serde_saphyr::from_multiple(std::str::from_utf8(&output.stdout).unwrap()).unwrap();
        guard.iter().for_each(|object| drop(scene.api.apply("test", object)));
        Self { servers, hooks: Hooks::install(&scene), scene }
    }

    /// The CRD's key in etcd.
    pub fn crd_key(&self) -> String {
        format!("apiextensions.k8s.io/customresourcedefinitions/{}", self.scene.name)
    }

    /// Until both servers enforce the guard, consult the admission webhook, and know `field` in `version`.
    pub fn wait_for_servers(&self, version: &str, field: &str) {
        let (scene, rename) = (&self.scene, json!({"spec": {"names": {"categories": ["other"]}}}));
        let canary = scene.widget(version, CANARY.0, &json!({field: "set"}));
        let canary_path = format!("{}/{}?fieldManager=test&dryRun=All", scene.widgets_path(version), CANARY.0);
        let crd_path = crd_path(&scene.name) + "?dryRun=All";
        for server in self.servers.both() {
            let status = |path, content_type, body| server.api.call("PATCH", path, content_type, Some(body)).0;
            wait_until("the guard", || status(&crd_path, "application/merge-patch+json", &rename) == 422);
            wait_until("the schema and the webhook", || status(&canary_path, APPLY, &canary) == CANARY.1);
        }
    }

    /// In etcd, because a failed round can leave objects that no server can delete.
    pub fn clear(&self) {
        self.hooks.mend();
        let Scene { cluster, group, bundle, name, .. } = &self.scene;
        let keys = [self.crd_key(), format!("{group}/"), format!("leases/kube-system/crd-bootstrap-{bundle}")];
        keys.iter().for_each(|key| cluster.erase(key));
        for server in self.servers.both() {
            for path in [crd_path(name), format!("/apis/{group}")] {
                wait_until("the CRD to go", || server.api.call("GET", &path, "", None).0 == 404);
            }
        }
    }
}
