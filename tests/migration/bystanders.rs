//! Others who act on the CRD, or on our connections, while a migration is under way.

use std::{net::Shutdown, sync::Arc, thread, time::Duration};

use serde_json::json;

use super::{relay::*, requests::*, webhooks::*, widgets::*};
use crate::support::*;

#[test]
fn leader_that_may_not_migrate_leaves_the_probe_of_a_migration_beside_it_alone() {
    let scene = Scene::new();
    seed(&scene, 3);
    let (leader_proxy, proxy) = (scene.proxy(), scene.proxy());
    let run = upgrade(&scene, "run --resync-period 1s").kubeconfig(&leader_proxy.kubeconfig);
    let leader = Replica::start(run, &scene.cluster.scratch_file("replica.log"));
    leader.wait_until_leading();
    let (is_rehearsing, may_go_on) = (Flag::default(), Flag::default());
    let (rehearsing, go_on) = (is_rehearsing.clone(), may_go_on.clone());
    proxy.before(
        |request| request.is_dry_run() && request.path.contains("/v1/namespaces/default/"),
        move || {
            rehearsing.set(true);
            wait_until("the leader's rounds", || go_on.is_raised());
        },
    );

    let mut process = start(&scene, migrate(&scene).kubeconfig(&proxy.kubeconfig));

    let has_written = || leader_proxy.count(Request::is_crd_write) > 0;
    wait_until("the rehearsal", || has_written() || is_rehearsing.is_raised());
    // Each round lists the widgets once, so the second list shows that a whole round has seen the probe.
    let lists = leader_proxy.count(is_list);
    wait_until("the leader's rounds", || has_written() || leader_proxy.count(is_list) >= lists + 2);
    let (has_written, probed) = (has_written(), live_version(&scene, "v1"));
    may_go_on.set(true);
    assert!(!has_written && probed["served"] == true, "the leader ended the probe");
    assert_exits(&mut process, 0);
    assert_migrated(&scene);
    assert_intact(&scene, 3);
}

#[test]
fn object_stored_in_the_old_version_behind_the_pass_is_not_counted_as_moved() {
    let scene = lasting_scene();
    seed(scene, 3);
    let proxy = scene.proxy();
    proxy.before(after(2, is_rewrite), move || {
        let versions = &coloured(scene, "v1alpha1* v1").0["spec"]["versions"];
        scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"versions": versions}}));
        let mut turns = 0..;
        wait_until("w0 to be stored in v1alpha1", || {
            let annotation = json!({"metadata": {"annotations": {"turn": format!("{:?}", turns.next())}}});
            scene.api.merge(&(scene.widgets_path("v1") + "/w0"), "client", &annotation);
            !moved(scene).contains(&"w0".to_owned())
        });
    });

    let outcome = migrate(scene).flags("--concurrency 1").kubeconfig(&proxy.kubeconfig).report();

    assert_eq!(scene.versions_in_etcd(), "v1 v1alpha1");
    assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1alpha1", "v1"]));
    assert_served(scene, "v1alpha1");
    assert_intact(scene, 3);
    outcome.refuses("unverified");
}

#[test]
fn end_of_every_watch_at_once_is_not_taken_for_the_drain() {
    let scene = lasting_scene();
    seed(scene, 2);
    let (proxy, held) = (scene.proxy(), Arc::new(HeldCreate::prepare(scene, Duration::from_secs(6))));
    let (kubeconfig, watches) = expose_watches(scene, &proxy, "/");
    let create = held.clone();
    proxy.before(moves_storage, move || {
        create.begin(scene, &spec_of(9));
        // A lower bound: a watch that ends within a second is distrusted for that alone.
        thread::sleep(Duration::from_millis(1100));
        watches.lock().unwrap().iter().for_each(|watch| drop(watch.shutdown(Shutdown::Both)));
    });

    let outcome = upgrade(scene, "apply --migrate --drain-time 9s").kubeconfig(&kubeconfig).report();

    held.finish();
    outcome.exits(0);
    assert_migrated(scene);
    assert_eq!(in_etcd(scene, "held")["spec"], spec_of(9));
}
