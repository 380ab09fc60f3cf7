//! The parts of `spec.conversion` that others fill in.

use serde_json::{Value, json};

use crate::support::*;

fn new_ca() -> Value {
    Webhook::renaming_size().client_config["caBundle"].clone()
}

fn inject(scene: &Scene, client_config: &Value) {
    scene.api.merge(
        &crd_path(&scene.name),
        "injector",
        &json!({"spec": {"conversion": {"webhook": {"clientConfig": client_config}}}}),
    );
}

fn client_config(scene: &Scene) -> Value {
    scene.live()["spec"]["conversion"]["webhook"]["clientConfig"].clone()
}

fn with_webhook(crd: Crd, client_config: Value) -> Crd {
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client_config});
    crd.set("spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}))
}

#[test]
fn injected_ca_stays_whatever_placeholder_the_manifest_has() {
    let (scene, ca) = (Scene::new(), new_ca());
    scene.run_case("apply", "1.0.0", "cabundle-placeholder/before.yaml").exits(0);
    inject(&scene, &json!({"caBundle": ca}));
    scene.run_case("apply", "1.0.0", "cabundle-placeholder/before.yaml").exits(0).does("unchanged");

    for (version, file) in [("1.1.0", "after.yaml"), ("1.2.0", "after-empty.yaml")] {
        scene.run_case("apply", version, &format!("cabundle-placeholder/{file}")).exits(0).does("update");
        assert_eq!(client_config(&scene)["caBundle"], ca);
    }
    let entries = scene.live()["metadata"]["managedFields"].as_array().unwrap().clone();
    let owners: Vec<_> =
        entries.iter().filter(|it| it.to_string().contains("f:caBundle")).map(|it| &it["manager"]).collect();
    assert_eq!(owners, ["injector"]);
}

#[test]
fn placeholder_ca_does_not_keep_a_new_crd_from_being_established() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "cabundle-placeholder/after.yaml").exits(0).does("create");
    assert_eq!(client_config(&scene)["caBundle"], Value::Null);
}

#[test]
fn real_ca_in_a_manifest_replaces_an_installers_and_not_an_injectors() {
    let scene = Scene::new();
    let trusting =
        |ca: &Value| with_webhook(scene.widgets("v1beta1 v1*"), json!({"url": "https://127.0.0.1:1/", "caBundle": ca}));
    let [first, second, third, injected] = [(); 4].map(|()| new_ca());
    scene.api.install("kubectl", &trusting(&first).0);

    for (version, ca) in [("1.0.0", &second), ("1.1.0", &third)] {
        scene.apply(version, &[&trusting(ca)]).exits(0);
        assert_eq!(client_config(&scene)["caBundle"], *ca);
    }
    inject(&scene, &json!({"caBundle": injected}));
    scene.apply("1.2.0", &[&trusting(&third).field("colour")]).exits(0).does("update");
    assert_eq!(client_config(&scene)["caBundle"], injected);
}

#[test]
fn webhook_goes_despite_an_injected_ca_when_there_are_no_objects() {
    for file in ["after-none.yaml", "after-null.yaml", "after.yaml"] {
        let scene = Scene::new();
        scene.run_case("apply", "1.0.0", "conversion-removed/before.yaml").exits(0);
        inject(&scene, &json!({"caBundle": new_ca()}));

        scene.run_case("apply", "2.0.0", &format!("conversion-removed/{file}")).exits(0).does("update");

        assert_eq!(scene.live()["spec"]["conversion"], json!({"strategy": "None"}));
    }
}

#[test]
fn webhook_that_the_manifest_does_not_mention_is_kept_while_there_are_several_versions() {
    for is_ours in [true, false] {
        let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
        let plain = scene.widgets("v1beta1 v1*");
        let patched = plain.clone().set("spec/conversion", webhook.conversion());
        if is_ours {
            scene.apply("1.0.0", &[&patched]).exits(0);
        } else {
            scene.api.install("kustomize", &patched.0);
        }

        scene.apply("2.0.0", &[&plain.clone().field("colour")]).exits(0).does("update");
        assert_eq!(scene.live()["spec"]["conversion"], webhook.conversion());
        scene.apply("2.0.0", &[&plain.field("colour")]).exits(0).does("unchanged");

        scene.apply("3.0.0", &[&scene.widgets("v1*")]).exits(0);
        assert_eq!(scene.live()["spec"]["conversion"], json!({"strategy": "None"}));
    }
}

#[test]
fn client_config_rewritten_by_its_controller_is_no_drift_until_the_manifest_changes() {
    let scene = Scene::new();
    let service = json!({"service": {"name": "webhook", "namespace": "shop", "path": "/convert"}});
    let widgets = with_webhook(scene.widgets("v1beta1 v1*"), service);
    scene.apply("1.0.0", &[&widgets]).exits(0);
    inject(&scene, &json!({"service": {"path": "/theirs", "port": 9443}}));

    scene.apply("1.0.0", &[&widgets]).exits(0).does("unchanged");
    scene.apply("1.1.0", &[&widgets.clone().field("colour")]).exits(0).does("update");
    assert_eq!(
        client_config(&scene)["service"],
        json!({"name": "webhook", "namespace": "shop", "path": "/convert", "port": 9443})
    );

    inject(&scene, &json!({"service": null, "url": "https://127.0.0.1:1/"}));
    scene.apply("1.1.0", &[&widgets.clone().field("colour")]).exits(0).does("unchanged");
    scene.apply("1.2.0", &[&widgets]).exits(0).does("update");
    assert_eq!(
        client_config(&scene),
        json!({"service": {"name": "webhook", "namespace": "shop", "path": "/convert", "port": 443}})
    );
}
