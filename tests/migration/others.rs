//! What a run must not overlook: writes from before the last release, other API servers, and other people's applies.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use super::{webhooks::*, widgets::*};
use crate::support::*;

const HOLD: Duration = Duration::from_secs(6);
/// Outlasts `HOLD`.
const DRAIN: &str = "--drain-time 10s";

fn noted(scene: &Scene) -> Crd {
    coloured(scene, "v1alpha1*").field("note")
}

#[test]
fn create_that_is_held_across_two_releases_is_moved() {
    let scene = Scene::new();
    seed(&scene, 0);
    let held = HeldCreate::prepare(&scene, HOLD);
    held.begin(&scene, &spec_of(9));
    scene.apply("1.1.0", &[&noted(&scene)]).exits(0);

    let outcome = upgrade(&scene, &format!("apply --migrate {DRAIN}")).report();

    held.finish();
    outcome.exits(0);
    assert_migrated(&scene);
    assert_eq!(in_etcd(&scene, "held")["spec"], spec_of(9));
}

#[track_caller]
fn assert_held_note_refuses(scene: &Scene, held: &HeldCreate) {
    let outcome = scene.release(&format!("apply {DRAIN}"), "2.0.0", &[&coloured(scene, "v1alpha1*")]).report();

    held.finish();
    assert_eq!(in_etcd(scene, "held")["spec"]["note"], "late");
    assert!(live_field(scene, "v1alpha1", "note").is_object(), "the note is hidden: {outcome:?}");
    outcome.refuses("data-loss").says("default/held");
}

#[test]
fn value_that_is_held_across_two_releases_is_kept() {
    let scene = Scene::new();
    seed_with(&scene, &noted(&scene), "v1alpha1", 0);
    let held = HeldCreate::prepare(&scene, HOLD);
    held.begin(&scene, &json!({"note": "late"}));
    scene.apply("1.1.0", &[&noted(&scene).field("other")]).exits(0);

    assert_held_note_refuses(&scene, &held);
}

#[test]
fn writes_that_a_second_server_with_the_same_host_name_holds_are_waited_for() {
    let cluster = ControlPlane::start();
    let second = cluster.second_server();
    let leases = cluster.api.items("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases");
    assert!(leases.len() <= 1, "the servers do not share a Lease");
    let hold = |scene: &Scene, spec: &Value| {
        let (bundle, group, name) = (scene.bundle.clone(), scene.group.clone(), scene.name.clone());
        let there = Scene { cluster: &cluster, api: &second.api, bundle, group, name, leftovers: None };
        let held = HeldCreate::prepare(&there, HOLD);
        held.begin(&there, spec);
        held
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let scene = Scene::on(&cluster);
            seed_with(&scene, &noted(&scene), "v1alpha1", 2);
            assert_held_note_refuses(&scene, &hold(&scene, &json!({"note": "late"})));
        });
        let scene = Scene::on(&cluster);
        seed(&scene, 2);
        let held = hold(&scene, &spec_of(9));
        let outcome = upgrade(&scene, &format!("apply --migrate {DRAIN}")).report();
        held.finish();
        outcome.exits(0);
        assert_migrated(&scene);
    });
}

#[test]
fn client_that_keeps_writing_the_list_around_a_dropped_field_does_not_stop_the_change() {
    let scene = lasting_scene();
    let release = |fields: Value| {
        let rows = json!({"type": "array", "items": {"type": "object", "properties": fields}});
        scene.widgets("v1alpha1*").property(None, "rows", &rows)
    };
    let number = json!({"type": "integer"});
    scene.apply("1.0.0", &[&release(json!({"n": number, "unused": number}))]).exits(0);
    let (new, is_done) = (release(json!({"n": number})), Flag::default());
    let kubeconfig = user_without_watch(scene, &[&new]);

    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..).take_while(|_| !is_done.is_raised()) {
                scene.put("v1alpha1", "w0", &json!({"rows": [{"n": n}]}));
                thread::sleep(Duration::from_millis(50));
            }
        });
        let outcome = scene.release("apply --drain-time 2s", "2.0.0", &[&new]).kubeconfig(&kubeconfig).report();
        is_done.set(true);
        outcome
    });

    outcome.exits(0);
    assert_eq!(live_field(scene, "v1alpha1", "rows")["items"]["properties"], json!({"n": number}));
}

#[test]
fn release_that_kubectl_applies_over_a_killed_rehearsal_is_left_whole() {
    let webhook = converting(|_| {});
    let check = |flags: &'static [&'static str], has_new_field: bool| {
        let scene = Scene::new();
        seed(&scene, 2);
        let release = |versions| coloured(&scene, versions).set("spec/conversion", webhook.conversion());
        let proxy = scene.proxy();
        proxy.intercept(|request| {
            (request.is_dry_run() && request.path.contains("/v1/namespaces/")).then_some(Fault::Hang)
        });
        let cli = scene.release("apply --migrate", "2.0.0", &[&release("v1*")]);
        let mut process = start(&scene, cli.kubeconfig(&proxy.kubeconfig));
        wait_until("the rehearsal", || proxy.count(|it| it.is_dry_run() && it.path.contains("/v1/namespaces/")) > 0);
        process.kill();
        let theirs = if has_new_field { release("v1alpha1* v1").field("new") } else { release("v1alpha1* v1") };
        let file = scene.file(&[&theirs]);
        scene.cluster.kubectl(&[&["apply", "-f", file.to_str().unwrap()], flags].concat());
        scene.put("v1", "through-v1", &spec_of(7));
        let before = scene.live()["spec"].clone();

        scene.cli("migrate", "2.0.0").arg(&scene.name).report().exits(0);

        assert_eq!(scene.live()["spec"], before, "after kubectl apply {flags:?}");
        assert_served(&scene, "v1");
    };
    thread::scope(|scope| {
        for flags in [&[][..], &["--server-side", "--force-conflicts"]] {
            for has_new_field in [false, true] {
                scope.spawn(move || check(flags, has_new_field));
            }
        }
    });
}
