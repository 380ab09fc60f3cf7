//! Values that a webhook drops.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{kill_at, owners};
use crate::support::*;

/// Releases behind a conversion webhook that drops `pointers` from every object.
struct Lossy {
    scene: Scene<'static>,
    webhook: Webhook,
    folder: TempDir,
}

impl Lossy {
    /// The widget `a` is stored in v1beta1, with `spec` and a status.
    fn new(pointers: Vec<String>, spec: &Value) -> Self {
        let webhook = Webhook::start(move |request| {
            let mut objects = request["objects"].as_array().unwrap().clone();
            for object in &mut objects {
                object["apiVersion"] = request["desiredAPIVersion"].clone();
                for (parent, key) in pointers.iter().filter_map(|it| it.rsplit_once('/')) {
                    object.pointer_mut(parent).and_then(Value::as_object_mut).map(|it| it.remove(key));
                }
            }
            json!({"result": {"status": "Success"}, "convertedObjects": objects})
        });
        let lossy = Self { scene: Scene::apart(), webhook, folder: tempfile::tempdir().unwrap() };
        lossy.release("apply", "1.0.0", "v1beta1* v1").run().exits(0);
        let mut widget = lossy.scene.widget("v1beta1", "a", spec);
        widget["status"] = json!({"id": "42", "phase": "Ready"});
        lossy.scene.api.apply("owner", &widget);
        lossy
    }

    /// The tint's value is also in another field, so that only a round trip shows its loss.
    fn of_tint() -> Self {
        Self::new(vec!["/spec/tint".into()], &json!({"tint": "red", "trim": "red"}))
    }

    fn release(&self, command: &str, version: &str, versions: &str) -> Cli {
        let free = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let crd = (0..2).fold(self.scene.widgets(versions), |crd, index| {
            let schema = json!({"spec": free, "status": free});
            crd.set(&format!("spec/versions/{index}/schema/openAPIV3Schema/properties"), schema)
        });
        let cli = self.scene.release(command, version, &[&crd.set("spec/conversion", self.webhook.conversion())]);
        cli.arg("--backup").arg(self.folder.path())
    }

    fn upgrade(&self, flags: &str) -> Cli {
        self.release(&format!("apply {flags}"), "2.0.0", "v1beta1 v1*")
    }

    fn roll_back_and_restore(&self) {
        self.release("apply --migrate --allow downgrade,storage-downgrade", "1.0.0", "v1beta1* v1").run().exits(0);
        self.scene.cluster.cli("restore").arg(self.folder.path()).run().exits(0);
    }

    /// Writes `a` until it is stored in v1, which destroys the tint and all evidence of it.
    fn overwrite(scene: &Scene) {
        wait_until("the tint to go", || {
            let label = json!({"metadata": {"labels": {"edit": fastrand::u32(..).to_string()}}});
            scene.api.merge(&(scene.widgets_path("v1beta1") + "/a"), "client", &label);
            scene.stored()[0]["spec"]["tint"].is_null()
        });
    }

    #[track_caller]
    fn assert_tint_is_back(&self) {
        let stored = self.scene.stored().remove(0);
        assert_eq!((self.scene.versions_in_etcd().as_str(), &stored["spec"]["tint"]), ("v1beta1", &json!("red")));
        assert_eq!(owners(&stored)["owner"]["f:spec"]["f:tint"], json!({}));
        assert_eq!(self.scene.live()["spec"]["versions"][0]["storage"], true);
    }
}

/// Picks the first request after the one that makes v1 the storage version.
fn just_past_the_move() -> impl Fn(&Request) -> bool + Send + Sync + 'static {
    let has_moved = AtomicBool::new(false);
    move |request| {
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        has_moved.fetch_or(request.is_crd_write() && body["spec"]["versions"][1]["storage"] == true, Ordering::SeqCst)
    }
}

#[test]
fn loss_that_a_clients_write_has_hidden_is_found_and_put_back() {
    for flags in ["", "--migrate"] {
        let lossy: &Lossy = Box::leak(Box::new(Lossy::of_tint()));
        let (proxy, is_past, once) = (lossy.scene.proxy(), just_past_the_move(), std::sync::Once::new());
        proxy.before_each(is_past, move |_| once.call_once(|| Lossy::overwrite(&lossy.scene)));

        let outcome = lossy.upgrade(flags).kubeconfig(&proxy.kubeconfig).report();

        outcome.refuses("data-loss").says(".spec.tint").says("had before the move are back");
        lossy.assert_tint_is_back();
    }
}

#[test]
fn value_that_a_client_removes_on_purpose_just_past_the_move_is_no_loss() {
    let lossy: &Lossy = Box::leak(Box::new(Lossy::new(Vec::new(), &json!({"tint": "red"}))));
    let (proxy, path) = (lossy.scene.proxy(), lossy.scene.widgets_path("v1beta1") + "/a");
    proxy
        .before(just_past_the_move(), move || lossy.scene.api.merge(&path, "client", &json!({"spec": {"tint": null}})));

    lossy.upgrade("--migrate").kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_eq!(lossy.scene.stored()[0]["spec"], json!({}));
}

