//! The rules that need no look at objects.

use serde_json::json;

use crate::support::*;

#[test]
fn storage_downgrade_is_refused_and_holds_every_other_crd() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    let (before, crds) = (scene.live(), [&scene.widgets("v1beta1* v1"), &scene.gadgets("v1*")]);

    scene.apply("2.0.0", &crds).refuses("storage-downgrade").does("held refused");
    let for_gadgets = format!("apply --allow storage-downgrade={}", crds[1].name());
    scene.release(&for_gadgets, "2.0.0", &crds).report().refuses("storage-downgrade");
    assert_eq!(scene.live(), before);
    assert!(!scene.api.has_crd(&crds[1].name()));

    scene.release("apply --allow storage-downgrade", "2.0.0", &crds).report().exits(0).does("create update");
}

#[test]
fn moving_storage_to_the_next_major_alpha_is_no_downgrade() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1* v2alpha1")]).exits(0);
    scene.apply("2.0.0", &[&scene.widgets("v1 v2alpha1*")]).exits(0).does("update");
}

#[test]
fn later_api_version_in_the_cluster_is_a_downgrade_unless_stamps_say_that_we_are_newer() {
    let scene = Scene::new();
    scene.api.install("kubectl", &scene.widgets("v1* v2").0);
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).refuses("downgrade");

    scene.apply("1.0.0", &[&scene.widgets("v1* v2")]).exits(0);
    scene.apply("1.1.0", &[&scene.widgets("v1*")]).exits(0).does("update").warns("served-version-removed");
}

#[test]
fn unversioned_bundle_does_not_replace_a_versioned_one_unless_allowed() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*");
    scene.apply("1.0.0", &[&widgets]).exits(0);

    scene.apply("", &[&widgets]).refuses("downgrade");
    scene.release("apply --allow downgrade", "", &[&widgets]).report().exits(0).does("update");
    scene.apply("", &[&widgets]).exits(0).does("unchanged");
}

#[test]
fn stamp_that_cannot_be_read_is_not_overwritten() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    scene.api.merge(
        &crd_path(&scene.name),
        "someone",
        &json!({"metadata": {"annotations": {"crd-bootstrap/version": "\u{1b}[2Jsoon"}}}),
    );

    scene
        .release("apply", "2.0.0", &[&scene.widgets("v1*")])
        .run()
        .exits(3)
        .says("cannot be read")
        .never_says("\u{1b}");
    scene.release("status", "2.0.0", &[&scene.widgets("v1*")]).run().says("soon").never_says("\u{1b}");
}

#[test]
fn another_bundles_crd_is_taken_only_when_allowed_and_its_version_counts_for_nothing() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*");
    scene.cluster.cli("apply --bundle-name theirs --bundle-version 9.0.0").from(scene.file(&[&widgets])).run().exits(0);

    scene.apply("1.0.0", &[&widgets]).refuses("foreign-bundle").says("theirs");
    scene.release("apply --allow foreign-bundle", "1.0.0", &[&widgets]).report().exits(0).does("update");
    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn changing_channel_is_refused_unless_allowed() {
    let scene = Scene::new();
    let channel = |name| scene.widgets("v1*").annotated("example.com/channel", name);
    scene.apply("1.0.0", &[&channel("experimental")]).exits(0);

    scene.apply("1.1.0", &[&channel("standard")]).refuses("channel-change");
    scene.release("apply --allow channel-change", "1.1.0", &[&channel("standard")]).report().exits(0).does("update");
}

#[test]
fn every_bad_crd_of_a_partial_bundle_is_named_and_nothing_is_written() {
    let scene = Scene::new();
    scene.api.install("kubectl", &documents(scene.case("partial-bundle/before.yaml"))[0]);
    let proxy = scene.proxy();

    let outcome = scene
        .cli("apply", "1.0.0")
        .from(scene.case("partial-bundle/after.yaml"))
        .kubeconfig(&proxy.kubeconfig)
        .report();

    let outcome = outcome.refuses("server-rejected").does("refused refused held held refused refused");
    outcome.says("cost").says("notYetInvented").says("api-approved").says("spec.scope");
    assert_eq!(proxy.count(Request::is_write), 0);
}

