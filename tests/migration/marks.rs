//! Empty values, order and annotations under webhooks: what is a loss, and what is a webhook's own mark.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{webhooks::*, widgets::*};
use crate::support::*;

fn widgets(scene: &Scene, versions: &str) -> Crd {
    let list = |kind: &str| json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": kind});
    let crd = scene.widgets(versions).field("class").property(None, "selfSigned", &json!({"type": "object"}));
    crd.property(None, "args", &list("atomic")).property(None, "hosts", &list("set"))
}

fn seed_annotated(scene: &Scene, metadata: &Value) -> Value {
    scene.apply("1.0.0", &[&widgets(scene, "v1alpha1*")]).exits(0);
    let spec = json!({"class": "", "selfSigned": {}, "args": ["b", "a"], "hosts": ["b", "a"]});
    scene.put("v1alpha1", "w", &spec);
    scene.api.merge(&(scene.widgets_path("v1alpha1") + "/w"), "client", &json!({"metadata": metadata}));
    spec
}

fn migrate_behind(scene: &Scene, webhook: &Webhook) -> Outcome {
    let release = widgets(scene, "v1*").set("spec/conversion", webhook.conversion());
    scene.release("apply --migrate", "2.0.0", &[&release]).report()
}

fn is_v1(object: &Value) -> bool {
    object["apiVersion"].as_str().unwrap().ends_with("/v1")
}

#[test]
fn conversion_that_drops_empty_values_reorders_a_list_or_replaces_an_annotation_is_refused() {
    let scene = Scene::new();
    seed_annotated(&scene, &json!({"annotations": {"team": "blue"}}));
    let webhook = converting(|object| {
        if is_v1(object) {
            object["spec"] = json!({"args": ["a", "b"], "hosts": ["a", "b"]});
            object["metadata"]["annotations"]["team"] = "nobody".into();
        }
    });
    let before = scene.stored();

    let outcome = migrate_behind(&scene, &webhook);

    assert_eq!(scene.stored(), before);
    assert_eq!(live_version(&scene, "v1alpha1")["storage"], true);
    let outcome = outcome.exits(3);
    let losses = outcome.findings().into_iter().filter(|finding| finding["rule"] == "data-loss");
    let paths: Vec<Value> = losses.map(|finding| finding["path"].clone()).collect();
    assert_eq!(paths, [".metadata.annotations.team", ".spec.args", ".spec.class", ".spec.selfSigned"]);
}

#[test]
fn marks_of_each_write_conversion_data_and_a_reordered_set_are_no_loss() {
    let scene = Scene::new();
    let annotations = json!({"author": "someone", "conversion-data": r#"{"class":"stale"}"#});
    let metadata = json!({"annotations": annotations, "labels": {"written": "1"}, "finalizers": ["x.io/b", "x.io/a"]});
    let mut spec = seed_annotated(&scene, &metadata);
    let converter = converting(|object| {
        object["spec"]["hosts"] = json!(["a", "b"]);
        if is_v1(object) {
            object["metadata"]["annotations"].as_object_mut().map(|all| all.remove("conversion-data"));
        } else {
            object["metadata"]["annotations"]["conversion-data"] = object["spec"].to_string().into();
        }
    });
    let _admission = mutating(&scene, |request| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        mutate(&json!([
            {"op": "add", "path": "/metadata/annotations/author", "value": request["userInfo"]["username"]},
            {"op": "add", "path": "/metadata/labels/written", "value": now.to_string()},
            {"op": "add", "path": "/metadata/finalizers", "value": ["x.io/a", "x.io/b"]},
        ]))
    });

    migrate_behind(&scene, &converter).exits(0);

    assert_migrated(&scene);
    spec["hosts"] = json!(["a", "b"]);
    assert_eq!(in_etcd(&scene, "w")["spec"], spec);
}
