//! `prune --all`.

use serde_json::{Value, json};

use crate::support::*;

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

/// Release 2.0.0 has only widgets, so the gadgets are an orphan.
fn installed() -> Scene<'static> {
    let scene = Scene::apart();
    scene.apply("1.0.0", &[&scene.widgets("v1*"), &scene.gadgets("v1*")]).exits(0);
    scene.apply("2.0.0", &[&scene.widgets("v1*")]).exits(0);
    scene
}

fn lease(scene: &Scene) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/crd-bootstrap-{}", scene.bundle)
}

/// Its policies and bindings.
fn guard(scene: &Scene) -> impl Fn() -> usize {
    let both = scene.release("manifests guard --writes", "2.0.0", &[&scene.widgets("v1*")]);
    for printed in [both, Cli::new("manifests guard --crd").arg(&scene.name)] {
        let objects: Vec<Value> = serde_saphyr::from_multiple(&printed.run().exits(0).stdout).unwrap();
        objects.iter().for_each(|it| drop(scene.api.apply("test", it)));
    }
    wait_until("the guard", || scene.api.call("DELETE", &(crd_path(&scene.name) + "?dryRun=All"), "", None).0 != 200);
    || {
        let all = [POLICIES.to_owned(), POLICIES.replace("policies", "policybindings")].map(|it| scene.api.items(&it));
        let is_ours = |name: &str| name.ends_with(&scene.bundle) || name.ends_with(&scene.name);
        all.iter().flatten().filter(|it| is_ours(it["metadata"]["name"].as_str().unwrap())).count()
    }
}

fn restore(scene: &Scene, pruned: &Outcome) {
    scene.cluster.cli("restore --recreate").arg(pruned.json()["backup"].as_str().unwrap()).run().exits(0);
}

#[test]
fn the_crds_guards_and_lease_go_once_the_controller_has_stopped_and_another_bundles_stay() {
    let (scene, other) = (installed(), installed());
    let (guards, others_guards) = (guard(&scene), guard(&other));
    let run = scene.release("run", "2.0.0", &[&scene.widgets("v1*")]).flags(Replica::BRISK);
    let mut replica = Replica::start(run, &scene.cluster.scratch_file("log"));
    replica.wait_until_leading();

    scene.cli("prune --all", "").report().refuses("not-prunable").says("Stop the controller");
    assert_eq!((guards(), scene.api.has_crd(&scene.name)), (6, true));

    replica.kill();
    scene.cli("prune --all", "").report().exits(0).does("pruned pruned").says("leases/crd-bootstrap-");
    assert_eq!((guards(), scene.api.has_crd(&scene.name), scene.api.find(&lease(&scene))), (0, false, None));
    assert_eq!((others_guards(), other.api.has_crd(&other.name)), (6, true));
    scene.cli("prune --all", "").run().exits(0).says("No CRD has the label");
}

#[test]
fn crd_that_the_servers_cache_lacks_goes_too() {
    let scene = installed();
    let proxy = scene.proxy();
    proxy.cache_only(vec![scene.api.crd(&scene.name)]);

    scene.cli("prune --all", "").kubeconfig(&proxy.kubeconfig).report().exits(0).does("pruned pruned");
}

#[test]
fn objects_go_only_if_that_is_allowed_and_the_backup_brings_them_back() {
    let scene = installed();
    scene.put("v1", "a", &json!({"size": 1}));

    scene.cli("prune --all", "").report().refuses("data-loss").does("held refused").says("--allow data-loss");
    assert!(scene.api.has_crd(&scene.gadgets("v1*").name()));

    let pruned = scene.cli("prune --all --allow data-loss", "").report().exits(0).does("pruned pruned");
    assert!(scene.stored().is_empty());
    restore(&scene, &pruned);
    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1}));
}

