//! A rollback of a release with moves.

use std::fs;

use serde_json::{Value, json};

use super::{Rename, apply_unforced, old_spec};
use crate::support::*;

fn essence(object: &Value) -> Value {
    let entries = object["metadata"]["managedFields"].as_array().unwrap().iter();
    let owners: Vec<Value> = entries.map(|it| json!([it["manager"], it["operation"], it["fieldsV1"]])).collect();
    json!([object["apiVersion"], object["spec"], object["metadata"]["annotations"], owners])
}

fn upgrade(rename: &Rename) -> String {
    rename.cli("apply --migrate").report().exits(0).json()["backup"].as_str().unwrap().to_owned()
}

fn roll_back(rename: &Rename) {
    let flags = "apply --migrate --allow downgrade,storage-downgrade,data-loss,unwritable-objects";
    rename.scene.release(flags, "1.0.0", &[&rename.old]).run().exits(0);
}

#[test]
fn a_rollback_and_a_restore_give_back_the_objects_as_they_were() {
    for (versions, through) in [(["v1*", "v1*"], "v1"), (["v1beta1*", "v1*"], "v1beta1")] {
        let scene = Scene::new();
        let rename = Rename::installed(&scene, versions);
        scene.put(through, "applied", &old_spec("blue"));
        let file = scene.cluster.scratch_file("widget.json");
        fs::write(&file, scene.widget(through, "by-kubectl", &old_spec("red")).to_string()).unwrap();
        scene.cluster.kubectl(&["apply", "-f", file.to_str().unwrap()]);
        let before: Vec<Value> = scene.stored().iter().map(essence).collect();
        let backup = upgrade(&rename);

        scene.cluster.cli("restore").arg(&backup).report().exits(3);
        roll_back(&rename);
        scene.cluster.cli("restore").arg(&backup).report().exits(0);

        assert_eq!(scene.stored().iter().map(essence).collect::<Vec<_>>(), before, "{versions:?}");
    }
}

#[test]
fn a_restore_keeps_a_later_edit_and_still_gives_the_old_field_to_its_owner() {
    let scene = Scene::new();
    let rename = Rename::installed(&scene, ["v1*", "v1*"]);
    scene.put("v1", "a", &json!({"tint": "blue", "size": 1}));
    let backup = upgrade(&rename);
    scene.api.merge(&(scene.widgets_path("v1") + "/a"), "kubectl-edit", &json!({"spec": {"size": 2}}));
    roll_back(&rename);

    scene.cluster.cli("restore").arg(&backup).run().exits(0);

    assert_eq!(rename.specs(), [json!({"tint": "blue", "size": 2})]);
    assert_eq!(apply_unforced(&scene, "other", &scene.widget("v1", "a", &json!({"tint": "red"}))).0, 409);
    assert_eq!(apply_unforced(&scene, "owner", &scene.widget("v1", "a", &json!({"tint": "red"}))).0, 200);
}

#[test]
fn a_rollback_with_the_reverse_moves_loses_nothing_and_needs_no_backup() {
    let scene = Scene::new();
    let moves = |from: &str, to: &str| json!([{"crd": scene.name, "from": from, "to": to}]);
    let (old, new) = (scene.widgets("v1beta1*").field("tint"), scene.widgets("v1*").field("colour"));
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1beta1", "before", &json!({"tint": "blue"}));
    let rename = Rename { scene: &scene, old, new, moves: moves(".spec.tint", ".spec.colour") };
    upgrade(&rename);
    scene.put("v1", "after", &json!({"colour": "red"}));
    let flags = "apply --migrate --allow downgrade,storage-downgrade";
    scene.release(flags, "1.0.0", &[&rename.old]).run().exits(3).says("a move that takes them back");

    let back = Rename { moves: moves(".spec.colour", ".spec.tint"), new: rename.old.clone(), ..rename };
    let command = format!("{flags} --bundle-name {} --bundle-version 1.0.0 -f", scene.bundle);
    scene.cluster.cli(&command).arg(back.folder()).run().exits(0);

    assert_eq!(back.specs(), [json!({"tint": "red"}), json!({"tint": "blue"})]);
}
