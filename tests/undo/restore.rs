//! Lost values come back, and later edits stay.

use serde_json::{Value, json};

use super::Mistake;
use crate::support::*;

fn list_of(fields: &[&str], keys: &[&str]) -> Value {
    let properties: Value = fields.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    let mut list = json!({"type": "array", "items": {"type": "object", "properties": properties, "required": keys}});
    if !keys.is_empty() {
        (list["x-kubernetes-list-type"], list["x-kubernetes-list-map-keys"]) = ("map".into(), json!(keys));
    }
    list
}

#[test]
fn restore_refuses_until_the_rollback_then_keeps_later_edits_and_a_second_changes_nothing() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    mistake.make();
    scene.put("v1", "a", &json!({"size": 5}));
    let lost = scene.stored();

    let refusal = mistake.restore("").refuses("data-loss").says("cannot hold .spec.tint").finding("data-loss");
    assert_eq!(refusal["objectCount"], 2);
    mistake.roll_back();
    mistake.restore("--dry-run").exits(0).does("restored");
    assert_eq!(scene.stored(), lost);
    scene.put("v1", "b", &json!({"tint": "green"}));

    mistake.restore("").exits(0).says("values in 1 object");

    assert_eq!(mistake.specs(), [json!({"size": 5, "tint": "red"}), json!({"tint": "green"}), json!({})]);
    let proxy = scene.proxy();
    Cli::new("restore").arg(mistake.folder.path()).kubeconfig(&proxy.kubeconfig).report().exits(0).does("unchanged");
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
}

#[test]
fn object_that_has_gone_or_been_replaced_is_named_and_left() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    mistake.make();
    mistake.roll_back();
    ["a", "b"].iter().for_each(|name| scene.api.delete(&format!("{}/{name}", scene.widgets_path("v1"))));
    scene.put("v1", "b", &json!({}));

    mistake
        .restore("")
        .exits(1)
        .says("(default/a) went since the backup")
        .says("taken the name of 1 object (default/b)");
    mistake.restore("--partial").exits(0);

    assert_eq!(mistake.specs(), [json!({}), json!({})]);
}

#[test]
fn items_are_found_by_key_content_or_name_and_one_that_cannot_be_placed_is_reported() {
    let item = |host: &str, secret: &str| json!({"host": host, "secret": secret});
    let saved = json!([item("a", "1"), item("b", "2"), {"name": "n", "host": "c", "secret": "3"}]);
    for keys in [&[][..], &["host"]] {
        let mistake =
            Mistake::new("list", list_of(&["host", "name", "secret"], keys), Some(list_of(&["host", "name"], keys)))
                .installed();
        let scene = &mistake.scene;
        ["edited", "reordered"].iter().for_each(|name| drop(scene.put("v1", name, &json!({"list": saved}))));
        mistake.make();
        scene.put("v1", "edited", &json!({"list": [{"host": "a"}, {"host": "x"}, {"name": "n", "host": "y"}]}));
        scene.put(
            "v1",
            "reordered",
            &json!({"list": [{"host": "new"}, {"name": "n", "host": "c"}, {"host": "b"}, {"host": "a"}]}),
        );
        mistake.roll_back();

        let finding = mistake.restore("").exits(1).finding("not-restored");

        assert_eq!(
            (&finding["path"], &finding["objects"]),
            (&json!(".spec.list[*].secret"), &json!(["default/edited"]))
        );
        let named = if keys.is_empty() {
            json!({"name": "n", "host": "y", "secret": "3"})
        } else {
            json!({"name": "n", "host": "y"})
        };
        let specs = mistake.specs();
        assert_eq!(specs[0]["list"], json!([item("a", "1"), {"host": "x"}, named]));
        assert_eq!(specs[1]["list"], json!([{"host": "new"}, saved[2], saved[1], saved[0]]));
        // The list is its owner's again, so an apply without force has no conflict.
        let path = format!("{}/reordered?fieldManager=owner", scene.widgets_path("v1"));
        let apply = scene.widget("v1", "reordered", &json!({"list": [item("a", "other")]}));
        assert_eq!(scene.api.call("PATCH", &path, "application/apply-patch+yaml", Some(&apply)).0, 200);
    }
}

