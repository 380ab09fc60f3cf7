//! The requests that are spared, and what must still hold without them.

use serde_json::json;

use crate::support::*;

/// Enough for a run to list the cluster's CRDs first, and to read aggregated discovery.
const MANY: usize = 60;

fn many(scene: &Scene) -> Vec<Crd> {
    (0..MANY).map(|number| Crd::new("widgets", &format!("g{number}.{}", scene.group), "v1*")).collect()
}

fn through(proxy: &Proxy, scene: &Scene, command: &str, crds: &[Crd]) -> Outcome {
    scene.release(command, "1.0.0", &crds.iter().collect::<Vec<_>>()).kubeconfig(&proxy.kubeconfig).report()
}

fn reads_a_crd(request: &Request) -> bool {
    request.method == "GET" && request.path.starts_with(&crd_path(""))
}

fn is_aggregated(request: &Request) -> bool {
    request.headers.iter().any(|(_, it)| it.contains("APIGroupDiscoveryList"))
}

#[test]
fn release_that_changes_no_crd_reads_and_writes_each_once_with_no_dry_run() {
    let scene = Scene::new();
    let (proxy, crds) = (scene.proxy(), [&scene.gadgets("v1*"), &scene.widgets("v1*")]);
    scene.apply("1.0.0", &crds).exits(0);

    scene.release("apply", "1.1.0", &crds).kubeconfig(&proxy.kubeconfig).report().exits(0).does("update update");

    assert_eq!([reads_a_crd, Request::is_crd_write, Request::is_dry_run].map(|it| proxy.count(it)), [2, 2, 0]);
    assert_eq!((scene.stamped_version(), &scene.live()["metadata"]["generation"]), ("1.1.0".into(), &1.into()));
}

#[test]
fn crd_that_would_only_be_stamped_is_held_when_another_is_refused() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.gadgets("v1*"), &scene.widgets("v1*")]).exits(0);
    let rejected = scene.gadgets("v1*").property(None, "size", &json!({"type": "integer", "default": "large"}));

    scene.apply("1.1.0", &[&rejected, &scene.widgets("v1*")]).refuses("server-rejected").does("refused held");

    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn crd_that_was_locked_after_an_earlier_release_is_external_in_plan_and_apply() {
    let scene = Scene::new();
    let before = documents(scene.case("platform-locked-crd/before.yaml")).remove(0);
    scene.run_case("apply", "1.0.0", "platform-locked-crd/after.yaml").exits(0);
    scene.api.apply_file("platform", &scene.case("platform-locked-crd/policy.yaml"));
    wait_until("the lock", || scene.api.try_apply("kubectl", &before).0 == 403);

    for command in ["plan", "apply"] {
        scene.run_case(command, "1.1.0", "platform-locked-crd/after.yaml").exits(0).does("update external");
    }

    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn large_bundle_is_installed_and_checked_with_few_requests_and_never_from_a_stale_cache() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let (proxy, crds) = (scene.proxy(), many(&scene));

    through(&proxy, &scene, "apply", &crds).exits(0);

    for crd in &crds {
        let listed = scene.api.get(&format!("/apis/{}/v1", crd.0["spec"]["group"].as_str().unwrap()));
        assert_eq!(listed["resources"][0]["name"], "widgets");
    }
    assert!(!proxy.answers(reads_a_crd).contains(&404));

    proxy.forget();
    through(&proxy, &scene, "apply", &crds).exits(0).never_says("\"update\"");
    assert_eq!(proxy.count(reads_a_crd), 0);
    assert_eq!(proxy.count(|request| request.path.starts_with("/apis/g")), 0);

    // The cache still has one CRD as it was before an edit, and has not yet heard of the others.
    let edited = crds[0].name();
    proxy.cache_only(vec![scene.api.crd(&edited)]);
    scene.api.apply("rival", &crds[0].clone().field("tint").0);

    let actions = through(&proxy, &scene, "apply", &crds).exits(0).actions();

    assert_eq!(actions.iter().filter(|action| *action != "unchanged").collect::<Vec<_>>(), ["update"]);
    assert_eq!(scene.api.crd(&edited)["spec"]["versions"], crds[0].0["spec"]["versions"]);
}

#[test]
fn crd_that_aggregated_discovery_lacks_is_not_usable_and_a_server_without_it_is_asked_by_group() {
    let scene = Scene::new();
    let (proxy, crds) = (scene.proxy(), &many(&scene)[..10]);
    let answer_with = |body: serde_json::Value| {
        proxy.intercept(move |request| is_aggregated(request).then(|| Fault::Answer(200, body.to_string())));
    };
    through(&proxy, &scene, "apply", crds).exits(0);

    answer_with(json!({"kind": "APIGroupDiscoveryList", "items": []}));
    through(&proxy, &scene, "status", crds).exits(1).says("pending");

    answer_with(scene.api.get("/apis"));
    through(&proxy, &scene, "status", crds).exits(0);
}

#[test]
fn migration_of_a_crd_with_many_versions_reads_the_discovery_that_shows_storage() {
    let scene = Scene::new();
    let (proxy, others) = (scene.proxy(), "v2 v3 v4 v5 v6 v7 v8");
    scene.apply("1.0.0", &[&scene.widgets(&format!("v1* {others} v9"))]).exits(0);
    scene.put("v1", "blue", &json!({"size": 1}));
    let moved = scene.widgets(&format!("v1 {others} v9*"));

    scene.release("apply --migrate", "2.0.0", &[&moved]).kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_eq!(scene.versions_in_etcd(), "v9");
    assert_eq!(proxy.count(is_aggregated), 0);
}
