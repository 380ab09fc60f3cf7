//! Moves while clients write, webhooks interfere and the run is killed.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::{Rename, managers, new_spec, old_spec};
use crate::support::*;

#[test]
fn a_controller_that_may_not_know_the_new_field_refuses_until_that_is_allowed() {
    let scene = Scene::new();
    let rename = Rename::installed(&scene, ["v1*", "v1*"]);
    scene.put("v1", "a", &old_spec("blue"));
    let path = scene.widgets_path("v1") + "/a";
    scene.api.merge(&path, "kubectl-edit", &json!({"spec": {"size": 2}}));
    rename.cli("plan --migrate").report().exits(0);
    scene.api.merge(&path, "widget-operator", &json!({"metadata": {"finalizers": ["example.com/x"]}}));

    rename.cli("apply --migrate").report().refuses("old-client").says("widget-operator writes these objects");

    rename.cli("apply --migrate --allow old-client").run().exits(0);
    assert_eq!(rename.specs()[0]["look"]["colour"], "blue");
}

#[test]
fn whichever_write_of_ours_an_old_client_comes_before_its_value_is_carried_or_its_write_is_rejected() {
    for (versions, through) in [(["v1*", "v1*"], "v1"), (["v1beta1*", "v1*"], "v1beta1")] {
        let scene = Scene::new();
        let rename = Rename::installed(&scene, versions);
        scene.put(through, "a", &old_spec("0"));
        let (proxy, api, path, template) =
            (scene.proxy(), scene.api.clone(), scene.widgets_path(through), scene.widget(through, "", &json!({})));
        let (acknowledged, count) = (Arc::new(Mutex::new(Vec::new())), AtomicUsize::new(1));
        let log = acknowledged.clone();
        // Before each change of the CRD and each of the first writes to an object, it edits one object and creates another.
        let is_due = |it: &Request| {
            it.is_crd_write() && it.body.contains("versions") || it.is_write() && it.path.contains("/widgets/a")
        };
        proxy.before_each(is_due, move |request| {
            let tint = count.fetch_add(1, Ordering::SeqCst);
            if !request.is_crd_write() && tint % 3 != 0 {
                return;
            }
            let (mut object, tint) = (template.clone(), tint.to_string());
            (object["metadata"]["name"], object["spec"]["tint"]) = (format!("n{tint}").into(), tint.clone().into());
            let patch = json!({"spec": {"tint": tint}});
            let query = "?fieldManager=kubectl-patch&fieldValidation=Strict";
            let edit = api.call("PATCH", &format!("{path}/a{query}"), "application/merge-patch+json", Some(&patch));
            let creation = api.call("POST", &format!("{path}{query}"), "application/json", Some(&object));
            let done = [edit, creation].into_iter().filter(|(code, _)| *code < 300);
            log.lock().unwrap().extend(done.map(|(_, it)| (it["metadata"]["name"].clone(), Value::from(&*tint))));
        });

        rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig).run().exits(0);

        let (acknowledged, stored) = (acknowledged.lock().unwrap().clone(), scene.stored());
        assert!(acknowledged.len() >= 6, "{acknowledged:?}");
        for object in &stored {
            let last = acknowledged.iter().rfind(|(name, _)| *name == object["metadata"]["name"]).unwrap();
            assert_eq!((&object["spec"]["look"]["colour"], object["spec"].get("tint")), (&last.1, None), "{object}");
        }
    }
}

#[test]
fn killed_at_any_write_it_leaves_old_clients_working_until_all_has_moved_and_the_next_run_finishes() {
    let is_write = |it: &Request| it.is_write() && (it.path.contains("/widgets/") || it.body.contains("versions"));
    let kill_at = |number: usize| {
        let scene = Scene::new();
        let rename = Rename::installed(&scene, ["v1beta1*", "v1*"]);
        scene.put("v1beta1", "a", &old_spec("blue"));
        let (proxy, seen) = (scene.proxy(), AtomicUsize::new(0));
        proxy.intercept(move |it| {
            (is_write(it) && seen.fetch_add(1, Ordering::SeqCst) >= number).then_some(Fault::Hang)
        });
        let mut process =
            rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig).spawn(&scene.cluster.scratch_file("log"));
        wait_until("that write", || proxy.count(is_write) > number);
        process.kill();
        let has_moved = rename.specs() == [new_spec("blue")];
        let create = format!("{}?dryRun=All&fieldValidation=Strict", scene.widgets_path("v1beta1"));
        let (code, answer) =
            scene.api.call("POST", &create, "application/json", Some(&scene.widget("v1beta1", "b", &old_spec("red"))));
        assert!(code == 201 || has_moved, "{number}: {answer}");

        rename.cli("apply --migrate").run().exits(0);

        let stored = scene.stored().remove(0);
        assert_eq!((&stored["spec"], managers(&stored)), (&new_spec("blue"), vec!["owner"]), "{number}");
        assert_eq!(
            stored["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:look"],
            json!({"f:colour": {}}),
            "{number}"
        );
    };
    // The probe, the interim definition, the move, its handover, the seal and the final definition.
    std::thread::scope(|scope| (0..6).for_each(|number| drop(scope.spawn(move || kill_at(number)))));
}

#[test]
fn a_mutating_webhook_that_drops_the_new_field_is_found_by_the_rehearsal() {
    let scene = Scene::new();
    let rename = Rename::installed(&scene, ["v1*", "v1*"]);
    scene.put("v1", "a", &old_spec("blue"));
    let webhook = Webhook::start(|request| {
        let patch = if request["object"]["spec"]["look"].is_null() {
            "W10="
        } else {
            "W3sib3AiOiJyZW1vdmUiLCJwYXRoIjoiL3NwZWMvbG9vayJ9XQ=="
        };
        json!({"allowed": true, "patchType": "JSONPatch", "patch": patch, "warnings": ["seen"]})
    });
    let rule =
        json!({"apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["UPDATE"]});
    let config = webhook.conversion()["webhook"]["clientConfig"].clone();
    let hook = json!({"name": "old.example.com", "rules": [rule], "clientConfig": config, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let metadata = json!({"name": scene.bundle});
    scene.api.apply("test", &json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [hook]}));
    let dry_run = || {
        scene
            .api
            .call(
                "PATCH",
                &(scene.widgets_path("v1") + "/a?dryRun=All"),
                "application/merge-patch+json",
                Some(&json!({})),
            )
            .0
    };
    webhook.set_up(false);
    wait_until("the webhook to be called", || dry_run() == 500);
    webhook.set_up(true);
    let before = scene.stored();

    rename.cli("apply --migrate").report().refuses("data-loss").says("drops or replaces .spec.look");

    assert_eq!(scene.stored(), before);
}
