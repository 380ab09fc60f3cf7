//! Faults that lie outside the CRD: an APIService, another group's short name, and a group that has been renamed.

use super::*;

/// A user with the printed roles of `file`, less the rules about `without`.
fn installer(scene: &Scene, file: &str, without: &str) -> std::path::PathBuf {
    let printed = scene.cli("manifests rbac --for apply", "").from(file).run().exits(0).stdout;
    let roles: Vec<Value> = serde_saphyr::from_multiple(&printed).unwrap();
    let rules = roles.iter().filter(|it| it["kind"] == "ClusterRole").flat_map(|it| it["rules"].as_array().unwrap());
    let user = format!("{}-{without}", scene.bundle);
    scene.api.grant(&user, &rules.filter(|it| it["resources"][0] != without).cloned().collect());
    scene.cluster.kubeconfig_as(&user)
}

#[test]
fn apiservice_that_holds_the_group_is_named_by_every_command_with_or_without_the_right_to_list_it() {
    // Discovery fails for every client of this server.
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let (bundle, holder) = (scene.case("apiservice-holds-group/after.yaml"), format!("APIService v1.{}", scene.group));
    let (printed, older) = (installer(&scene, &bundle, "none"), installer(&scene, &bundle, "apiservices"));
    let run = |command: &str, user: &Path| scene.cli(command, "1.0.0").from(&bundle).kubeconfig(user).report();
    run("plan --strict", &older).exits(0).says("APIServices that work were not looked at");
    scene.api.apply_file("old-server", &scene.case("apiservice-holds-group/before.yaml"));

    wait_until("it to be seen as down", || run("plan", &older).code == 3);
    for command in ["plan", "apply"] {
        run(command, &printed).refuses("apiservice-conflict").says(&holder).says("default/gone");
        run(command, &older).refuses("apiservice-conflict").says(&holder);
    }
    assert!(!scene.api.has_crd(&format!("things.{}", scene.group)));

    scene.api.apply_file("installer", &bundle);
    let finding = finds(&scene, 3, "apiservice-conflict");
    doctor(&scene, "").kubeconfig(&older).run().exits(3).says(&holder).says("Not looked at: APIServices that work");
    scene.cli("status", "1.0.0").from(&bundle).run().exits(1).says(&holder);
    mend(&scene, &finding, &[]);

    is_quiet(&scene);
    run("apply", &printed).exits(0);
}

#[test]
fn short_name_of_another_group_is_warned_of_once_and_the_hidden_crd_can_drop_it() {
    let scene = Scene::new();
    let (things, bundle) = (format!("things.z.{}", scene.group), scene.case("short-name-shadowed/after.yaml"));
    scene.api.install("installer", &documents(scene.case("short-name-shadowed/before.yaml"))[0]);
    scene.api.apply_file("owner", &scene.case("short-name-shadowed/objects.yaml"));
    let user = installer(&scene, &bundle, "none");
    let run = |command: &str| scene.cli(command, "1.0.0").from(&bundle).kubeconfig(&user).report();

    wait_until("discovery", || !run("plan").findings().is_empty());
    run("plan --strict").refuses("name-shadowed");
    run("apply").exits(0).warns("name-shadowed").says(&things);
    run("plan --strict").exits(0).warns("");

    finds(&scene, 0, "name-shadowed");
    assert!(!scene.cluster.kubectl(&["get", "tg", "-o", "name"]).contains("one"));
    let hidden = scene.cluster.cli("doctor").arg(&things).report().says("tg means gadgets.a.");
    mend(&scene, &hidden.finding("name-shadowed"), &[]);
    is_quiet(&scene);
}

#[test]
fn short_name_that_a_built_in_resource_has_is_warned_of() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*").set("spec/names/shortNames", json!(["cm", "secret", "unheard-of"]));

    let plan = scene.release("plan", "1.0.0", &[&widgets]).report().exits(0);

    assert_eq!(plan.says("name of configmaps.").says("name of secrets.").findings().len(), 2);
}

