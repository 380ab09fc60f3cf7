//! `reports.json` is what `reports` returned, with `CRD_BOOTSTRAP_BINARY` set to the old binary.

use serde_json::{Value, json};

use crate::{json_fixture, scene_named, support::*};

/// The exit code and output of commands that, between them, print every field.
fn reports() -> Value {
    let (scene, mut reports) = (scene_named(ControlPlane::shared(), "reports"), json!({}));
    let mut record = |name: &str, cli: Cli| {
        let outcome = cli.report();
        reports[name] = json!({"exitCode": outcome.code, "output": outcome.json()});
    };
    let (first, gadgets) = (scene.widgets("v1alpha1*").field("colour"), scene.gadgets("v1*"));
    let (narrow, last) = (scene.widgets("v1alpha1*"), scene.widgets("v1*").field("colour"));

    record("list", scene.release("bundle list", "1.0.0", &[&first]));
    record("lint without a version", scene.release("bundle lint", "", &[&first]));
    record("export", scene.release("bundle export", "1.0.0", &[&first]));
    record("missing", scene.release("status", "1.0.0", &[&first]));
    record("migrate what is missing", scene.release("migrate", "1.0.0", &[&first]));
    record("create", scene.release("apply", "1.0.0", &[&first, &gadgets]));
    record("newer", scene.release("apply", "0.9.0", &[&first, &gadgets]));
    scene.put("v1alpha1", "a", &json!({"colour": "red"}));
    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"names": {"shortNames": ["wd"]}}}));
    record("repair", scene.release("apply", "1.0.0", &[&first, &gadgets]));
    record("refuse", scene.release("apply", "2.0.0", &[&narrow, &gadgets]));
    record("allow", scene.release("plan --diff --allow data-loss", "2.0.0", &[&narrow, &gadgets]));
    record("against", scene.release("plan", "2.0.0", &[&narrow]).arg("--against").arg(scene.file(&[&first])));
    record("migrate", scene.release("apply --migrate", "2.0.0", &[&last]));
    record("orphan", scene.release("status", "2.0.0", &[&last]));
    record("prune", scene.release("prune", "2.0.0", &[&last]).arg(gadgets.name()));
    reports
}

/// Fields and findings may be added, and text for people may be reworded.
fn differences(old: &Value, new: &Value, path: &str) -> Vec<String> {
    let is_prose = ["/message", "/reason", "/error", "/diff"].iter().any(|field| path.ends_with(field));
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let of_field = |(key, old): (&String, _)| match new.get(key) {
                Some(new) => differences(old, new, &format!("{path}/{key}")),
                None => vec![format!("{path}/{key} is gone")],
            };
            old.iter().flat_map(of_field).collect()
        }
        (Value::Array(old), Value::Array(new)) if path.ends_with("/findings") => {
            let is_gone = |old: &&Value| !new.iter().any(|new| differences(old, new, "").is_empty());
            old.iter().filter(is_gone).map(|old| format!("{path} lacks {old}, and has {}", json!(new))).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).flat_map(|at| differences(&old[at], &new[at], &format!("{path}/{at}"))).collect()
        }
        (Value::String(_), Value::String(_)) if is_prose => Vec::new(),
        _ if old == new => Vec::new(),
        _ => vec![format!("{path} was {old}, and is {new}")],
    }
}

#[test]
fn reports_keep_their_fields_values_and_exit_codes() {
    let differences = differences(&json_fixture("reports"), &reports(), "");
    assert!(differences.is_empty(), "{differences:#?}");
}
