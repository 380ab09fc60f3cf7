//! The actions, the stamps, and the rules that need no look at objects.

use serde_json::json;

use crate::support::*;

#[test]
fn embedded_bundle_installs_and_is_usable_the_moment_apply_returns() {
    let cluster = ControlPlane::shared();
    cluster.cli("status").run().exits(1).says("missing");

    cluster.cli("apply").report().exits(0).does("create create create create");

    let property = json!({"apiVersion": "about.k8s.io/v1beta1", "kind": "ClusterProperty", "metadata": {"name": "id"}, "spec": {"value": "x"}});
    cluster.api.create("/apis/about.k8s.io/v1beta1/clusterproperties", &property);
    cluster.cli("status").run().exits(0).says("usable").never_says("\u{1b}");
}

#[test]
fn second_apply_sends_neither_a_write_nor_a_dry_run() {
    let (scene, proxy) = (Scene::new(), Proxy::start(ControlPlane::shared()));
    let widgets = scene.widgets("v1*");
    scene.apply("1.0.0", &[&widgets]).exits(0);

    scene.release("apply", "1.0.0", &[&widgets]).kubeconfig(&proxy.kubeconfig).report().exits(0).does("unchanged");

    assert!(proxy.count(|_| true) > 0);
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
}

#[test]
fn stamps_are_written_with_the_spec_by_one_manager() {
    let scene = Scene::new();
    scene.apply("v1.2.0", &[&scene.widgets("v1*")]).exits(0).does("create");

    let metadata = &scene.live()["metadata"];
    assert_eq!(metadata["labels"]["crd-bootstrap/bundle"], scene.bundle);
    assert_eq!(metadata["annotations"]["crd-bootstrap/version"], "1.2.0");
    assert!(metadata["annotations"]["crd-bootstrap/digest"].as_str().unwrap().starts_with("sha256:"));
    let owners = metadata["managedFields"].as_array().unwrap().iter().filter(|it| it["subresource"] != "status");
    let owners: Vec<_> =
        owners.map(|it| (it["manager"].as_str().unwrap(), it["operation"].as_str().unwrap())).collect();
    assert_eq!(owners, [("crd-bootstrap", "Apply")]);
}

#[test]
fn higher_version_updates_the_spec_and_the_stamps() {
    let scene = Scene::new();
    let colourful = scene.widgets("v1*").field("colour");
    scene.apply("1.9.0", &[&scene.widgets("v1*")]).exits(0);

    scene.apply("1.10.0", &[&colourful]).exits(0).does("update").warns("");

    assert_eq!(scene.live()["spec"]["versions"], colourful.0["spec"]["versions"]);
    assert_eq!(scene.stamped_version(), "1.10.0");
}

#[test]
fn older_bundle_leaves_newer_schema_alone_and_deletes_nothing() {
    let scene = Scene::new();
    scene.apply("2.0.0", &[&scene.widgets("v1*").field("colour"), &scene.gadgets("v1*")]).exits(0);
    let before = scene.live();

    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0).does("newer orphan").warns("");

    assert_eq!(scene.live(), before);
    assert!(scene.api.has_crd(&scene.gadgets("v1*").name()));
}

#[test]
fn newer_crd_that_no_longer_serves_our_version_warns_even_when_strict() {
    let scene = Scene::new();
    scene.apply("2.0.0", &[&scene.widgets("v1*")]).exits(0);
    let old = scene.widgets("v1beta1*");
    scene.release("apply --strict", "1.0.0", &[&old]).report().exits(0).does("newer").warns("served-version-removed");
}

#[test]
fn later_upstream_release_is_newer_whoever_installed_it() {
    for key in ["example.com/bundle-version", "operator.prometheus.io/version", "multicluster.x-k8s.io/release-version"]
    {
        let scene = Scene::new();
        scene.api.install("kubectl", &scene.widgets("v1*").annotated(key, "v1.10.0").0);

        scene.apply("5.0.0+1.9.0", &[&scene.widgets("v1*").annotated(key, "v1.9.0")]).exits(0).does("newer");
        scene.apply("5.0.0+1.11.0", &[&scene.widgets("v1*").annotated(key, "v1.11.0")]).exits(0).does("update");
    }
}

#[test]
fn higher_bundle_version_may_go_back_to_an_upstream_release_that_the_bundle_itself_left() {
    let scene = Scene::new();
    let upstream = |release| scene.widgets("v1*").annotated("example.com/bundle-version", release);
    scene.apply("1.0.0+3.0.0", &[&upstream("v3.0.0")]).exits(0);
    scene.apply("1.1.0+2.0.0", &[&upstream("v2.0.0")]).exits(0).does("update");

    scene.api.apply("someone", &upstream("v4.0.0").0);
    scene.apply("1.2.0+2.0.0", &[&upstream("v2.0.0")]).exits(0).does("newer");
}

#[test]
fn other_content_at_the_same_version_wins_with_a_warning() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    let changed = scene.widgets("v1*").field("colour");

    scene.release("apply --strict", "1.0.0", &[&changed]).report().refuses("content-changed");
    scene.apply("1.0.0", &[&changed]).exits(0).does("update").warns("content-changed");
}

