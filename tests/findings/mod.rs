//! What findings say, and that it is true: the server is asked, and each piece of advice is followed.

mod advice;
mod cel;
mod clients;
mod corpus;
mod formats;
mod libraries;
mod oracle;
mod output;
mod ranges;
mod ratcheting;
mod review;
mod silences;

use crate::support::{Crd, Scene, wait_until};
use serde_json::{Value, json};

/// Installs a case's `before.yaml` as release 1.0.0, with its objects.
fn begin(case: &str) -> Scene<'static> {
    begin_in(Scene::new(), case)
}

fn begin_in(scene: Scene<'static>, case: &str) -> Scene<'static> {
    scene.run_case("apply", "1.0.0", &format!("{case}/before.yaml")).exits(0);
    scene.api.apply_file("owner", &scene.case(&format!("{case}/objects.yaml")));
    scene
}

/// It cannot compile the newest rules, and judges a few values otherwise than 1.34, which we follow.
pub fn is_old_server() -> bool {
    std::env::var("KUBERNETES_VERSION").is_ok_and(|version| version.starts_with("1.30"))
}

fn server_minor() -> u32 {
    Scene::new().api.get("/version")["minor"].as_str().unwrap().trim_end_matches('+').parse().unwrap()
}

/// The widgets with `spec` as the schema of their spec.
fn widgets(scene: &Scene, spec: Value) -> Crd {
    scene.widgets("v1*").set("spec/versions/0/schema/openAPIV3Schema/properties/spec", spec)
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn with(mut schema: Value, keywords: Value) -> Value {
    schema.as_object_mut().unwrap().extend(keywords.as_object().unwrap().clone());
    schema
}

/// Applies a widget as its owner, until the server has adopted a schema that keeps it as it is.
fn rewrite(scene: &Scene, name: &str, spec: &Value) {
    wait_until("the new schema", || scene.api.try_apply("owner", &scene.widget("v1", name, spec)).1["spec"] == *spec);
}