#[test]
fn value_comes_back_in_place_of_its_default_and_status_through_its_subresource() {
    let mut mistake = Mistake::new("mode", json!({"type": "string", "default": "auto"}), None);
    let status = |fields| json!({"type": "object", "properties": fields});
    let place = "spec/versions/0/schema/openAPIV3Schema/properties/status";
    mistake.old = mistake.old.set(place, status(json!({"id": {"type": "string"}})));
    mistake.new = mistake.new.set(place, status(json!({})));
    let mistake = mistake.installed();
    let scene = &mistake.scene;
    scene.put("v1", "a", &json!({"mode": "manual"}));
    scene.api.merge(&format!("{}/a/status", scene.widgets_path("v1")), "controller", &json!({"status": {"id": "x"}}));
    mistake.make();
    mistake.roll_back();

    mistake.restore("").exits(0);

    let stored = &scene.stored()[0];
    assert_eq!((&stored["spec"], &stored["status"]), (&json!({"mode": "manual"}), &json!({"id": "x"})));
}

#[test]
fn edit_between_the_read_and_the_write_is_kept() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    mistake.make();
    mistake.roll_back();
    let (proxy, api, edit) = (scene.proxy(), scene.api.clone(), scene.widget("v1", "a", &json!({"size": 9})));
    proxy.before(|request| request.is_write() && request.path.contains("/a?"), move || api.apply("editor", &edit));

    Cli::new("restore").arg(mistake.folder.path()).kubeconfig(&proxy.kubeconfig).run().exits(0);

    assert_eq!(mistake.specs()[0], json!({"size": 9, "tint": "red"}));
}

#[test]
fn value_that_a_conversion_webhook_dropped_comes_back_after_the_migration_is_rolled_back() {
    let (scene, folder) = (Scene::apart(), tempfile::tempdir().unwrap());
    let webhook = Webhook::start(|request| {
        let mut objects = request["objects"].as_array().unwrap().clone();
        for object in &mut objects {
            object["apiVersion"] = request["desiredAPIVersion"].clone();
            object["spec"].as_object_mut().map(|spec| spec.remove("tint"));
        }
        json!({"result": {"status": "Success"}, "convertedObjects": objects})
    });
    let release = |versions| scene.widgets(versions).field("tint").set("spec/conversion", webhook.conversion());
    scene.apply("1.0.0", &[&release("v1beta1* v1")]).exits(0);
    scene.put("v1beta1", "a", &json!({"size": 1, "tint": "red"}));
    scene
        .release("apply --migrate --allow data-loss", "2.0.0", &[&release("v1beta1 v1*")])
        .arg("--backup")
        .arg(folder.path())
        .run()
        .exits(0);
    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1}));
    let restore = || scene.cluster.cli("restore").arg(folder.path()).report();
    restore().refuses("data-loss").says(".spec.tint");

    scene
        .release("apply --migrate --allow downgrade,storage-downgrade", "1.0.0", &[&release("v1beta1* v1")])
        .run()
        .exits(0);
    restore().exits(0);

    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1, "tint": "red"}));
}

#[test]
fn values_that_a_migration_left_behind_come_back_after_its_rollback() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let old = scene.widgets("v1beta1*").field("tint");
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1beta1", "a", &json!({"size": 1, "tint": "red"}));
    scene
        .release("apply --migrate --allow data-loss", "2.0.0", &[&scene.widgets("v1*")])
        .arg("--backup")
        .arg(folder.path())
        .run()
        .exits(0);
    scene.put("v1", "a", &json!({"size": 2}));
    scene.release("apply --migrate --allow downgrade,storage-downgrade", "1.0.0", &[&old]).run().exits(0);

    scene.cluster.cli("restore").arg(folder.path()).run().exits(0);

    assert_eq!(
        (scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]),
        ("v1beta1", &json!({"size": 2, "tint": "red"}))
    );
}

#[test]
fn name_that_two_items_had_does_not_say_which_is_which() {
    let mistake =
        Mistake::new("list", list_of(&["host", "name", "secret"], &[]), Some(list_of(&["host", "name"], &[])))
            .installed();
    let item = |host: &str| json!({"name": "n", "host": host});
    let secret = |host: &str| json!({"name": "n", "host": host, "secret": host});
    mistake.scene.put("v1", "a", &json!({"list": [secret("kept"), secret("removed")]}));
    mistake.make();
    mistake.scene.put("v1", "a", &json!({"list": [item("kept"), item("added")]}));
    mistake.roll_back();

    mistake.restore("").exits(1).says("cannot be placed");

    assert_eq!(mistake.specs()[0]["list"], json!([secret("kept"), item("added")]));
}

