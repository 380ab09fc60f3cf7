//! Admission configurations that name a version which goes.

use serde_json::{Value, json};

use super::{follow, install, things, upgrade};
use crate::support::*;

const CASE: &str = "policy-matches-old-version";

fn store_policy(scene: &Scene) {
    install(scene, CASE);
    for mut object in documents(scene.case(&format!("{CASE}/policy.yaml"))) {
        object["metadata"]["name"] = scene.bundle.clone().into();
        object["spec"].get_mut("policyName").into_iter().for_each(|name| *name = scene.bundle.clone().into());
        scene.api.apply("user", &object);
    }
    wait_until("the policy to deny", || !is_admitted(scene));
}

fn is_admitted(scene: &Scene) -> bool {
    let object = documents(scene.case(&format!("{CASE}/denied.yaml"))).remove(0);
    let path = format!("/apis/{}/v1/namespaces/default/things?dryRun=All", scene.group);
    scene.api.call("POST", &path, "application/json", Some(&object)).0 == 201
}

#[test]
fn a_policy_that_would_stop_matching_refuses_even_a_migration_and_the_printed_edit_keeps_it_working() {
    let scene = Scene::new();
    store_policy(&scene);

    let refusal = upgrade(&scene, "apply --migrate", CASE).refuses("version-referenced");

    follow(
        &scene,
        &refusal.says(&format!("validatingadmissionpolicies/{}", scene.bundle)).finding("version-referenced"),
    );
    upgrade(&scene, "apply", CASE).exits(0).never_says("version-referenced");
    wait_until("the version to go", || scene.api.find(&format!("/apis/{}/v1beta1/things", scene.group)).is_none());
    wait_until("the policy to deny", || !is_admitted(&scene));
}

#[test]
fn once_allowed_the_policy_is_off_and_doctor_says_so() {
    let scene = Scene::new();
    store_policy(&scene);

    upgrade(&scene, "apply --allow version-referenced", CASE).exits(0);

    wait_until("the policy to stop matching", || is_admitted(&scene));
    follow(&scene, &scene.cluster.cli("doctor").arg(things(&scene)).report().exits(3).finding("version-referenced"));
    wait_until("the policy to deny", || !is_admitted(&scene));
}

#[test]
fn every_field_that_names_the_version_is_found_and_none_that_goes_on_working() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    let (group, old) = (&scene.group, format!("{}/v1beta1", scene.group));
    let rule = |versions: &[&str], resource: &str, operations: &[&str]| json!({"apiGroups": [group], "apiVersions": versions, "resources": [resource], "operations": operations});
    let hook = |name: &str, rules: Value| {
        let config = json!({"url": "https://127.0.0.1:1"});
        json!({"name": format!("{name}.example.com"), "rules": rules, "clientConfig": config, "sideEffects": "None", "failurePolicy": "Ignore", "admissionReviewVersions": ["v1"]})
    };
    let store = |kind: &str, name: &str, key: &str, body: Value| {
        let metadata = json!({"name": format!("{}-{name}", scene.bundle)});
        scene.api.apply(
            "user",
            &json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, key: body}),
        );
    };
    let webhooks = |name, hooks: Value| store("MutatingWebhookConfiguration", name, "webhooks", hooks);
    let (only_old, both) =
        (rule(&["v1beta1"], "widgets", &["CREATE"]), rule(&["v1beta1", "v1"], "widgets", &["CREATE"]));
    let policy = |name, mut spec: Value, expression: String| {
        spec["validations"] = json!([{"expression": expression, "message": format!("use {old}")}]);
        spec["matchConstraints"]["resourceRules"] = json!([both]);
        store("ValidatingAdmissionPolicy", name, "spec", spec);
    };
    webhooks("alone", json!([hook("a", json!([rule(&["v1beta1"], "*", &["CREATE"])]))]));
    webhooks("half", json!([hook("a", json!([rule(&["v1beta1"], "widgets", &["CREATE", "UPDATE"]), both]))]));
    webhooks("pair", json!([hook("a", json!([only_old])), hook("b", json!([rule(&["v1"], "widgets", &["*"])]))]));
    webhooks("fine", json!([hook("a", json!([only_old, both, rule(&["v1beta1"], "gadgets", &["DELETE"])]))]));
    policy("params", json!({"paramKind": {"apiVersion": old, "kind": "Widget"}}), "true".into());
    policy("exempt", json!({"matchConstraints": {"excludeResourceRules": [only_old]}}), "true".into());
    policy("compares", json!({}), format!("object.apiVersion == '{old}'"));
    policy("version", json!({}), "request.kind.version != 'v1beta1'".into());
    policy("either", json!({}), format!("object.apiVersion in ['{old}', '{group}/v1']"));
    let binding =
        json!({"policyName": "none", "validationActions": ["Deny"], "matchResources": {"resourceRules": [only_old]}});
    store("ValidatingAdmissionPolicyBinding", "bound", "spec", binding);

    let findings = scene.release("plan", "2.0.0", &[&scene.widgets("v1*")]).report().exits(3).findings();

    let found = findings.iter().filter(|it| it["rule"] == "version-referenced").map(|it| {
        let message = it["message"].as_str().unwrap();
        let name = message.split(&format!("{}-", scene.bundle)).nth(1).unwrap().split(' ').next().unwrap();
        format!("{name} {} {}", it["severity"].as_str().unwrap(), message.split(' ').next().unwrap())
    });
    let expected = [
        "alone error /webhooks/0/rules/0/apiVersions",
        "bound error /spec/matchResources/resourceRules/0/apiVersions",
        "compares error /spec/validations/0/expression",
        "exempt error /spec/matchConstraints/excludeResourceRules/0/apiVersions",
        "half error /webhooks/0/rules/0/apiVersions",
        "pair warning /webhooks/0/rules/0/apiVersions",
        "params error /spec/paramKind/apiVersion",
        "version error /spec/validations/0/expression",
    ];
    assert_eq!(Vec::from_iter(found.collect::<std::collections::BTreeSet<_>>()), expected);
}
