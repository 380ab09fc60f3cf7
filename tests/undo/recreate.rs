//! Objects and CRDs that are gone come back.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Mistake, essence};
use crate::support::*;

fn widgets(scene: &Scene) -> Crd {
    let status = json!({"type": "object", "properties": {"phase": {"type": "string"}}});
    scene
        .widgets("v1*")
        .set("spec/versions/0/subresources/status", json!({}))
        .set("spec/versions/0/schema/openAPIV3Schema/properties/status", status)
}

fn back_up(scene: &Scene, crds: &[&Crd]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    scene.release("backup", "1.0.0", crds).arg("--to").arg(folder.path()).run().exits(0);
    folder
}

fn recreate(scene: &Scene, folder: &TempDir) -> Cli {
    scene.cluster.cli("restore --recreate").arg(folder.path())
}

fn reference(owner: &Value) -> Value {
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": false})
}

fn put_owned(scene: &Scene, kind: &str, name: &str, owners: &[&Value]) -> Value {
    let mut object = scene.widget("v1", name, &json!({"size": 1}));
    object["kind"] = kind.into();
    object["metadata"]["labels"] = json!({"team": "a"});
    object["metadata"]["ownerReferences"] = owners.iter().map(|owner| reference(owner)).collect();
    scene.api.apply("owner", &object)
}

fn set_phase(scene: &Scene, name: &str) {
    scene.api.merge(
        &format!("{}/{name}/status", scene.widgets_path("v1")),
        "controller",
        &json!({"status": {"phase": "Ready"}}),
    );
}

#[test]
fn deleted_crds_come_back_with_status_labels_managers_and_mended_references() {
    let scene = Scene::new();
    let (widgets, gadgets) = (widgets(&scene), scene.gadgets("v1*"));
    scene.apply("1.0.0", &[&widgets, &gadgets]).exits(0);
    let map = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("{}-{name}", scene.bundle)}});
    let [renewed, gone] = ["renewed", "gone"].map(|name| scene.api.apply("test", &map(name)));
    // Each comes before its owner, by name and by CRD.
    let top = put_owned(&scene, "Widget", "z", &[&renewed, &gone]);
    let gadget = put_owned(&scene, "Gadget", "m", &[&top]);
    put_owned(&scene, "Widget", "a", &[&gadget]);
    set_phase(&scene, "z");
    let (folder, before) = (back_up(&scene, &[&widgets, &gadgets]), scene.stored());
    [&widgets, &gadgets].iter().for_each(|crd| scene.api.remove_crd(&crd.name()));
    [&renewed, &gone].iter().for_each(|it| scene.api.delete(&scene.api.path_of(it)));
    let renewed = scene.api.apply("test", &map("renewed"));
    scene.cluster.cli("restore").arg(folder.path()).run().exits(3).says("--recreate brings it back");
    recreate(&scene, &folder).flags("--dry-run").run().exits(0).says("the CRD itself, 2 whole objects");
    assert!(!scene.api.has_crd(&scene.name));

    recreate(&scene, &folder)
        .report()
        .exits(0)
        .does("restored restored")
        .says("an owner of 1 object (default/z) cannot be found");

    let (after, gadget) = (scene.stored(), scene.cluster.stored(&format!("{}/gadgets/", scene.group)).remove(0));
    let owners = |object: &Value| object["metadata"]["ownerReferences"].clone();
    assert_eq!(
        [&after[0], &gadget, &after[1]].map(owners),
        [&gadget, &after[1], &renewed].map(|it| json!([reference(it)]))
    );
    for (before, after) in before.iter().zip(&after) {
        let managers = |it: &Value| {
            it["metadata"]["managedFields"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["manager"].clone())
                .collect::<Value>()
        };
        let kept = |it: &Value| json!([it["spec"], it["status"], it["metadata"]["labels"], managers(it)]);
        assert_eq!(kept(before), kept(after));
    }
    recreate(&scene, &folder).report().exits(0).does("unchanged unchanged");
    assert_eq!(scene.stored(), after);
    scene.apply("1.0.0", &[&widgets, &gadgets]).exits(0).does("unchanged unchanged");
}

