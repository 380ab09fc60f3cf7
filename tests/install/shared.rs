//! CRDs that someone else owns, and choosing among a bundle's.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn crd_that_is_left_out_is_not_written_no_orphan_and_not_prunable() {
    let scene = Scene::new();
    let (widgets, gadgets, gizmos) =
        (scene.widgets("v1*"), scene.gadgets("v1*"), Crd::new("gizmos", &scene.group, "v1*"));
    let run = |command: &str, version| scene.release(command, version, &[&widgets, &gadgets]).report();
    run("apply --include w*", "1.0.0").exits(0).does("create");
    assert!(!scene.api.has_crd(&gadgets.name()));
    scene.apply("1.0.0", &[&widgets, &gadgets, &gizmos]).exits(0);

    run("apply --exclude gadgets.*", "2.0.0").exits(0).does("update orphan").never_says("gadgets");
    run("status --include widgets.*", "2.0.0").exits(0).does("unchanged");
    run(&format!("prune {} --exclude gadgets.*", gadgets.name()), "2.0.0").refuses("not-prunable");
    run(&format!("prune {} --include widgets.*", gizmos.name()), "2.0.0").refuses("not-prunable");
    run(&format!("migrate {} --exclude gadgets.*", gadgets.name()), "2.0.0").exits(2);

    assert_eq!(scene.api.crd(&gadgets.name())["metadata"]["annotations"]["crd-bootstrap/version"], "1.0.0");
    for flags in ["--include widgets", "--exclude nothing.*", "--verify-only nothing.*"] {
        run(&format!("apply {flags}"), "3.0.0").exits(2).says("matches no CRD");
    }
    run("apply --exclude *", "3.0.0").exits(2).says("leave no CRD");
    run("apply --include [", "3.0.0").exits(2).says("is not valid");
}

#[test]
fn verify_only_crd_is_never_written_and_must_serve_our_versions_and_fields() {
    let scene = Scene::new();
    let (ours, gadgets, proxy) = (scene.widgets("v1beta1 v1*").field("tint"), scene.gadgets("v1*"), scene.proxy());
    let run = |command: &str| {
        scene
            .release(command, "1.0.0", &[&ours, &gadgets])
            .flags("--verify-only widgets.*")
            .kubeconfig(&proxy.kubeconfig)
            .report()
    };
    run("apply").refuses("requirement-unmet").says("does not exist").does("held refused");
    run("apply --allow requirement-unmet").exits(0).does("create external");

    scene.api.install("platform", &scene.widgets("v1*").0);
    run("apply").refuses("requirement-unmet").says(".spec.tint in v1").says("the version v1beta1");
    run("status").exits(1).says("ask its owner");

    let theirs = scene.api.install("platform", &scene.widgets("v1beta1 v1* v2").field("tint").field("more").0);
    for command in ["apply --migrate", "plan", "status --current"] {
        run(command).exits(0).does("unchanged external");
    }
    run("migrate").exits(0).says("external");

    assert_eq!(proxy.count(|request| request.method != "GET" && request.path.contains("widgets")), 0);
    assert_eq!(scene.live()["metadata"]["generation"], theirs["metadata"]["generation"]);
}

#[test]
fn printed_roles_grant_no_write_to_verify_only_crds_and_pods_get_the_globs() {
    let scene = Scene::new();
    let print =
        |command: &str| scene.release(command, "1.0.0", &[&scene.widgets("v1*"), &scene.gadgets("v1*")]).run().exits(0);
    let crd_verbs = |printed: Outcome| -> Vec<Value> {
        let objects: Vec<Value> = serde_saphyr::from_multiple(&printed.stdout).unwrap();
        let rules = objects.iter().find(|it| it["kind"] == "ClusterRole").unwrap()["rules"].as_array().unwrap();
        rules
            .iter()
            .filter(|rule| rule["apiGroups"][0] == "apiextensions.k8s.io" || rule["apiGroups"][0] == scene.group)
            .map(|rule| rule["verbs"].clone())
            .collect()
    };

    print("manifests rbac --migrate --verify-only widgets.*").says("gadgets").never_says("widgets");

    assert_eq!(crd_verbs(print("manifests rbac --migrate --verify-only *")), [json!(["get", "list", "watch"])]);
    print("manifests deployment --exclude gadgets.* --verify-only w*")
        .says("--exclude=gadgets.*")
        .says("--verify-only=w*");
}

