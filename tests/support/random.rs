//! Random schemas, lossy edits of them, and objects. `ORACLE_SEED` and `ORACLE_CASES` choose other or more cases.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{Crd, Scene};

const OBJECTS_IN_A_CASE: usize = 4;
const KEYS: [&str; 3] = ["a", "b", "c"];
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// A field's type follows from its name, so that no edit changes the type of a value: that is another kind of loss.
fn schema(rng: &mut Rng, key: &str, depth: usize) -> Value {
    let mut node = match key {
        _ if rng.u8(..10) == 0 => json!({PRESERVE: true}),
        "a" => json!({"type": "string"}),
        "b" => {
            json!({"type": "array", "items": object_schema(rng, depth), PRESERVE: (rng.u8(..5) == 0).then_some(true)})
        }
        _ => object_schema(rng, depth),
    };
    if rng.u8(..4) == 0 {
        node["nullable"] = true.into();
    }
    node
}

fn object_schema(rng: &mut Rng, depth: usize) -> Value {
    let mut node = json!({"type": "object", PRESERVE: (rng.u8(..4) == 0).then_some(true)});
    match rng.u8(..10) {
        _ if depth == 0 => {}
        0 => node["additionalProperties"] = true.into(),
        1 => node["additionalProperties"] = json!({PRESERVE: true, "nullable": rng.bool()}),
        _ => {
            for key in KEYS {
                if rng.u8(..4) > 0 {
                    node["properties"][key] = schema(rng, key, depth - 1);
                }
            }
        }
    }
    node
}

fn edit(rng: &mut Rng, node: &mut Value, depth: usize) {
    let key = KEYS[rng.usize(..KEYS.len())];
    match rng.u8(..10) {
        0 => node["nullable"] = (node["nullable"] != true).into(),
        1 if node["type"] == "object" || node["type"] == "array" => {
            node[PRESERVE] = json!((node[PRESERVE] != true).then_some(true))
        }
        _ if node["type"] == "array" => edit(rng, &mut node["items"], depth),
        _ if node["type"] != "object" => {}
        2 => *node = object_schema(rng, depth),
        _ if !node["additionalProperties"].is_null() => *node = object_schema(rng, depth),
        3 | 4 => drop(node["properties"].as_object_mut().map(|properties| properties.remove(key))),
        5 => node["properties"][key] = schema(rng, key, depth.saturating_sub(1)),
        _ if node["properties"][key].is_object() => edit(rng, &mut node["properties"][key], depth.saturating_sub(1)),
        _ => {}
    }
    node.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    node.get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .for_each(|it| it.retain(|_, value| !value.is_null()));
}

/// Any object at all. The server prunes it to the old schema as it is created.
fn value(rng: &mut Rng, depth: usize) -> Value {
    let mut fields = Map::new();
    for key in KEYS.into_iter().filter(|_| depth > 0) {
        let field = match (rng.u8(..8), key) {
            (0..=2, _) => continue,
            (3, _) => Value::Null,
            (_, "a") => "text".into(),
            (_, "b") => (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect(),
            _ => value(rng, depth - 1),
        };
        fields.insert(key.into(), field);
    }
    fields.into()
}

/// In `root`, null stands for an absent keyword.
fn crd(group: &str, number: usize, root: &Value) -> Crd {
    fn tidy(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(tidy);
        }
    }
    let mut root = root.clone();
    tidy(&mut root);
    Crd::new(&format!("case{number:04}s"), group, "v1*").set("spec/versions/0/schema/openAPIV3Schema", root)
}

pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// One CRD for each case, at two releases.
pub struct Cases {
    pub seed: usize,
    pub old: Vec<Crd>,
    /// Each gives its objects `marker: true`, which shows when the server has adopted it.
    pub new: Vec<Crd>,
    /// Each CRD's path, and its objects as the old schema keeps them.
    pub collections: Vec<String>,
    pub before: Vec<Vec<Value>>,
}

impl Cases {
    /// Installs the old CRDs as release 1.0.0, with their objects.
    pub fn install(scene: &Scene) -> Self {
        let seed = setting("ORACLE_SEED", 1);
        let (mut rng, mut old, mut new) = (Rng::with_seed(seed as u64), Vec::new(), Vec::new());
        for number in 0..setting("ORACLE_CASES", 60) {
            let mut root = json!({"type": "object", "properties": {"spec": object_schema(&mut rng, 3), "status": object_schema(&mut rng, 2)}});
            old.push(crd(&scene.group, number, &root));
            for part in ["spec", "spec", "status"] {
                edit(&mut rng, &mut root["properties"][part], 3);
            }
            root["properties"]["marker"] = json!({"type": "boolean", "default": true});
            new.push(crd(&scene.group, number, &root));
        }
        scene.apply("1.0.0", &old.iter().collect::<Vec<_>>()).exits(0);
        let (mut collections, mut before) = (Vec::new(), Vec::new());
        for names in old.iter().map(|crd| &crd.0["spec"]["names"]) {
            let collection =
                format!("/apis/{}/v1/namespaces/default/{}", scene.group, names["plural"].as_str().unwrap());
            for number in 0..OBJECTS_IN_A_CASE {
                let mut object = scene.widget("v1", &format!("o{number}"), &value(&mut rng, 4));
                (object["kind"], object["status"]) = (names["kind"].clone(), value(&mut rng, 3));
                scene.api.create(&collection, &object);
            }
            before.push(scene.api.items(&collection));
            collections.push(collection);
        }
        Self { seed, old, new, collections, before }
    }
}