#[test]
fn change_of_kind_or_scope_goes_through_a_backup() {
    let scene = Scene::new();
    let old = widgets(&scene);
    scene.apply("1.0.0", &[&old]).exits(0);
    let owner = put_owned(&scene, "Widget", "z", &[]);
    put_owned(&scene, "Widget", "a", &[&owner]);
    let new = old.clone().set("spec/scope", "Cluster".into()).set("spec/names/kind", "Gizmo".into());
    let change = |from: &Crd, to: &Crd, version| {
        let folder = back_up(&scene, &[from]);
        scene.api.remove_crd(&scene.name);
        scene.apply(version, &[to]).exits(0);
        folder
    };

    recreate(&scene, &change(&old, &new, "2.0.0")).run().exits(0);

    let stored = scene.stored();
    assert!(stored.iter().all(|it| it["kind"] == "Gizmo" && it["metadata"]["namespace"].is_null()));
    assert_eq!(stored[0]["metadata"]["ownerReferences"], json!([reference(&stored[1])]));

    let folder = change(&new, &old, "3.0.0");
    recreate(&scene, &folder).run().exits(3).says("Choose it with --namespace");
    recreate(&scene, &folder).flags("--namespace default").run().exits(0);
    assert_eq!(scene.api.items(&scene.widgets_path("v1")).len(), 2);
}

#[test]
fn objects_that_would_collide_be_pruned_or_be_rejected_refuse_the_whole_restore() {
    let scene = Scene::new();
    let old = scene.widgets("v1*").field("tint");
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1", "a", &json!({"size": 1, "tint": "secret-red"}));
    let mut twin = scene.widget("v1", "a", &json!({}));
    twin["metadata"]["namespace"] = "kube-public".into();
    scene.api.apply("owner", &twin);
    let folder = back_up(&scene, &[&old]);
    let short = json!({"type": "string", "maxLength": 1});
    for (new, rule) in [
        (old.clone().set("spec/scope", "Cluster".into()), "name-conflict"),
        (old.clone().property(None, "tint", &short), "unwritable-objects"),
        (scene.widgets("v1*"), "data-loss"),
    ] {
        scene.api.remove_crd(&scene.name);
        scene.apply("2.0.0", &[&new]).exits(0);
        recreate(&scene, &folder).report().refuses(rule).never_says("secret-red");
        assert!(scene.stored().is_empty());
    }
    recreate(&scene, &folder).flags("--partial").run().exits(0);
    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1}));
}

#[test]
fn run_that_ended_before_the_status_is_finished_by_the_next() {
    let scene = Scene::new();
    let widgets = widgets(&scene);
    scene.apply("1.0.0", &[&widgets]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    set_phase(&scene, "a");
    let (folder, proxy) = (back_up(&scene, &[&widgets]), scene.proxy());
    scene.api.delete(&format!("{}/a", scene.widgets_path("v1")));
    proxy.intercept(|request| request.path.contains("/a/status").then_some(Fault::Status(401)));
    recreate(&scene, &folder).kubeconfig(&proxy.kubeconfig).run().exits(1);
    assert!(scene.stored()[0]["status"].is_null());

    recreate(&scene, &folder).run().exits(0);

    assert_eq!(scene.stored()[0]["status"], json!({"phase": "Ready"}));
}

#[test]
fn of_several_backups_the_newest_says_which_objects_exist() {
    let scene = Scene::new();
    let widgets = widgets(&scene);
    scene.apply("1.0.0", &[&widgets]).exits(0);
    ["kept", "retired"].iter().for_each(|name| drop(scene.put("v1", name, &json!({}))));
    let folder = back_up(&scene, &[&widgets]);
    scene.api.delete(&format!("{}/retired", scene.widgets_path("v1")));
    scene.release("backup", "1.0.0", &[&widgets]).arg("--to").arg(folder.path()).run().exits(0);
    scene.api.remove_crd(&scene.name);

    recreate(&scene, &folder).run().exits(0);

    assert_eq!(scene.stored().iter().map(|it| &it["metadata"]["name"]).collect::<Vec<_>>(), ["kept"]);
}

#[test]
fn backups_since_the_newest_whole_one_count_too_and_one_that_is_not_whole_says_so() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    let whole = back_up(scene, &[&mistake.old]);
    for (name, tint) in [("a", "pink"), ("late", "green")] {
        scene.put("v1", name, &json!({"tint": tint}));
    }
    mistake.upgrade().run().exits(0);
    scene.api.remove_crd(&scene.name);
    mistake.restore("--recreate --dry-run").exits(0).says("the others do not come back");
    let whole = std::fs::read_dir(whole.path()).unwrap().next().unwrap().unwrap();
    std::fs::rename(whole.path(), mistake.folder.path().join(whole.file_name())).unwrap();

    mistake.restore("--recreate").exits(0).warns("").says("4 whole objects");

    let tints: Vec<_> = mistake.specs().iter().map(|spec| spec["tint"].clone()).collect();
    assert_eq!(json!(tints), json!(["pink", "blue", "green", null]));
}

