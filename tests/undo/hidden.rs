//! Values that etcd holds and no read shows.

use serde_json::{Value, json};

use super::owners;
use crate::support::*;

/// Installs `crd` as Helm would, and waits until `a` reads as `spec`.
fn install(scene: &Scene, crd: &Crd, spec: &Value) {
    scene.api.install("helm", &crd.0);
    wait_until("the schema", || {
        scene.api.find(&(scene.widgets_path("v1") + "/a")).is_some_and(|it| it["spec"] == *spec)
    });
}

fn definition(scene: &Scene) -> Value {
    let mut managers = owners(&scene.live());
    managers.as_object_mut().unwrap().retain(|_, fields| fields.get("f:status").is_none());
    json!([scene.live()["spec"], scene.live()["metadata"]["annotations"], managers])
}

#[test]
fn migration_saves_what_another_tools_schema_hides_and_asks_before_it_destroys_that() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    scene.api.install("helm", &scene.widgets("v1beta1* v1").field("tint").0);
    scene.put("v1beta1", "a", &json!({"size": 1, "tint": "red"}));
    install(&scene, &scene.widgets("v1beta1 v1*"), &json!({"size": 1}));
    let before = definition(&scene);
    let migrate = || scene.cli("migrate", "").arg(&scene.name).arg("--backup").arg(folder.path());

    migrate().report().refuses("data-loss").says("etcd holds .spec.tint in 1 object (default/a)");
    assert_eq!((&scene.stored()[0]["spec"]["tint"], definition(&scene)), (&json!("red"), before.clone()));

    migrate().flags("--allow data-loss").run().exits(0);
    assert_eq!((&scene.stored()[0]["spec"], definition(&scene)), (&json!({"size": 1}), before));

    install(
        &scene,
        &scene.widgets("v1beta1 v1*").field("tint").property(
            None,
            "marker",
            &json!({"type": "boolean", "default": true}),
        ),
        &json!({"size": 1, "marker": true}),
    );
    scene.cluster.cli("restore").arg(folder.path()).run().exits(0);
    assert_eq!(scene.stored()[0]["spec"]["tint"], "red");
}

#[test]
fn owner_of_a_value_that_has_gone_long_ago_is_no_reason_to_refuse() {
    let scene = Scene::new();
    scene.api.install("helm", &scene.widgets("v1beta1* v1").field("tint").0);
    scene.put("v1beta1", "a", &json!({"size": 1, "tint": "red"}));
    install(&scene, &scene.widgets("v1beta1* v1"), &json!({"size": 1}));
    scene.api.merge(&(scene.widgets_path("v1beta1") + "/a"), "client", &json!({"spec": {"size": 2}}));
    install(&scene, &scene.widgets("v1beta1 v1*"), &json!({"size": 2}));

    scene.cli("migrate", "").arg(&scene.name).report().exits(0).warns("");

    assert_eq!(scene.versions_in_etcd(), "v1");
}

#[test]
fn fields_of_an_unserved_version_are_saved_and_come_back() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let widgets = |versions| scene.widgets(versions).property(Some("v1beta1"), "tint", &json!({"type": "string"}));
    scene.api.install("helm", &widgets("v1beta1* v1").0);
    scene.put("v1beta1", "a", &json!({"size": 1, "tint": "red"}));
    install(&scene, &widgets("v1beta1-* v1"), &json!({"size": 1}));
    let before = definition(&scene);

    scene.cluster.cli("backup").arg(&scene.name).arg("--to").arg(folder.path()).run().exits(0);
    assert_eq!(definition(&scene), before);
    scene.cluster.cli("restore").arg(folder.path()).report().exits(0).does("unchanged");
    scene.api.remove_crd(&scene.name);
    scene.cluster.cli("restore --recreate").arg(folder.path()).run().exits(0);

    assert_eq!(
        (scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]),
        ("v1beta1", &json!({"size": 1, "tint": "red"}))
    );
    assert_eq!(scene.live()["spec"], before[0]);
}