#[test]
fn after_a_kill_just_past_the_move_doctor_finds_it_broken_and_migrate_moves_storage_back() {
    for flags in ["", "--migrate"] {
        let lossy = Lossy::of_tint();
        let scene = &lossy.scene;
        assert!(kill_at(scene, lossy.upgrade(flags), just_past_the_move()));
        Lossy::overwrite(scene);

        scene.cluster.cli("doctor").arg(&scene.name).run().exits(3).says("what the conversion webhook loses");
        scene.cli("migrate", "2.0.0").arg(&scene.name).report().refuses("data-loss");

        lossy.assert_tint_is_back();
    }
}

#[test]
fn once_etcd_has_forgotten_the_value_its_owner_shows_the_loss_and_the_backup_has_it() {
    let cluster = Box::leak(Box::new(ControlPlane::start()));
    let lossy = Lossy { scene: Scene::on(cluster), ..Lossy::of_tint() };
    let scene = &lossy.scene;
    lossy.release("apply", "1.0.0", "v1beta1* v1").run().exits(0);
    scene.put("v1beta1", "a", &json!({"tint": "red", "trim": "red"}));
    assert!(kill_at(scene, lossy.upgrade(""), just_past_the_move()));
    Lossy::overwrite(scene);
    cluster.compact();
    // The server's cache has a history of its own.
    cluster.stop();
    cluster.resume();

    lossy.upgrade("").report().refuses("data-loss").says("is not all back");
    cluster.cli("restore").arg(lossy.folder.path()).run().exits(0);

    lossy.assert_tint_is_back();
}

#[test]
fn status_that_a_conversion_drops_is_saved_with_no_flag() {
    let lossy = Lossy::new(vec!["/status/id".into()], &json!({}));
    lossy.upgrade("--migrate").report().exits(0).finding("status-loss");
    assert_eq!(lossy.scene.stored()[0]["status"], json!({"phase": "Ready"}));

    lossy.roll_back_and_restore();

    assert_eq!(lossy.scene.stored()[0]["status"]["id"], "42");
}

#[test]
fn more_than_ten_dropped_fields_come_back() {
    let spec: Value = (0..15).map(|number| (format!("f{number}"), number.to_string())).collect();
    let lossy = Lossy::new((0..15).map(|number| format!("/spec/f{number}")).collect(), &spec);
    // With no owners, only the backup can say what was lost.
    let disown = json!({"metadata": {"managedFields": [{}]}});
    lossy.scene.api.merge(&(lossy.scene.widgets_path("v1beta1") + "/a"), "test", &disown);
    lossy.upgrade("--migrate --allow data-loss").run().exits(0);
    assert_eq!(lossy.scene.stored()[0]["spec"], json!({}));

    lossy.roll_back_and_restore();

    assert_eq!(lossy.scene.stored()[0]["spec"], spec);
}

#[test]
fn value_that_a_mutating_webhook_replaces_in_real_writes_only_comes_back() {
    let (scene, folder) = (Scene::apart(), tempfile::tempdir().unwrap());
    scene.apply("1.0.0", &[&scene.widgets("v1beta1*").field("tint")]).exits(0);
    scene.put("v1beta1", "a", &json!({"tint": "red"}));
    let webhook = Webhook::start(|request| {
        let patch = json!([{"op": "add", "path": "/spec/tint", "value": "grey"}]);
        match request["dryRun"] == true && request["name"] != "canary" {
            true => json!({"allowed": true}),
            false => json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())}),
        }
    });
    let rule = json!({"apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]});
    let hook = json!({"name": scene.name, "rules": [rule], "clientConfig": webhook.client_config, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": scene.bundle}, "webhooks": [hook]});
    let await_tint = |tint: Value| {
        let (path, canary) =
            (scene.widgets_path("v1beta1") + "?dryRun=All", scene.widget("v1beta1", "canary", &json!({})));
        wait_until("admission", || scene.api.create(&path, &canary)["spec"]["tint"] == tint);
    };
    scene.api.apply("test", &configuration);
    await_tint("grey".into());
    let migrate = scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*").field("tint")]);
    migrate.arg("--backup").arg(folder.path()).run().exits(1).says("crd-bootstrap restore ");
    assert_eq!(scene.stored()[0]["spec"]["tint"], "grey");
    scene.api.delete(&scene.api.path_of(&configuration));
    await_tint(Value::Null);

    scene.cluster.cli("restore").arg(folder.path()).run().exits(0);

    assert_eq!(scene.stored()[0]["spec"]["tint"], "red");
}
