//! Moves under the faults that strike between two of their steps.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
};

use serde_json::{Value, json};

use super::{Rename, apply_unforced, managers, new_spec, old_spec, text};
use crate::{migration::webhooks::*, support::*};

const SEAL: &str = "is being moved";

/// Within one version, with `.spec.tint` as `old` and a widget `a` whose tint is 1.
fn installed<'a>(scene: &'a Scene<'a>, old: &Value, to: &str) -> Rename<'a> {
    let release = |name, schema| scene.widgets("v1alpha1*").property(None, name, schema);
    let (old, new) = (release("tint", old), release(to, &text()));
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1alpha1", "a", &json!({"tint": 1}));
    let moves =
        json!([{"crd": scene.name, "from": ".spec.tint", "to": format!(".spec.{to}"), "value": "string(self)"}]);
    Rename { scene, old, new, moves }
}

fn integer() -> Value {
    json!({"type": "integer"})
}

fn is_seal(request: &Request) -> bool {
    request.is_crd_write() && request.body.contains(SEAL)
}

fn is_object_write(request: &Request) -> bool {
    request.is_write() && request.path.contains("/widgets/")
}

/// A client's patch of `a` that sets its size to 2, which admission holds until it is let go.
struct SlowWrite {
    is_released: Flag,
    client: JoinHandle<Value>,
    _webhook: Webhook,
}

impl SlowWrite {
    fn begin(scene: &Scene, spec: Value) -> Self {
        let (is_held, is_released) = (Flag::default(), Flag::default());
        let (held, released) = (is_held.clone(), is_released.clone());
        let webhook = validating(scene, move |request| {
            if request["object"]["spec"]["size"] == 2 {
                held.set(true);
                wait_until("the write to be let go", || released.is_raised());
            }
            allow()
        });
        let (api, path) = (scene.api.clone(), scene.widgets_path("v1alpha1") + "/a");
        let client = thread::spawn(move || api.merge(&path, "kubectl-edit", &json!({"spec": spec})));
        wait_until("the write to be held", || is_held.is_raised());
        Self { is_released, client, _webhook: webhook }
    }

    /// Lets it go once the next run waits for it, or has gone so far that it `is_too_late`. Returns that run's exit code.
    fn finish_during_next_run(self, rename: &Rename, is_too_late: impl Fn() -> bool) -> Option<i32> {
        let mut run = spawn(rename, rename.cli("apply --migrate --drain-time 10s"));
        wait_until("a wait for the write", || run.log().contains("waiting") || is_too_late() || run.has_exited());
        self.is_released.set(true);
        self.client.join().unwrap();
        run.exit_code()
    }
}

fn spawn(rename: &Rename, cli: Cli) -> Process {
    cli.spawn(&rename.scene.cluster.scratch_file("log"))
}

#[test]
fn after_a_kill_a_move_within_a_version_waits_for_a_write_that_would_prune_the_new_field() {
    let scene = Scene::new();
    let rename = installed(&scene, &integer(), "colour");
    let write = SlowWrite::begin(&scene, json!({"size": 2}));
    let mut first = spawn(&rename, rename.cli("apply --migrate"));
    wait_until("the probe", || scene.live()["metadata"]["annotations"]["crd-bootstrap/probe"].is_string());
    first.kill();

    // If the widget has moved by then, the server tries the write again, and prunes it by the old schema.
    let code = write.finish_during_next_run(&rename, || rename.specs()[0].get("tint").is_none());

    assert_eq!((code, rename.specs()), (Some(0), vec![json!({"colour": "1", "size": 2})]));
}

#[test]
fn after_a_kill_the_last_pass_waits_for_a_write_that_began_before_the_seal() {
    let scene = Scene::new();
    let rename = installed(&scene, &integer(), "colour");
    let (proxy, is_due, has_begun) = (scene.proxy(), Flag::default(), Flag::default());
    let (due, begun) = (is_due.clone(), has_begun.clone());
    proxy.before(is_seal, move || {
        due.set(true);
        wait_until("the slow write", || begun.is_raised());
    });
    let mut first = spawn(&rename, rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig));
    wait_until("the seal to be sent", || is_due.is_raised());
    let write = SlowWrite::begin(&scene, json!({"size": 2, "tint": 2}));
    has_begun.set(true);
    wait_until("the seal", || scene.live()["spec"].to_string().contains(SEAL));
    first.kill();

    let code = write.finish_during_next_run(&rename, || false);

    assert_eq!((code, rename.specs()), (Some(0), vec![json!({"colour": "2", "size": 2})]));
}