#[test]
fn controller_keeps_checking_a_verify_only_crd_for_readiness() {
    let scene = Scene::new();
    let (ours, gadgets) = (scene.widgets("v1*").field("tint"), scene.gadgets("v1*"));
    let replica = Replica::start(
        scene.release("run --verify-only widgets.*", "1.0.0", &[&ours, &gadgets]),
        &scene.cluster.scratch_file("log"),
    );
    replica.wait_until_unready("does not exist");
    wait_until("the other CRD", || scene.api.has_crd(&gadgets.name()));

    scene.api.install("platform", &ours.0);
    replica.wait_until_ready();
    scene.api.install("platform", &scene.widgets("v1*").0);
    replica.wait_until_unready(".spec.tint");

    assert!(scene.stamped_version().is_null());
}

#[test]
fn platform_locked_crd_is_left_as_external_only_if_just_our_stamps_would_change() {
    let scene = Scene::new();
    let before = documents(scene.case("platform-locked-crd/before.yaml")).remove(0);
    scene.api.install("kubectl", &before);
    scene.api.apply_file("platform", &scene.case("platform-locked-crd/policy.yaml"));
    wait_until("the lock", || scene.api.try_apply("kubectl", &before).0 == 403);

    scene.run_case("apply", "1.0.0", "platform-locked-crd/after.yaml").exits(0).does("create external");

    assert!(scene.stamped_version().is_null());
    scene.apply("2.0.0", &[&scene.widgets("v1*").field("tint")]).refuses("server-rejected").says("verify-only");
}

#[test]
fn addon_manager_flux_argo_cd_and_k3s_are_foreign_owners() {
    let marks = [
        ("labels", "kustomize.toolkit.fluxcd.io/name", "apps", "Flux"),
        ("annotations", "argocd.argoproj.io/tracking-id", "apps", "Argo CD"),
        ("annotations", "objectset.rio.cattle.io/owner-gvk", "k3s.cattle.io/v1, Kind=Addon", "k3s"),
        ("labels", "addonmanager.kubernetes.io/mode", "EnsureExists", ""),
    ];
    for (kind, key, value, tool) in marks {
        let scene = Scene::new();
        scene.api.install("someone", &scene.widgets("v1*").set(&format!("metadata/{kind}"), json!({key: value})).0);
        scene
            .apply("1.0.0", &[&scene.widgets("v1*")])
            .exits(0)
            .warns(if tool.is_empty() { "" } else { "foreign-owner" })
            .says(tool);
    }
    let scene = Scene::new();
    scene.api.install("kube-addon-manager", &documents(scene.case("addon-manager/before.yaml"))[0]);
    scene
        .run_case("apply --strict", "1.0.0", "addon-manager/after.yaml")
        .refuses("foreign-owner")
        .says("addon manager");
}

#[test]
fn status_current_fails_for_an_older_release_or_drift_and_passes_for_a_newer_one() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*").field("tint");
    let status = |flags: &str, version| scene.release("status", version, &[&widgets]).flags(flags).run();
    scene.apply("2.0.0", &[&widgets]).exits(0);

    for (version, code) in [("1.0.0", 0), ("2.0.0", 0), ("3.0.0", 1)] {
        status("--current", version).exits(code);
    }
    scene.api.install("rival", &scene.widgets("v1*").0);

    status("", "2.0.0").exits(0);
    status("--current --wait --timeout 1s", "2.0.0").exits(1).says("not at this release");
    status("--current", "1.0.0").exits(1).says("overwritten since a newer release");
}
