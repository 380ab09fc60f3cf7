//! Changes whose effect on objects the schemas do not show.

use serde_json::{Value, json};

use super::{empty_write, interrupted::kill_at, spec_of, webhooks::definition, with_printed_roles};
use crate::support::*;

const SPEC: &str = "spec/versions/0/schema/openAPIV3Schema/properties/spec";

/// Installs widgets with a `url`, of which `linked` has one. Returns a release whose rule we cannot evaluate.
fn with_url_rule(scene: &Scene) -> Crd {
    let crd = scene.widgets("v1*").property(None, "url", &json!({"type": "string", "maxLength": 100}));
    scene.apply("1.0.0", &[&crd]).exits(0);
    scene.put("v1", "linked", &json!({"url": "https://example.com/"}));
    crd.set(&format!("{SPEC}/x-kubernetes-validations"), json!([{"rule": for_the_server("isURL(self.url)")}]))
}

#[test]
fn rule_that_we_cannot_evaluate_is_put_to_the_server_before_any_crd_changes() {
    let scene = Scene::new();
    let (next, gadgets) = (with_url_rule(&scene), scene.gadgets("v1*"));
    scene.put("v1", "bare", &json!({"size": 1}));
    let installed = definition(&scene);

    let outcome = scene.apply("2.0.0", &[&gadgets, &next]).refuses("unwritable-objects").does("held refused");

    assert_eq!(outcome.finding("unwritable-objects")["objects"], json!(["default/bare"]));
    assert_eq!((definition(&scene), scene.api.has_crd(&gadgets.name())), (installed, false));
    wait_until("writes to work", || empty_write(&scene, "v1", "bare") == 200);

    scene.put("v1", "bare", &json!({"url": "https://example.com/"}));
    scene.apply("2.0.0", &[&next]).exits(0);
    assert_eq!(scene.live()["spec"]["versions"], next.0["spec"]["versions"]);
    assert_eq!(empty_write(&scene, "v1", "bare"), 200);
}

#[test]
fn rule_that_cannot_be_tried_is_refused_and_its_repair_is_not() {
    let scene = Scene::new();
    let next = with_url_rule(&scene);
    let user = with_printed_roles(&scene, &next, "");
    let apply = |flags: &str| scene.release(&format!("apply {flags}"), "2.0.0", &[&next]).kubeconfig(&user).report();

    apply("").refuses("unverified").says("manifests rbac --migrate");
    assert_eq!(scene.live()["metadata"]["generation"], 1);
    apply("--allow unverified").exits(0);

    scene.api.apply("rival", &next.clone().set(&format!("{SPEC}/x-kubernetes-validations"), json!([])).0);
    apply("").exits(0).does("update");
    assert_eq!(scene.live()["spec"]["versions"], next.0["spec"]["versions"]);
}

#[test]
fn object_that_took_no_write_before_refuses_nothing() {
    let scene = Scene::new();
    let rule = "spec/versions/0/schema/openAPIV3Schema/x-kubernetes-validations";
    let next = with_url_rule(&scene).set(rule, json!([{"rule": "!has(self.spec.size)"}]));
    scene.put("v1", "stuck", &json!({"size": 1}));
    let stuck = next.clone().set(&format!("{SPEC}/x-kubernetes-validations"), json!([]));
    scene.release("apply --allow unwritable-objects", "1.1.0", &[&stuck]).report().exits(0);
    assert_eq!(empty_write(&scene, "v1", "stuck"), 422);

    scene.apply("2.0.0", &[&next]).exits(0).does("update");
}

#[test]
fn trial_that_is_killed_is_made_again_from_the_old_definition() {
    let scene = Scene::new();
    let next = with_url_rule(&scene);
    scene.put("v1", "bare", &json!({"size": 1}));
    let (installed, proxy) = (definition(&scene), scene.proxy());
    let log = scene.cluster.scratch_file("apply.log");
    // Without a watch it waits out the settle time.
    proxy.intercept(|request| request.path.contains("watch=").then_some(Fault::Status(404)));
    let mut run = scene.release("apply --settle-time 60s", "2.0.0", &[&next]).kubeconfig(&proxy.kubeconfig).spawn(&log);
    wait_until("the trial", || empty_write(&scene, "v1", "bare") == 422);
    run.kill();

    scene.apply("2.0.0", &[&next]).refuses("unwritable-objects");

    assert_eq!(definition(&scene), installed);
}

#[test]
fn scale_subresource_is_not_added_over_values_that_it_rejects() {
    let scene = Scene::new();
    let crd = scene.widgets("v1*").property(None, "selector", &json!({"x-kubernetes-preserve-unknown-fields": true}));
    scene.apply("1.0.0", &[&crd]).exits(0);
    scene.put("v1", "fine", &json!({"size": 0, "selector": "a=b"}));
    scene.put("v1", "negative", &json!({"size": -1}));
    scene.put("v1", "structured", &json!({"selector": {"matchLabels": {}}}));
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size", "labelSelectorPath": ".spec.selector"});
    let next = crd.set("spec/versions/0/subresources", json!({"scale": scale}));

    for command in ["plan", "apply"] {
        let findings = scene.release(command, "2.0.0", &[&next]).report().refuses("unwritable-objects").findings();
        let errors = findings.iter().filter(|it| it["severity"] == "error");
        let hit: Value = errors.map(|it| json!([it["path"], it["objects"]])).collect();
        assert_eq!(hit, json!([[".spec.size", ["default/negative"]], [".spec.selector", ["default/structured"]]]));
    }
    assert_eq!(scene.live()["metadata"]["generation"], 1);

    let fields =
        [".spec.size", ".spec.selector"].map(|path| format!("--allow unwritable-objects={}:{path}", scene.name));
    scene.release(&format!("apply {}", fields.join(" ")), "2.0.0", &[&next]).report().exits(0);
    assert_eq!(["fine", "negative", "structured"].map(|name| empty_write(&scene, "v1", name)), [200, 422, 422]);
}

