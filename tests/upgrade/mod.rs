//! Changes judged by the stored objects, and the retiring of versions, against a real API server.

mod against;
mod defaults;
mod interrupted;
mod migrate;
mod objects;
mod oracle;
mod probes;
mod prune;
mod prune_all;
mod prune_several;
mod retargeting;
mod trials;
mod undo;
mod webhooks;

use crate::support::Scene;
use serde_json::{Value, json};

/// Installs release 1.0.0, which stores in v1alpha1, with `count` widgets `w0`… whose size is their number.
fn seed(scene: &Scene, count: usize) {
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    (0..count).for_each(|number| drop(scene.put("v1alpha1", &format!("w{number}"), &json!({"size": number}))));
}

/// Only v1 is left, in the CRD and in etcd, and the owner of each of the seeded widgets can still apply it.
#[track_caller]
fn assert_retired(scene: &Scene, count: usize) {
    let live = scene.live();
    assert_eq!(
        (live["spec"]["versions"].as_array().unwrap().len(), &live["status"]["storedVersions"]),
        (1, &json!(["v1"]))
    );
    assert_eq!(scene.versions_in_etcd(), "v1");
    for number in 0..count {
        let name = format!("w{number}");
        assert_eq!(scene.api.get(&format!("{}/{name}", scene.widgets_path("v1")))["spec"], json!({"size": number}));
        // Applying nothing removes the size only if its owner still owns it.
        let mut nothing = scene.widget("v1", &name, &json!({}));
        nothing.as_object_mut().unwrap().remove("spec");
        assert_eq!(scene.api.apply("owner", &nothing)["spec"]["size"], json!(null));
    }
}

/// The status with which the server answers a write to a widget that changes nothing.
fn empty_write(scene: &Scene, version: &str, name: &str) -> u16 {
    let path = format!("{}/{name}?dryRun=All", scene.widgets_path(version));
    scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({}))).0
}

fn spec_of(scene: &Scene, version: &str, name: &str) -> Value {
    scene.api.get(&format!("{}/{name}", scene.widgets_path(version)))["spec"].clone()
}

/// A kubeconfig with the roles that `manifests rbac` prints for `crd`, and no more.
fn with_printed_roles(scene: &Scene, crd: &crate::support::Crd, flags: &str) -> std::path::PathBuf {
    let printed = scene.release(&format!("manifests rbac --user {} {flags}", scene.bundle), "1.0.0", &[crd]).run();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed.exits(0).stdout).unwrap();
    objects.iter().for_each(|object| drop(scene.api.apply("test", object)));
    // Waits until the server has them.
    scene.api.grant(&scene.bundle, &objects.iter().find(|it| it["kind"] == "ClusterRole").unwrap()["rules"]);
    scene.cluster.kubeconfig_as(&scene.bundle)
}
