//! Over random schemas, objects and lossy edits, every value is back after apply, rollback and restore.

use serde_json::{Value, json};

use super::{await_marker, lose_values};
use crate::support::*;

#[test]
fn every_original_value_is_back_after_apply_rollback_and_restore() {
    let (cluster, folder) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let scene = Scene::on(&cluster);
    let Cases { seed, old, new, collections, before } = Cases::install(&scene);
    let in_etcd = || cluster.stored(&format!("{}/", scene.group));
    let content =
        |objects: &[Value]| objects.iter().map(|it| json!([it["kind"], it["spec"], it["status"]])).collect::<Vec<_>>();
    let original = content(&before.concat());

    let upgrade = scene.release("apply --allow data-loss", "2.0.0", &new.iter().collect::<Vec<_>>());
    upgrade.arg("--backup").arg(folder.path()).run().exits(0);
    collections.iter().for_each(|collection| lose_values(&scene, collection));
    scene
        .release("apply --allow downgrade,data-loss --no-backup", "1.0.0", &old.iter().collect::<Vec<_>>())
        .run()
        .exits(0);
    collections.iter().for_each(|collection| drop(await_marker(&scene, collection, Value::Null)));
    let damaged = content(&in_etcd()).iter().zip(&original).filter(|(now, was)| now != was).count();
    assert!(damaged > old.len() / 2, "only {damaged} objects have lost values");

    cluster.cli("restore").arg(folder.path()).run().exits(0);

    let restored = in_etcd();
    content(&restored).iter().zip(&original).for_each(|(now, was)| assert_eq!(now, was, "seed {seed}"));
    cluster.cli("restore").arg(folder.path()).run().exits(0).says("Nothing was changed");
    assert_eq!(in_etcd(), restored);
    println!("{damaged} of {} objects lost values and got them back", original.len());
}
