//! An API server that restarts in mid-migration.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

#[test]
fn passing_403_in_mid_migration_is_retried() {
    let scene = Scene::new();
    seed(&scene, 8);
    let (proxy, rewrites) = (scene.proxy(), AtomicUsize::new(0));
    proxy.intercept(move |request| {
        let is_denied = is_rewrite(request) && (3..6).contains(&rewrites.fetch_add(1, Ordering::SeqCst));
        is_denied.then(|| Fault::Answer(403, forbidden()))
    });

    migrate(&scene).kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_migrated(&scene);
    assert_intact(&scene, 8);
}

#[test]
fn restart_of_the_api_server_in_mid_migration_is_survived() {
    let cluster = ControlPlane::start();
    let (scene, is_slow) = (Scene::on(&cluster), Flag::raised());
    seed(&scene, 40);
    let _webhook = slowing(&scene, Duration::from_millis(500), &is_slow);
    // RBAC, which a starting server has yet to load, does not apply to an administrator.
    let kubeconfig = user_without_watch(&scene, &[&scene.widgets("v1*")]);
    let mut process = start(&scene, migrate(&scene).kubeconfig(&kubeconfig));
    wait_until("an object to move", || {
        assert!(!process.has_exited(), "{}", process.log());
        !moved(&scene).is_empty()
    });

    cluster.stop();
    assert_eq!(scene.versions_in_etcd(), "v1 v1alpha1");
    is_slow.set(false);
    cluster.resume();

    assert_exits(&mut process, 0);
    assert_migrated(&scene);
    assert_intact(&scene, 40);
}
