//! A conversion webhook that comes, moves or gets another CA, while storage stays.

use serde_json::{Value, json};

use super::{
    seed, spec_of,
    webhooks::{converted, definition},
    with_printed_roles,
};
use crate::support::*;

fn things(scene: &Scene, version: &str) -> (u16, Value) {
    scene.api.call("GET", &format!("/apis/{}/{version}/namespaces/default/things/one", scene.group), "", None)
}

#[test]
fn webhook_is_not_moved_to_a_service_that_does_not_exist() {
    let (scene, webhook) = (
        Scene::new(),
        Webhook::start(|request| {
            let mut objects = request["objects"].as_array().unwrap().clone();
            objects.iter_mut().for_each(|object| object["apiVersion"] = request["desiredAPIVersion"].clone());
            json!({"result": {"status": "Success"}, "convertedObjects": objects})
        }),
    );
    scene.api.apply("test", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "operators"}}));
    let (metadata, spec) = (
        json!({"name": "hook", "namespace": "operators"}),
        json!({"type": "ExternalName", "externalName": "localhost"}),
    );
    scene.api.apply("test", &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}));
    scene.run_case("apply", "1.0.0", "webhook-retargeted/before.yaml").exits(0);
    let port: u16 = webhook.client_config["url"]
        .as_str()
        .unwrap()
        .rsplit(':')
        .next()
        .unwrap()
        .trim_end_matches('/')
        .parse()
        .unwrap();
    let config = json!({"caBundle": webhook.client_config["caBundle"], "service": {"port": port}});
    let crd = crd_path(&format!("things.{}", scene.group));
    let injected =
        scene.api.merge(&crd, "injector", &json!({"spec": {"conversion": {"webhook": {"clientConfig": config}}}}));
    scene.api.apply_file("owner", &scene.case("webhook-retargeted/objects.yaml"));
    wait_until("the webhook to convert", || things(&scene, "v1beta1").0 == 200);

    for command in ["plan", "apply"] {
        let outcome = scene.run_case(command, "2.0.0", "webhook-retargeted/after.yaml").refuses("webhook-unreachable");
        outcome
            .says("from operators/hook")
            .says("the Service kube-system/hook does not exist")
            .says("--webhook-namespace");
    }

    assert_eq!(scene.api.get(&crd)["metadata"]["generation"], injected["metadata"]["generation"]);
    assert_eq!(things(&scene, "v1beta1").1["spec"]["size"], 1);
}

#[test]
fn webhook_that_is_not_there_is_not_added_under_objects_that_would_need_it() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "webhook-added-dead/before.yaml").exits(0);
    let objects = scene.case("webhook-added-dead/objects.yaml");
    scene.api.apply_file("owner", &objects);

    let outcome = scene.run_case("apply", "2.0.0", "webhook-added-dead/after.yaml");

    outcome.refuses("webhook-unreachable").says("Start the webhook");
    scene.api.apply_file("owner", &objects);
}

#[test]
fn new_address_and_new_ca_are_tried_with_the_printed_roles() {
    let (scene, old, new) = (Scene::new(), Webhook::renaming_size(), Webhook::renaming_size());
    let [before, moved] = [&old, &new].map(|webhook| converted(&scene, "v1alpha1 v1*", webhook));
    scene.apply("1.0.0", &[&before]).exits(0);
    scene.put("v1", "a", &json!({"bulk": 7}));
    let (installed, user) = (definition(&scene), with_printed_roles(&scene, &before, ""));
    let apply = |crd: &Crd| scene.release("apply", "2.0.0", &[crd]).kubeconfig(&user).report();
    let other_ca =
        before.clone().set("spec/conversion/webhook/clientConfig/caBundle", new.client_config["caBundle"].clone());

    new.set_up(false);
    apply(&moved).refuses("webhook-unreachable").says(old.client_config["url"].as_str().unwrap());
    apply(&other_ca).refuses("webhook-unreachable").says("the CA of");
    assert_eq!(definition(&scene), installed);
    wait_until("reads to work", || scene.api.find(&format!("{}/a", scene.widgets_path("v1alpha1"))).is_some());

    new.set_up(true);
    old.set_up(false);
    apply(&moved).exits(0).does("update");
    assert_eq!(spec_of(&scene, "v1alpha1", "a"), json!({"size": 7}));
}

