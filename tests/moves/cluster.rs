//! What `plan` says of moves, and what a migration leaves in etcd.

use std::fs;

use serde_json::json;

use super::{Rename, apply_unforced, managers, new_spec, object, old_spec, text};
use crate::support::*;

#[test]
fn values_move_within_a_version_and_across_versions_and_stay_their_owners() {
    for (versions, through) in
        [(["v1*", "v1*"], "v1"), (["v1beta1*", "v1*"], "v1beta1"), (["v1beta1* v1", "v1*"], "v1beta1")]
    {
        let scene = Scene::new();
        let rename = Rename::installed(&scene, versions);
        scene.put(through, "a", &old_spec("blue"));
        scene.put(through, "b", &json!({"tint": "grey"}));
        let before = scene.stored();

        let refusal = rename.cli("apply").report().exits(3).says("--migrate").never_says("data-loss");
        let plan = rename.cli("plan --migrate").report().exits(0).never_says("invalid-objects").never_says("blue");
        let counts =
            plan.findings().into_iter().filter(|it| it["rule"] == "move-pending").map(|it| it["objectCount"].clone());
        assert_eq!((json!(Vec::from_iter(counts)), scene.stored()), (json!([2, 1, 1, 1, 1, 1]), before));
        assert!(refusal.rules("error").contains(&"move-pending".to_owned()));

        rename.cli("apply --migrate").report().exits(0);

        assert_eq!(rename.specs(), [new_spec("blue"), json!({"look": {"colour": "grey"}})], "{versions:?}");
        assert_eq!(
            (&scene.live()["spec"]["versions"], scene.versions_in_etcd()),
            (&rename.new.0["spec"]["versions"], "v1".into())
        );
        assert!(scene.stored().iter().all(|it| managers(it) == ["owner"] && !it.to_string().contains("handover")));
        // Another value at each new field meets no conflict, and leaving one out removes it.
        let other = json!({
            "look": {"colour": "pink"}, "wait": "1m", "rows": [{"name": "a", "colour": "pink"}], "tags": [],
            "pools": {"east": {"limit": 3}}, "groupId": "h",
        });
        for spec in [other, json!({"look": {"colour": "pink"}, "rows": [{"name": "a"}]})] {
            let (code, answer) = apply_unforced(&scene, "owner", &scene.widget("v1", "a", &spec));
            assert_eq!((code, &answer["spec"]), (200, &spec), "{answer}");
        }
        rename.cli("apply --migrate").report().exits(0).does("unchanged");
    }
}

#[test]
fn each_manager_gets_its_own_field_and_kubectls_copy_is_that_of_the_converted_file() {
    let scene = Scene::new();
    let rename = Rename::installed(&scene, ["v1beta1*", "v1*"]);
    let kubectl_apply = |version, spec| {
        let file = scene.cluster.scratch_file("widget.json");
        fs::write(&file, scene.widget(version, "a", &spec).to_string()).unwrap();
        scene.cluster.kubectl(&["apply", "-f", file.to_str().unwrap()])
    };
    kubectl_apply("v1beta1", json!({"tint": "<blue>", "wait": 30}));
    scene.api.apply("tuner", &scene.widget("v1beta1", "a", &json!({"config": {"group.id": "g"}})));

    rename.cli("apply --migrate").run().exits(0);

    let moved = scene.stored().remove(0);
    assert!(kubectl_apply("v1", json!({"look": {"colour": "<blue>"}, "wait": "30s"})).contains("unchanged"));
    assert_eq!(scene.stored(), [moved]);
    assert_eq!(apply_unforced(&scene, "other", &scene.widget("v1", "a", &json!({"groupId": "h"}))).0, 409);
    assert_eq!(apply_unforced(&scene, "tuner", &scene.widget("v1", "a", &json!({"groupId": "h"}))).0, 200);
    kubectl_apply("v1", json!({"look": {"colour": "blue"}}));
    assert_eq!(scene.stored()[0]["spec"].get("wait"), None);
}

#[test]
fn an_object_that_cannot_be_moved_refuses_by_name_and_nothing_is_written() {
    let scene = Scene::new();
    let mut rename = Rename::new(&scene, ["v1*", "v1*"]);
    rename.moves[5]["value"] = "string(60 / self) + 's'".into();
    scene.apply("1.0.0", &[&rename.old.clone().field("groupId")]).exits(0);
    scene.put("v1", "agrees", &json!({"tint": "red", "config": {"group.id": "g"}, "groupId": "g"}));
    scene.put("v1", "both", &json!({"tint": "red", "config": {"group.id": "g"}, "groupId": "secret"}));
    scene.put("v1", "long", &json!({"tint": "secret and too long"}));
    scene.put("v1", "number", &json!({"tint": "red", "config": {"group.id": 7}}));
    scene.put("v1", "zero", &json!({"tint": "red", "wait": 0}));
    let before = (scene.live(), scene.stored());

    let refusal = rename
        .cli("apply --migrate --allow data-loss,unwritable-objects")
        .report()
        .refuses("invalid-move")
        .never_says("secret");

    let errors = refusal.findings().into_iter().filter(|it| it["severity"] == "error");
    let named: Vec<_> = errors.map(|it| it["objects"].clone()).collect();
    assert_eq!(json!(named), json!([["default/long"], ["default/both"], ["default/number"], ["default/zero"]]));
    assert_eq!((scene.live(), scene.stored()), before);
}

