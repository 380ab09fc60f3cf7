//! The manual's example, on Strimzi's own CRDs and example objects.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::*;

#[test]
#[ignore = "needs CRD_CORPUS"]
fn strimzis_examples_reach_v1_with_no_loss_and_their_converted_files_change_nothing() {
    let (cluster, strimzi) = (ControlPlane::start(), corpus().join("strimzi"));
    let (old, moves) =
        (strimzi.join("v0.47.0"), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/strimzi/bundle.yaml"));
    let upgrade = |words: &str| cluster.cli(words).from(strimzi.join("v1.2.0")).from(&moves);
    let (git, mut files) = (cluster.scratch_file("git"), Vec::new());
    fs::create_dir(&git).unwrap();
    cluster.cli("apply --bundle-name strimzi --bundle-version 0.47.0").from(&old).run().exits(0);
    // The examples share names, so each file gets a namespace. Half are applied in each of kubectl's two ways.
    for entry in fs::read_dir(strimzi.join("objects/v0.47.0")).unwrap().flatten() {
        fs::copy(entry.path(), git.join(entry.file_name())).unwrap();
        files.push(git.join(entry.file_name()));
    }
    files.sort();
    let namespace = |file: &Path| file.file_stem().unwrap().to_str().unwrap().to_owned();
    let apply_all = || {
        for (index, file) in files.iter().enumerate() {
            let way = format!("--server-side={}", index % 2 == 0);
            cluster.kubectl(&["apply", &way, "-n", &namespace(file), "-f", file.to_str().unwrap()]);
        }
    };
    for file in &files {
        cluster.api.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace(file)}}));
    }
    apply_all();
    let before = cluster.stored("kafka.strimzi.io/");

    upgrade("apply --bundle-version 1.2.0 --migrate --drain-time 1s --settle-time 1s").run().exits(0);

    let after = cluster.stored("kafka.strimzi.io/");
    assert!(before.len() == after.len() && after.len() > files.len());
    for (before, after) in before.iter().zip(&after) {
        assert_eq!((&after["apiVersion"], &after["spec"]), (&json!("kafka.strimzi.io/v1"), &expected_spec(before)));
    }

    upgrade("convert --in-place").arg("--against").arg(&old).arg(&git).run().exits(0);

    apply_all();
    for (now, after) in cluster.stored("kafka.strimzi.io/").iter().zip(&after) {
        assert_eq!((&now["spec"], &now["metadata"]["generation"]), (&after["spec"], &after["metadata"]["generation"]));
    }
    for file in &files {
        let original = fs::read_to_string(strimzi.join("objects/v0.47.0").join(file.file_name().unwrap())).unwrap();
        let converted = fs::read_to_string(file).unwrap();
        assert!(
            original.lines().filter_map(|it| it.split_once("# ")).all(|it| converted.contains(it.1)),
            "{converted}"
        );
        for document in documents(file) {
            let is_it = |it: &&Value| {
                let metadata = &it["metadata"];
                it["kind"] == document["kind"]
                    && metadata["name"] == document["metadata"]["name"]
                    && metadata["namespace"] == namespace(file)
            };
            assert_eq!(after.iter().find(is_it).unwrap()["spec"], document["spec"], "{converted}");
        }
    }
}

/// Worked out apart from the moves.
fn expected_spec(before: &Value) -> Value {
    let mut spec = before["spec"].clone();
    let take = |map: &mut Value, key: &str| map.as_object_mut().unwrap().remove(key).unwrap();
    let settings = [
        ("group.id", "groupId", ""),
        ("offset.storage.topic", "offsetStorageTopic", "-offsets"),
        ("config.storage.topic", "configStorageTopic", "-configs"),
        ("status.storage.topic", "statusStorageTopic", "-status"),
    ];
    if before["kind"] == "KafkaConnect" {
        settings.iter().for_each(|(key, field, _)| spec[field] = take(&mut spec["config"], key));
    } else if before["kind"] == "KafkaMirrorMaker2" {
        let clusters = take(&mut spec, "clusters");
        let cluster =
            |alias: Value| clusters.as_array().unwrap().iter().find(|it| it["alias"] == alias).unwrap().clone();
        spec["target"] = cluster(take(&mut spec, "connectCluster"));
        settings.iter().for_each(|(_, field, end)| spec["target"][field] = format!("mirrormaker2-cluster{end}").into());
        for mirror in spec["mirrors"].as_array_mut().unwrap() {
            mirror["source"] = cluster(take(mirror, "sourceCluster"));
            take(mirror, "targetCluster");
        }
    }
    spec
}