#[test]
fn status_that_the_new_crd_would_prune_refuses_before_any_object_is_created() {
    let scene = Scene::new();
    let old = widgets(&scene);
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1", "a", &json!({}));
    set_phase(&scene, "a");
    let folder = back_up(&scene, &[&old]);
    scene.api.remove_crd(&scene.name);
    let new = old.set("spec/versions/0/schema/openAPIV3Schema/properties/status", json!({"type": "object"}));
    scene.apply("2.0.0", &[&new]).exits(0);

    recreate(&scene, &folder).report().refuses("data-loss").says(".status.phase");

    assert!(scene.stored().is_empty());
}

#[test]
fn objects_that_ratcheting_let_live_come_back_under_the_crd_as_it_was() {
    let scene = Scene::new();
    let loose = widgets(&scene).field("tint");
    scene.apply("1.0.0", &[&loose]).exits(0);
    for (name, tint) in [("fits", "r"), ("ratcheted", "red")] {
        scene.put("v1", name, &json!({"tint": tint}));
    }
    set_phase(&scene, "fits");
    let strict = (loose.property(None, "tint", &json!({"type": "string", "maxLength": 1})))
        .set("spec/versions/0/schema/openAPIV3Schema/properties/status/properties/phase/enum", json!(["Done"]));
    scene.apply("2.0.0", &[&strict]).exits(0);
    let (folder, before, spec) = (back_up(&scene, &[&strict]), scene.stored(), scene.live()["spec"].clone());
    let assert_back = || {
        assert_eq!(
            scene.stored().iter().map(essence).collect::<Vec<_>>(),
            before.iter().map(essence).collect::<Vec<_>>()
        );
        assert_eq!(scene.live()["spec"], spec);
        scene.apply("2.0.0", &[&strict]).exits(0).does("unchanged");
    };

    scene.api.remove_crd(&scene.name);
    recreate(&scene, &folder).run().exits(0).says("2 whole objects");
    assert_back();

    // Only its status is invalid, which no dry run shows.
    scene.api.delete(&(scene.widgets_path("v1") + "/fits"));
    recreate(&scene, &folder).run().exits(0);
    assert_back();
}

