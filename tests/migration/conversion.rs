//! Conversion webhooks that are faithful, lossy or briefly down.

use std::{sync::Arc, thread, time::Duration};

use serde_json::json;

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

fn behind(webhook: &Webhook, scene: &Scene, versions: &str) -> Crd {
    coloured(scene, versions).set("spec/conversion", webhook.conversion())
}

fn assert_lossy_webhook_is_refused(command: &str, versions: &str) {
    let (scene, webhook) = (Scene::new(), converting(|object| lose_colour(object, "w7")));
    seed(&scene, 9);

    let outcome = scene.release(command, "2.0.0", &[&behind(&webhook, &scene, versions)]).report();

    assert_intact(&scene, 9);
    assert_eq!(live_version(&scene, "v1alpha1")["storage"], true, "whether storage is back in v1alpha1");
    let outcome = outcome.refuses("data-loss").never_says(COLOUR);
    assert_eq!(outcome.finding("data-loss")["objects"], json!(["default/w7"]));
    assert_eq!(scene.versions_in_etcd(), "v1alpha1");
    assert_served(&scene, "v1alpha1");
}

#[test]
fn migration_behind_a_webhook_that_drops_a_field_is_refused() {
    assert_lossy_webhook_is_refused("apply --migrate", "v1*");
}

#[test]
fn plain_move_of_storage_behind_a_webhook_that_drops_a_field_is_refused() {
    assert_lossy_webhook_is_refused("apply", "v1alpha1 v1*");
}

#[test]
fn webhook_that_only_relabels_a_renamed_field_is_refused() {
    let (scene, webhook) = (Scene::new(), converting(|_| {}));
    seed(&scene, 3);
    let renamed = behind(&webhook, &scene, "v1alpha1 v1*").set(
        "spec/versions/1/schema/openAPIV3Schema/properties/spec/properties",
        json!({"size": {"type": "integer"}, "hue": {"type": "string"}}),
    );

    let outcome = scene.release("apply --migrate", "2.0.0", &[&renamed]).report();

    assert_intact(&scene, 3);
    outcome.refuses("data-loss").never_says(COLOUR);
    assert_eq!(live_version(&scene, "v1alpha1")["storage"], true);
}

#[test]
fn faithful_webhook_that_renames_a_field_causes_no_refusal() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    seed(&scene, 3);
    let renamed = behind(&webhook, &scene, "v1*").set(
        "spec/versions/0/schema/openAPIV3Schema/properties/spec/properties",
        json!({"bulk": {"type": "integer"}, "colour": {"type": "string"}}),
    );

    scene.release("apply --migrate", "2.0.0", &[&renamed]).report().exits(0);

    assert_migrated(&scene);
    for (number, object) in scene.stored().iter().enumerate() {
        assert_eq!(object["spec"], json!({"bulk": number, "colour": COLOUR}));
        assert!(owns(object, "owner", "colour"), "{object}");
    }
}

#[test]
fn webhook_that_is_down_for_a_moment_in_mid_page_costs_no_managed_fields() {
    let (scene, webhook) = (Scene::new(), Arc::new(converting(|_| {})));
    seed_with(&scene, &behind(&webhook, &scene, "v1alpha1* v1"), "v1alpha1", 18);
    // While v1alpha1 stays, the managedFields go on naming it, and every write has to convert them.
    let migrate = || scene.release("apply --migrate", "2.0.0", &[&behind(&webhook, &scene, "v1alpha1 v1*")]);
    let (proxy, is_over) = (scene.proxy(), Flag::default());
    let (failing, over) = (webhook.clone(), is_over.clone());
    proxy.before(after(5, is_rewrite), move || {
        failing.set_up(false);
        let (failing, over) = (failing.clone(), over.clone());
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(1));
            failing.set_up(true);
            over.set(true);
        })
    });

    let outcome = migrate().kubeconfig(&proxy.kubeconfig).report();

    assert_intact(&scene, 18);
    assert!([0, 1].contains(&outcome.code), "{outcome:?}");
    wait_until("the end of the outage", || is_over.is_raised());
    migrate().report().exits(0);
    assert_eq!(scene.versions_in_etcd(), "v1");
    assert_intact(&scene, 18);
}
