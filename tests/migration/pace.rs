//! A server that slows down in mid-pass.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

#[test]
fn pages_shrink_when_conversion_becomes_slow() {
    let (scene, is_slow) = (Scene::new(), Flag::default());
    let slow = is_slow.clone();
    let webhook = converting(move |_| {
        if slow.is_raised() {
            thread::sleep(Duration::from_millis(600));
        }
    });
    seed(&scene, 12);
    // The limits of one slow page, and of the page after it.
    let (proxy, limits) = (scene.proxy(), Arc::new(Mutex::new(Vec::new())));
    let noted = limits.clone();
    let own = format!("/{}/v1/", scene.group);
    let is_next_page = move |it: &Request| is_list(it) && it.path.contains(&own) && parameter(it, "continue").is_some();
    proxy.before_each(is_next_page, move |request| {
        let (limit, mut noted) =
            (parameter(request, "limit").unwrap().parse::<usize>().unwrap(), noted.lock().unwrap());
        if noted.len() == 1 || noted.is_empty() && limit > 1 {
            noted.push(limit);
            is_slow.set(noted.len() == 1);
        }
    });
    let release = coloured(&scene, "v1*").set("spec/conversion", webhook.conversion());

    let cli = scene.release("apply --migrate --concurrency 1", "2.0.0", &[&release]);
    cli.kubeconfig(&proxy.kubeconfig).report().exits(0);

    let limits = limits.lock().unwrap();
    assert!(matches!(limits[..], [slow, next] if next < slow), "{limits:?}");
    assert_migrated(&scene);
    assert_intact(&scene, 12);
}
