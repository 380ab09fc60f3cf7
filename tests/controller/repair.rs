//! The main job: install, and keep installed.

use serde_json::{Value, json};

use super::STEADY;
use crate::support::*;

fn short_names(scene: &Scene) -> Value {
    scene.live()["spec"]["names"]["shortNames"].clone()
}

fn add_short_name(scene: &Scene, manager: &str) {
    scene.api.merge(&crd_path(&scene.name), manager, &json!({"spec": {"names": {"shortNames": ["wg"]}}}));
}

fn delete_and_await_return(scene: &Scene, name: &str) {
    let uid = scene.api.crd(name)["metadata"]["uid"].clone();
    scene.api.remove_crd(name);
    wait_until("the CRD to come back", || {
        scene.api.find(&crd_path(name)).is_some_and(|crd| crd["metadata"]["uid"] != uid)
    });
}

#[test]
fn run_takes_the_lease_installs_the_embedded_crds_and_releases_on_sigterm() {
    let cluster = ControlPlane::shared();
    let holder = || {
        cluster.api.get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/crd-bootstrap-kubernetes-core")["spec"].clone()
    };
    let mut replica = Replica::start(cluster.cli("run"), &cluster.scratch_file("log"));

    replica.wait_until_ready();
    cluster.cli("status").run().exits(0);
    assert_eq!(
        (&holder()["holderIdentity"], &holder()["leaseDurationSeconds"]),
        (&json!(replica.identity), &json!(15))
    );

    replica.signal(rustix::process::Signal::TERM);
    assert_eq!(replica.exit_code(), Some(0));
    assert_eq!(holder()["holderIdentity"], "");
}

#[test]
fn deleted_edited_or_unlabelled_crd_is_put_right_from_the_watch() {
    let scene = Scene::new();
    let replica =
        scene.replica_with("--resync-period 1h", &scene.cluster.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();

    delete_and_await_return(&scene, &scene.name);
    add_short_name(&scene, "someone");
    wait_until("the edit to be undone", || short_names(&scene).is_null());
    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"metadata": {"labels": null}}));
    wait_until("the label", || scene.live()["metadata"]["labels"]["crd-bootstrap/bundle"] == scene.bundle);

    wait_until("the metric", || replica.metric("repairs_total", &[("crd", &scene.name)]) == Some(3.0));
    wait_until("the Events", || {
        ["Created", "Recreated", "Repaired"].iter().all(|reason| !scene.events(reason).is_empty())
    });
    assert!(scene.events("Repaired").iter().any(|event| event["message"].as_str().unwrap().contains("someone")));
}

