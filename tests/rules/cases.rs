//! Runs each folder `<rule>/<case>/` beside this file, with no server. It is part of the library's own tests.
//!
//! | file | holds |
//! | --- | --- |
//! | `old.yaml` | The CRD in the cluster. Unless it says otherwise, it is established and stamped 1.0.0 |
//! | `new.yaml` | Release 2.0.0, with its CRDs. Without it, only `doctor` looks |
//! | `moves.yaml` | The moves of release 2.0.0, one a document |
//! | `objects.yaml` | The stored objects. One without managedFields was applied through its `apiVersion` |
//! | `around.yaml` | Services, APIServices and webhook configurations, for `doctor` |
//! | `expected.snap` | What `plan`, `plan --against` and `doctor` say |
//!
//! The folder's rule must be among the findings. Under `harmless/`, nothing may refuse.

mod around;

use std::{fmt::Write, fs, path::Path};

use serde_json::{Value, json};

use crate::{
    model::{Bundle, Live, Object, Policy, stamp},
    render::{Finding, Voice},
    rules::{Inspection, doctor::Examination},
    run::offline,
    schema::defaulted,
};

fn documents(file: &Path) -> Vec<Value> {
    fs::read_to_string(file).map(|text| serde_saphyr::from_multiple(&text).unwrap()).unwrap_or_default()
}

fn release(file: &Path, version: &str, moves: Vec<Value>) -> Option<Bundle> {
    let moves = moves.into_iter().map(|it| serde_json::from_value(it).unwrap());
    file.exists().then(|| Bundle::builder().path(file).version(version).moves(moves).build().unwrap())
}

fn live(mut crd: Value) -> Live {
    let conditions = ["Established", "NamesAccepted"].map(|name| json!({"type": name, "status": "True"}));
    let storage = crd["spec"]["versions"].as_array().unwrap().iter().find(|it| it["storage"] == true).unwrap();
    let usual =
        json!({"conditions": conditions, "storedVersions": [storage["name"]], "acceptedNames": crd["spec"]["names"]});
    for (key, value) in usual.as_object().unwrap() {
        if crd["status"][key].is_null() {
            crd["status"][key] = value.clone();
        }
    }
    let mut live = Live::parse(crd.to_string().as_bytes()).unwrap();
    live.definition.spec = live.definition.spec.with_conversion_defaults();
    if crd["metadata"]["labels"].is_null() {
        live.definition = stamp(live.definition, "default", "1.0.0".parse().ok().as_ref(), "sha256:0");
    }
    live
}

/// As a read shows it, with the defaults of its version.
fn object(mut object: Value, live: &Live) -> Object {
    let api_version = object["apiVersion"].clone();
    if object["metadata"]["managedFields"].is_null() {
        let entry =
            json!({"manager": "owner", "operation": "Apply", "apiVersion": api_version, "fieldsV1": {"f:spec": {}}});
        object["metadata"]["managedFields"] = json!([entry]);
    }
    let version = live.spec().version(&api_version.as_str().unwrap().rsplit('/').next().unwrap().into()).unwrap();
    Object::of(&defaulted(object, &version.open_api_schema())).unwrap()
}

/// Each command's findings.
fn run(case: &Path) -> Vec<(&'static str, Vec<Finding>)> {
    let (policy, voice) = (Policy::default(), Voice { has_flags: true, ..Voice::default() });
    let cluster: Vec<Live> = documents(&case.join("old.yaml")).into_iter().map(live).collect();
    let objects: Vec<Object> =
        documents(&case.join("objects.yaml")).into_iter().map(|it| object(it, &cluster[0])).collect();
    let worded =
        |voice: &Voice, summary| voice.report(summary, &policy).crds.into_iter().flat_map(|crd| crd.findings).collect();
    let mut commands = Vec::new();
    if let Some(new) = &release(&case.join("new.yaml"), "2.0.0", documents(&case.join("moves.yaml"))) {
        let summary = offline::plan(new, &cluster, &policy, |live, update, policy| {
            let mut inspection = Inspection::new(live, update, policy);
            for (version, _) in inspection.reads() {
                objects.iter().for_each(|object| inspection.observe(&version, object));
            }
            inspection
        });
        commands.push(("plan", worded(&voice, summary)));
        if let Some(old) = release(&case.join("old.yaml"), "1.0.0", Vec::new()) {
            let summary = offline::against(&[offline::Comparison { old: Some(&old), new, policy: &policy }]).remove(0);
            commands.push(("plan --against", worded(&Voice { is_for_author: true, ..voice.clone() }, summary)));
        }
    }
    let around = around::Around::new(documents(&case.join("around.yaml")), &cluster);
    for live in &cluster {
        let mut examination = Examination::new(live, &policy, "2030-01-01T00:00:00Z".parse().unwrap());
        if let Some(lens) = live.spec().access_version().map(|version| examination.lens(version)) {
            objects.iter().for_each(|object| examination.record(object, lens.look(object)));
        }
        around.show(&mut examination, &cluster);
        commands.push(("doctor", voice.diagnosis(vec![examination.conclude()], &policy).crds.remove(0).findings));
    }
    commands
}

#[test]
fn each_case_has_its_findings_in_its_words() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules");
    let cases: Vec<_> =
        walkdir::WalkDir::new(&root).min_depth(2).max_depth(2).sort_by_file_name().into_iter().flatten().collect();
    assert!(!cases.is_empty());
    for case in cases.iter().map(walkdir::DirEntry::path) {
        let (commands, rule) = (run(case), case.parent().unwrap().file_name().unwrap());
        let mut text = String::new();
        for (command, findings) in commands.iter().filter(|(_, findings)| !findings.is_empty()) {
            writeln!(text, "$ {command}").unwrap();
            for finding in findings {
                let weight = if finding.is_error() {
                    "error"
                } else if finding.is_minor {
                    "minor"
                } else {
                    "warning"
                };
                writeln!(text, "{weight} {finding}").unwrap();
                finding.fix.iter().for_each(|fix| writeln!(text, "  fix: {fix}").unwrap());
            }
        }
        let is_as_named = match rule.to_str().unwrap() {
            "harmless" => !commands[0].1.iter().any(Finding::is_error),
            rule => commands.iter().flat_map(|(_, findings)| findings).any(|finding| finding.rule.name() == rule),
        };
        assert!(is_as_named, "{}:\n{text}", case.display());
        insta::with_settings!({snapshot_path => case, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!("expected", text);
        });
    }
}