#[test]
fn what_is_written_after_the_backup_and_up_to_the_deletion_is_saved_too() {
    let scene: &Scene = Box::leak(Box::new(installed()));
    scene.put("v1", "a", &json!({"size": 1}));
    let proxy = scene.proxy();
    // The gadgets go first.
    proxy.before_each(
        |request| request.method == "DELETE" && request.path.contains("customresourcedefinitions"),
        |request| drop(scene.put("v1", if request.path.contains("gadgets") { "a" } else { "b" }, &json!({"size": 2}))),
    );

    let pruned = scene.cli("prune --all --allow data-loss", "").kubeconfig(&proxy.kubeconfig).report().exits(0);

    restore(scene, &pruned);
    assert_eq!(scene.stored().iter().map(|it| it["spec"]["size"].clone()).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn nothing_is_deleted_if_the_objects_cannot_be_saved() {
    let scene = installed();
    scene.put("v1", "a", &json!({}));

    scene.cli("prune --all --allow data-loss --backup /dev/null/backups", "").report().exits(1);

    assert_eq!((scene.stored().len(), scene.api.has_crd(&scene.gadgets("v1*").name())), (1, true));
}

#[test]
fn a_newer_or_unstamped_crd_refuses_and_one_that_is_left_out_keeps_its_guards() {
    let scene = installed();
    let (widgets, things) = (scene.widgets("v1*"), Crd::new("things", &scene.group, "v1*"));
    scene.api.install("other", &things.0);
    let guards = guard(&scene);

    scene.release("prune --all", "1.0.0", &[&widgets]).report().refuses("not-prunable").says("newer than");
    scene.release("prune --all", "2.0.0", &[&widgets, &things]).report().refuses("not-prunable").says("not ours");
    scene.cli("prune --all --exclude widget", "").run().exits(2).says("matches no CRD");
    scene.cli("prune --all --exclude widgets.*", "").report().exits(0).does("pruned");

    assert_eq!((guards(), scene.api.has_crd(&scene.name), scene.api.has_crd(&things.name())), (6, true, true));
}

#[test]
fn what_the_garbage_collector_would_take_along_is_named_and_must_be_allowed() {
    let scene = installed();
    let owner = |it: Value| json!({"apiVersion": it["apiVersion"], "kind": it["kind"], "name": it["metadata"]["name"], "uid": it["metadata"]["uid"]});
    let (widget, namespace) =
        (owner(scene.put("v1", "a", &json!({}))), owner(scene.api.get("/api/v1/namespaces/default")));
    let put = |api_version: &str, kind, name: &str, owners: &[&Value]| {
        let metadata = json!({"name": format!("{name}-{}", scene.bundle), "ownerReferences": owners});
        scene.api.apply("operator", &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
    };
    put("v1", "ConfigMap", "shared", &[&widget, &namespace]);
    put(&format!("{}/v1", scene.group), "Gadget", "saved", &[&widget]);
    put("v1", "Secret", "taken", &[&widget]);

    let refused = scene.cli("prune --all --allow data-loss", "").report().refuses("dependents-deleted");

    let finding = refused.findings().into_iter().find(|it| it["rule"] == "dependents-deleted").unwrap();
    assert_eq!(finding["objects"], json!([format!("default/secrets/taken-{}", scene.bundle)]));
    assert_eq!(scene.stored().len(), 1);
    scene.cli("prune --all --allow data-loss,dependents-deleted", "").report().exits(0).does("pruned pruned");
}

#[test]
fn user_who_cannot_look_for_dependents_is_refused_unless_there_are_no_objects() {
    let (scene, admission) = (installed(), "admissionregistration.k8s.io");
    let groups = ["apiextensions.k8s.io", "coordination.k8s.io", admission, &scene.group];
    scene.api.grant(&scene.bundle, &json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]));
    let prune =
        |flags| scene.cli("prune --all", "").flags(flags).kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle));
    scene.put("v1", "a", &json!({}));

    prune("--allow data-loss").report().refuses("dependents-deleted").says("as an administrator");
    assert_eq!(scene.stored().len(), 1);

    prune("--exclude widgets.*").report().exits(0).does("pruned");
    prune("--allow data-loss --allow dependents-deleted").report().exits(0).does("pruned");
}

#[test]
fn a_controller_whose_crds_have_all_gone_still_refuses() {
    let scene = Scene::apart();
    let run = scene.release("run", "2.0.0", &[&scene.widgets("v1*")]).flags(Replica::BRISK);
    let replica = Replica::start(run, &scene.cluster.scratch_file("log"));
    replica.wait_until_leading();
    let proxy = scene.proxy();
    let no_crds = || Fault::Answer(200, json!({"metadata": {}, "rows": []}).to_string());
    proxy.intercept(move |it| it.path.contains("labelSelector").then(no_crds));

    scene
        .cli("prune --all", "")
        .kubeconfig(&proxy.kubeconfig)
        .report()
        .refuses("not-prunable")
        .says("Stop the controller");

    assert!(scene.api.find(&lease(&scene)).is_some());
}
