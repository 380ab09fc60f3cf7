//! How many requests a migration has in flight, from a distance.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use serde_json::Value;

use super::{webhooks::*, widgets::*};
use crate::support::*;

const DISTANCE: Duration = Duration::from_millis(60);

/// The most reviews that a webhook has had at once.
#[derive(Clone, Default)]
struct Load(Arc<[AtomicUsize; 2]>);

impl Load {
    fn work_for(&self, time: Duration) -> Value {
        let [now, most] = &*self.0;
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(time);
        now.fetch_sub(1, SeqCst);
        allow()
    }

    fn most(&self) -> usize {
        self.0[1].load(SeqCst)
    }
}

#[test]
fn webhook_that_is_slow_for_real_writes_is_not_flooded_after_quick_dry_runs() {
    let (scene, load) = (Scene::new(), Load::default());
    seed(&scene, 64);
    let (wire, measured) = (Wire::start(scene.cluster, DISTANCE), load.clone());
    let _webhook =
        validating(&scene, move |it| if is_real_update(it) { measured.work_for(4 * DISTANCE) } else { allow() });

    migrate(&scene).kubeconfig(&wire.kubeconfig).report().exits(0);

    // Four, and those that would be on the wire if they were evenly spread.
    assert!((2..=8).contains(&load.most()), "{} reviews at once", load.most());
    assert_migrated(&scene);
}

#[test]
fn with_no_backup_a_webhook_that_turns_harmful_damages_four_objects_at_most() {
    let scene = Scene::new();
    seed(&scene, 128);
    // So far that even a busy machine's delays leave room for many requests.
    let (wire, writes) = (Wire::start(scene.cluster, 2 * DISTANCE), Arc::new(AtomicUsize::new(0)));
    let _webhook = mutating(&scene, move |it| {
        let is_harmful = is_real_update(it) && writes.fetch_add(1, SeqCst) >= 40;
        if is_harmful && it["object"]["spec"]["colour"].is_string() { drop_colour() } else { allow() }
    });

    let outcome = migrate(&scene).flags("--no-backup").kubeconfig(&wire.kubeconfig).report();

    let damaged = scene.stored().iter().filter(|it| it["spec"]["colour"] != COLOUR).count();
    assert!((1..=4).contains(&damaged), "{damaged} are damaged");
    outcome.exits(1);
}
