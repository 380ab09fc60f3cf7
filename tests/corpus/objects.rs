//! Each project with its example objects: an upgrade either keeps every object working, or is refused and changes none.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use crate::{folders, releases, remove_all_crds, support::*};

/// The upgrades that `--migrate` does not get through, with the rules that refuse them.
const REFUSED: &[(&str, &str)] = &[];

/// Stores the examples that the installed release takes.
fn store_examples(cluster: &ControlPlane, folder: &Path) {
    let crds = cluster.api.items(&crd_path(""));
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    for mut object in files.filter(|it| it.extension().is_some_and(|it| it == "yaml")).flat_map(documents) {
        let is_served = |crd: &Value| {
            let api_version =
                |it: &Value| format!("{}/{}", crd["spec"]["group"].as_str().unwrap(), it["name"].as_str().unwrap());
            crd["spec"]["names"]["kind"] == object["kind"]
                && crd["spec"]["versions"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|it| it["served"] == true && object["apiVersion"] == api_version(it))
        };
        if object["metadata"]["name"].is_string() && crds.iter().any(is_served) {
            object["metadata"].as_object_mut().unwrap().remove("namespace");
            cluster.api.try_apply("owner", &object);
        }
    }
}

/// By uid: the status with which each object takes an empty server-side apply.
fn applies(cluster: &ControlPlane) -> BTreeMap<String, u16> {
    let mut codes = BTreeMap::new();
    for crd in cluster.api.items(&crd_path("")) {
        let (spec, text) = (&crd["spec"], |value: &Value| value.as_str().unwrap().to_owned());
        let mut served = spec["versions"].as_array().unwrap().iter().filter(|it| it["served"] == true);
        let Some(version) = served.clone().find(|it| it["storage"] == true).or(served.next()) else { continue };
        let path =
            format!("/apis/{}/{}/{}", text(&spec["group"]), text(&version["name"]), text(&spec["names"]["plural"]));
        for object in cluster.api.items(&path) {
            let empty = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": {"name": object["metadata"]["name"]}});
            let path = cluster.api.path_of(&object) + "?fieldManager=other&dryRun=All";
            let (code, _) = cluster.api.call("PATCH", &path, "application/apply-patch+yaml", Some(&empty));
            codes.insert(text(&object["metadata"]["uid"]), code);
        }
    }
    codes
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn example_objects_work_after_every_upgrade() {
    let (corpus, cluster, mut refused) = (corpus(), ControlPlane::start(), Vec::new());
    for project in folders(&corpus).into_iter().filter(|it| it.join("objects").is_dir()) {
        for release in releases(&project) {
            let (name, before) = (release.strip_prefix(&corpus).unwrap().display().to_string(), applies(&cluster));
            let apply = |flags| cluster.cli("apply --drain-time 1s").flags(flags).from(&release).report();
            let mut outcome = apply("");
            if outcome.code == 3 {
                println!("{name} needs more than apply, for {}", outcome.rules("error").join(" "));
                outcome = apply("--migrate");
            }
            match outcome.code {
                // Written for an API that is gone.
                2 => continue,
                3 => refused.push((name.clone(), outcome.rules("error").join(" "))),
                _ => assert_eq!(outcome.code, 0, "{name}: {outcome:?}"),
            }
            outcome
                .findings()
                .iter()
                .filter(|it| it["severity"] == "error")
                .for_each(|it| println!("  {}", it["message"]));
            let after = applies(&cluster);
            assert!(before.iter().all(|(uid, code)| *code != 200 || after.get(uid) == Some(&200)), "{name}");
            println!("{name}: exit {} with {} objects", outcome.code, before.len());
            store_examples(&cluster, &project.join("objects"));
        }
        for crd in cluster.api.items(&crd_path("")) {
            cluster.erase(&format!("{}/", crd["spec"]["group"].as_str().unwrap()));
        }
        remove_all_crds(&cluster);
    }
    assert_eq!(refused.iter().map(|(name, rules)| (&**name, &**rules)).collect::<Vec<_>>(), REFUSED);
}
