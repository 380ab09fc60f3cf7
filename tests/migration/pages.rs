//! How many objects a list asks for at a time.

use std::{collections::HashMap, thread, time::Duration};

use serde_json::json;

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

/// The limit of each page that continues a list, after the limit of the page before it.
fn steps(proxy: &Proxy) -> Vec<(usize, usize)> {
    let (mut last, mut steps) = (HashMap::new(), Vec::new());
    for request in proxy.requests().iter().filter(|it| is_list(it) && parameter(it, "fieldSelector").is_none()) {
        let limit: usize = parameter(request, "limit").expect("a list with no limit").parse().unwrap();
        let accept = request.headers.iter().find(|(name, _)| name == "accept").cloned();
        let list = (request.path.split('?').next().unwrap().to_owned(), accept);
        match parameter(request, "continue") {
            Some(_) => steps.push((last.insert(list, limit).unwrap_or(1), limit)),
            // A look at one object may come between two pages.
            None if limit == 1 => {}
            None => {
                assert!(limit <= 20, "a first page of {limit}");
                last.insert(list, limit);
            }
        }
    }
    steps
}

#[track_caller]
fn assert_at_most_doubles(steps: &[(usize, usize)]) {
    assert!(!steps.is_empty() && steps.iter().all(|(before, after)| *after <= before * 2), "{steps:?}");
}

#[test]
fn pages_at_most_double_behind_a_slow_conversion_webhook() {
    let (scene, webhook) = (Scene::new(), converting(|_| thread::sleep(Duration::from_millis(20))));
    seed(&scene, 24);
    let (proxy, release) = (scene.proxy(), coloured(&scene, "v1*").set("spec/conversion", webhook.conversion()));

    scene.release("apply --migrate", "2.0.0", &[&release]).kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_at_most_doubles(&steps(&proxy));
    assert_migrated(&scene);
    assert_intact(&scene, 24);
}

#[test]
fn pages_shrink_when_large_objects_follow_small_ones() {
    let scene = Scene::new();
    // Dropping `unused` makes every object be read in full.
    seed_with(&scene, &coloured(&scene, "v1alpha1* v1").field("unused"), "v1", 22);
    let large: Vec<String> = (0..44).map(|number| format!("x{number:02}")).collect();
    let spec = json!({"colour": "x".repeat(400_000)});
    large.iter().for_each(|name| drop(scene.put("v1", name, &spec)));
    let proxy = scene.proxy();

    migrate(&scene).kubeconfig(&proxy.kubeconfig).report().exits(0);

    let steps = steps(&proxy);
    assert_at_most_doubles(&steps);
    assert!(steps.iter().any(|(before, after)| after < before), "{steps:?}");
    // Together they are more than etcd's gateway carries.
    for name in large {
        let stored = scene.cluster.stored(&format!("{}/widgets/default/{name}", scene.group)).remove(0);
        assert!(stored["apiVersion"] == format!("{}/v1", scene.group) && stored["spec"] == spec, "{name}");
    }
    scene.api.remove_crd(&scene.name);
}
