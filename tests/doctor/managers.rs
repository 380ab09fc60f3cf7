//! managedFields that name a version which is still defined, and break server-side apply all the same.

use serde_json::json;

use super::*;

#[test]
fn entry_in_a_version_that_lacks_a_default_is_broken_until_migrated() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1*"));
    scene.put("v1beta1", "blue", &json!({"size": 1}));
    let finalizer = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    scene.api.merge(&(scene.widgets_path("v1beta1") + "/blue"), "operator", &finalizer);
    let mode = json!({"type": "string", "default": "fast"});
    install(&scene, &scene.widgets("v1beta1 v1*").property(Some("v1"), "mode", &mode));
    let apply = |size: u32| scene.api.try_apply("owner", &scene.widget("v1", "blue", &json!({"size": size}))).0;

    let finding = doctor(&scene, "").report().refuses("stale-managed-fields").finding("stale-managed-fields");
    assert!([apply(2), apply(3)].contains(&500));
    mend(&scene, &finding, &[]);

    assert_eq!([apply(4), apply(5)], [200; 2]);
    doctor(&scene, "").report().exits(0);
}

#[test]
fn entry_that_needs_a_webhook_which_no_read_can_try_is_unchecked_or_broken() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    install(&scene, &scene.widgets("v1beta1 v1*"));
    scene.put("v1beta1", "blue", &json!({"size": 1}));
    webhook.set_up(false);
    let behind = |versions| {
        scene.api.install("vendor", &scene.widgets(versions).set("spec/conversion", webhook.conversion()).0);
    };

    behind("v1beta1 v1*");
    let (path, apply) =
        (scene.widgets_path("v1") + "/blue?fieldManager=b&dryRun=All", scene.widget("v1", "blue", &json!({})));
    wait_until("applies to fail", || {
        scene.api.call("PATCH", &path, "application/apply-patch+yaml", Some(&apply)).0 == 500
    });
    assert!(finds(&scene, 3, "webhook-unreachable")["message"].as_str().unwrap().contains("name another version"));

    behind("v1beta1- v1*");
    finds(&scene, 0, "unverified stale-managed-fields");
}
