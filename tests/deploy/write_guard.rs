//! The admission policy that lets only crd-bootstrap change a definition.

use serde_json::{Value, json};

use super::printed::Printed;
use crate::support::*;

fn patch(api: &Api, scene: &Scene, query: &str, patch: &Value) -> (u16, Value) {
    api.call("PATCH", &(crd_path(&scene.name) + query), "application/merge-patch+json", Some(patch))
}

fn rename() -> Value {
    json!({"spec": {"names": {"categories": ["other"]}}})
}

/// Installs `widgets` at 1.0.0, with the guard in force.
fn guard(scene: &Scene, widgets: &Crd, flags: &str) {
    scene.apply("1.0.0", &[widgets]).exits(0);
    Printed::by(scene.release("manifests guard --writes", "1.0.0", &[widgets]).flags(flags)).apply(scene.api);
    wait_until("the guard", || patch(scene.api, scene, "?dryRun=All", &rename()).0 == 422);
}

#[test]
fn eight_applies_of_an_older_crd_lose_nothing_while_status_is_written() {
    let scene = Scene::new();
    let status = json!({"type": "object", "properties": {"beat": {"type": "integer"}}});
    let older = scene.widgets("v1*").set("spec/versions/0/subresources/status", json!({}));
    let older = older.set("spec/versions/0/schema/openAPIV3Schema/properties/status", status);
    guard(&scene, &older.clone().field("tint"), "");
    (0..20).for_each(|number| drop(scene.put("v1", &format!("w{number}"), &json!({"tint": "red"}))));
    let file = scene.file(&[&older]);

    for (beat, flags) in ["", "--server-side --force-conflicts"].iter().cycle().take(8).enumerate() {
        let mut kubectl = std::process::Command::new(binaries().join("kubectl"));
        kubectl.env_clear().arg("--kubeconfig").arg(&scene.cluster.kubeconfig);
        let output = kubectl
            .arg("--cache-dir")
            .arg(scene.cluster.scratch_file("cache"))
            .arg("apply")
            .args(flags.split_whitespace())
            .arg("-f")
            .arg(&file)
            .output()
            .unwrap();
        for number in 0..20 {
            scene.api.merge(
                &format!("{}/w{number}/status", scene.widgets_path("v1")),
                "controller",
                &json!({"status": {"beat": beat}}),
            );
        }
        assert!(scene.stored().iter().all(|widget| widget["spec"]["tint"] == "red"));
        assert!(String::from_utf8_lossy(&output.stderr).contains("apply that with crd-bootstrap"), "{output:?}");
    }
}

#[test]
fn injectors_status_finalizers_and_metadata_work_and_no_part_of_the_definition_can_change() {
    let (scene, webhook, other) = (Scene::new(), Webhook::renaming_size(), Webhook::renaming_size());
    guard(&scene, &scene.widgets("v1alpha1 v1*"), "");
    let edit = |query: &str, body: Value| patch(scene.api, &scene, query, &body).0;

    for allowed in [
        json!({"spec": {"conversion": webhook.conversion()}}),
        json!({"spec": {"conversion": {"webhook": {"clientConfig": other.client_config}}}}),
        json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}, "finalizers": ["example.com/x"]}}),
    ] {
        assert_eq!(edit("", allowed.clone()), 200, "{allowed}");
    }
    assert_eq!(edit("/status", json!({"status": {"storedVersions": ["v1", "v1alpha1"]}})), 200);
    for denied in [
        json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}),
        json!({"spec": {"versions": scene.widgets("v1alpha1- v1*").0["spec"]["versions"]}}),
        json!({"metadata": {"annotations": {"crd-bootstrap/confirm-delete": scene.name}}, "spec": rename()["spec"]}),
    ] {
        assert_eq!(edit("", denied.clone()), 422, "{denied}");
    }

    assert_eq!(edit("", json!({"metadata": {"annotations": {"crd-bootstrap/confirm-delete": scene.name}}})), 200);
    for path in ["", "/status"] {
        assert_eq!(edit(path, json!({"metadata": {"labels": {"crd-bootstrap/bundle": null}}})), 422);
    }

    let message = patch(scene.api, &scene, "", &rename()).1["message"].as_str().unwrap().to_owned();
    scene.cluster.kubectl(&message.split("kubectl ").last().unwrap().split(' ').collect::<Vec<_>>());
    wait_until("the glass to break", || edit("", rename()) == 200);
}

#[test]
fn probes_migrations_and_rollbacks_pass() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let old = scene.widgets("v1alpha1*");
    guard(&scene, &old, "");
    scene.put("v1alpha1", "a", &json!({"size": 1}));
    let new = scene
        .widgets("v1*")
        .property(None, "bulk", &json!({"type": "integer"}))
        .set("spec/conversion", webhook.conversion());

    scene.release("apply --migrate", "2.0.0", &[&new]).run().exits(0);
    assert_eq!(scene.stored()[0]["spec"], json!({"bulk": 1}));
    scene.release("apply --migrate --allow downgrade,storage-downgrade", "1.0.0", &[&old]).run().exits(0);

    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]), ("v1alpha1", &json!({"size": 1})));
}

#[test]
fn with_a_writer_only_that_user_may_whatever_the_field_manager() {
    let scene = Scene::new();
    let writer = format!("{}-writer", scene.bundle);
    scene.api.grant(&writer, &json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]}]));
    guard(&scene, &scene.widgets("v1*"), &format!("--writer {writer}"));
    let upgrade = || scene.release("apply", "2.0.0", &[&scene.widgets("v1*").field("tint")]);

    assert_eq!(patch(scene.api, &scene, "?fieldManager=crd-bootstrap", &rename()).0, 422);
    upgrade().report().refuses("server-rejected").says(&format!("only {writer} may"));

    upgrade().kubeconfig(&scene.cluster.kubeconfig_as(&writer)).run().exits(0);
    assert_eq!(patch(&scene.api.as_user(&writer), &scene, "", &rename()).0, 200);
}

#[test]
fn crd_that_has_become_someone_elses_is_not_guarded() {
    let scene = Scene::new();
    let (widgets, gadgets) = (scene.widgets("v1*"), scene.gadgets("v1*"));
    scene.apply("1.0.0", &[&widgets, &gadgets]).exits(0);
    Printed::by(scene.release("manifests guard --writes --verify-only gadgets.*", "1.0.0", &[&widgets, &gadgets]))
        .apply(scene.api);
    wait_until("the guard", || patch(scene.api, &scene, "?dryRun=All", &rename()).0 == 422);

    let name = gadgets.name();
    assert_eq!(scene.api.try_apply("platform", &gadgets.field("more").0).0, 200);
    wait_until("the other guard", || {
        scene.api.call("DELETE", &(crd_path(&scene.name) + "?dryRun=All"), "", None).0 == 422
    });
    scene.api.remove_crd(&name);
}
