//! What earlier releases stored still opens.
//!
//! Each folder's files were made with the binary of the commit that names it, on kube-apiserver 1.34.3 and etcd 3.5.16.
//! The modules' headers say how. Never edit or remake them: a later release gets a folder of its own.

mod format_2;
mod lease;
mod old_server;
mod stored;

use crate::support::{Cli, ControlPlane, Replica, Scene};
use serde_json::Value;

fn path_of(fixture: &str) -> String {
    format!("{}/tests/compatibility/{fixture}", env!("CARGO_MANIFEST_DIR"))
}

fn fixture(name: &str) -> String {
    let name = if name.contains('/') { name.to_owned() } else { format!("c17d62f/{name}") };
    std::fs::read_to_string(path_of(&name)).unwrap()
}

fn json_fixture(name: &str) -> Value {
    serde_json::from_str(&fixture(&format!("{name}.json"))).unwrap()
}

/// A scene with the names that a fixture was made with, since digests and roles depend on them.
fn scene_named<'a>(cluster: &'a ControlPlane, bundle: &str) -> Scene<'a> {
    let mut scene = Scene::on(cluster);
    scene.bundle = bundle.to_owned();
    scene.group = format!("{bundle}.example.com");
    scene.name = format!("widgets.{}", scene.group);
    scene
}

fn start(scene: &Scene, run: Cli) -> Replica {
    let timings =
        "--leader-elect-lease-duration 10m --leader-elect-renew-deadline 5m --leader-elect-retry-period 200ms";
    Replica::start(run.flags(timings), &scene.cluster.scratch_file("replica.log"))
}
