//! Backups in Secrets, made with the roles and arguments that `manifests` prints.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{Mistake, kill_at, lose_values};
use crate::support::*;

fn address(scene: &Scene) -> String {
    format!("secrets://{}", scene.bundle)
}

fn secrets(scene: &Scene) -> Vec<Value> {
    scene.api.items(&format!("/api/v1/namespaces/{}/secrets", scene.bundle))
}

/// Applies the printed roles, and returns a kubeconfig that has no others.
fn grant(scene: &Scene, crd: &Crd, flags: &str) -> std::path::PathBuf {
    let command = format!("manifests rbac --user {} --backup {} {flags}", scene.bundle, address(scene));
    let printed = scene.release(&command, "1.0.0", &[crd]).run().exits(0).stdout;
    serde_saphyr::from_multiple::<Value>(&printed).unwrap().iter().for_each(|it| drop(scene.api.apply("test", it)));
    for (verb, resource, namespace) in [("create", "secrets", &*scene.bundle), ("list", &*scene.name, "")] {
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let attributes = json!({"verb": verb, "resource": resource, "group": group, "namespace": namespace});
        let review = json!({"spec": {"user": scene.bundle, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        wait_until("the roles", || scene.api.create(path, &review)["status"]["allowed"] == true);
    }
    scene.cluster.kubeconfig_as(&scene.bundle)
}

/// Text that does not compress.
fn noise(bytes: usize) -> String {
    STANDARD.encode((0..bytes).map(|_| fastrand::u8(..)).collect::<Vec<_>>())
}

fn restore(scene: &Scene) -> Cli {
    scene.cluster.cli("restore").arg(address(scene))
}

#[test]
fn large_loss_is_saved_in_pieces_with_the_index_last_and_restored() {
    let mistake = Mistake::new("tint", json!({"type": "string"}), None).installed();
    let scene = &mistake.scene;
    (0..4).for_each(|number| drop(scene.put("v1", &format!("w{number}"), &json!({"tint": noise(500_000)}))));
    let (before, upgrade) = (mistake.specs(), || mistake.upgrade_with(&format!("--backup {}", address(scene))));
    upgrade().report().refuses("no-backup").says(&format!("manifests rbac --backup {}", address(scene)));
    let user = grant(scene, &mistake.old, "");
    assert!(kill_at(scene, upgrade(), |it| it.is_write() && it.body.contains("-index-0")));
    assert_eq!(scene.live()["metadata"]["generation"], 1);
    restore(scene).run().exits(2).says("incomplete");

    let backup = upgrade().kubeconfig(&user).report().exits(0).json()["backup"].as_str().unwrap().to_owned();

    let all = secrets(scene);
    assert!(all.len() == 3 + 4 && all.iter().all(|it| it["immutable"] == true), "{} Secrets", all.len());
    lose_values(scene, &scene.widgets_path("v1"));
    mistake.roll_back();
    scene.cluster.cli("restore --dry-run").arg(&backup).run().exits(0).says("values in 4 objects");
    restore(scene).run().exits(0).says("which has no backup.index");
    assert!(mistake.specs() == before);
}

#[test]
fn backup_past_the_limit_is_refused_before_anything_changes() {
    let mistake = Mistake::new("tint", json!({"type": "string"}), None).installed();
    let scene = &mistake.scene;
    (0..26).for_each(|number| drop(scene.put("v1", &format!("w{number}"), &json!({"tint": noise(1_000_000)}))));
    let user = grant(scene, &mistake.old, "");

    let outcome = mistake.upgrade_with(&format!("--backup {}", address(scene))).kubeconfig(&user).report();

    outcome.refuses("no-backup").says("24 MiB");
    assert_eq!((secrets(scene).len(), &scene.live()["metadata"]["generation"]), (0, &json!(1)));
    scene.api.remove_crd(&scene.name);
}

fn controller(scene: &Scene, version: &str, crd: &Crd, flags: &str) -> Replica {
    let command = format!("run --leader-elect=false --resync-period 300ms --backup {} {flags}", address(scene));
    let run = scene.release(&command, version, &[crd]).kubeconfig(&grant(scene, crd, flags));
    Replica::start(run, &scene.cluster.scratch_file("replica.log"))
}

#[test]
fn controller_saves_a_status_that_its_release_drops() {
    let scene = Scene::new();
    let release = |fields: Value| {
        let status = json!({"type": "object", "properties": fields});
        scene.widgets("v1*").set("spec/versions/0/schema/openAPIV3Schema/properties/status", status)
    };
    let (old, path) = (release(json!({"id": {"type": "string"}})), scene.widgets_path("v1") + "/a");
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1", "a", &json!({}));
    scene.api.merge(&path, "operator", &json!({"status": {"id": "42"}}));

    let replica = controller(&scene, "2.0.0", &release(json!({})), "");
    wait_until("the upgrade", || scene.api.get(&path)["status"] == json!({}));
    drop(replica);

    scene.put("v1", "a", &json!({"size": 1}));
    assert_eq!(scene.stored()[0]["status"], json!({}));
    scene.release("apply --allow downgrade", "1.0.0", &[&old]).run().exits(0);
    restore(&scene).run().exits(0);
    assert_eq!(scene.stored()[0]["status"], json!({"id": "42"}));
}

#[test]
fn repair_saves_the_rivals_values_that_it_hides() {
    let scene = Scene::new();
    let (ours, theirs) = (scene.widgets("v1*").field("unused"), scene.widgets("v1*").field("tint"));
    scene.apply("1.0.0", &[&ours]).exits(0);
    scene.api.install("rival", &theirs.0);
    wait_until("the rival's schema", || {
        scene.api.try_apply("owner", &scene.widget("v1", "a", &json!({"tint": "red"}))).0 < 300
    });

    let replica = controller(&scene, "1.0.0", &ours, "");
    let path = scene.widgets_path("v1") + "/a";
    wait_until("the repair", || scene.api.get(&path)["spec"] == json!({}));
    drop(replica);

    scene.api.merge(&path, "client", &json!({"spec": {"size": 1}}));
    scene.apply("2.0.0", &[&ours.field("tint")]).exits(0);
    restore(&scene).run().exits(0);
    assert_eq!(scene.stored()[0]["spec"], json!({"size": 1, "tint": "red"}));
}

#[test]
fn controller_that_retries_saves_nothing_again_unless_its_backup_was_cleared() {
    let (scene, webhook) = (Scene::apart(), Webhook::renaming_size());
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1* v1")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 1}));
    webhook.set_up(false);
    let release = scene.widgets("v1alpha1 v1*").set("spec/conversion", webhook.conversion());
    let replica = controller(&scene, "2.0.0", &release, "--migrate");
    replica.wait_until_unready("webhook-unreachable");
    let (first, generation) = (secrets(&scene), || scene.live()["metadata"]["generation"].as_u64().unwrap());
    let before = generation();

    wait_until("another probe", || generation() > before + 2);

    assert!(first.len() == 2 && secrets(&scene) == first);
    scene.cluster.kubectl(&["delete", "secrets", "-n", &scene.bundle, "-l", "crd-bootstrap/backup"]);
    wait_until("a new backup", || secrets(&scene).len() == 2);
}
