//! Conversion webhooks that are down, slow, without a Service or with an old CA.

use std::{
    fs,
    sync::{Arc, RwLock},
    time::{Duration, SystemTime},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::*;

/// Blue is stored in the storage version, so that listing it needs no conversion.
fn behind<'a>(cluster: &'a ControlPlane, conversion: &Value) -> Scene<'a> {
    let scene = Scene::on(cluster);
    install(&scene, &scene.widgets("v1beta1 v1*"));
    scene.put("v1", "blue", &json!({"size": 1}));
    install(&scene, &scene.widgets("v1beta1 v1*").set("spec/conversion", conversion.clone()));
    scene
}

fn on_service(name: &str) -> Value {
    let client = json!({"service": {"namespace": "default", "name": name}});
    json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}})
}

/// A CA that is valid between these days from now.
fn authority(from: i64, to: i64) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let day =
        |days: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.saturating_add_signed(days * 86_400));
    let mut parameters = rcgen::CertificateParams::default();
    (parameters.not_before, parameters.not_after) = (day(from), day(to));
    parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
}

fn ca_file(scene: &Scene, webhook: &Webhook) -> String {
    let file = scene.cluster.scratch_file("ca.crt");
    fs::write(&file, STANDARD.decode(webhook.client_config["caBundle"].as_str().unwrap()).unwrap()).unwrap();
    file.display().to_string()
}

fn inject(scene: &Scene, manager: &str, pem: &str) {
    let patch = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": STANDARD.encode(pem)}}}}});
    scene.api.merge(&crd_path(&scene.name), manager, &patch);
}

#[test]
fn webhook_that_is_down_is_found_though_the_watch_cache_hides_it_and_is_never_switched_off() {
    let webhook = Webhook::renaming_size();
    let scene = behind(ControlPlane::shared(), &webhook.conversion());
    is_quiet(&scene);
    let cached = scene.widgets_path("v1beta1") + "?resourceVersion=0";
    scene.api.items(&cached);

    webhook.set_up(false);

    assert_eq!(scene.api.items(&cached).len(), 1);
    let finding = finds(&scene, 3, "webhook-unreachable");
    assert_eq!((&finding["objects"], &finding["fix"]), (&json!(["default/blue"]), &Value::Null));
    webhook.set_up(true);
    is_quiet(&scene);
}

#[test]
fn webhook_that_fails_on_one_object_in_one_version_is_broken() {
    let webhook = Webhook::start(|request| {
        let (wanted, mut objects) = (&request["desiredAPIVersion"], request["objects"].as_array().unwrap().clone());
        objects.iter_mut().for_each(|object| object["apiVersion"] = wanted.clone());
        let fails = wanted.as_str().unwrap().ends_with("alpha1") && objects.iter().any(|it| it["spec"]["size"] == 2);
        json!({"result": {"status": if fails { "Failure" } else { "Success" }}, "convertedObjects": objects})
    });
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1alpha1 v1beta1 v1*").set("spec/conversion", webhook.conversion()));
    scene.put("v1", "blue", &json!({"size": 1}));
    scene.put("v1", "red", &json!({"size": 2}));

    finds(&scene, 3, "webhook-unreachable");
}

#[test]
fn missing_service_is_broken_only_where_objects_need_it_and_can_be_dropped_where_nothing_does() {
    let needed = behind(ControlPlane::shared(), &on_service("gone"));
    let finding = finds(&needed, 3, "webhook-unreachable");
    assert!(finding["message"].as_str().unwrap().contains("its Service default/gone does not exist"), "{finding}");
    assert_eq!(finding["fix"], Value::Null);

    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*").set("spec/conversion", on_service("gone")));
    scene.put("v1", "blue", &json!({"size": 1}));
    mend(&scene, &finds(&scene, 0, "webhook-unreachable"), &[]);
    is_quiet(&scene);
}

