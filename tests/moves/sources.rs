//! Where moves come from, and what is wrong with them before any object is read.

use std::fs;

use serde_json::{Value, json};

use super::{Rename, new_spec, old_spec};
use crate::{deploy::printed::Printed, support::*};

#[test]
fn an_entry_of_the_bundles_file_has_moves_and_an_inline_job_carries_them_under_its_own_roles() {
    for is_listed in [true, false] {
        let scene = Scene::new();
        let rename = Rename::installed(&scene, ["v1*", "v1*"]);
        scene.put("v1", "a", &old_spec("blue"));
        let (file, user) = (scene.cluster.scratch_file("bundles.yaml"), &scene.bundle);
        let entry =
            json!({"name": user, "version": "2.0.0", "from": scene.file(&[&rename.new]), "moves": rename.moves});
        fs::write(&file, json!({"bundles": [entry]}).to_string()).unwrap();
        let manifests = |words: &str| match is_listed {
            true => Printed::by(Cli::new(words).arg("--bundles").arg(&file)),
            false => Printed::by(rename.cli(words)),
        };
        manifests(&format!("manifests rbac --migrate --user {user}")).grant(scene.api, user);
        let (job, mount) = (
            manifests("manifests job --inline --image example.com/image --migrate"),
            scene.cluster.scratch_file("crds"),
        );
        fs::create_dir(&mount).unwrap();
        for map in job.0.iter().filter(|it| it["kind"] == "ConfigMap") {
            let texts =
                map["data"].as_object().into_iter().flatten().map(|(name, it)| (name, it.as_str().unwrap().into()));
            let decode =
                |it: &Value| base64::Engine::decode(&base64::prelude::BASE64_STANDARD, it.as_str().unwrap()).unwrap();
            let packed = map["binaryData"].as_object().into_iter().flatten().map(|(name, it)| (name, decode(it)));
            texts.chain(packed).for_each(|(name, bytes): (_, Vec<u8>)| fs::write(mount.join(name), bytes).unwrap());
        }
        let arguments = job.arguments().into_iter().filter(|it| !it.starts_with("--backup"));
        let arguments = arguments.map(|it| it.replace("=/crds", &format!("={}", mount.display())));

        let pod = arguments.fold(Cli::new(""), Cli::arg).flags("--drain-time 500ms --settle-time 500ms");
        pod.kubeconfig(&scene.cluster.kubeconfig_as(user)).run().exits(0);

        assert_eq!(rename.specs(), [new_spec("blue")]);
    }
}

#[test]
fn an_authors_comparison_passes_once_every_dropped_field_has_a_move() {
    let scene = Scene::new();
    let mut rename = Rename::new(&scene, ["v1*", "v1*"]);
    let against =
        |rename: &Rename| Cli::new("plan --against").arg(scene.file(&[&rename.old])).from(rename.folder()).report();

    against(&rename).exits(0).warns("");

    rename.moves.as_array_mut().unwrap().remove(1);
    assert_eq!(against(&rename).refuses("data-loss").finding("data-loss")["path"], ".spec.rows[*].tint");
}

#[test]
fn a_move_that_the_schemas_rule_out_is_refused_with_no_cluster() {
    let scene = Scene::new();
    let cases = [
        ("bundle lint", json!([[".spec.tint", ".spec.look.color"]]), "a field that the storage version lacks"),
        (
            "bundle lint",
            json!([[".spec.tint", ".spec.groupId"], [".spec.x", ".spec.groupId"]]),
            "overlaps the move of .spec.tint",
        ),
        (
            "bundle lint",
            json!([[".spec.x", ".spec.groupId"], [".spec.x.y", ".spec.wait"]]),
            "overlaps the move of .spec.x",
        ),
        (
            "bundle lint",
            json!([[".spec.x", ".spec.groupId"], [".spec.groupId", ".spec.wait"]]),
            "takes what the move of .spec.x",
        ),
        ("bundle lint", json!([[".spec.config", ".spec.config.x"]]), "into or around itself"),
        ("bundle lint", json!([[".spec.look", ".spec.config.x"]]), "requires or has a default"),
        ("bundle lint", json!([[".spec.rows[*].id", ".spec.rows[*].name"]]), "a key of a list"),
        ("bundle lint", json!([[".spec.wait", null, "string(self"]]), "is no CEL"),
        ("bundle lint", json!([[".spec.wait", null, "noSuchFunction(self)"]]), "not evaluated here"),
        ("plan", json!([[".spec.tnit", ".spec.groupId"]]), "the earlier release has no .spec.tnit"),
        ("plan", json!([[".spec.size", ".spec.groupId"]]), "changes .spec.groupId from integer to string"),
    ];
    for (command, moves, cause) in cases {
        let entry = |it: &Value| {
            let fields = ["from", "to", "value"].into_iter().zip(it.as_array().unwrap().clone());
            fields.filter(|(_, it)| !it.is_null()).chain([("crd", scene.name.clone().into())]).collect::<Value>()
        };
        let rename = Rename {
            moves: moves.as_array().unwrap().iter().map(entry).collect(),
            ..Rename::new(&scene, ["v1*", "v1*"])
        };
        let mut cli = Cli::new(command).from(rename.folder());
        if command == "plan" {
            cli = cli.flags("--allow data-loss --against").arg(scene.file(&[&rename.old]));
        }
        cli.report().refuses("invalid-move").says(cause);
    }
}

#[test]
fn a_move_that_is_not_well_formed_is_an_error_with_its_line() {
    let scene = Scene::new();
    let folder = Rename::new(&scene, ["v1*", "v1*"]).folder();
    let cases = [
        ("from: spec.tint, to: .spec.x", "is no path"),
        ("from: .spec.tint", "it needs a to"),
        ("from: .spec.tint, too: .spec.x", "unknown key \"too\""),
        ("from: .status.tint, to: .spec.x", "from or to .status"),
        ("from: .spec.tint, to: '.spec.rows[*].x'", "up to its last *"),
        ("from: .spec.tint, value: {a: b}", "value must be text"),
    ];
    let entries = cases.map(|(entry, cause)| (format!("crd: {}, {entry}", scene.name), cause));
    for (entry, cause) in
        entries.into_iter().chain([("crd: widgets, from: .spec.a, to: .spec.b".into(), "is not in the bundle")])
    {
        fs::write(folder.join("bundle.yaml"), format!("name: widgets\nmoves:\n  - {{{entry}}}\n")).unwrap();
        Cli::new("bundle lint").from(&folder).run().exits(2).says("bundle.yaml:3: ").says(cause);
    }
}