#[test]
fn item_that_was_edited_after_a_restore_is_not_reported_by_the_next() {
    let mistake = Mistake::new("list", list_of(&["host", "secret"], &[]), Some(list_of(&["host"], &[]))).installed();
    let put = |host: &str| mistake.scene.put("v1", "a", &json!({"list": [{"host": host, "secret": "1"}]}));
    put("a");
    mistake.make();
    mistake.roll_back();
    mistake.restore("").exits(0).does("restored");
    put("edited");

    mistake.restore("").exits(0).does("unchanged");
}

#[test]
fn default_that_someone_has_chosen_since_stays() {
    let mistake = Mistake::new("mode", json!({"type": "string", "default": "auto"}), None).installed();
    let (scene, manual) = (&mistake.scene, json!({"mode": "manual"}));
    ["by-other", "by-owner", "lost"].iter().for_each(|name| drop(scene.put("v1", name, &manual)));
    scene.api.create(&(scene.widgets_path("v1") + "?fieldManager=editor"), &scene.widget("v1", "unclear", &manual));
    mistake.make();
    mistake.roll_back();
    scene.api.apply("other", &scene.widget("v1", "by-other", &json!({"mode": "auto"})));
    scene.put("v1", "by-owner", &json!({"mode": "auto", "size": 2}));
    scene.api.merge(&(scene.widgets_path("v1") + "/unclear"), "editor", &json!({"spec": {"size": 2}}));
    let modes = || mistake.specs().iter().map(|spec| spec["mode"].clone()).collect::<Vec<_>>();

    mistake.restore("").exits(1).says("shows its default in 1 object (default/unclear)");
    assert_eq!(modes(), ["auto", "auto", "manual", "auto"]);

    mistake.restore("--replace-defaults").exits(0);
    assert_eq!(modes(), ["auto", "auto", "manual", "manual"]);
}

#[test]
fn field_that_is_removed_after_a_restore_stays_removed() {
    let mistake = Mistake::of_tint();
    mistake.make();
    mistake.roll_back();
    mistake.restore("").exits(0);
    mistake.scene.put("v1", "a", &json!({"size": 1}));

    mistake.restore("").exits(0).does("unchanged");

    assert_eq!(mistake.specs()[..2], [json!({"size": 1}), json!({"tint": "blue"})]);
    mistake.scene.apply("1.0.0", &[&mistake.old]).exits(0).does("unchanged");
}

#[test]
fn owner_that_cannot_be_given_back_is_reported_and_the_next_run_gives_it_back() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    mistake.make();
    mistake.roll_back();
    let (proxy, conflict) = (scene.proxy(), json!({"kind": "Status", "code": 409, "reason": "Conflict"}).to_string());
    proxy.intercept(move |request| {
        (request.body.contains("/metadata/managedFields") && request.path.contains("/a?"))
            .then(|| Fault::Answer(409, conflict.clone()))
    });
    let restore = || scene.cluster.cli("restore").arg(mistake.folder.path());
    restore().kubeconfig(&proxy.kubeconfig).report().refuses("unwritable-objects").says("default/a");

    restore().run().exits(0);

    assert_eq!(super::owners(&scene.stored()[0]), super::owners(&scene.stored()[1]));
    assert_eq!(super::owners(&scene.stored()[0])["owner"], json!({"f:spec": {"f:tint": {}}}));
}

#[test]
fn value_does_not_go_back_through_a_version_that_would_prune_another() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    mistake.make();
    let text = json!({"type": "string"});
    let later = scene.widgets("v1 v2*").field("tint").property(Some("v2"), "added", &text);
    scene.release("apply --no-backup", "3.0.0", &[&later]).run().exits(0);
    super::await_marker(scene, &scene.widgets_path("v1"), Value::Null);
    scene.api.merge(&format!("{}/a", scene.widgets_path("v2")), "client", &json!({"spec": {"added": "kept"}}));

    mistake.restore("").exits(0);

    assert_eq!(mistake.specs()[0], json!({"tint": "red", "added": "kept"}));
}

#[test]
fn whole_backup_brings_back_what_someone_elses_schema_pruned_and_names_what_may_have_been_removed() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    scene.cluster.cli("backup").arg(&scene.name).arg("--to").arg(mistake.folder.path()).run().exits(0);
    scene.api.merge(&format!("{}/b", scene.widgets_path("v1")), "client", &json!({"spec": {"tint": null}}));
    mistake.upgrade_with("--no-backup").run().exits(0);
    super::lose_values(scene, &scene.widgets_path("v1"));
    mistake.restore("").refuses("data-loss");
    mistake.roll_back();

    mistake.restore("").exits(1).says(".spec.tint has gone from 1 object (default/b)");

    assert_eq!(mistake.specs(), [json!({"tint": "red"}), json!({}), json!({})]);
}
