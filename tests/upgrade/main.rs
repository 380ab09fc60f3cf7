//! Changes judged by the stored objects, and the retiring of versions, against a real API server.
#![allow(clippy::unwrap_used)]

mod against;
mod interrupted;
mod migrate;
mod objects;
mod oracle;
mod probes;
mod prune;
mod prune_several;
#[path = "../support/mod.rs"]
mod support;
mod undo;
mod webhooks;

use serde_json::json;
use support::Scene;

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