#[test]
fn dropped_field_does_not_come_back_with_a_type_that_its_old_values_lack() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("wait")]).exits(0);
    scene.put("v1", "a", &json!({"size": 1, "wait": "5s"}));
    scene.release("apply --allow data-loss --no-backup", "2.0.0", &[&scene.widgets("v1*")]).report().exits(0);
    let (installed, next) =
        (definition(&scene), scene.widgets("v1*").property(None, "wait", &json!({"type": "integer"})));
    let user = with_printed_roles(&scene, &next, "");

    let outcome = scene.release("apply", "3.0.0", &[&next]).kubeconfig(&user).report().refuses("unwritable-objects");

    assert_eq!(outcome.finding("unwritable-objects")["path"], ".spec.wait");
    assert_eq!(definition(&scene), installed);
    wait_until("the old schema", || spec_of(&scene, "v1", "a") == json!({"size": 1}));
    let annotation = json!({"metadata": {"annotations": {"touched": "yes"}}});
    scene.api.merge(&format!("{}/a", scene.widgets_path("v1")), "user", &annotation);
    scene.apply("3.0.0", &[&next]).exits(0);
    assert_eq!(scene.put("v1", "a", &json!({"wait": 5}))["spec"], json!({"wait": 5}));
}

#[test]
fn old_value_of_another_type_that_no_owner_names_takes_the_write_back() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("wait")]).exits(0);
    scene.put("v1", "a", &json!({"size": 1, "wait": "5s"}));
    let path = format!("{}/a", scene.widgets_path("v1"));
    scene.api.merge(&path, "user", &json!({"metadata": {"managedFields": [{}]}}));
    scene.release("apply --allow data-loss --no-backup", "2.0.0", &[&scene.widgets("v1*")]).report().exits(0);
    let (installed, stored) = (definition(&scene), scene.stored());
    let next = scene.widgets("v1*").property(None, "wait", &json!({"type": "integer"}));

    let outcome = scene.apply("3.0.0", &[&next]).refuses("unwritable-objects").never_says("turning off its pruning");

    assert_eq!(outcome.finding("unwritable-objects")["path"], ".spec.wait");
    assert_eq!((definition(&scene), scene.stored()), (installed, stored));
}

#[test]
fn old_value_of_another_type_refuses_a_field_wherever_the_first_attempt_is_killed() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("wait")]).exits(0);
    scene.put("v1", "a", &json!({"size": 1, "wait": "5s"}));
    scene.release("apply --allow data-loss --no-backup", "2.0.0", &[&scene.widgets("v1*")]).report().exits(0);
    let (installed, stored) = (definition(&scene), scene.stored());
    let next = scene.widgets("v1*").property(None, "wait", &json!({"type": "integer"}));

    for writes in [1, 2] {
        kill_at(&scene, scene.release("apply", "3.0.0", &[&next]), move |_, earlier| earlier == writes);

        scene.apply("3.0.0", &[&next]).refuses("unwritable-objects");
        assert_eq!((definition(&scene), scene.stored()), (installed.clone(), stored.clone()));
    }
}

#[test]
fn last_served_version_is_not_unserved_over_objects() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));

    scene.apply("2.0.0", &[&scene.widgets("v1*-")]).refuses("served-version-removed").says("default/a");

    assert_eq!(spec_of(&scene, "v1", "a"), json!({"size": 1}));
}

#[test]
fn accepting_a_narrow_version_does_not_accept_the_loss_that_follows() {
    let scene = Scene::new();
    let old = |versions| scene.widgets(versions).property(Some("v1beta1"), "keeper", &json!({"type": "string"}));
    scene.apply("1.0.0", &[&old("v1beta1*")]).exits(0);
    scene.put("v1beta1", "a", &json!({"keeper": "kept"}));
    let apply = |flag: &str, version, crd: &Crd| {
        scene.release(&format!("apply --migrate --allow {flag}={}:.spec.keeper", scene.name), version, &[crd]).report()
    };

    scene.apply("2.0.0", &[&old("v1beta1* v1")]).refuses("lossy-version").says("--allow lossy-version=");
    scene.release("plan --allow data-loss", "2.0.0", &[&old("v1beta1* v1")]).report().exits(0);
    apply("lossy-version", "2.0.0", &old("v1beta1* v1")).exits(0);
    apply("lossy-version", "3.0.0", &scene.widgets("v1*")).refuses("data-loss");

    assert_eq!(scene.stored()[0]["spec"], json!({"keeper": "kept"}));
}
