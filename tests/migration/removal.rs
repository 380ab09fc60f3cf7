//! Removing a version that holds objects, though `storedVersions` no longer says so.

use serde_json::json;

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

fn seed_and_trim(scene: &Scene, manager: &str) {
    // Written through v1, so that no managedFields give the old version away.
    seed_with(scene, &coloured(scene, "v1alpha1* v1"), "v1", 2);
    scene.apply("1.1.0", &[&coloured(scene, "v1alpha1 v1*")]).exits(0);
    trim_stored_versions(scene, manager);
}

#[test]
fn version_trimmed_with_kubectl_is_not_removed_even_for_a_moment() {
    let scene = Scene::new();
    seed_and_trim(&scene, "kubectl-patch");
    let stored_crd = || scene.cluster.stored(&format!("apiextensions.k8s.io/customresourcedefinitions/{}", scene.name));
    let generation = || stored_crd()[0]["metadata"]["generation"].as_u64().unwrap();
    let before = generation();

    let outcome = upgrade(&scene, "apply").report();

    assert_eq!(generation(), before, "the generation of the CRD in etcd");
    outcome.refuses("stored-version-removed");
    assert_intact(&scene, 2);
}

#[test]
fn version_removed_by_a_run_that_was_killed_before_its_list_is_put_back_by_the_next() {
    let scene = Scene::new();
    seed_and_trim(&scene, "some-operator");
    let (proxy, is_removed, is_listing) = (scene.proxy(), Flag::default(), Flag::default());
    let listing = is_listing.clone();
    proxy.intercept(move |request| {
        if request.is_crd_write() && request.body.contains(r#""versions""#) {
            is_removed.set(true);
        }
        (is_removed.is_raised() && is_list(request)).then(|| {
            listing.set(true);
            Fault::Hang
        })
    });
    let mut process = start(&scene, upgrade(&scene, "apply").kubeconfig(&proxy.kubeconfig));
    wait_until("the confirming list", || {
        assert!(!process.has_exited(), "{}", process.log());
        is_listing.is_raised()
    });
    process.kill();
    assert!(live_version(&scene, "v1alpha1").is_null(), "v1alpha1 was not removed");

    let outcome = upgrade(&scene, "apply").report();

    assert_eq!(scene.versions_in_etcd(), "v1alpha1");
    assert!(live_version(&scene, "v1alpha1").is_object(), "v1alpha1 was not put back: {outcome:?}");
    assert!(scene.live()["status"]["storedVersions"].as_array().unwrap().contains(&json!("v1alpha1")));
    outcome.refuses("stored-version-removed").says("--migrate");
    assert_served(&scene, "v1");

    migrate(&scene).report().exits(0);
    assert_migrated(&scene);
    assert_intact(&scene, 2);
}
