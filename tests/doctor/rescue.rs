//! `migrate` on objects that are stranded in a removed version.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::*;

const RESCUE: &str = "crd-bootstrap/rescue";

/// Blue is stranded with `spec`, and red is not.
fn stranded(spec: &Value) -> Scene<'static> {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1alpha1*").field("tint"));
    scene.put("v1alpha1", "blue", spec);
    strand(&scene, &scene.widgets("v1*"));
    scene.put("v1", "red", &json!({"size": 2}));
    scene
}

fn migrate(scene: &Scene, flags: &str) -> Cli {
    scene.cluster.cli("migrate --drain-time 500ms --settle-time 500ms").arg(&scene.name).flags(flags)
}

/// All of the CRD that its installer would notice.
fn as_installed(scene: &Scene) -> Value {
    let live = scene.live();
    let entries = live["metadata"]["managedFields"].as_array().unwrap().iter().filter(|it| it["subresource"].is_null());
    let owners: Vec<Value> = entries.map(|it| json!([it["manager"], it["operation"], it["fieldsV1"]])).collect();
    json!([live["spec"], live["metadata"]["labels"], live["metadata"]["annotations"], owners])
}

#[test]
fn stranded_objects_are_rescued_and_the_crd_is_handed_back_as_it_was() {
    let scene = stranded(&json!({"size": 1}));
    let before = as_installed(&scene);

    let finding = finds(&scene, 3, "stored-version-removed");
    mend(&scene, &finding, &[]);

    assert_eq!((scene.versions_in_etcd(), specs(&scene)), ("v1".into(), vec![json!({"size": 1}), json!({"size": 2})]));
    assert_eq!((as_installed(&scene), &scene.live()["status"]["storedVersions"]), (before, &json!(["v1"])));
    scene.put("v1", "blue", &json!({"size": 3}));
    is_quiet(&scene);
}

#[test]
fn stranded_objects_that_the_server_calls_corrupt_are_named_and_rescued() {
    let cluster = ControlPlane::start_gated(&["--feature-gates=AllowUnsafeMalformedObjectDeletion=true"]);
    let scene = Scene::on(&cluster);
    install(&scene, &scene.widgets("v1alpha1*"));
    scene.put("v1alpha1", "blue", &json!({"size": 1}));
    strand(&scene, &scene.widgets("v1*"));
    scene.put("v1", "red", &json!({"size": 2}));

    let finding = finds(&scene, 3, "stored-version-removed");
    assert_eq!(finding["objects"], json!(["default/blue"]));
    assert!(finding["message"].as_str().unwrap().contains("Do not delete those as corrupt"), "{finding}");
    mend(&scene, &finding, &[]);

    assert_eq!((scene.versions_in_etcd(), specs(&scene)), ("v1".into(), vec![json!({"size": 1}), json!({"size": 2})]));
}

#[test]
fn rescue_that_would_lose_a_value_stops_where_no_client_can_lose_it_either() {
    let scene = stranded(&json!({"size": 1, "tint": "blue"}));
    let (before, blue) = (as_installed(&scene), scene.widgets_path("v1") + "/blue");

    let refusal = migrate(&scene, "").report().refuses("data-loss").says("v1 drops .spec.tint").finding("data-loss");
    assert_eq!(refusal["objects"], json!(["default/blue"]));
    scene.api.merge(&blue, "controller", &json!({"metadata": {"labels": {"seen": "yes"}}}));
    assert_eq!(specs(&scene)[0], json!({"size": 1, "tint": "blue"}));

    let finding = finds(&scene, 0, "stale-stored-versions");
    scene.api.merge(&blue, "owner", &json!({"spec": {"tint": null}}));
    mend(&scene, &finding, &[]);
    assert_eq!(as_installed(&scene), before);
    is_quiet(&scene);
}

#[test]
fn loss_that_is_accepted_is_backed_up_first() {
    let (scene, folder) = (stranded(&json!({"size": 1, "tint": "blue"})), tempfile::tempdir().unwrap());
    let allow = format!("--allow data-loss={}:.spec.*", scene.name);
    migrate(&scene, "").run().exits(3).says(&allow.replace(" ", " '"));

    migrate(&scene, &allow).arg("--backup").arg(folder.path()).run().exits(0);

    install(&scene, &scene.widgets("v1*").field("tint"));
    scene.api.merge(&(scene.widgets_path("v1") + "/blue"), "owner", &json!({"spec": {"tint": null}}));
    scene.cluster.cli("restore").arg(folder.path()).run().exits(0);
    assert_eq!(specs(&scene)[0], json!({"size": 1, "tint": "blue"}));
}

#[test]
fn backup_has_the_objects_as_they_were_before_a_client_could_write_them() {
    let (scene, folder) = (stranded(&json!({"size": 1, "tint": "azure"})), tempfile::tempdir().unwrap());
    let (proxy, api, blue) = (scene.proxy(), scene.api.clone(), scene.widgets_path("v1") + "/blue");
    let is_listing = |request: &Request| request.path.contains("/v1alpha1/widgets");
    proxy.before(is_listing, move || {
        let (patch, kind) = (json!({"spec": {"tint": null}}), "application/merge-patch+json");
        wait_until("the client's write", || api.call("PATCH", &blue, kind, Some(&patch)).0 == 200);
    });

    migrate(&scene, "--backup").arg(folder.path()).kubeconfig(&proxy.kubeconfig).run().exits(0);

    let files = walkdir::WalkDir::new(&folder).into_iter().flatten();
    let saved: String = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    assert!(saved.contains("azure"), "{saved}");
    let other = stranded(&json!({"size": 1}));
    let before = as_installed(&other);
    migrate(&other, "--backup /dev/null/backups").run().exits(1);
    assert_eq!(as_installed(&other), before);
}

