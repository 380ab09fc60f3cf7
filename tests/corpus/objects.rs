//! Each project with its example objects: an upgrade keeps them working, or is refused and really harms one if allowed.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use super::{folders, releases, remove_all_crds};
use crate::support::*;

/// The upgrades that `--migrate` does not get through, with the rules that refuse them.
const REFUSED: &[(&str, &str)] = &[
    ("cluster-api/v1.11.11", "data-loss"),
    ("strimzi/v0.51.0", "lossy-version"),
    ("strimzi/v1.2.0", "unwritable-objects data-loss"),
];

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

/// An object's uid, and a served version.
type Key = (String, String);
/// The spec, and whether the object takes an empty server-side apply.
type View = (Value, bool);

struct Views(BTreeMap<Key, View>);

impl Views {
    fn of(cluster: &ControlPlane) -> Self {
        let (mut views, text) = (BTreeMap::new(), |value: &Value| value.as_str().unwrap().to_owned());
        for spec in cluster.api.items(&crd_path("")).iter().map(|crd| &crd["spec"]) {
            for version in spec["versions"].as_array().unwrap().iter().filter(|it| it["served"] == true) {
                let [group, version, plural] = [&spec["group"], &version["name"], &spec["names"]["plural"]].map(text);
                for object in cluster.api.items(&format!("/apis/{group}/{version}/{plural}")) {
                    let metadata = json!({"name": object["metadata"]["name"]});
                    let empty =
                        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata});
                    let path = cluster.api.path_of(&object) + "?fieldManager=other&dryRun=All";
                    let (code, _) = cluster.api.call("PATCH", &path, "application/apply-patch+yaml", Some(&empty));
                    let key = (text(&object["metadata"]["uid"]), version.clone());
                    views.insert(key, (object["spec"].clone(), code == 200));
                }
            }
        }
        Self(views)
    }

    /// The views that lack a value or a write that `earlier` had, and those that are gone with a value that none shows.
    fn harmed_since<'a>(&'a self, earlier: &'a Self) -> Vec<&'a Key> {
        let keeps = |(spec, applies): &View, (old, applied): &View| holds(spec, old) && (*applies || !applied);
        let is_harmed = |key: &&Key| match (earlier.0.get(key), self.0.get(key)) {
            (Some(old), Some(new)) => !keeps(new, old),
            (None, Some(new)) => !earlier.of_object(key).any(|old| keeps(new, old)),
            (Some(old), None) => !self.of_object(key).any(|new| keeps(new, old)),
            (None, None) => false,
        };
        earlier.0.keys().chain(self.0.keys()).filter(is_harmed).collect()
    }

    fn of_object(&self, key: &Key) -> impl Iterator<Item = &View> {
        self.0.iter().filter(|((uid, _), _)| *uid == key.0).map(|(_, view)| view)
    }
}

fn holds(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, value)| holds(&whole[name], value)),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| holds(&whole[index], item)),
        _ => whole == part,
    }
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn example_objects_work_after_every_upgrade() {
    let (corpus, cluster, mut refused) = (corpus(), ControlPlane::start(), Vec::new());
    for project in folders(&corpus).into_iter().filter(|it| it.join("objects").is_dir()) {
        for release in releases(&project) {
            let (name, before) = (release.strip_prefix(&corpus).unwrap().display().to_string(), Views::of(&cluster));
            let apply = |flags: &str| cluster.cli("apply --drain-time 1s").flags(flags).from(&release).report();
            let mut outcome = apply("");
            if outcome.code == 3 && outcome.rules("error").iter().any(|rule| rule == "stored-version-removed") {
                outcome = apply("--migrate");
            }
            // Written for an API that is gone.
            if outcome.code == 2 {
                continue;
            }
            let rules = outcome.rules("error");
            if outcome.code == 3 {
                assert!(Views::of(&cluster).harmed_since(&before).is_empty(), "{name}");
                outcome = apply(&format!("--migrate --allow {}", rules.join(",")));
                refused.push((name.clone(), rules.join(" ")));
            }
            outcome.exits(0);

            let after = Views::of(&cluster);
            assert_eq!(
                after.harmed_since(&before).is_empty(),
                rules.is_empty(),
                "{name}: {:?}",
                after.harmed_since(&before)
            );
            store_examples(&cluster, &project.join("objects"));
        }
        for crd in cluster.api.items(&crd_path("")) {
            cluster.erase(&format!("{}/", crd["spec"]["group"].as_str().unwrap()));
        }
        remove_all_crds(&cluster);
    }
    assert_eq!(refused.iter().map(|(name, rules)| (&**name, &**rules)).collect::<Vec<_>>(), REFUSED);
}
