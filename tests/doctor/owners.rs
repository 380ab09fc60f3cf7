//! CRDs that others could delete or have changed, and those that a takeover leaves behind.

use std::{fs, process::Command};

use serde_json::json;

use super::*;

fn helm(scene: &Scene, arguments: &[&str]) -> bool {
    let mut helm = Command::new(binaries().join("helm"));
    helm.env("KUBECONFIG", &scene.cluster.kubeconfig).env("HOME", scene.cluster.scratch_file("home"));
    helm.args(arguments).output().unwrap().status.success()
}

/// Installs `crd` as a template of a release that is named after the scene.
fn install_chart(scene: &Scene, crd: &Crd) {
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: widgets, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("templates/widgets.yaml"), crd.0.to_string()).unwrap();
    assert!(helm(scene, &["install", &scene.bundle, chart.path().to_str().unwrap()]));
    scene.put("v1", "blue", &json!({"size": 1}));
}

#[test]
fn crd_that_helm_would_delete_outlives_the_uninstall_once_it_is_guarded() {
    let scene = Scene::new();
    install_chart(&scene, &scene.widgets("v1*"));
    doctor(&scene, "").run().says(&format!("Helm release default/{}: 1 CRD, 1 object", scene.bundle));

    mend(&scene, &finds(&scene, 0, "foreign-owner"), &[]);

    is_quiet(&scene);
    let dry_run = crd_path(&scene.name) + "?dryRun=All";
    wait_until("the guard", || scene.api.call("DELETE", &dry_run, "", None).0 == 422);
    let collection = format!("{}?fieldSelector=metadata.name={}", crd_path("").trim_end_matches('/'), scene.name);
    assert_eq!(scene.api.call("DELETE", &collection, "", None).0, 422);
    helm(&scene, &["uninstall", &scene.bundle]);
    assert_eq!((specs(&scene).len(), scene.live()["metadata"]["deletionTimestamp"].is_null()), (1, true));

    let confirmation = json!({"metadata": {"annotations": {"crd-bootstrap/confirm-delete": scene.name}}});
    scene.api.merge(&crd_path(&scene.name), "admin", &confirmation);
    finds(&scene, 0, "foreign-owner");
    scene.api.remove_crd(&scene.name);
}

#[test]
fn binding_whose_policy_is_gone_is_no_guard() {
    let scene = Scene::new();
    install_chart(&scene, &scene.widgets("v1*"));
    mend(&scene, &finds(&scene, 0, "foreign-owner"), &[]);

    scene.cluster.kubectl(&["delete", "validatingadmissionpolicy", &format!("crd-bootstrap.{}", scene.name)]);

    finds(&scene, 0, "foreign-owner");
}

#[test]
fn crd_that_its_chart_keeps_is_no_alarm() {
    let scene = Scene::new();
    install_chart(&scene, &scene.widgets("v1*").annotated("helm.sh/resource-policy", "keep"));
    is_quiet(&scene);
}

#[test]
fn owner_that_would_take_objects_with_it_is_named() {
    let scene = Scene::new();
    let owner = json!([{"apiVersion": "v1", "kind": "Namespace", "name": "shop", "uid": "1"}]);
    install(&scene, &scene.widgets("v1*").set("metadata/ownerReferences", owner));
    doctor(&scene, "--strict").run().exits(0).says("all healthy");
    scene.put("v1", "blue", &json!({"size": 1}));

    let finding = finds(&scene, 0, "foreign-owner");
    assert!(finding["message"].as_str().unwrap().contains("Namespace shop"), "{finding}");
    mend(&scene, &finding, &[]);

    is_quiet(&scene);
}

#[test]
fn change_under_a_bundles_stamps_names_its_manager_and_an_injected_ca_is_none() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let widgets = scene.widgets("v1*").field("tint").set("spec/conversion", webhook.conversion());
    let manifests = scene.file(&[&widgets]);
    scene.apply("1.0.0", &[&widgets]).exits(0);
    let ca = json!({"webhook": {"clientConfig": {"caBundle": Webhook::renaming_size().client_config["caBundle"]}}});
    scene.api.merge(&crd_path(&scene.name), "cainjector", &json!({"spec": {"conversion": ca}}));
    is_quiet(&scene);

    for spec in
        [json!({"versions": scene.widgets("v1*").0["spec"]["versions"]}), json!({"names": {"shortNames": ["w"]}})]
    {
        scene.api.merge(&crd_path(&scene.name), "rival", &json!({"spec": spec}));

        let finding = finds(&scene, 0, "drifted");
        assert!(finding["message"].as_str().unwrap().starts_with("rival has changed"), "{finding}");
        mend(&scene, &finding, &[("MANIFESTS", manifests.to_str().unwrap())]);

        is_quiet(&scene);
    }
}

#[test]
fn crd_that_upstream_dropped_before_a_takeover_is_shown_with_the_way_to_remove_it() {
    let scene = Scene::new();
    let (widgets, gadgets) = (scene.widgets("v1*"), scene.gadgets("v1*"));
    [&widgets, &gadgets].into_iter().for_each(|crd| install(&scene, crd));
    let release = |command: &str| scene.release(command, "1.0.0", &[&widgets]);
    let backup = format!("crd-bootstrap backup {} --to backups -f ", gadgets.name());
    let removal = format!("--bundle-version=1.0.0 && kubectl delete crd {}", gadgets.name());

    release("apply").run().exits(0).says(&backup).says(&removal);
    release("status").run().exits(0).says(&backup).says(&removal);
    assert_eq!(release("status").report().does("unchanged").json()["unmanaged"], json!([gadgets.name()]));
    for command in ["status --context test".to_owned(), format!("prune {} --context test", gadgets.name())] {
        release(&command).run().says(&format!("kubectl delete crd {} --context=test", gadgets.name()));
    }
    release("prune").arg(gadgets.name()).run().exits(3).says(&removal).never_says("Check the name");
    scene.release("status --exclude gadgets.*", "1.0.0", &[&widgets, &gadgets]).run().exits(0).never_says("gadgets");

    // Another project can share the group.
    scene.api.install("someone-else", &Crd::new("zippers", &scene.group, "v1*").0);
    assert_eq!(doctor(&scene, "--strict").report().exits(0).findings().len(), 1);
    mend(&scene, &finds(&scene, 0, "unmanaged"), &[]);
    wait_until("the CRD to go", || !scene.api.has_crd(&gadgets.name()));
    is_quiet(&scene);
}
