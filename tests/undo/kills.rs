//! Wherever an accepted loss or a restore is killed, `restore` gives back every value and owner.

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{essence, kill_at};
use crate::support::*;

const FIELDS: [&str; 3] = ["tint", "rows", "labels"];

fn release(scene: &Scene, version: &str, fields: &[&str], has_id: bool) -> Crd {
    let text = json!({"type": "string"});
    let row = json!({"type": "object", "properties": {"name": text, "note": text}, "required": ["name"]});
    let schemas = json!({
        "tint": text,
        "rows": {"type": "array", "items": row, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "labels": {"type": "object", "additionalProperties": text},
    });
    let status = if has_id { json!({"id": text, "phase": text}) } else { json!({"phase": text}) };
    let crd = fields.iter().fold(scene.widgets(&format!("{version}*")), |crd, it| crd.property(None, it, &schemas[it]));
    crd.set("spec/versions/0/subresources/status", json!({})).set(
        "spec/versions/0/schema/openAPIV3Schema/properties/status",
        json!({"type": "object", "properties": status}),
    )
}

fn seed(scene: &Scene, rng: &mut Rng) {
    for name in ["a", "b", "c"] {
        let word: String = (0..6).map(|_| rng.lowercase()).collect();
        let mut spec =
            json!({"size": 1, "tint": word, "rows": [{"name": word, "note": name}], "labels": {word.clone(): name}});
        spec.as_object_mut().unwrap().retain(|field, _| field == "size" || rng.u8(..4) > 0);
        scene.put("v1", name, &spec);
        let status = json!({"status": {"id": word, "phase": "Ready"}});
        scene.api.merge(&format!("{}/{name}/status", scene.widgets_path("v1")), "operator", &status);
    }
}

/// Kills `cli` at one of its first `writes` real writes, or at the request after it.
fn kill_somewhere(scene: &Scene, cli: Cli, rng: &mut Rng, writes: usize) {
    let (fatal, is_after, count) = (rng.usize(..writes), rng.bool(), AtomicUsize::new(0));
    kill_at(scene, cli, move |request| {
        let earlier = count.fetch_add(request.is_write().into(), Ordering::SeqCst);
        if is_after { earlier > fatal } else { earlier == fatal && request.is_write() }
    });
}

fn lose_values(scene: &Scene, rng: &mut Rng, old: &Crd, folder: &Path) {
    let (version, dropped) = (rng.choice(["v1", "v2"]).unwrap(), rng.choice(FIELDS).unwrap());
    let kept: Vec<&str> = FIELDS.into_iter().filter(|field| *field != dropped && rng.bool()).collect();
    let new = release(scene, version, &kept, rng.bool());
    let upgrade = || scene.release("apply --migrate --allow data-loss", "2.0.0", &[&new]).arg("--backup").arg(folder);
    // Each write destroys whatever the definition hides by then.
    let write_all = || {
        let served =
            scene.live()["spec"]["versions"].as_array().unwrap().iter().find(|it| it["storage"] == true).cloned();
        let path = scene.widgets_path(served.unwrap()["name"].as_str().unwrap());
        for name in ["a", "b", "c"] {
            scene.api.call("PATCH", &format!("{path}/{name}"), "application/merge-patch+json", Some(&json!({})));
        }
    };
    kill_somewhere(scene, upgrade(), rng, if version == "v1" { 2 } else { 13 });
    write_all();
    upgrade().run().exits(0);
    write_all();
    let roll_back = "apply --migrate --allow downgrade,storage-downgrade --no-backup";
    scene.release(roll_back, "1.0.0", &[old]).run().exits(0);
}

fn play(number: u64) {
    let (scene, folder, mut rng) = (Scene::new(), tempfile::tempdir().unwrap(), Rng::with_seed(number));
    let old = release(&scene, "v1", &FIELDS, true);
    scene.apply("1.0.0", &[&old]).exits(0);
    seed(&scene, &mut rng);
    let in_etcd = || scene.stored().iter().map(essence).collect::<Value>();
    let (before, is_deleted) = (in_etcd(), number.is_multiple_of(3));
    if is_deleted {
        scene.cluster.cli("backup").arg(&scene.name).arg("--to").arg(folder.path()).run().exits(0);
        scene.api.remove_crd(&scene.name);
    } else {
        lose_values(&scene, &mut rng, &old, folder.path());
    }
    let restore = || scene.cluster.cli(if is_deleted { "restore --recreate" } else { "restore" }).arg(folder.path());

    kill_somewhere(&scene, restore(), &mut rng, 9);
    restore().run().exits(0);

    assert_eq!(in_etcd(), before, "seed {number}");
}

#[test]
fn every_value_and_owner_is_back_after_a_kill_at_any_write() {
    let (first, count) = (setting("KILLS_SEED", 0) as u64, setting("KILLS_ROUNDS", 9) as u64);
    thread::scope(|scope| {
        for lane in 0..3 {
            let seeds = (first + lane..first + count).step_by(3);
            scope.spawn(|| {
                seeds.for_each(|seed| std::panic::catch_unwind(|| play(seed)).unwrap_or_else(|_| panic!("seed {seed}")))
            });
        }
    });
}