#[test]
fn release_that_has_the_missing_field_finishes_a_refused_rescue() {
    let scene = stranded(&json!({"size": 1, "tint": "blue"}));
    let (narrow, wide) = (scene.widgets("v1*"), scene.widgets("v1*").field("tint"));
    scene.apply("1.0.0", &[&narrow]).exits(0);
    migrate(&scene, "").report().refuses("data-loss");
    scene.release("status", "1.0.0", &[&narrow]).run().says("a rescue of stranded objects is not finished");

    scene.release("apply --migrate", "1.1.0", &[&wide]).run().exits(0);

    assert_eq!((scene.versions_in_etcd(), &specs(&scene)[0]), ("v1".into(), &json!({"size": 1, "tint": "blue"})));
    is_quiet(&scene);
}

#[test]
fn version_that_is_defined_again_has_the_subresources_of_the_storage_version() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v2*").field("tint"));
    scene.put("v2", "blue", &json!({"tint": "blue"}));
    strand(&scene, &scene.widgets("v1*").set("spec/versions/0/subresources", json!({"status": {}})));

    migrate(&scene, "").report().refuses("data-loss");

    assert_eq!(scene.api.get(&(scene.widgets_path("v2") + "/blue/status"))["spec"]["tint"], "blue");
}

#[test]
fn objects_in_two_removed_versions_are_rescued_in_one_run() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1alpha1*"));
    scene.put("v1alpha1", "blue", &json!({"size": 1}));
    install(&scene, &scene.widgets("v1alpha1 v1alpha2*"));
    scene.put("v1alpha2", "red", &json!({"size": 2}));
    strand(&scene, &scene.widgets("v1*"));

    migrate(&scene, "").run().exits(0).says("rescuing objects from v1alpha1 and v1alpha2; 2 objects stored as v1");

    assert_eq!(scene.versions_in_etcd(), "v1");
    is_quiet(&scene);
}

#[test]
fn rescue_goes_through_a_conversion_webhook_and_leaves_a_bundles_stamps() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let bulk = json!({"type": "integer"});
    let last = scene.widgets("v1*").property(None, "bulk", &bulk).set("spec/conversion", webhook.conversion());
    install(&scene, &scene.widgets("v1alpha1*"));
    scene.put("v1alpha1", "blue", &json!({"size": 1}));
    strand(&scene, &last);
    scene.apply("1.0.0", &[&last]).exits(0);
    let before = as_installed(&scene);

    migrate(&scene, "").report().refuses("unverified").says("Stop the clients that write these objects");
    assert_eq!(as_installed(&scene), before);
    mend(&scene, &finds(&scene, 3, "stored-version-removed"), &[]);

    assert_eq!((scene.versions_in_etcd(), specs(&scene)), ("v1".into(), vec![json!({"bulk": 1})]));
    assert_eq!(as_installed(&scene), before);
    scene.apply("1.0.0", &[&last]).exits(0).does("unchanged");
}

#[test]
fn dry_run_says_what_it_could_not_check_and_apply_points_to_the_rescue() {
    let scene = stranded(&json!({"size": 1}));
    let proxy = scene.proxy();

    let planned = migrate(&scene, "--dry-run").kubeconfig(&proxy.kubeconfig).run().exits(0);

    planned.says("rescuing objects from v1alpha1").says("not rehearsed without writing: the check for loss");
    assert_eq!(proxy.count(Request::is_write), 0);
    let narrower =
        scene.widgets("v1*").set("spec/versions/0/schema/openAPIV3Schema/properties/spec/properties", json!({}));
    scene.apply("1.0.0", &[&narrower]).refuses("unverified").says(&format!("crd-bootstrap migrate {}", scene.name));
}

#[test]
fn rescue_that_is_killed_before_any_of_its_writes_is_finished_by_the_next_run() {
    let attempt = |fatal: usize| {
        let scene = stranded(&json!({"size": 1}));
        let (before, proxy, writes) = (as_installed(&scene), scene.proxy(), AtomicUsize::new(0));
        proxy.intercept(move |request| {
            let is_due = request.is_crd_write() && writes.fetch_add(1, Ordering::SeqCst) == fatal;
            // The rule must fire in a run that has fewer writes too.
            let is_last = request.is_crd_write() && request.body.contains(&format!("\"{RESCUE}\":null"));
            (is_due || is_last).then_some(Fault::Hang)
        });
        let run = migrate(&scene, "").kubeconfig(&proxy.kubeconfig).spawn(&scene.cluster.scratch_file("log"));
        let is_last = |request: &Request| request.body.contains(&format!("\"{RESCUE}\":null"));
        wait_until("the write", || proxy.count(Request::is_crd_write) > fatal || proxy.count(is_last) > 0);
        drop(run);

        doctor(&scene, "").report().says(&format!("crd-bootstrap migrate {}", scene.name));
        migrate(&scene, "").run().exits(0);

        assert_eq!(specs(&scene), [json!({"size": 1}), json!({"size": 2})], "killed at write {fatal}");
        assert_eq!((scene.versions_in_etcd(), as_installed(&scene)), ("v1".into(), before), "killed at write {fatal}");
        proxy.count(is_last) > 0
    };
    let ends: Vec<bool> = std::thread::scope(|scope| {
        let attempts: Vec<_> = (1..=12).map(|fatal| scope.spawn(move || attempt(fatal))).collect();
        attempts.into_iter().map(|attempt| attempt.join().unwrap()).collect()
    });
    assert!(ends.contains(&true), "a rescue has more writes than were tried");
}