#[test]
fn a_default_that_was_never_stored_moves_too_and_the_new_default_is_in_no_ones_way() {
    let scene = Scene::new();
    let with_default =
        |name, default: &str| scene.widgets("v1*").property(None, name, &json!({"type": "string", "default": default}));
    scene.apply("0.9.0", &[&scene.widgets("v1*").field("tint")]).exits(0);
    scene.put("v1", "chosen", &json!({"tint": "red"}));
    scene.put("v1", "unset", &json!({"size": 1}));
    scene.apply("1.0.0", &[&with_default("tint", "grey")]).exits(0);
    let moves = json!([{"crd": scene.name, "from": ".spec.tint", "to": ".spec.colour"}]);
    let rename = Rename { moves, new: with_default("colour", "white"), ..Rename::new(&scene, ["v1*", "v1*"]) };

    rename.cli("apply --migrate").run().exits(0);

    assert_eq!(rename.specs(), [json!({"colour": "red"}), json!({"size": 1, "colour": "grey"})]);
}

#[test]
fn rules_around_the_field_hold_up_neither_form_and_a_parent_that_goes_is_no_loss() {
    let scene = Scene::new();
    let rules = "spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations";
    let release = |name: &str, schema, rule: &str| {
        scene
            .widgets("v1*")
            .property(None, name, &schema)
            .set(rules, json!([{"rule": rule}, {"rule": "self == oldSelf"}]))
    };
    scene.apply("1.0.0", &[&release("paint", object(json!({"tint": text()})), "has(self.paint.tint)")]).exits(0);
    scene.put("v1", "a", &json!({"paint": {"tint": "red"}}));
    let moves = json!([{"crd": scene.name, "from": ".spec.paint.tint", "to": ".spec.colour", "value": "object.metadata.name + self"}]);
    let rename =
        Rename { moves, new: release("colour", text(), "has(self.colour)"), ..Rename::new(&scene, ["v1*", "v1*"]) };

    rename.cli("apply --migrate").run().exits(0);

    assert_eq!(rename.specs(), [json!({"colour": "ared"})]);
}

#[test]
fn a_served_version_that_could_not_hold_the_moved_value_refuses() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1*").field("tint")]).exits(0);
    scene.put("v1beta1", "a", &json!({"tint": "red"}));
    let new =
        scene.widgets("v1beta1 v1*").property(Some("v1beta1"), "tint", &text()).property(Some("v1"), "colour", &text());
    let moves = json!([{"crd": scene.name, "from": ".spec.tint", "to": ".spec.colour"}]);

    let rename = Rename { moves, new, ..Rename::new(&scene, ["v1*", "v1*"]) };

    rename
        .cli("plan --migrate")
        .report()
        .refuses("lossy-version")
        .says("v1beta1 stays served and cannot hold .spec.colour");
}

#[test]
fn with_no_value_to_move_no_migration_is_asked_for() {
    let scene = Scene::new();
    let mut rename = Rename::new(&scene, ["v1*", "v1*"]);
    let required = "spec/versions/0/schema/openAPIV3Schema/properties/spec/required";
    rename.new = rename.new.set(required, json!(["size"]));
    scene.apply("1.0.0", &[&rename.old.clone().set(required, json!(["size"]))]).exits(0);
    let before = [scene.put("v1", "a", &json!({"size": 1, "config": {"other": 1}}))];

    rename.cli("apply").report().exits(0).never_says("move-pending");

    assert_eq!(scene.api.items(&scene.widgets_path("v1")), before);
}

#[test]
fn the_entry_that_a_likely_rename_prints_carries_the_value() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("color")]).exits(0);
    scene.put("v1", "a", &json!({"color": "red"}));
    let new = scene.widgets("v1*").field("colour");
    let message = scene.apply("2.0.0", &[&new]).refuses("data-loss").finding("data-loss")["message"].clone();
    let entry = message.as_str().unwrap().split_inclusive('}').next().unwrap().split(" add ").nth(1).unwrap();
    let file = scene.file(&[&new]).with_extension("d").join("bundle.yaml");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, format!("moves:\n  - {entry}\n")).unwrap();

    scene.release("apply --migrate", "2.0.0", &[&new]).from(&file).run().exits(0);

    assert_eq!(scene.stored()[0]["spec"], json!({"colour": "red"}));
}