#[test]
fn each_normalised_manifest_is_unchanged_the_second_time_with_no_dry_run() {
    for file in std::fs::read_dir(case("noop-normalisation")).unwrap() {
        let (scene, file) = (Scene::new(), format!("noop-normalisation/{}", file.unwrap().file_name().display()));
        let proxy = scene.proxy();
        scene.run_case("apply", "1.0.0", &file).exits(0).does("create");

        scene.cli("apply", "1.0.0").from(scene.case(&file)).kubeconfig(&proxy.kubeconfig).report().does("unchanged");
        assert_eq!(proxy.count(|request| request.method != "GET"), 0, "{file}");
    }
}

#[test]
fn large_integers_are_sent_exactly_and_their_rounding_is_no_drift() {
    let scene = Scene::new();
    let schema = json!({"type": "integer", "maximum": 9_007_199_254_740_999_i64, "default": 9_007_199_254_740_993_i64});
    let widgets = scene.widgets("v1*").property(None, "big", &schema);
    scene.apply("1.0.0", &[&widgets]).exits(0);

    assert_eq!(scene.put("v1", "a", &json!({}))["spec"]["big"], 9_007_199_254_740_993_i64);
    scene.apply("1.0.0", &[&widgets]).exits(0).does("unchanged");
}

#[test]
fn terminating_crd_is_waited_for_and_then_created_again() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "terminating/before.yaml").exits(0);
    scene.api.apply_file("owner", &scene.case("terminating/objects.yaml"));
    scene.api.delete(&crd_path(&scene.name));
    wait_until("the free object to go", || scene.stored().len() == 1);
    let old_uid = scene.live()["metadata"]["uid"].clone();

    scene
        .run_case("apply --timeout 6s", "2.0.0", "terminating/after.yaml")
        .exits(1)
        .says("default/held")
        .never_says("default/plain");
    scene.run_case("status", "2.0.0", "terminating/after.yaml").exits(1).says("terminating");
    assert_eq!(scene.stored()[0]["metadata"]["finalizers"], json!(["example.com/hold"]));

    let mut waiting = scene
        .cli("apply", "2.0.0")
        .from(scene.case("terminating/after.yaml"))
        .spawn(&scene.cluster.scratch_file("log"));
    wait_until("apply to wait", || waiting.log().contains("waiting for"));
    scene.api.merge(&(scene.widgets_path("v1") + "/held"), "owner", &json!({"metadata": {"finalizers": null}}));

    assert_eq!(waiting.exit_code(), Some(0), "{}", waiting.log());
    assert_ne!(scene.live()["metadata"]["uid"], old_uid);
    assert_eq!(scene.put("v1", "new", &json!({"colour": "red"}))["spec"]["colour"], "red");
}

#[test]
fn plan_writes_nothing_and_its_diff_shows_only_what_changes() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"metadata": {"labels": {"theirs": "x"}}}));
    let (proxy, crds) = (scene.proxy(), [&scene.widgets("v1*").field("colour"), &scene.gadgets("v1*")]);

    let plan = scene.release("plan --diff", "1.1.0", &crds).kubeconfig(&proxy.kubeconfig).run().exits(0);

    let removed: Vec<&str> =
        plan.stdout.lines().filter(|line| line.starts_with("- ") && !line.contains("digest")).collect();
    assert_eq!(removed, [r#"-    crd-bootstrap/version: "1.0.0""#], "{}", plan.stdout);
    plan.says("+              colour:").says("+    kind: Gadget").never_says("theirs");
    assert_eq!(proxy.count(Request::is_write), 0);
}

#[test]
fn status_waits_until_someone_else_has_installed() {
    let scene = Scene::new();
    let (widgets, proxy) = (scene.widgets("v1alpha1 v1*"), scene.proxy());
    scene.release("status --wait --timeout 4s", "1.0.0", &[&widgets]).run().exits(1).says("missing");
    let mut waiting = scene
        .release("status --wait", "1.0.0", &[&widgets])
        .kubeconfig(&proxy.kubeconfig)
        .spawn(&scene.cluster.scratch_file("log"));
    wait_until("a second look", || proxy.count(|request| request.path.ends_with(&scene.name)) > 1);

    scene.apply("1.0.0", &[&widgets]).exits(0);

    assert_eq!(waiting.exit_code(), Some(0));
    let crd = &scene.release("status", "1.0.0", &[&widgets]).report().crds()[0];
    assert_eq!(
        (&crd["state"], &crd["version"], &crd["storedVersions"]),
        (&json!("usable"), &json!("1.0.0"), &json!(["v1"]))
    );
}

#[test]
fn crd_that_discovery_never_lists_is_not_done() {
    let scene = Scene::new();
    let (proxy, group) = (scene.proxy(), format!("/apis/{}/", scene.group));
    proxy.intercept(move |request| request.path.starts_with(&group).then_some(Fault::Status(404)));

    let apply = scene.release("apply --timeout 5s", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig);
    apply.run().exits(1).says("not in discovery");
}
