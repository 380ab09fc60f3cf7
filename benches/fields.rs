//! How the check of a release scales with the number of fields that it drops: `cargo bench --bench fields`.
#![allow(clippy::unwrap_used)]

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use measure::Usage;
use serde_json::{Value, json};
use support::Scene;

fn main() {
    println!(" fields    plan of the same release    plan that drops them");
    for count in [7_500, 15_000, 30_000] {
        let scene = Scene::new();
        let fields: Value = (0..count).map(|number| (format!("f{number}"), json!({"type": "string"}))).collect();
        let narrow = scene.widgets("v1*");
        let wide = narrow.clone().set("spec/versions/0/schema/openAPIV3Schema/properties/spec/properties", fields);
        scene.apply("1.0.0", &[&wide]).exits(0);
        scene.put("v1", "a", &json!({"f1": "x"}));
        let [same, dropping] = [("1.0.0", &wide), ("2.0.0", &narrow)].map(|(version, crd)| {
            let Usage { seconds, megabytes } =
                Usage::of(&scene, scene.release("plan --allow data-loss", version, &[crd]));
            format!("{seconds:>12.2} s {megabytes:>6.0} MB")
        });
        println!("{count:>7}    {same}{dropping}");
    }
}
