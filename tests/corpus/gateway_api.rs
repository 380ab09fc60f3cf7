//! Gateway API, with objects present.

use serde_json::{Value, json};

use super::{needs_later_server, upgrade_then_try_to_go_back};
use crate::support::*;

const GROUP: &str = "gateway.networking.k8s.io";

#[test]
#[ignore = "needs CRD_CORPUS"]
fn goes_forward_and_never_back() {
    let corpus = corpus();
    let class = json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "GatewayClass",
        "metadata": {"generateName": "class-"},
        "spec": {"controllerName": "example.com/gateway"},
    });
    let releases = ["v1.1.0", "v1.6.1"].map(|release| corpus.join("gateway-api").join(release));
    upgrade_then_try_to_go_back(&releases, &format!("/apis/{GROUP}/v1/gatewayclasses"), &class);
}

fn at(version: &str, object: &Value) -> Value {
    let mut object = object.clone();
    object["apiVersion"] = format!("{GROUP}/{version}").into();
    object
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn migrates_from_v0_6_2_to_v1_6_1_in_one_command_and_rolls_back_to_v1_1_0() {
    let corpus = corpus();
    let (cluster, releases) = (ControlPlane::start(), corpus.join("gateway-api"));
    let apply = |flags: &str, release: &str| cluster.cli("apply").flags(flags).from(releases.join(release)).report();
    apply("", "v0.6.2").exits(0);
    let examples =
        std::fs::read_dir(releases.join("objects/v1.0.0")).unwrap().flat_map(|file| documents(file.unwrap().path()));
    let mut objects: Vec<Value> =
        examples.filter(|it| it["apiVersion"].as_str().is_some_and(|it| it.starts_with(GROUP))).collect();
    objects
        .iter_mut()
        .enumerate()
        .for_each(|(index, object)| object["metadata"] = json!({"name": format!("example-{index}")}));
    // Owners write at the version that is going. A few examples use fields from after v0.6.2.
    objects.retain(|object| cluster.api.try_apply("owner", &at("v1alpha2", object)).0 == 201);
    let specs: Vec<Value> =
        objects.iter().map(|it| cluster.api.get(&cluster.api.path_of(&at("v1beta1", it)))["spec"].clone()).collect();
    let assert_intact = || {
        for (object, spec) in objects.iter().zip(&specs) {
            let object = at("v1beta1", object);
            assert_eq!(cluster.api.get(&cluster.api.path_of(&object))["spec"], *spec);
            assert_eq!(cluster.api.apply("owner", &object)["spec"], *spec);
        }
    };
    let assert_stored = || {
        for (plural, version) in
            [("gatewayclasses", "v1"), ("gateways", "v1"), ("httproutes", "v1"), ("referencegrants", "v1beta1")]
        {
            let stored = cluster.stored(&format!("{GROUP}/{plural}/"));
            assert!(
                !stored.is_empty() && stored.iter().all(|it| it["apiVersion"] == format!("{GROUP}/{version}")),
                "{plural}"
            );
            assert_eq!(cluster.api.crd(&format!("{plural}.{GROUP}"))["status"]["storedVersions"], json!([version]));
        }
    };

    apply("", "v1.6.1").exits(3).says("stored-version-removed").says("stale-managed-fields");
    let upgrade = apply("--migrate", "v1.6.1");
    if needs_later_server(&upgrade) {
        return;
    }
    upgrade.exits(0);
    assert_stored();
    assert_intact();

    apply("--migrate --allow downgrade", "v1.1.0").exits(0);
    assert_eq!(
        cluster.api.crd(&format!("gateways.{GROUP}"))["metadata"]["annotations"][format!("{GROUP}/bundle-version")],
        "v1.1.0"
    );
    assert_stored();
    assert_intact();
}
