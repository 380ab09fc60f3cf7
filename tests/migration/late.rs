//! A value that a client writes after the check has found its field unused.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

const NOTE: &str = "handle with care";

/// Release 1.0.0 has `.spec.note`, which no object uses yet.
fn seed_with_note(scene: &Scene) {
    seed_with(scene, &coloured(scene, "v1alpha1*").field("note"), "v1alpha1", 6);
}

fn narrow(scene: &Scene) -> Cli {
    scene.release("apply", "2.0.0", &[&coloured(scene, "v1alpha1*")])
}

#[track_caller]
fn assert_note_kept(scene: &Scene, name: &str, outcome: Outcome) {
    assert_eq!(in_etcd(scene, name)["spec"]["note"], NOTE, "the note in etcd");
    assert!(live_field(scene, "v1alpha1", "note").is_object(), "the note is hidden: {outcome:?}");
    outcome.refuses("data-loss").says(&format!("default/{name}")).never_says(NOTE);
    let path = format!("{}/{name}", scene.widgets_path("v1alpha1"));
    wait_until("the note to be readable", || scene.api.find(&path).is_some_and(|it| it["spec"]["note"] == NOTE));
    assert_intact(scene, 6);
}

/// Runs `cli`, and sets the note of `w0` through v1alpha1 just before the first request that `matches`.
#[track_caller]
fn assert_late_note_is_kept(
    scene: &'static Scene,
    cli: Cli,
    matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
) {
    let (proxy, answer) = (scene.proxy(), Arc::new(OnceLock::<(u16, Value)>::new()));
    let noted = answer.clone();
    proxy.before(matches, move || {
        let (path, patch) =
            (scene.widgets_path("v1alpha1") + "/w0?fieldManager=client", json!({"spec": {"note": NOTE}}));
        noted.set(scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&patch)))
    });

    let outcome = cli.kubeconfig(&proxy.kubeconfig).report();

    let (code, object) = answer.get().unwrap_or_else(|| panic!("it never got there: {outcome:?}"));
    assert_eq!((*code, &object["spec"]["note"]), (200, &json!(NOTE)), "the client's write was not taken: {object}");
    assert_note_kept(scene, "w0", outcome);
}

#[test]
fn value_set_just_before_a_narrowing_write_puts_the_old_definition_back() {
    let scene = lasting_scene();
    seed_with_note(scene);
    assert_late_note_is_kept(scene, narrow(scene), |request| drops(request, "note"));
}

#[test]
fn value_set_while_other_crds_are_being_written_is_kept() {
    let scene = lasting_scene();
    let others: Vec<Crd> = (0..6).map(|number| Crd::new(&format!("kind{number}s"), &scene.group, "v1*")).collect();
    let release = |version, widgets: Crd, field| {
        let crds: Vec<Crd> = others.iter().map(|crd| crd.clone().field(field)).chain([widgets]).collect();
        scene.release("apply --concurrency 1", version, &crds.iter().collect::<Vec<_>>())
    };
    seed_with_note(scene);
    release("1.1.0", coloured(scene, "v1alpha1*").field("note"), "unused").report().exits(0);

    assert_late_note_is_kept(scene, release("2.0.0", coloured(scene, "v1alpha1*"), "fresh"), Request::is_crd_write);
}

#[test]
fn value_set_just_before_storage_moves_is_kept() {
    let scene = lasting_scene();
    seed_with_note(scene);
    assert_late_note_is_kept(scene, migrate(scene), moves_storage);
}

#[test]
fn value_set_on_an_object_that_has_moved_already_is_kept() {
    let scene = lasting_scene();
    seed_with_note(scene);
    assert_late_note_is_kept(scene, migrate(scene).flags("--concurrency 1"), after(4, is_rewrite));
}

#[test]
fn value_set_just_before_a_narrowing_write_whose_answer_is_lost_is_kept() {
    let scene = lasting_scene();
    seed_with_note(scene);
    let proxy = scene.proxy();
    proxy.once(
        |request| drops(request, "note"),
        || {
            scene.api.merge(&(scene.widgets_path("v1alpha1") + "/w0"), "client", &json!({"spec": {"note": NOTE}}));
            Some(Fault::LoseAnswer)
        },
    );

    assert_note_kept(scene, "w0", narrow(scene).kubeconfig(&proxy.kubeconfig).report());
}

#[test]
fn narrowing_write_is_taken_back_if_the_objects_cannot_be_listed_after_it() {
    let scene = lasting_scene();
    seed_with(scene, &coloured(scene, "v1alpha1*").field("note"), "v1alpha1", 0);
    let run = |flags| {
        let (proxy, is_written) = (scene.proxy(), AtomicBool::new(false));
        proxy.intercept(move |request| {
            let is_after = is_written.fetch_or(drops(request, "note"), Ordering::SeqCst);
            (is_after && is_list(request)).then_some(Fault::Status(400))
        });
        narrow(scene).flags(flags).kubeconfig(&proxy.kubeconfig).report()
    };

    run("").refuses("unverified").says("its objects can no longer be listed");
    assert!(live_field(scene, "v1alpha1", "note").is_object());

    run("--allow unverified").exits(0);
    assert!(live_field(scene, "v1alpha1", "note").is_null());
}

#[test]
fn object_that_is_edited_meanwhile_and_holds_only_a_default_is_no_reason_to_take_a_write_back() {
    let scene = lasting_scene();
    let defaulted = coloured(scene, "v1alpha1*").property(None, "note", &json!({"type": "string", "default": NOTE}));
    scene.apply("1.0.0", &[&defaulted]).exits(0);
    scene.put("v1alpha1", "w0", &json!({"note": NOTE}));
    let proxy = scene.proxy();
    proxy.intercept(|request| {
        if drops(request, "note") {
            let label = json!({"metadata": {"labels": {"edit": fastrand::u32(..).to_string()}}});
            scene.api.merge(&(scene.widgets_path("v1alpha1") + "/w0"), "client", &label);
        }
        request.is_watch().then(|| Fault::Answer(403, forbidden()))
    });

    narrow(scene).kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_eq!(scene.live()["metadata"]["generation"], 2);
}

fn assert_held_note_is_kept(cli: fn(&Scene) -> Cli) {
    let scene = Scene::new();
    seed_with_note(&scene);
    let held = HeldCreate::prepare(&scene, Duration::from_secs(5));
    held.begin(&scene, &json!({"note": NOTE}));

    let outcome = cli(&scene).report();

    held.finish();
    assert_note_kept(&scene, "held", outcome);
}

#[test]
fn value_in_a_create_that_is_held_across_a_narrowing_write_is_kept() {
    assert_held_note_is_kept(narrow);
}

#[test]
fn value_in_a_create_that_is_held_across_a_migration_is_kept() {
    assert_held_note_is_kept(|scene| upgrade(scene, "apply --migrate --drain-time 9s"));
}
