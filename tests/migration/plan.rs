//! What `plan --migrate` can tell without writing.

use serde_json::json;

use super::{webhooks::*, widgets::*};
use crate::support::*;

#[test]
fn plan_counts_the_objects_of_each_crd_that_would_be_rewritten() {
    let scene = Scene::new();
    seed_with(&scene, &coloured(&scene, "v1alpha1* v1"), "v1alpha1", 25);
    scene.apply("1.1.0", &[&scene.gadgets("v1*"), &coloured(&scene, "v1alpha1* v1")]).exits(0);
    let (proxy, before) = (scene.proxy(), (definition(&scene), scene.stored()));

    let plan = scene.release("plan --migrate", "2.0.0", &[&scene.gadgets("v1*"), &coloured(&scene, "v1*")]);
    let crds = plan.kubeconfig(&proxy.kubeconfig).report().exits(0).crds();

    assert_eq!([&crds[0]["objectCount"], &crds[1]["objectCount"]], [&json!(null), &json!(25)]);
    assert_eq!(crds[1]["notRehearsed"], json!(null), "v1 is served already, with the same rules");
    assert_eq!(proxy.count(Request::is_write), 0);
    assert_eq!((definition(&scene), scene.stored()), before);
}

#[test]
fn plan_says_that_it_could_not_try_the_rules_of_a_version_that_is_not_served_yet() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "migrate-cel/before.yaml").exits(0);
    scene.put("v1beta1", "one", &json!({"size": 1, "zone": "north"}));
    let proxy = scene.proxy();

    let plan = scene.cli("plan --migrate", "2.0.0").from(scene.case("migrate-cel/after.yaml"));
    let crd = plan.kubeconfig(&proxy.kubeconfig).report().exits(0).crds().remove(0);

    assert!(crd["notRehearsed"].is_string(), "{crd}");
    assert_eq!((&crd["objectCount"], proxy.count(Request::is_write)), (&json!(1), 0));
}

#[test]
fn plan_refuses_when_a_policy_denies_updates() {
    let scene = Scene::new();
    seed(&scene, 3);
    let (policy, proxy) = (freeze_by_policy(&scene), scene.proxy());

    let outcome = upgrade(&scene, "plan --migrate").kubeconfig(&proxy.kubeconfig).report();

    assert!(!outcome.refuses("unwritable-objects").says("default/w1").says(&policy).stdout.contains(COLOUR));
    assert_eq!((scene.versions_in_etcd().as_str(), proxy.count(Request::is_write)), ("v1alpha1", 0));
}