#[test]
fn unknown_field_is_rejected_by_name_with_no_retry() {
    for (file, field) in [("after.yaml", "futureFeature"), ("after-schema.yaml", "readOnly")] {
        let scene = Scene::new();
        let (proxy, file) = (scene.proxy(), scene.case(&format!("unknown-crd-field/{file}")));
        let attempt = || {
            proxy.forget();
            scene
                .cli("apply", "1.0.0")
                .from(&file)
                .kubeconfig(&proxy.kubeconfig)
                .report()
                .refuses("server-rejected")
                .says(field);
            assert_eq!(proxy.count(|request| request.method == "PATCH"), 1);
        };
        attempt();
        // A leftover short name sends the dry run another way.
        scene.api.install("kubectl", &scene.widgets("v1*").set("spec/names/shortNames", json!(["old"])).0);
        attempt();
    }
}

#[test]
fn short_name_of_another_crd_is_a_conflict_and_nothing_is_written() {
    let scene = Scene::new();
    scene.api.install("kubectl", &documents(scene.case("name-conflict/before.yaml"))[0]);

    scene.run_case("apply", "1.0.0", "name-conflict/after.yaml").refuses("name-conflict").says("gadgets.");
    assert!(!scene.api.has_crd(&scene.name));

    scene.run_case("apply", "1.0.0", "name-conflict/after-ok.yaml").exits(0).does("create");
    scene.run_case("apply", "1.1.0", "name-conflict/after.yaml").refuses("name-conflict");
    scene.run_case("apply", "1.1.0", "name-conflict/after-self.yaml").refuses("name-conflict");
    scene.run_case("apply", "1.1.0", "name-conflict/after-other.yaml").exits(0).does("update");
}

#[test]
fn server_agrees_that_a_crds_own_singular_is_free_at_creation_and_taken_later() {
    let created = Scene::new();
    created.run_case("apply", "1.0.0", "name-conflict/after-self.yaml").exits(0);

    let updated = Scene::new();
    updated.run_case("apply", "1.0.0", "name-conflict/after-ok.yaml").exits(0);
    updated.api.apply_file("kubectl", &updated.case("name-conflict/after-self.yaml"));
    wait_until("the conflict", || updated.live()["status"]["conditions"].to_string().contains("ShortNamesConflict"));
}

#[test]
fn two_crds_of_one_bundle_cannot_share_a_name_and_can_pass_one_on() {
    let scene = Scene::new();
    let named = |crd: Crd| crd.set("spec/names/shortNames", json!(["wg"]));
    let (widgets, gadgets) = (scene.widgets("v1*"), scene.gadgets("v1*"));
    let clashing = [&named(widgets.clone()), &named(gadgets.clone())];
    scene.apply("1.0.0", &clashing).refuses("name-conflict").does("refused refused");
    Cli::new("bundle lint").from(scene.file(&clashing)).report().refuses("name-conflict");

    scene.apply("1.0.0", &[&named(widgets.clone())]).exits(0);
    scene.apply("2.0.0", &[&widgets, &named(gadgets)]).exits(0).does("create update");
}

#[test]
fn too_large_is_refused_where_etcd_would_and_not_before() {
    let described = |scene: &Scene, versions, text: &str| {
        scene.widgets(versions).property(None, "note", &json!({"type": "string", "description": text}))
    };
    let scene = Scene::new();
    for text in ["x".repeat(1_580_000), "<".repeat(265_000)] {
        let large = described(&scene, "v1*", &text);
        scene.apply("1.0.0", &[&large, &scene.gadgets("v1*")]).refuses("too-large").does("held refused");
        // With the estimate out of the way, the server says the same.
        scene
            .release("apply --max-crd-bytes 9000000", "1.0.0", &[&large])
            .report()
            .refuses("too-large")
            .says("cannot store");
    }
    scene.apply("1.0.0", &[&described(&scene, "v1*", &"x".repeat(1_560_000))]).exits(0);
    scene.api.remove_crd(&scene.name);

    // A schema that all versions share is stored once.
    scene.apply("1.0.0", &[&described(&scene, "v1beta1 v1*", &"x".repeat(1_000_000))]).exits(0);
    scene.api.remove_crd(&scene.name);
}
