//! What f378abd stored. Its CRDs and objects are kept as `stored.rs` describes.
//!
//! - `checkpoint.json`: `apply --migrate` of 2.0.0 over 1.0.0, killed when two of four objects had been rewritten.
//! - `rehearsal.json`: the same, killed in the rehearsal, under a probe that had replaced both schemas.
//! - `hidden.json`: the same, after someone had ended its first probe, so that the second has `hiddenVersion`.
//! - `rescue.json`: `migrate` of Helm's CRD, killed when two of four stranded objects had been rewritten.
//! - `loss.json`: after `apply --allow data-loss` and a write to each object. `backup-loss/` is that run's backup, and
//!   `backup-whole/` one by `backup` before it. The file also has `objectsBefore` and the namespace `kubeSystem`.
//! - `bundles/`: a bundles file with every key, and what `bundle list` printed for it.

use serde_json::{Value, json};

use super::{json_fixture, path_of, stored::Loaded};
use crate::support::*;

#[test]
fn migration_goes_on_from_its_checkpoint_or_its_probe() {
    for name in ["checkpoint", "rehearsal", "hidden"] {
        let loaded = Loaded::new(ControlPlane::shared(), &format!("f378abd/{name}"), None);

        loaded.release("apply --migrate", "2.0.0").report().exits(0).does("update");

        loaded.assert_holds("v1", "v1");
        assert_eq!(loaded.scene.live()["status"]["storedVersions"], json!(["v1"]));
        loaded.release("apply", "2.0.0").report().exits(0).does("unchanged");
    }
}

#[test]
fn probe_of_a_rehearsal_is_ended_by_the_installed_release() {
    let cluster = ControlPlane::start();
    for (name, versions) in [("rehearsal", "v1alpha1 v1"), ("hidden", "v1alpha1")] {
        let loaded = Loaded::new(&cluster, &format!("f378abd/{name}"), None);

        loaded.release("apply", "1.0.0").report().exits(0);

        loaded.assert_holds(versions, "v1alpha1");
        assert_eq!(loaded.scene.live()["spec"]["versions"], loaded.fixture["manifests"]["1.0.0"]["spec"]["versions"]);
    }
}

#[test]
fn rescue_is_finished_and_the_crd_handed_back() {
    let loaded = Loaded::new(ControlPlane::shared(), "f378abd/rescue", None);
    let (scene, original) = (&loaded.scene, &loaded.fixture["manifests"]["1.0.0"]);
    assert_eq!(scene.versions_in_etcd(), "v1 v1alpha1");

    scene.cluster.cli("migrate --drain-time 500ms --settle-time 500ms").arg(&scene.name).run().exits(0);

    loaded.assert_holds("v1", "v1");
    let live = scene.live();
    assert_eq!(live["spec"]["versions"], original["spec"]["versions"]);
    assert_eq!(live["metadata"]["annotations"], Value::Null);
}

#[test]
fn backups_give_back_lost_values_and_deleted_objects() {
    let cluster = ControlPlane::start();
    let loaded = Loaded::new(&cluster, "f378abd/loss", None);
    // The backups name their cluster by this namespace's uid.
    cluster.store("namespaces/kube-system", &loaded.fixture["kubeSystem"]);
    let essence = |objects: &[Value]| -> Vec<Value> {
        let owned = |object: &Value| {
            let entries = object["metadata"]["managedFields"].as_array().unwrap();
            entries.iter().find(|entry| entry["manager"] == "owner").unwrap()["fieldsV1"].clone()
        };
        objects.iter().map(|it| json!([it["metadata"]["name"], it["spec"], owned(it)])).collect()
    };
    let before = essence(loaded.fixture["objectsBefore"].as_array().unwrap());
    assert_ne!(essence(&loaded.scene.stored()), before);
    loaded.release("apply --allow downgrade", "1.0.0").run().exits(0);

    cluster.cli("restore").arg(path_of("f378abd/backup-loss")).run().exits(0);
    assert_eq!(essence(&loaded.scene.stored()), before);

    cluster.kubectl(&["delete", "crd", &loaded.scene.name]);
    cluster.cli("restore --recreate").arg(path_of("f378abd/backup-whole")).run().exits(0);
    assert_eq!(essence(&loaded.scene.stored()), before);
}

#[test]
fn bundles_file_means_the_same_bundles() {
    let listed = Cli::new("bundle list --bundles").arg(path_of("f378abd/bundles/bundles.yaml")).report().exits(0);
    assert_eq!(listed.json(), json_fixture("f378abd/bundles/list"));
}
