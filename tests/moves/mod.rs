//! Values that a release moves: in the cluster, judged by what etcd holds, and in files.

mod agreement;
mod clients;
mod cluster;
mod convert;
mod faults;
mod sources;
mod strimzi;
mod undo;

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Two releases of the widgets. The second has every kind of move, and requires a field that one fills.
struct Rename<'a> {
    scene: &'a Scene<'a>,
    old: Crd,
    new: Crd,
    moves: Value,
}

fn text() -> Value {
    json!({"type": "string"})
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn old_spec(tint: &str) -> Value {
    json!({
        "size": 1,
        "tint": tint,
        "wait": 30,
        "rows": [{"name": "a", "tint": "red"}, {"name": "b"}],
        "tags": [{"tint": "tan"}],
        "pools": {"east": {"max": 2}},
        "config": {"group.id": "g", "other": 1},
    })
}

fn new_spec(colour: &str) -> Value {
    json!({
        "size": 1,
        "look": {"colour": colour},
        "wait": "30s",
        "rows": [{"name": "a", "colour": "red"}, {"name": "b"}],
        "tags": [{"colour": "tan"}],
        "pools": {"east": {"limit": 2}},
        "config": {"other": 1},
        "groupId": "g",
    })
}

impl<'a> Rename<'a> {
    /// `versions` are those of the two releases, as for `Crd::new`.
    fn new(scene: &'a Scene<'a>, versions: [&str; 2]) -> Self {
        let release = |versions, [tint, max]: [&str; 2], wait: &str| {
            let mut row = object(json!({"name": text(), tint: text()}));
            row["required"] = json!(["name"]);
            let rows = json!({"type": "array", "items": row, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]});
            let fields = json!({
                "wait": {"type": wait},
                "rows": rows,
                "tags": {"type": "array", "items": object(json!({tint: text()}))},
                "pools": {"type": "object", "additionalProperties": object(json!({max: {"type": "integer"}}))},
                "config": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            });
            fields
                .as_object()
                .unwrap()
                .iter()
                .fold(scene.widgets(versions), |crd, (name, it)| crd.property(None, name, it))
        };
        let required = "spec/versions/0/schema/openAPIV3Schema/properties/spec/required";
        let old = release(versions[0], ["tint", "max"], "integer").field("tint");
        let look = object(json!({"colour": {"type": "string", "maxLength": 10}}));
        let new = release(versions[1], ["colour", "limit"], "string").field("groupId").property(None, "look", &look);
        let moves = [
            json!({"from": ".spec.tint", "to": ".spec.look.colour"}),
            json!({"from": ".spec.rows[*].tint", "to": ".spec.rows[*].colour"}),
            json!({"from": ".spec.tags[*].tint", "to": ".spec.tags[*].colour"}),
            json!({"from": ".spec.pools.*.max", "to": ".spec.pools.*.limit"}),
            json!({"from": r#".spec.config["group.id"]"#, "to": ".spec.groupId"}),
            json!({"from": ".spec.wait", "value": "string(self) + 's'"}),
        ];
        let with_crd = |mut it: Value| {
            it["crd"] = scene.name.clone().into();
            it
        };
        let moves = moves.map(with_crd).into();
        Self { scene, old: old.set(required, json!(["tint"])), new: new.set(required, json!(["look"])), moves }
    }

    fn installed(scene: &'a Scene<'a>, versions: [&str; 2]) -> Self {
        let rename = Self::new(scene, versions);
        scene.apply("1.0.0", &[&rename.old]).exits(0);
        rename
    }

    /// A folder with the new release and its `bundle.yaml`.
    fn folder(&self) -> std::path::PathBuf {
        let folder = self.scene.cluster.scratch_file("release");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("crd.json"), self.new.0.to_string()).unwrap();
        fs::write(folder.join("bundle.yaml"), json!({"moves": self.moves}).to_string()).unwrap();
        folder
    }

    fn cli(&self, command: &str) -> Cli {
        self.scene.cli(command, "2.0.0").from(self.folder())
    }

    fn specs(&self) -> Vec<Value> {
        self.scene.stored().iter().map(|it| it["spec"].clone()).collect()
    }
}

/// A server-side apply without force.
fn apply_unforced(scene: &Scene, manager: &str, object: &Value) -> (u16, Value) {
    let path = format!("{}?fieldManager={manager}", scene.api.path_of(object));
    scene.api.call("PATCH", &path, "application/apply-patch+yaml", Some(object))
}

fn managers(object: &Value) -> Vec<&str> {
    object["metadata"]["managedFields"].as_array().unwrap().iter().map(|it| it["manager"].as_str().unwrap()).collect()
}