#[test]
fn resync_repairs_what_a_silent_watch_has_missed() {
    let scene = Scene::new();
    let proxy = scene.proxy();
    proxy.intercept(|request| request.is_watch().then_some(Fault::Hang));
    let replica = scene.replica_with("--resync-period 2s", &proxy.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();

    delete_and_await_return(&scene, &scene.name);
}

#[test]
fn resync_reads_only_the_crd_whose_revision_has_changed() {
    let scene = Scene::new();
    let (proxy, crds) = (scene.proxy(), [&scene.gadgets("v1*"), &scene.widgets("v1*")]);
    scene.apply("1.0.0", &crds).exits(0);
    proxy.intercept(|request| request.is_watch().then_some(Fault::Hang));
    let replica = scene.replica_with("--leader-elect=false --resync-period 1s", &proxy.kubeconfig, "1.0.0", &crds);
    replica.wait_until_ready();
    let reads_of_gadgets = || proxy.count(|request| request.path == crd_path(&crds[0].name()));
    let (reads, resyncs) = (reads_of_gadgets(), proxy.count(Request::is_watch));

    // It leaves the generation as it is.
    let edit = json!({"metadata": {"annotations": {"crd-bootstrap/digest": null}}});
    scene.api.merge(&crd_path(&scene.name), "someone", &edit);

    wait_until("the stamp", || scene.live()["metadata"]["annotations"]["crd-bootstrap/digest"].is_string());
    wait_until("more resyncs", || proxy.count(Request::is_watch) >= resyncs + 4);
    // The round for the first list may still have been to come, and every fifteenth reads all.
    assert!(reads_of_gadgets() - reads <= 1 + proxy.count(Request::is_watch) / 15);
}

#[test]
fn resync_now_and_then_notices_what_no_revision_shows() {
    let scene = Scene::new();
    let (proxy, group) = (scene.proxy(), format!("/apis/{}/", scene.group));
    let replica = scene.replica_with("--resync-period 300ms", &proxy.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();

    proxy.intercept(move |request| request.path.starts_with(&group).then_some(Fault::Status(404)));

    replica.wait_until_unready(&scene.name);
}

#[test]
fn newer_crd_without_our_label_is_watched_too() {
    let scene = Scene::new();
    let upstream = |release| scene.widgets("v1*").annotated("example.com/bundle-version", release);
    scene.api.install("kubectl", &upstream("v2.0.0").0);
    let replica = scene.replica_with("--resync-period 1h", &scene.cluster.kubeconfig, "1.0.0", &[&upstream("v1.0.0")]);
    replica.wait_until_ready();
    assert_eq!(scene.stamped_version(), Value::Null);

    delete_and_await_return(&scene, &scene.name);
}

#[test]
fn idle_leader_sends_only_renewals_and_its_permission_check_and_watches_only_its_own_metadata() {
    let scene = Scene::new();
    let (proxy, widgets) = (scene.proxy(), scene.widgets("v1*"));
    scene.apply("1.0.0", &[&widgets]).exits(0);
    let replica = scene.replica_with(STEADY, &proxy.kubeconfig, "1.0.0", &[&widgets]);
    replica.wait_until_leading();
    replica.wait_until_ready();
    scene.wait_for_renewals(10);
    let watch = proxy.requests().into_iter().find(Request::is_watch).unwrap();
    assert!(
        watch.path.contains("labelSelector")
            && watch.headers.iter().any(|(_, it)| it.contains("PartialObjectMetadata"))
    );
    proxy.forget();

    scene.api.install("someone", &scene.gadgets("v1*").0);
    wait_until("a permission check", || proxy.count(Request::is_permission_check) > 0);

    let is_expected =
        |request: &Request| request.is_permission_check() || request.is_about_lease() && request.method == "PUT";
    assert_eq!(
        proxy.requests().into_iter().filter(|it| !is_expected(it)).map(|it| it.path).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn refusal_holds_upgrades_but_not_creates_or_repairs_and_clears_by_itself() {
    let scene = Scene::new();
    let (gadgets, cogs) = (scene.gadgets("v1*"), Crd::new("cogs", &scene.group, "v1*"));
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("colour"), &gadgets]).exits(0);
    scene.put("v1", "a", &json!({"colour": "red"}));
    let stamp = |crd: &Crd| scene.api.crd(&crd.name())["metadata"]["annotations"]["crd-bootstrap/version"].clone();

    let replica = scene.replica("2.0.0", &[&scene.widgets("v1*"), &gadgets, &cogs]);
    replica.wait_until_unready("data-loss");
    wait_until("the new CRD", || scene.api.has_crd(&cogs.name()));
    scene.api.merge(&crd_path(&cogs.name()), "someone", &json!({"spec": {"names": {"shortNames": ["cg"]}}}));
    wait_until("its repair", || scene.api.crd(&cogs.name())["spec"]["names"]["shortNames"].is_null());
    scene.api.merge(&crd_path(&gadgets.name()), "someone", &json!({"metadata": {"labels": {"poke": "1"}}}));
    scene.wait_for_renewals(10);

    assert_eq!((scene.stamped_version(), stamp(&gadgets)), (json!("1.0.0"), json!("1.0.0")));
    assert_eq!(replica.metric("crd_refused", &[("crd", &scene.name), ("rule", "data-loss")]), Some(1.0));
    assert_eq!(replica.metric("refusals_total", &[("rule", "data-loss")]), Some(1.0));
    assert_eq!(scene.events("Refused").len(), 1);
    assert_eq!(replica.http.get("/livez"), "ok\n");

    scene.api.merge(&(scene.widgets_path("v1") + "/a"), "owner", &json!({"spec": {"colour": null}}));
    replica.wait_until_ready();
    assert_eq!((scene.stamped_version(), stamp(&gadgets)), (json!("2.0.0"), json!("2.0.0")));
    assert_eq!(replica.metric("crd_refused", &[]), None);
}

#[test]
fn crd_that_the_server_rejects_does_not_keep_the_others_from_being_created() {
    let scene = Scene::new();
    let replica =
        scene.replica("1.0.0", &[&scene.widgets("v1*"), &scene.gadgets("v1*").set("spec/novelty", true.into())]);
    replica.wait_until_unready("server-rejected");
    wait_until("the good CRD", || {
        replica.metric("crd_state", &[("crd", &scene.name), ("state", "usable")]) == Some(1.0)
    });
}

#[test]
fn run_with_migrate_retires_a_version() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 1}));

    scene.replica_with("--migrate", &scene.cluster.kubeconfig, "2.0.0", &[&scene.widgets("v1*")]).wait_until_ready();

    wait_until("the trim", || scene.live()["status"]["storedVersions"] == json!(["v1"]));
    assert_eq!(scene.versions_in_etcd(), "v1");
}