#[test]
fn an_old_apply_between_a_move_and_its_handover_is_carried_by_the_run_after_a_kill() {
    let scene = Scene::new();
    let rename = installed(&scene, &integer(), "colour");
    let (proxy, writes, has_applied) = (scene.proxy(), AtomicUsize::new(0), Flag::default());
    let (api, late, applied) =
        (scene.api.clone(), scene.widget("v1alpha1", "a", &json!({"tint": 2})), has_applied.clone());
    proxy.once(
        move |it| is_object_write(it) && writes.fetch_add(1, Ordering::SeqCst) == 1,
        move || {
            api.apply("owner", &late);
            applied.set(true);
            Some(Fault::Hang)
        },
    );
    let mut first =
        rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig).spawn(&scene.cluster.scratch_file("log"));
    wait_until("the old client's apply", || has_applied.is_raised());
    first.kill();
    assert_eq!(rename.specs(), [json!({"tint": 2, "colour": "1"})]);

    rename.cli("apply --migrate").run().exits(0);

    let stored = scene.stored().remove(0);
    assert_eq!((&stored["spec"], managers(&stored)), (&json!({"colour": "2"}), vec!["owner"]));
}

#[test]
fn an_old_client_that_never_pauses_does_not_hold_up_a_move_in_place_or_from_a_field_with_no_type() {
    let cases = [
        (integer(), "tint"),
        (json!({"x-kubernetes-int-or-string": true}), "colour"),
        (json!({"x-kubernetes-preserve-unknown-fields": true}), "colour"),
    ];
    for (old, to) in cases {
        let scene = Scene::new();
        let rename = installed(&scene, &old, to);
        let (proxy, api, widget) = (scene.proxy(), scene.api.clone(), scene.widget("v1alpha1", "a", &json!({})));
        let acknowledged = Arc::new(AtomicUsize::new(1));
        let last = acknowledged.clone();
        proxy.before_each(Request::is_crd_write, move |_| {
            let (mut widget, tint) = (widget.clone(), last.load(Ordering::SeqCst) + 1);
            widget["spec"]["tint"] = tint.into();
            if api.try_apply("owner", &widget).0 == 200 {
                last.store(tint, Ordering::SeqCst);
            }
        });

        rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig).run().exits(0);

        let tint = acknowledged.load(Ordering::SeqCst);
        assert!(tint > 2, "{old}");
        assert_eq!(rename.specs(), [json!({to: tint.to_string()})], "{old}");
        assert_eq!(apply_unforced(&scene, "owner", &scene.widget("v1alpha1", "a", &json!({to: "new"}))).0, 200);
    }
}

/// Migrates, with `manager` patching each of `specs` into `a` just before the seal.
fn with_late_patches(rename: &Rename, manager: &'static str, specs: Vec<Value>) -> Outcome {
    let scene = rename.scene;
    let (proxy, api, path) = (scene.proxy(), scene.api.clone(), scene.widgets_path("v1alpha1") + "/a");
    proxy.before(is_seal, move || specs.iter().for_each(|it| drop(api.merge(&path, manager, &json!({"spec": it})))));
    rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig).run()
}

/// What a migration leaves of `a`, if its tint is patched just before the seal.
fn after_late_patch(old: &Value, tint: u32) -> Value {
    let scene = Scene::new();
    with_late_patches(&installed(&scene, old, "colour"), "kubectl-patch", vec![json!({"tint": tint})]).exits(0);
    scene.stored().remove(0)
}

#[test]
fn a_late_patch_by_the_manager_that_has_been_given_the_new_field_is_carried() {
    let scene = Scene::new();
    let rename = installed(&scene, &integer(), "colour");
    let path = scene.widgets_path("v1alpha1") + "/a";
    scene.api.merge(&path, "kubectl-patch", &json!({"spec": {"tint": 2}}));

    with_late_patches(&rename, "kubectl-patch", vec![json!({"tint": 3}), json!({"size": 1})]).exits(0);

    let stored = scene.stored().remove(0);
    assert_eq!((&stored["spec"], managers(&stored)), (&json!({"colour": "3", "size": 1}), vec!["kubectl-patch"]));
}

