//! The server as the oracle: a loss is reported exactly when its pruning drops a value.
//!
//! `ORACLE_SEED` and `ORACLE_CASES` choose other or more cases.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::*;

const KEYS: [&str; 3] = ["a", "b", "c"];
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const OBJECTS_IN_A_CASE: usize = 4;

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

fn named_by(report: &Value, rule: &str, object: &str) -> bool {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == rule);
    findings.flat_map(|finding| finding["objects"].as_array().unwrap()).any(|name| *name == format!("default/{object}"))
}

#[test]
fn loss_is_reported_exactly_when_the_server_prunes_a_value() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (seed, cases) = (setting("ORACLE_SEED", 1), setting("ORACLE_CASES", 60));
    let (cluster, mut rng) = (ControlPlane::start(), Rng::with_seed(seed as u64));
    let scene = Scene::on(&cluster);
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for number in 0..cases {
        let mut root = json!({"type": "object", "properties": {"spec": object_schema(&mut rng, 3), "status": object_schema(&mut rng, 2)}});
        old.push(crd(&scene.group, number, &root));
        for part in ["spec", "spec", "status"] {
            edit(&mut rng, &mut root["properties"][part], 3);
        }
        // Shows when the server has switched to the new schema.
        root["properties"]["marker"] = json!({"type": "boolean", "default": true});
        new.push(crd(&scene.group, number, &root));
    }
    let (old, new): (Vec<&Crd>, Vec<&Crd>) = (old.iter().collect(), new.iter().collect());
    scene.apply("1.0.0", &old).exits(0);
    let collection = |crd: &Crd| {
        format!("/apis/{}/v1/namespaces/default/{}", scene.group, crd.0["spec"]["names"]["plural"].as_str().unwrap())
    };
    let mut before = Vec::new();
    for crd in &old {
        for number in 0..OBJECTS_IN_A_CASE {
            let mut object = scene.widget("v1", &format!("o{number}"), &value(&mut rng, 4));
            (object["kind"], object["status"]) = (crd.0["spec"]["names"]["kind"].clone(), value(&mut rng, 3));
            scene.api.create(&collection(crd), &object);
        }
        before.push(scene.api.items(&collection(crd)));
    }

    let reports = scene.release("apply --allow data-loss", "2.0.0", &new).report().exits(0).crds();

    let mut verdicts = [0, 0];
    for (index, report) in reports.iter().enumerate() {
        let after = wait_for("the new schema", || {
            Some(scene.api.items(&collection(new[index]))).filter(|it| it[0]["marker"] == true)
        });
        for (before, after) in before[index].iter().zip(&after) {
            for (part, rule) in [("spec", "data-loss"), ("status", "status-loss")] {
                let is_lost = before[part] != after[part];
                let schemas = [&old, &new]
                    .map(|crds| &crds[index].0["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]);
                assert_eq!(
                    named_by(report, rule, before["metadata"]["name"].as_str().unwrap()),
                    is_lost,
                    "seed {seed}, case {index}\nold {}\nnew {}\nwas {}\nnow {}\n{report}",
                    schemas[0],
                    schemas[1],
                    before[part],
                    after[part]
                );
                verdicts[usize::from(is_lost)] += 1;
            }
        }
    }
    println!("{} kept, {} lost", verdicts[0], verdicts[1]);
    assert!(verdicts.iter().all(|&count| count > cases / 2), "too one-sided to prove anything: {verdicts:?}");
}