#[test]
fn objects_left_under_a_renamed_group_are_counted_and_never_refuse() {
    let scene = Scene::new();
    let (new, after) = (format!("moved to the group new.{}", scene.group), scene.case("group-renamed/after.yaml"));
    scene.run_case("apply", "1.0.0", "group-renamed/before.yaml").exits(0);
    scene.run_case("plan", "2.0.0", "group-renamed/after.yaml").exits(0).warns("");
    let left = scene.api.apply_file("owner", &scene.case("group-renamed/objects.yaml"));

    let limited = scene.cli("plan", "2.0.0").from(&after).kubeconfig(&installer(&scene, &after, "none")).run();
    limited.exits(0).says(&new).says(&format!("administrator: crd-bootstrap doctor routes.old.{}", scene.group));
    let applied = scene.cli("apply --strict", "2.0.0").from(&after).report().exits(0).does("create orphan");
    assert_eq!(applied.says(&new).says("1 object (default/one)").crds()[1]["objectCount"], 1);

    assert_eq!(finds(&scene, 0, "group-renamed")["objects"], json!(["default/one"]));
    scene.api.delete(&scene.api.path_of(&left[0]));
    is_quiet(&scene);
}

#[test]
fn group_that_no_bundle_has_stamped_is_known_as_renamed_only_by_its_name() {
    let scene = Scene::new();
    let project = &scene.bundle;
    for group in [format!("{project}.containo.us"), format!("stranger.{}", scene.group)] {
        scene.api.install("helm", &Crd::new("routes", &group, "v1*").0);
        let metadata = json!({"name": "one", "namespace": "default"});
        scene.api.apply("owner", &json!({"apiVersion": format!("{group}/v1"), "kind": "Route", "metadata": metadata}));
    }

    let applied = scene.apply("3.0.0", &[&Crd::new("routes", &format!("{project}.io"), "v1*")]);

    applied.exits(0).warns("group-renamed").says(&format!("(default/one) under {project}.containo.us"));
    let examined = scene.cluster.cli("doctor").arg(format!("routes.{project}.*")).arg(format!("*.{}", scene.group));
    examined.report().exits(0).warns("group-renamed").says(&format!("to the group {project}.io"));
}

#[test]
fn scale_that_points_at_nothing_fails_as_doctor_and_lint_say() {
    let scene = Scene::new();
    let scale = |path: &str| json!({"scale": {"specReplicasPath": path, "statusReplicasPath": ".status.replicas"}});
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let widgets = scene.widgets("v1*").set("spec/versions/0/schema/openAPIV3Schema/properties/status", status);
    let dangling = widgets.clone().set("spec/versions/0/subresources", scale(".spec.replicas"));
    let lint = |crd: &Crd| scene.release("bundle lint", "1.0.0", &[crd]).report();
    install(&scene, &dangling);
    scene.put("v1", "blue", &json!({"size": 1}));
    let scale_path = scene.widgets_path("v1") + "/blue/scale";

    lint(&dangling).exits(0).warns("dangling-path");
    assert_eq!(finds(&scene, 3, "dangling-path")["path"], ".spec.replicas");
    assert_eq!(scene.api.call("GET", &scale_path, "", None).0, 500);

    install(&scene, &widgets.clone().set("spec/versions/0/subresources", scale(".spec.size")));
    is_quiet(&scene);
    assert_eq!(scene.api.get(&scale_path)["spec"]["replicas"], 1);

    let unselectable = widgets.set("spec/versions/0/selectableFields", json!([{"jsonPath": ".spec.tint"}]));
    lint(&unselectable).refuses("server-rejected").says(".spec.tint");
    assert!(scene.api.try_apply("installer", &unselectable.0).0 == 422 || scene.api.get("/version")["minor"] == "30");
}