#[test]
fn an_object_that_nobody_applies_is_written_twice_and_keeps_its_manager_though_its_owner_moves_too() {
    let scene = Scene::new();
    let rename = Rename::installed(&scene, ["v1beta1*", "v1*"]);
    let create = |name: &str, owners: Value| {
        let mut widget = scene.widget("v1beta1", name, &old_spec("blue"));
        widget["metadata"]["ownerReferences"] = owners;
        scene.api.create(&(scene.widgets_path("v1beta1") + "?fieldManager=kubectl-create"), &widget)
    };
    let (owner, proxy) = (create("a", json!([])), scene.proxy());
    create(
        "b",
        json!([{"apiVersion": owner["apiVersion"], "kind": "Widget", "name": "a", "uid": owner["metadata"]["uid"]}]),
    );

    rename.cli("apply --migrate").kubeconfig(&proxy.kubeconfig).run().exits(0);

    for stored in scene.stored() {
        assert_eq!((&stored["spec"], managers(&stored)), (&new_spec("blue"), vec!["kubectl-create"]));
        let fields = &stored["metadata"]["managedFields"][0]["fieldsV1"];
        assert!(fields["f:spec"]["f:look"]["f:colour"].is_object() && !fields.to_string().contains("crd-bootstrap"));
    }
    assert!(
        scene.stored()[1]["metadata"]["managedFields"][0]["fieldsV1"]["f:metadata"]["f:ownerReferences"].is_object()
    );
    assert_eq!(proxy.count(|it| it.is_write() && it.path.contains("/widgets/a")), 2);
}

#[test]
fn a_late_patch_is_carried_in_an_object_with_no_managed_fields() {
    let scene = Scene::new();
    let rename = installed(&scene, &integer(), "colour");
    scene.put("v1alpha1", "b", &json!({"tint": 5}));
    for name in ["a", "b"] {
        let path = format!("{}/{name}", scene.widgets_path("v1alpha1"));
        scene.api.merge(&path, "kubectl-patch", &json!({"metadata": {"managedFields": [{}]}}));
    }

    with_late_patches(&rename, "kubectl-patch", vec![json!({"tint": 3})]).exits(0);

    assert_eq!(rename.specs(), [json!({"colour": "3"}), json!({"colour": "5"})]);
    assert_eq!(scene.stored()[1]["metadata"].get("managedFields"), None);
}

#[test]
fn if_clients_set_both_fields_it_keeps_both_and_goes_on_once_either_is_removed() {
    let (old, new) = (json!({"tint": 2}), json!({"colour": "new"}));
    for (patches, removed, kept) in [([&old, &new], "tint", "new"), ([&new, &old], "colour", "2")] {
        let scene = Scene::new();
        let rename = installed(&scene, &integer(), "colour");

        let stopped = with_late_patches(&rename, "kubectl-patch", patches.map(Value::clone).into());

        stopped.exits(1).says("another value in the way");
        rename.cli("apply --migrate").report().refuses("invalid-move").says("default/a");
        assert_eq!(rename.specs(), [json!({"tint": 2, "colour": "new"})]);
        scene.api.merge(&(scene.widgets_path("v1alpha1") + "/a"), "kubectl-patch", &json!({"spec": {removed: null}}));
        rename.cli("apply --migrate").run().exits(0);
        assert_eq!(rename.specs(), [json!({"colour": kept})]);
        assert!(!managers(&scene.stored()[0]).contains(&"crd-bootstrap"));
    }
}

#[test]
fn a_manager_that_a_move_leaves_with_no_field_is_not_taken_for_wiped() {
    let stored = after_late_patch(&integer(), 1);

    assert_eq!((&stored["spec"], managers(&stored)), (&json!({"colour": "1"}), vec!["owner"]));
}

#[test]
fn a_late_write_that_happens_to_be_the_old_default_is_carried() {
    let stored = after_late_patch(&json!({"type": "integer", "default": 7}), 7);

    assert_eq!(stored["spec"], json!({"colour": "7"}));
}
