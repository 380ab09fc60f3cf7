//! Admission that denies or alters a rewrite.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{webhooks::*, widgets::*};
use crate::support::*;

#[test]
fn denial_with_409_or_404_is_refused_in_the_rehearsal() {
    for code in [409, 404] {
        let scene = Scene::new();
        seed(&scene, 3);
        let _webhook = validating(&scene, move |it| if it["name"] == "w1" { deny(it, code) } else { allow() });
        let before = (definition(&scene), scene.stored());

        let outcome = migrate(&scene).report();

        assert_eq!(scene.versions_in_etcd(), "v1alpha1");
        let outcome = outcome.refuses("unwritable-objects").says(&webhook_name(&scene)).never_says("this again");
        assert_eq!(outcome.finding("unwritable-objects")["objects"], json!(["default/w1"]));
        assert_eq!((definition(&scene), scene.stored()), before);
    }
}

#[test]
fn real_write_denied_with_409_or_404_is_not_counted_as_moved() {
    for code in [409, 404] {
        let (scene, is_denying) = (Scene::new(), Flag::raised());
        seed(&scene, 3);
        let denying = is_denying.clone();
        let _webhook = validating(&scene, move |it| {
            if denying.is_raised() && is_real_update(it) && it["name"] == "w1" { deny(it, code) } else { allow() }
        });

        let outcome = migrate(&scene).report();

        assert_eq!(in_etcd(&scene, "w1")["apiVersion"], format!("{}/v1alpha1", scene.group));
        assert_served(&scene, "v1alpha1");
        outcome.exits(1).says("default/w1").says(&webhook_name(&scene));

        is_denying.set(false);
        migrate(&scene).report().exits(0);
        assert_migrated(&scene);
        assert_intact(&scene, 3);
    }
}

#[test]
fn passing_denial_with_409_or_404_is_retried() {
    let scene = Scene::new();
    seed(&scene, 3);
    let denials: &[AtomicUsize; 2] = Box::leak(Box::default());
    let _webhook = validating(&scene, move |request| {
        let target = ["w1", "w2"].iter().position(|name| request["name"] == *name).filter(|_| is_real_update(request));
        match target {
            Some(index) if denials[index].fetch_add(1, Ordering::SeqCst) < 2 => deny(request, [409, 404][index]),
            _ => allow(),
        }
    });

    migrate(&scene).report().exits(0);

    assert_migrated(&scene);
    assert_intact(&scene, 3);
}

#[test]
fn policy_that_denies_updates_is_refused_with_the_old_version_still_served() {
    let scene = Scene::new();
    seed(&scene, 3);
    let policy = freeze_by_policy(&scene);
    let before = (definition(&scene), scene.stored());

    let outcome = migrate(&scene).report();

    assert_served(&scene, "v1alpha1");
    let outcome = outcome.refuses("unwritable-objects").says(&policy).never_says("this again");
    // Only the log has the policy's own words.
    assert!(!outcome.stdout.contains(COLOUR) && outcome.stderr.contains(COLOUR), "{outcome:?}");
    assert_eq!(outcome.finding("unwritable-objects")["objects"], json!(["default/w1"]));
    assert_eq!((definition(&scene), scene.stored()), before);
}

#[test]
fn mutating_webhook_that_drops_a_field_is_refused_in_the_rehearsal() {
    let scene = Scene::new();
    seed(&scene, 3);
    let _webhook = mutating(&scene, |it| {
        if it["name"] == "w1" && it["object"]["spec"]["colour"].is_string() { drop_colour() } else { allow() }
    });
    let before = (definition(&scene), scene.stored());

    let outcome = migrate(&scene).report();

    assert_intact(&scene, 3);
    let outcome = outcome.refuses("data-loss").never_says(COLOUR);
    assert_eq!(outcome.finding("data-loss")["objects"], json!(["default/w1"]));
    assert_eq!((definition(&scene), scene.stored()), before);
}

#[test]
fn value_dropped_from_a_real_write_is_put_back_and_stops_the_run() {
    let (scene, is_armed) = (Scene::new(), Flag::raised());
    seed(&scene, 3);
    let _webhook = mutating(&scene, move |it| {
        if is_real_update(it) && it["name"] == "w1" && is_armed.set(false) { drop_colour() } else { allow() }
    });

    let outcome = migrate(&scene).report();

    assert_intact(&scene, 3);
    assert!(owns(&in_etcd(&scene, "w1"), "owner", "colour"));
    assert_served(&scene, "v1alpha1");
    outcome.exits(1).says("default/w1").never_says(COLOUR);

    migrate(&scene).report().exits(0);
    assert_migrated(&scene);
    assert_intact(&scene, 3);
}

#[test]
fn webhook_that_drops_a_field_from_every_real_write_stops_the_run_at_the_first_damage() {
    let scene = Scene::new();
    seed(&scene, 20);
    let _webhook = mutating(&scene, |it| {
        if is_real_update(it) && it["object"]["spec"]["colour"].is_string() { drop_colour() } else { allow() }
    });

    let outcome = migrate(&scene).flags("--concurrency 1").report();

    let damaged: Vec<_> = scene.stored().into_iter().filter(|it| it["spec"]["colour"] != COLOUR).collect();
    assert_eq!(damaged.len(), 1);
    outcome.exits(1).says(&format!("default/{}", damaged[0]["metadata"]["name"].as_str().unwrap()));
    assert_served(&scene, "v1alpha1");
}

#[test]
fn mutating_webhook_that_adds_fields_causes_no_refusal() {
    let scene = Scene::new();
    let widgets = |versions| coloured(&scene, versions).field("zone");
    seed_with(&scene, &widgets("v1alpha1*"), "v1alpha1", 3);
    let _webhook = mutating(&scene, |request| {
        mutate(&json!([
            {"op": "add", "path": "/spec/zone", "value": "north"},
            // A new value on every write.
            {"op": "add", "path": "/metadata/annotations", "value": {"example.com/review": request["uid"]}},
        ]))
    });

    scene.release("apply --migrate", "2.0.0", &[&widgets("v1*")]).report().exits(0);

    assert_migrated(&scene);
    assert_intact(&scene, 3);
    assert_eq!(in_etcd(&scene, "w0")["spec"]["zone"], "north");
}
