//! Late values that only one of the three looks around a narrowing write can save.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

const NOTE: &str = "handle with care";

fn scene_with_unused_note() -> &'static Scene<'static> {
    let scene = lasting_scene();
    seed_with(scene, &coloured(scene, "v1alpha1*").field("note"), "v1alpha1", 3);
    scene
}

fn narrow(scene: &Scene) -> Cli {
    scene.release("apply", "2.0.0", &[&coloured(scene, "v1alpha1*")])
}

fn path(scene: &Scene, version: &str) -> String {
    scene.widgets_path(version) + "/w0"
}

fn set_note(scene: &Scene) -> Value {
    scene.api.merge(&path(scene, "v1alpha1"), "client", &json!({"spec": {"note": NOTE}}))
}

#[track_caller]
fn assert_note_kept(scene: &Scene, outcome: Outcome) {
    assert_eq!(in_etcd(scene, "w0")["spec"]["note"], NOTE, "the note in etcd");
    assert!(live_field(scene, "v1alpha1", "note").is_object(), "the next write would prune the note: {outcome:?}");
    outcome.refuses("data-loss").says("default/w0").never_says(NOTE);
}

/// Sets the note before the request that `is_late`. If the definition is narrowed all the same, a client writes the
/// widget through `version` before that can be taken back.
fn assert_note_is_never_exposed(
    scene: &'static Scene,
    cli: Cli,
    version: &'static str,
    is_late: impl Fn(&Request) -> bool + Send + Sync + 'static,
) {
    let (proxy, is_set, is_narrowed) = (scene.proxy(), Flag::default(), Flag::default());
    proxy.before_each(
        |_| true,
        move |request| {
            if is_late(request) && !is_set.set(true) {
                set_note(scene);
            }
            if request.is_crd_write() && is_narrowed.set(drops(request, "note")) {
                let path = path(scene, version);
                wait_until("the narrow schema", || {
                    scene.api.find(&path).is_some_and(|it| it["spec"]["note"].is_null())
                });
                scene.api.merge(&path, "client", &json!({"metadata": {"labels": {"touched": "yes"}}}));
            }
        },
    );

    let outcome = cli.kubeconfig(&proxy.kubeconfig).report();

    assert_note_kept(scene, outcome);
    assert_intact(scene, 3);
}

#[test]
fn value_set_after_the_first_check_stops_the_narrowing_write_from_being_made() {
    let scene = scene_with_unused_note();
    assert_note_is_never_exposed(scene, narrow(scene), "v1alpha1", after(1, is_list));
}

#[test]
fn value_set_during_a_migration_stops_the_final_write_from_being_made() {
    let scene = scene_with_unused_note();
    assert_note_is_never_exposed(scene, migrate(scene), "v1", moves_storage);
}

#[test]
fn late_value_that_no_manager_owns_is_kept() {
    let scene = scene_with_unused_note();
    // The server records no owner for updates of an object that has none.
    scene.api.merge(&path(scene, "v1alpha1"), "client", &json!({"metadata": {"managedFields": [{}]}}));
    let proxy = scene.proxy();
    proxy.before(|request| drops(request, "note"), move || set_note(scene));

    let outcome = narrow(scene).kubeconfig(&proxy.kubeconfig).report();

    assert!(!owns(&in_etcd(scene, "w0"), "client", "note"));
    assert_note_kept(scene, outcome);
}

#[test]
fn late_value_is_kept_with_no_right_to_watch() {
    let scene = scene_with_unused_note();
    let proxy = scene.proxy();
    let kubeconfig = through(&proxy, scene, &user_without_watch(scene, &[&scene.widgets("v1alpha1*")]));
    proxy.before(|request| drops(request, "note"), move || set_note(scene));

    let outcome = narrow(scene).kubeconfig(&kubeconfig).report();

    assert_note_kept(scene, outcome);
    assert_intact(scene, 3);
    let watches = proxy.answers(|request| request.is_watch() && request.path.contains("/widgets?"));
    assert!(!watches.is_empty() && watches.iter().all(|code| *code == 403), "{watches:?}");
}

/// A kubeconfig that sends the user of `kubeconfig` through `proxy`.
fn through(proxy: &Proxy, scene: &Scene, kubeconfig: &Path) -> PathBuf {
    scene.cluster.kubeconfig_at(&json!({"server": proxy.url}), &documents(kubeconfig)[0]["users"][0]["user"])
}