#[test]
fn namesake_with_other_content_is_named_and_left() {
    let scene = Scene::new();
    let crd = scene.widgets("v1*");
    scene.apply("1.0.0", &[&crd]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    let folder = back_up(&scene, &[&crd]);
    scene.api.delete(&(scene.widgets_path("v1") + "/a"));
    scene.put("v1", "a", &json!({"size": 2}));

    recreate(&scene, &folder).run().exits(1).says("taken the name of 1 object (default/a)");

    assert_eq!(scene.stored()[0]["spec"], json!({"size": 2}));
}

#[test]
fn objects_that_were_going_with_their_crd_come_back_and_one_deleted_by_itself_does_not() {
    let scene = Scene::new();
    let (crd, path) = (scene.widgets("v1*"), scene.widgets_path("v1") + "/a");
    scene.apply("1.0.0", &[&crd]).exits(0);
    let mut held = scene.widget("v1", "a", &json!({"size": 1}));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    let delete = |what: &str| {
        scene.api.apply("owner", &held);
        scene.api.delete(what);
        wait_until("the deletion", || scene.api.get(&path)["metadata"]["deletionTimestamp"].is_string());
        let folder = back_up(&scene, &[&crd]);
        scene.api.merge(&path, "test", &json!({"metadata": {"finalizers": null}}));
        folder
    };
    recreate(&scene, &delete(&path)).run().exits(0).says("had begun before the backup");
    assert!(scene.stored().is_empty());

    let folder = delete(&crd_path(&scene.name));
    wait_until("the CRD to go", || !scene.api.has_crd(&scene.name));
    recreate(&scene, &folder).run().exits(0);

    let stored = scene.stored().remove(0);
    assert_eq!((&stored["spec"], &stored["metadata"]["deletionTimestamp"]), (&held["spec"], &Value::Null));
}

#[test]
fn dependent_that_has_survived_never_names_a_missing_owner_of_a_served_kind_and_gets_the_new_uid() {
    let scene = Scene::new();
    let crd = scene.widgets("v1*");
    scene.apply("1.0.0", &[&crd]).exits(0);
    let owner = put_owned(&scene, "Widget", "a", &[]);
    let metadata = json!({"name": scene.bundle, "ownerReferences": [reference(&owner)]});
    let map = scene.api.apply("operator", &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    let (folder, path, proxy) = (back_up(&scene, &[&crd]), scene.api.path_of(&map), scene.proxy());
    scene.api.remove_crd(&scene.name);
    // The first run ends as soon as the CRD is back.
    proxy.intercept(|it| {
        (it.method == "POST" && it.is_write() && it.path.contains("/widgets")).then_some(Fault::Status(401))
    });
    recreate(&scene, &folder).kubeconfig(&proxy.kubeconfig).run().exits(1);
    assert!(scene.api.has_crd(&scene.name) && scene.api.get(&path)["metadata"]["ownerReferences"].is_null());

    recreate(&scene, &folder).run().exits(0).says("the owners of 1 dependent");

    let (now, owner) = (scene.api.get(&path), scene.stored().remove(0));
    assert_eq!(now["metadata"]["ownerReferences"], json!([reference(&owner)]));
    assert_eq!(now["metadata"]["annotations"], Value::Null);
    let key = format!("k:{}", json!({"uid": owner["metadata"]["uid"]}));
    assert_eq!(super::owners(&now), json!({"operator": {"f:metadata": {"f:ownerReferences": {key: {}}}}}));
}

#[test]
fn kind_that_hangs_refuses_the_search_for_dependents_and_does_not_use_up_the_timeout() {
    let scene = Scene::new();
    let crd = scene.widgets("v1*");
    scene.apply("1.0.0", &[&crd]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    let (folder, proxy) = (back_up(&scene, &[&crd]), scene.proxy());
    scene.api.delete(&(scene.widgets_path("v1") + "/a"));
    proxy.intercept(|it| it.path.starts_with("/apis/batch/v1").then_some(Fault::Hang));
    let restore = || recreate(&scene, &folder).flags("--timeout 100s").kubeconfig(&proxy.kubeconfig);

    restore().report().refuses("unverified").says("could not read cronjobs.batch").says("--partial");
    assert!(scene.stored().is_empty());

    proxy.stop_intercepting();
    restore().run().exits(0);
    assert_eq!(scene.stored().len(), 1);
}

#[test]
fn kind_whose_conversion_webhook_is_stopped_is_searched_and_refuses_only_if_it_has_a_dependent() {
    let (cluster, webhook) = (ControlPlane::start(), Webhook::renaming_size());
    let scene = Scene::on(&cluster);
    let (crd, gadgets) = (scene.widgets("v1*"), scene.gadgets("v1alpha1* v1"));
    scene.apply("1.0.0", &[&crd, &gadgets.set("spec/conversion", webhook.conversion())]).exits(0);
    let metadata = json!({"name": "part", "ownerReferences": [reference(&scene.put("v1", "a", &json!({})))]});
    let api_version = format!("{}/v1alpha1", scene.group);
    let gadget =
        scene.api.apply("operator", &json!({"apiVersion": api_version, "kind": "Gadget", "metadata": metadata}));
    let (folder, path) = (back_up(&scene, &[&crd]), scene.api.path_of(&gadget));
    scene.api.delete(&(scene.widgets_path("v1") + "/a"));
    webhook.set_up(false);

    recreate(&scene, &folder).report().refuses("unwritable-objects").says("/part");
    assert!(scene.stored().is_empty());

    webhook.set_up(true);
    scene.api.merge(&path, "operator", &json!({"metadata": {"ownerReferences": null}}));
    webhook.set_up(false);
    recreate(&scene, &folder).run().exits(0);
    assert_eq!(scene.stored().len(), 1);
}

#[test]
fn user_who_cannot_look_for_dependents_is_refused() {
    let scene = Scene::new();
    let crd = scene.widgets("v1*");
    scene.apply("1.0.0", &[&crd]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    let folder = back_up(&scene, &[&crd]);
    scene.api.delete(&(scene.widgets_path("v1") + "/a"));
    let rule = json!({"apiGroups": ["apiextensions.k8s.io", scene.group], "resources": ["*"], "verbs": ["*"]});
    scene.api.grant(&scene.bundle, &json!([rule]));
    let restore = || recreate(&scene, &folder).kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle));

    restore().report().refuses("unverified").says("--partial");
    assert!(scene.stored().is_empty());

    restore().flags("--partial").run().exits(0);
    assert_eq!(scene.stored().len(), 1);
}

#[test]
fn rebuilt_cluster_takes_the_backup_once_that_is_asked_for() {
    let (scene, rebuilt) = (Scene::new(), ControlPlane::start());
    let crd = scene.widgets("v1*");
    scene.apply("1.0.0", &[&crd]).exits(0);
    let before = scene.put("v1", "one", &json!({"size": 1}));
    let folder = back_up(&scene, &[&crd]);
    let restore = || rebuilt.cli("restore --recreate").arg(folder.path());

    restore().run().exits(2).says("from another cluster").says("--other-cluster");
    restore().flags("--other-cluster").run().exits(0);

    assert_eq!(essence(&rebuilt.stored(&format!("{}/", scene.group))[0]), essence(&before));
    restore().flags("--other-cluster").report().exits(0).does("unchanged");
}