#[test]
fn webhook_that_shows_other_values_does_not_replace_the_old_one() {
    let (scene, old) = (Scene::new(), Webhook::renaming_size());
    let forgetful = Webhook::start(|request| {
        let mut objects = request["objects"].as_array().unwrap().clone();
        objects.iter_mut().for_each(|object| object["apiVersion"] = request["desiredAPIVersion"].clone());
        json!({"result": {"status": "Success"}, "convertedObjects": objects})
    });
    scene.apply("1.0.0", &[&converted(&scene, "v1alpha1 v1*", &old)]).exits(0);
    scene.put("v1", "a", &json!({"bulk": 7}));
    let installed = definition(&scene);

    let outcome = scene.apply("2.0.0", &[&converted(&scene, "v1alpha1 v1*", &forgetful)]).refuses("data-loss");

    assert_eq!(outcome.finding("data-loss")["path"], ".spec.size");
    assert_eq!(definition(&scene), installed);
}

#[test]
fn webhook_that_no_working_request_needs_is_not_waited_for() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    webhook.set_up(false);
    seed(&scene, 1);

    scene.apply("2.0.0", &[&converted(&scene, "v1alpha1* v1", &webhook)]).exits(0).warns("");

    assert_eq!(scene.put("v1alpha1", "w0", &json!({"size": 2}))["spec"]["size"], 2);
}

#[test]
fn trial_waits_for_the_ca_that_an_injector_adds_to_it() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1 v1*")]).exits(0);
    scene.put("v1", "a", &json!({}));
    let config = json!({"url": webhook.client_config["url"]});
    let next = converted(&scene, "v1alpha1 v1*", &webhook).set("spec/conversion/webhook/clientConfig", config);

    let outcome = std::thread::scope(|threads| {
        threads.spawn(|| {
            wait_until("the trial", || scene.live()["spec"]["conversion"]["strategy"] == "Webhook");
            let config = json!({"clientConfig": {"caBundle": webhook.client_config["caBundle"]}});
            scene.api.merge(&crd_path(&scene.name), "injector", &json!({"spec": {"conversion": {"webhook": config}}}));
        });
        scene.release("apply --settle-time 60s", "2.0.0", &[&next]).report()
    });

    outcome.exits(0).does("update");
    assert_eq!(scene.live()["spec"]["conversion"], webhook.conversion());
    assert_eq!(spec_of(&scene, "v1alpha1", "a"), json!({}));
}

#[test]
fn storage_does_not_move_behind_a_webhook_that_the_printed_roles_cannot_try() {
    let (scene, lossy) = (
        Scene::new(),
        Webhook::start(|request| {
            let mut objects = request["objects"].as_array().unwrap().clone();
            for object in &mut objects {
                (object["apiVersion"], object["spec"]) = (request["desiredAPIVersion"].clone(), json!({}));
            }
            json!({"result": {"status": "Success"}, "convertedObjects": objects})
        }),
    );
    seed(&scene, 2);
    let (installed, next) = (definition(&scene), converted(&scene, "v1alpha1 v1*", &lossy));
    let run = |command, flags| {
        scene.release(command, "2.0.0", &[&next]).kubeconfig(&with_printed_roles(&scene, &next, flags)).report()
    };

    run("plan", "").refuses("unverified");
    run("apply", "").refuses("unverified").says("manifests rbac --migrate");
    assert_eq!(scene.live()["metadata"]["generation"], 1);
    run("apply", "--migrate").refuses("data-loss");

    assert_eq!(definition(&scene), installed);
    assert_eq!(scene.stored()[1]["spec"], json!({"size": 1}));
}