#[test]
fn rival_that_keeps_rewriting_is_named_and_not_fought() {
    const RIVAL: &str = "flux\"} 1";
    let scene = Scene::new();
    let replica = scene.replica_with(STEADY, &scene.cluster.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();
    let rewrite = || add_short_name(&scene, "flux%22%7D%201");

    for _ in 0..5 {
        rewrite();
        wait_until("a repair", || short_names(&scene).is_null());
    }
    rewrite();

    wait_until("the metric", || replica.metric("crd_contested", &[("manager", "flux__ 1")]) == Some(1.0));
    wait_until("the Event", || {
        scene.events("Contested").iter().any(|event| event["message"].as_str().unwrap().contains(RIVAL))
    });
    assert!(replica.log_lines().iter().any(|line| line["manager"] == RIVAL));
    wait_until("the delayed repair", || replica.metric("repairs_total", &[]) == Some(6.0));
    let repairs: Vec<_> = replica.log_lines().into_iter().filter(|line| line["action"] == "update").collect();
    let time =
        |index: usize| repairs[index]["timestamp"].as_str().unwrap().parse::<k8s_openapi::jiff::Timestamp>().unwrap();
    // A lower bound, which no slow machine can break.
    assert!(time(5).duration_since(time(4)).as_secs() >= 4);
    assert_eq!(scene.events("Repaired").len(), 1);
    delete_and_await_return(&scene, &scene.name);
}

#[test]
fn older_leader_lets_a_newer_apply_probe_and_upgrade() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let leader = scene.leader("1.0.0", &[&scene.widgets("v1alpha1*")]);
    scene.put("v1alpha1", "a", &json!({}));

    scene
        .apply("2.0.0", &[&scene.widgets("v1alpha1 v1*").set("spec/conversion", webhook.conversion())])
        .exits(0)
        .does("update");

    leader.wait_for_log("left alone");
    assert_eq!(leader.metric("repairs_total", &[]), Some(0.0));
}

#[test]
fn rival_that_replaces_the_crd_stamps_and_all_is_named_too() {
    let scene = Scene::new();
    let replica = scene.replica_with(STEADY, &scene.cluster.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();
    let replace = || {
        let crd = scene.widgets("v1*").set("spec/names/shortNames", json!(["wg"]));
        let crd = crd.set("metadata/resourceVersion", scene.live()["metadata"]["resourceVersion"].clone());
        scene.api.call("PUT", &(crd_path(&scene.name) + "?fieldManager=replacer"), "application/json", Some(&crd.0)).0
            == 200
    };

    for _ in 0..5 {
        wait_until("a replacement", replace);
        wait_until("a repair", || short_names(&scene).is_null());
    }

    wait_until("the metric", || replica.metric("crd_contested", &[("manager", "replacer")]) == Some(1.0));
}

#[test]
fn missing_permission_for_one_crd_does_not_stop_work_on_the_others() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    let (gadgets, cogs) = (scene.gadgets("v1*"), Crd::new("cogs", &scene.group, "v1*"));
    let crds = |verbs: &[&str]| json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": verbs});
    let mut writes = crds(&["create", "patch"]);
    writes["resourceNames"] = json!([scene.name, gadgets.name()]);
    scene.api.grant(&scene.bundle, &json!([crds(&["get", "list", "watch"]), writes]));

    let (flags, kubeconfig) = ("--migrate --leader-elect=false", scene.cluster.kubeconfig_as(&scene.bundle));
    let replica = scene.replica_with(flags, &kubeconfig, "2.0.0", &[&scene.widgets("v1alpha1 v1*"), &gadgets, &cogs]);

    wait_until("the permitted CRD", || scene.api.has_crd(&gadgets.name()));
    replica.wait_until_unready("cannot patch");
    assert_eq!(scene.stamped_version(), "1.0.0");
}
