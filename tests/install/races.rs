//! Every write is conditional on what it was planned from.

use std::thread;

use crate::support::*;

#[test]
fn two_racing_applies_always_end_at_the_newer() {
    for round in 0..50 {
        let scene = Scene::new();
        let (older, newer) = (scene.widgets("v1*").field("a"), scene.widgets("v1*").field("a").field("b"));
        if round % 2 == 0 {
            scene.apply("0.1.0", &[&scene.widgets("v1*")]).exits(0);
        }
        let commands = [scene.release("apply", "1.0.0", &[&older]), scene.release("apply", "2.0.0", &[&newer])];

        thread::scope(|scope| drop(commands.map(|command| scope.spawn(|| command.run().exits(0)))));

        assert_eq!(scene.stamped_version(), "2.0.0", "round {round}");
        assert_eq!(scene.live()["spec"]["versions"], newer.0["spec"]["versions"], "round {round}");
        scene.api.delete(&crd_path(&scene.name));
    }
}

/// Applies 1.0.0, while `meddle` runs between its checks and its write.
fn apply_overtaken_by(scene: &Scene, meddle: impl Fn() + Send + Sync + 'static) -> Outcome {
    let proxy = scene.proxy();
    proxy.before(Request::is_crd_write, meddle);
    scene.release("apply", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig).report()
}

#[test]
fn newer_release_that_lands_between_check_and_write_is_left_alone() {
    for (exists, is_replaced) in [(false, false), (true, false), (true, true)] {
        let scene: &Scene = Box::leak(Box::new(Scene::new()));
        if exists {
            scene.apply("0.1.0", &[&scene.widgets("v1*")]).exits(0);
        }
        let outcome = apply_overtaken_by(scene, move || {
            if is_replaced {
                scene.api.remove_crd(&scene.name);
            }
            scene.apply("2.0.0", &[&scene.widgets("v1*").field("colour")]).exits(0);
        });

        outcome.exits(0).does("newer");
        assert_eq!(scene.stamped_version(), "2.0.0");
    }
}

#[test]
fn crd_deleted_between_check_and_write_is_planned_again_as_a_create() {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    scene.apply("0.1.0", &[&scene.widgets("v1*")]).exits(0);
    apply_overtaken_by(scene, || scene.api.remove_crd(&scene.name)).exits(0).does("create");
}

#[test]
fn write_whose_answer_is_lost_is_made_once_and_reported() {
    let scene = Scene::new();
    for (version, action) in [("1.0.0", "create"), ("2.0.0", "update")] {
        let proxy = scene.proxy();
        proxy.once(Request::is_crd_write, || Some(Fault::LoseAnswer));
        scene
            .release("apply", version, &[&scene.widgets("v1*")])
            .kubeconfig(&proxy.kubeconfig)
            .report()
            .exits(0)
            .does(action);
        assert_eq!(proxy.answers(Request::is_crd_write).iter().filter(|code| **code < 300).count(), 1);
    }
}
