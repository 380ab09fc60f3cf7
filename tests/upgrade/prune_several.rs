//! `prune` with more than one CRD.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn refusal_at_the_last_check_of_one_crd_keeps_the_next() {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    let (gadgets, kept) = (scene.gadgets("v1*"), Crd::new("sprockets", &scene.group, "v1*"));
    scene.apply("1.0.0", &[&gadgets, &scene.widgets("v1*"), &kept]).exits(0);
    let mut gadget = scene.widget("v1", "late", &json!({}));
    gadget["kind"] = "Gadget".into();
    let (proxy, lists) = (scene.proxy(), AtomicUsize::new(0));
    // The first list finds no gadgets, and every later one finds this one.
    proxy.before(
        move |request| {
            request.path.contains("/v1/gadgets?") && !request.is_watch() && lists.fetch_add(1, Ordering::SeqCst) > 0
        },
        move || scene.api.apply("owner", &gadget),
    );

    let prune = scene.release("prune", "2.0.0", &[&kept]).arg(gadgets.name()).arg(&scene.name);
    prune.kubeconfig(&proxy.kubeconfig).report().refuses("not-prunable").does("refused held");

    for name in [&gadgets.name(), &scene.name] {
        assert_eq!(scene.api.crd(name)["metadata"]["deletionTimestamp"], Value::Null);
    }
}
