//! Webhook probes that fail, are cut short, or share the CRD with others.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    interrupted::kill_at,
    seed,
    webhooks::{converted, definition},
};
use crate::support::*;

#[test]
fn one_failed_probe_puts_back_those_that_passed() {
    let (scene, up, down) = (Scene::new(), Webhook::renaming_size(), Webhook::renaming_size());
    down.set_up(false);
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*"), &scene.gadgets("v1alpha1*")]).exits(0);
    let mut object = scene.widget("v1alpha1", "a", &json!({}));
    scene.api.apply("owner", &object);
    object["kind"] = "Gadget".into();
    scene.api.apply("owner", &object);
    let before = definition(&scene);
    let widgets = converted(&scene, "v1alpha1 v1*", &up).annotated("example.com/inject-ca", "yes");

    let gadgets = scene.gadgets("v1alpha1 v1*").set("spec/conversion", down.conversion());
    scene.apply("2.0.0", &[&widgets, &gadgets]).refuses("webhook-unreachable").does("refused held");

    assert_eq!(definition(&scene), before);
}

#[test]
fn probe_killed_halfway_is_undone_or_finished_by_the_next_run() {
    for is_up in [false, true] {
        let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
        seed(&scene, 1);
        let (before, next) = (definition(&scene), converted(&scene, "v1alpha1 v1*", &webhook));
        webhook.set_up(is_up);

        kill_at(&scene, scene.release("apply", "2.0.0", &[&next]), |request, writes| {
            writes > 0 && request.path.contains("/v1/widgets")
        });
        assert_ne!(definition(&scene), before);

        if is_up {
            scene.apply("2.0.0", &[&next]).exits(0);
            scene.apply("2.0.0", &[&next]).exits(0).does("unchanged");
            assert_eq!(scene.live()["metadata"]["annotations"]["crd-bootstrap/probe"], Value::Null);
        } else {
            scene.apply("2.0.0", &[&next]).refuses("webhook-unreachable");
            assert_eq!(definition(&scene), before);
        }
    }
}

#[test]
fn ca_injected_during_the_probe_lets_it_pass_and_stays() {
    let (scene, webhook): (&Scene, _) = (Box::leak(Box::new(Scene::new())), Webhook::renaming_size());
    seed(scene, 1);
    let ca = webhook.client_config["caBundle"].clone();
    let next =
        converted(scene, "v1alpha1 v1*", &webhook).set("spec/conversion/webhook/clientConfig/caBundle", "Cg==".into());
    let (proxy, injection) =
        (scene.proxy(), json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": ca}}}}}));
    proxy.before(
        |request| request.path.contains("/v1/widgets"),
        move || {
            assert_eq!(scene.live()["metadata"]["annotations"]["example.com/inject-ca"], "yes");
            scene.api.merge(&crd_path(&scene.name), "injector", &injection)
        },
    );

    let apply = scene.release("apply --settle-time 3s", "2.0.0", &[&next.annotated("example.com/inject-ca", "yes")]);
    apply.kubeconfig(&proxy.kubeconfig).report().exits(0).does("update");

    assert_eq!(scene.live()["spec"]["conversion"], webhook.conversion());
}

#[test]
fn list_answered_from_the_watch_cache_does_not_pass_the_probe() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&converted(&scene, "v1alpha1* v1", &webhook)]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 7}));
    // With a recent etcd the server answers lists from its cache, as the proxy does here.
    let (proxy, cached) = (scene.proxy(), scene.api.get(&scene.widgets_path("v1")).to_string());
    proxy.intercept(move |request| {
        request.path.contains("/v1/widgets?limit").then(|| Fault::Answer(200, cached.clone()))
    });
    webhook.set_up(false);

    let apply = scene.release("apply", "2.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]);
    apply.kubeconfig(&proxy.kubeconfig).report().refuses("webhook-unreachable");
}

/// Objects in two stored versions, which cannot be listed while the dead webhook of the returned release is in place.
fn before_a_dead_webhook(scene: &Scene, webhook: &Webhook) -> Crd {
    seed(scene, 1);
    scene.apply("1.1.0", &[&scene.widgets("v1alpha1 v1beta1*").field("unused")]).exits(0);
    webhook.set_up(false);
    scene.widgets("v1alpha1 v1beta1 v1*").set("spec/conversion", webhook.conversion())
}

#[test]
fn killed_probe_that_has_made_objects_unreadable_is_ended_by_the_next_run_of_either_release() {
    for is_newer in [true, false] {
        let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
        let next = before_a_dead_webhook(&scene, &webhook);
        let before = definition(&scene);
        kill_at(&scene, scene.release("apply", "2.0.0", &[&next]), |_, writes| writes > 0);
        wait_until("the probe", || definition(&scene) != before);

        if is_newer {
            scene.apply("2.0.0", &[&next]).refuses("webhook-unreachable");
        } else {
            scene.apply("1.1.0", &[&scene.widgets("v1alpha1 v1beta1*").field("unused")]).exits(0);
        }

        assert_eq!(definition(&scene), before);
        assert_eq!(scene.api.items(&scene.widgets_path("v1beta1")).len(), 1);
    }
}

#[test]
fn webhook_of_a_refused_migration_goes_again_though_storage_was_not_to_move() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    before_a_dead_webhook(&scene, &webhook);
    let next = scene.widgets("v1beta1*").field("unused").set("spec/conversion", webhook.conversion());
    let before = definition(&scene);

    scene.release("apply --migrate", "2.0.0", &[&next]).run().exits(1).says("Start the webhook");

    assert_eq!(definition(&scene), before);
}

#[test]
fn sigterm_during_a_probe_puts_the_crd_back() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let next = before_a_dead_webhook(&scene, &webhook);
    let before = definition(&scene);
    let mut apply =
        scene.release("apply --settle-time 10m", "2.0.0", &[&next]).spawn(&scene.cluster.scratch_file("log"));
    wait_until("the probe", || definition(&scene) != before);

    apply.signal(Signal::TERM);

    assert_eq!((apply.exit_code(), definition(&scene)), (Some(1), before));
}

#[test]
fn version_that_a_client_used_during_the_probe_stays_defined() {
    let (scene, webhook): (&Scene, _) = (Box::leak(Box::new(Scene::new())), Webhook::renaming_size());
    seed(scene, 1);
    let (proxy, is_used) = (scene.proxy(), std::sync::Once::new());
    proxy.intercept(move |request| {
        request.path.contains("/v1/widgets").then(|| {
            // Discovery can list a new version a moment before the server stops answering 404 for it.
            let eager = scene.widget("v1", "eager", &json!({"bulk": 1}));
            is_used.call_once(|| wait_until("a write through v1", || scene.api.try_apply("owner", &eager).0 == 201));
            Fault::Status(400)
        })
    });

    let apply = scene.release("apply", "2.0.0", &[&converted(scene, "v1alpha1 v1*", &webhook)]);
    apply.kubeconfig(&proxy.kubeconfig).report().refuses("webhook-unreachable").says("stays defined");

    assert_eq!(scene.put("v1alpha1", "eager", &json!({"size": 2}))["spec"]["size"], 2);
}

#[test]
fn probe_that_could_not_be_read_is_never_written() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    seed(&scene, 1);
    let rule =
        json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["*"]});
    scene.api.grant(&scene.bundle, &json!([rule]));

    let apply = scene.release("apply", "2.0.0", &[&converted(&scene, "v1alpha1 v1*", &webhook)]);
    apply.kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle)).report().refuses("unverified");

    assert_eq!(scene.live()["metadata"]["generation"], 1);
}