#[test]
fn service_with_no_endpoint_leads_to_its_deployment() {
    let scene = Scene::new();
    let (name, labels) = (&scene.bundle, json!({"app": scene.bundle}));
    let apply = |api_version: &str, kind: &str, mut object: Value| {
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object["metadata"] = json!({"name": name, "labels": {"kubernetes.io/service-name": name}});
        scene.api.apply("test", &object)
    };
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "webhook", "image": "none"}]}});
    apply("v1", "Service", json!({"spec": {"selector": labels, "ports": [{"port": 443}]}}));
    apply(
        "apps/v1",
        "Deployment",
        json!({"spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}}),
    );
    install(&scene, &scene.widgets("v1beta1 v1*").set("spec/conversion", on_service(name)));
    let deployment = || scene.api.get(&format!("/apis/apps/v1/namespaces/default/deployments/{name}"))["spec"].clone();

    mend(&scene, &finds(&scene, 0, "webhook-unreachable"), &[]);
    assert_eq!(deployment()["replicas"], 1);
    mend(&scene, &finds(&scene, 0, "webhook-unreachable"), &[]);
    assert!(deployment()["template"]["metadata"]["annotations"].is_object());

    // There is no controller to do this, and with no object nothing is sent to that address.
    apply(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        json!({"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]}),
    );
    let untrusted = finds(&scene, 0, "webhook-unreachable");
    assert!(untrusted["message"].as_str().unwrap().contains("it has no caBundle"), "{untrusted}");
    mend(&scene, &untrusted, &[("CA_FILE", &ca_file(&scene, &Webhook::renaming_size()))]);
    doctor(&scene, "--strict --all-findings").run().exits(0).says("was not tried");

    apply("v1", "Service", json!({"spec": {"selector": labels, "ports": [{"port": 9443}]}}));
    doctor(&scene, "--strict").run().exits(3).says("has no port 443");
}

#[test]
fn expired_ca_is_broken_and_the_command_puts_in_a_new_one() {
    let webhook = Webhook::renaming_size();
    let scene = behind(ControlPlane::shared(), &webhook.conversion());
    inject(&scene, "kubectl-patch", &authority(-400, -2));

    let finding = finds(&scene, 3, "expired-ca");
    mend(&scene, &finding, &[("CA_FILE", &ca_file(&scene, &webhook))]);

    is_quiet(&scene);
}

#[test]
fn ca_that_expires_soon_is_a_warning_unless_an_injector_has_time_to_renew_it() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    install(&scene, &scene.widgets("v1*").set("spec/conversion", webhook.conversion()));

    inject(&scene, "cainjector", &authority(-4, 3));
    is_quiet(&scene);
    inject(&scene, "cainjector", &authority(-87, 3));
    finds(&scene, 0, "expired-ca");
    inject(&scene, "kubectl-patch", &(authority(-4, 3) + &authority(0, 300)));
    is_quiet(&scene);
    inject(&scene, "kubectl-patch", &authority(-4, 3));

    mend(&scene, &finds(&scene, 0, "expired-ca"), &[("CA_FILE", &ca_file(&scene, &webhook))]);
    is_quiet(&scene);
}

#[test]
fn webhook_that_hangs_holds_up_no_other_crd() {
    let (cluster, gate) = (ControlPlane::start(), Arc::new(RwLock::new(())));
    let opening = gate.clone();
    let webhook = Webhook::start(move |_| {
        drop(opening.read());
        json!({"result": {"status": "Failure"}})
    });
    let (hanging, healthy) = (behind(&cluster, &webhook.conversion()), Scene::on(&cluster));
    // It comes after the other by name.
    let zippers = Crd::new("zippers", &healthy.group, "v1*");
    install(&healthy, &zippers);
    let (_closed, proxy) = (gate.write().unwrap(), Proxy::start(&cluster));

    let outcome = Cli::new("doctor --concurrency 1").kubeconfig(&proxy.kubeconfig).report().exits(3);

    let health: Vec<Value> =
        outcome.says("no conversion came").crds().iter().map(|crd| crd["health"].clone()).collect();
    assert_eq!(health, ["broken", "healthy"]);
    let requests = proxy.requests();
    let last = |text: &str| requests.iter().rposition(|request| request.path.contains(text)).unwrap();
    assert!(last("/zippers") < last(&format!("{}/v1beta1", hanging.group)));
}
