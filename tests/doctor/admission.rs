//! Admission webhooks that cannot be called.

use super::{lifecycle::wait_until_gone, *};

/// The scene's things, one of them with a finalizer, and a configuration for them that is not applied yet.
fn things(scene: &Scene) -> (Value, Value) {
    scene.api.install("installer", &documents(scene.case("admission-left-behind/before.yaml"))[0]);
    let thing = scene.api.apply_file("owner", &scene.case("admission-left-behind/objects.yaml")).remove(0);
    let mut configuration = documents(scene.case("admission-left-behind/webhook.yaml")).remove(0);
    configuration["metadata"]["name"] = format!("shop-checks-{}", scene.bundle).into();
    (thing, configuration)
}

fn takes_writes(scene: &Scene, thing: &Value) -> bool {
    let patch = json!({"metadata": {"labels": {"tried": "yes"}}});
    let path = scene.api.path_of(thing) + "?dryRun=All";
    scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&patch)).0 == 200
}

#[test]
fn webhook_whose_service_is_gone_is_named_before_the_finalizers_that_it_keeps_in_place() {
    let scene = Scene::new();
    let ((thing, configuration), crd) = (things(&scene), format!("things.{}", scene.group));
    scene.api.apply("operator", &configuration);
    wait_until("writes to fail", || !takes_writes(&scene, &thing));

    let message = finds(&scene, 3, "admission-unreachable")["message"].to_string();
    assert!(message.contains("shop-checks") && message.contains("Service default/gone does not exist"), "{message}");

    scene.api.delete(&crd_path(&crd));
    let held = wait_for("the finding", || Some(doctor(&scene, "").report()).filter(|it| it.stdout.contains("/hold")));
    assert_eq!(held.finding("terminating")["fix"], Value::Null);
    mend(&scene, &held.finding("admission-unreachable"), &[]);
    wait_until("writes to work", || takes_writes(&scene, &thing));
    mend(&scene, &finds(&scene, 3, "terminating"), &[]);
    wait_until_gone(&scene, &crd);
}

#[test]
fn only_the_dead_webhook_of_a_configuration_is_removed_and_a_missing_right_is_said() {
    let scene = Scene::new();
    let (thing, mut configuration) = things(&scene);
    configuration["webhooks"][0]["clientConfig"]["caBundle"] =
        Webhook::renaming_size().client_config["caBundle"].clone();
    let mut other = configuration["webhooks"][0].clone();
    (other["name"], other["failurePolicy"]) = ("other.example.com".into(), "Ignore".into());
    other["clientConfig"]["service"]["name"] = "other".into();
    configuration["webhooks"].as_array_mut().unwrap().insert(0, other);
    configuration["kind"] = "MutatingWebhookConfiguration".into();
    let path = scene.api.path_of(&scene.api.apply("operator", &configuration));
    wait_until("writes to fail", || !takes_writes(&scene, &thing));

    let mut groups = vec!["apiextensions.k8s.io", &scene.group];
    for (more, unseen) in [("none", "admission webhooks"), ("admissionregistration.k8s.io", "the Services of")] {
        groups.push(more);
        scene.api.grant(&scene.bundle, &json!([{"verbs": ["get", "list"], "apiGroups": groups, "resources": ["*"]}]));
        let as_reader = |flags| doctor(&scene, flags).kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle));
        as_reader("--strict").run().exits(0).says(&format!("Not looked at: {unseen}"));
        assert!(as_reader("").report().json()["notLookedAt"].to_string().contains(unseen));
    }

    mend(&scene, &finds(&scene, 3, "admission-unreachable"), &[]);

    is_quiet(&scene);
    wait_until("writes to work", || takes_writes(&scene, &thing));
    assert_eq!(scene.api.get(&path)["webhooks"][0]["name"], "other.example.com");
}
