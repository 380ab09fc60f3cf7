//! What is saved, where, and what happens if it cannot be.

use std::{fs, os::unix::fs::PermissionsExt, sync::Mutex};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Mistake, files_in, saved_names};
use crate::support::*;

#[test]
fn objects_that_are_hit_are_on_disk_before_the_write_private_and_readable_by_kubectl() {
    let mistake = Mistake::of_tint();
    let (scene, folder) = (&mistake.scene, mistake.folder.path().to_owned());
    let (proxy, seen) = (scene.proxy(), std::sync::Arc::new(Mutex::new(Vec::new())));
    let at_write = seen.clone();
    proxy.before(Request::is_crd_write, move || *at_write.lock().unwrap() = files_in(&folder));

    let outcome = mistake.upgrade().kubeconfig(&proxy.kubeconfig).report().exits(0);

    let (backup, files) = (outcome.json()["backup"].as_str().unwrap().to_owned(), seen.lock().unwrap().clone());
    assert_eq!((files.len(), saved_names(backup.as_ref())), (3, vec!["a".into(), "b".into()]));
    let index: Value = serde_json::from_slice(&fs::read(format!("{backup}/backup.index")).unwrap()).unwrap();
    assert_eq!(
        (&index["formatVersion"], &index["parts"][0]["lostPaths"][0]["path"]),
        (&json!(1), &json!(".spec.tint"))
    );
    for entry in walkdir::WalkDir::new(&backup).into_iter().map(Result::unwrap) {
        assert_eq!(fs::metadata(entry.path()).unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
    let listed = scene.cluster.kubectl(&["label", "--local", "-R", "-f", &backup, "a=b", "-o", "name"]);
    assert_eq!(listed.lines().count(), 3, "{listed}");
    let events =
        scene.api.items(&format!("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={}", scene.name));
    assert!(events[0]["type"] == "Warning" && events[0]["message"].as_str().unwrap().contains(&backup), "{events:?}");
}

#[test]
fn backup_that_cannot_be_written_changes_nothing() {
    let mistake = Mistake::of_tint();
    let (scene, file) = (&mistake.scene, mistake.folder.path().join("a file"));
    fs::write(&file, "").unwrap();
    let proxy = scene.proxy();

    let upgrade = scene
        .release("apply --allow data-loss", "2.0.0", &[&scene.gadgets("v1*"), &mistake.new])
        .arg("--backup")
        .arg(&file);

    upgrade.kubeconfig(&proxy.kubeconfig).run().exits(1).says("the backup cannot be written");
    assert_eq!(proxy.count(Request::is_write), 0);
}

#[test]
fn backup_of_objects_that_cannot_be_read_changes_nothing() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    scene
        .api
        .grant(&scene.bundle, &json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]}]));

    mistake
        .upgrade()
        .flags("--allow unverified")
        .kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle))
        .report()
        .refuses("no-backup")
        .says("--no-backup");

    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn with_no_flag_the_state_folder_is_used_and_without_one_the_change_is_refused() {
    let run = |flags: &str, variables: &[(&str, &str)]| {
        let mistake = Mistake::of_tint();
        let mut upgrade = mistake.upgrade_with(flags);
        upgrade.command.env_remove("XDG_STATE_HOME");
        for (name, inside) in variables {
            upgrade.command.env(name, mistake.folder.path().join(inside));
        }
        fs::write(mistake.folder.path().join("file"), "").unwrap();
        (upgrade.report(), mistake)
    };
    for (variable, inside) in [("XDG_STATE_HOME", "crd-bootstrap"), ("HOME", ".local/state/crd-bootstrap")] {
        let (outcome, Mistake { folder, .. }) = run("", &[(variable, "")]);
        outcome.exits(0).says(&folder.path().join(inside).display().to_string());
        assert_eq!(saved_names(folder.path()), ["a", "b"]);
    }
    let (outcome, Mistake { folder, .. }) = run("--no-backup", &[("HOME", "")]);
    assert!(outcome.never_says("backup").code == 0 && files_in(folder.path()).len() == 1);
    for nowhere in [&[][..], &[("XDG_STATE_HOME", "file")], &[("HOME", ""), ("KUBERNETES_SERVICE_HOST", "")]] {
        let (outcome, Mistake { scene, .. }) = run("", nowhere);
        outcome.refuses("no-backup").says("secrets://NAMESPACE").says("--no-backup");
        assert_eq!(scene.live()["metadata"]["generation"], 1);
    }
}

#[test]
fn value_written_after_the_backup_is_saved_too() {
    for has_earlier_hits in [true, false] {
        let mistake = if has_earlier_hits {
            Mistake::of_tint()
        } else {
            Mistake::new("tint", json!({"type": "string"}), None).installed()
        };
        let scene = &mistake.scene;
        let (proxy, api, late) = (scene.proxy(), scene.api.clone(), scene.widget("v1", "a", &json!({"tint": "late"})));
        proxy.before(Request::is_crd_write, move || api.apply("owner", &late));
        mistake.upgrade().kubeconfig(&proxy.kubeconfig).run().exits(0);
        super::lose_values(scene, &scene.widgets_path("v1"));
        mistake.roll_back();

        mistake.restore("").exits(0);

        assert_eq!(mistake.specs()[0], json!({"tint": "late"}));
    }
}

#[test]
fn value_written_while_the_watch_is_broken_is_saved_too() {
    let mistake = Mistake::of_tint();
    let scene = &mistake.scene;
    let (proxy, api, late) = (scene.proxy(), scene.api.clone(), scene.widget("v1", "plain", &json!({"tint": "late"})));
    let written = std::sync::Once::new();
    proxy.intercept(move |request| {
        if request.is_crd_write() {
            written.call_once(|| drop(api.apply("owner", &late)));
        }
        request.is_watch().then(|| Fault::Answer(200, "broken\n".into()))
    });
    mistake.upgrade().kubeconfig(&proxy.kubeconfig).run().exits(0);
    super::lose_values(scene, &scene.widgets_path("v1"));
    mistake.roll_back();

    mistake.restore("").exits(0);

    assert_eq!(mistake.specs()[2], json!({"tint": "late"}));
}

#[test]
fn migration_saves_every_object_with_no_flag_and_those_written_since_too() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    scene.apply("1.0.0", &[&scene.widgets("v1beta1*")]).exits(0);
    ["a", "b"].into_iter().for_each(|name| drop(scene.put("v1beta1", name, &json!({"size": 1}))));
    let (proxy, api, late) = (scene.proxy(), scene.api.clone(), scene.widget("v1beta1", "late", &json!({})));
    proxy.before(Request::is_crd_write, move || api.apply("owner", &late));
    let mut migrate = scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")]);
    migrate.command.env("XDG_STATE_HOME", folder.path());

    migrate.kubeconfig(&proxy.kubeconfig).run().exits(0);

    assert_eq!(scene.versions_in_etcd(), "v1");
    assert_eq!(saved_names(folder.path()), ["a", "b", "late"]);
}

#[test]
fn all_globs_and_a_bundles_file_choose_what_is_saved() {
    let (cluster, folder) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    let scene = Scene::on(&cluster);
    let crds = ["cogs", "gadgets", "widgets"].map(|plural| Crd::new(plural, &scene.group, "v1*"));
    crds.iter().for_each(|crd| drop(scene.api.install("vendor", &crd.0)));
    let entry = |name: &str, crd: &Crd| json!({"name": name, "version": "1.0.0", "from": scene.file(&[crd])});
    let file = cluster.scratch_file("bundles.yaml");
    fs::write(&file, json!({"bundles": [entry("one", &crds[0]), entry("two", &crds[2])]}).to_string()).unwrap();
    let backup = |flags: &str| cluster.cli("backup --to").arg(folder.path()).flags(flags).report();
    let saved = |flags: &str| {
        let backup = backup(flags).exits(0).json()["backup"].as_str().unwrap().to_owned();
        let index: Value = serde_json::from_slice(&fs::read(format!("{backup}/backup.index")).unwrap()).unwrap();
        let parts = index["parts"].as_array().unwrap().iter();
        parts.map(|it| it["crd"].as_str().unwrap().split('.').next().unwrap()).collect::<Vec<_>>().join(" ")
    };

    assert_eq!(saved("--all"), "cogs gadgets widgets");
    assert_eq!(saved("--all --exclude cogs.*"), "gadgets widgets");
    assert_eq!(saved(&format!("*dgets.* {}", scene.name)), "gadgets widgets");
    assert_eq!(saved(&format!("--bundles {}", file.display())), "cogs widgets");
    backup("*.example.org").exits(2).says("matches no CRD");
}

#[test]
fn backup_killed_at_any_request_never_passes_for_complete() {
    let scene = Scene::new();
    let crds = [&scene.gadgets("v1*"), &scene.widgets("v1*")];
    scene.apply("1.0.0", &crds).exits(0);
    (0..70).for_each(|number| drop(scene.put("v1", &format!("w{number}"), &json!({}))));
    let (proxy, folder) = (scene.proxy(), tempfile::tempdir().unwrap());
    let backup = |to: &std::path::Path| {
        scene.release("backup", "1.0.0", &crds).arg("--to").arg(to).kubeconfig(&proxy.kubeconfig)
    };
    let restore = |from: &std::path::Path| scene.cluster.cli("restore --recreate").arg(from).run();
    backup(folder.path()).run().exits(0).says("70 objects");
    restore(folder.path()).exits(0);
    let requests = proxy.requests().len();
    assert!(requests >= 7);

    for fatal in 1..=requests {
        let (killed, count) = (tempfile::tempdir().unwrap(), std::sync::atomic::AtomicUsize::new(0));
        proxy.forget();
        proxy.intercept(move |_| {
            (count.fetch_add(1, std::sync::atomic::Ordering::SeqCst) + 1 == fatal).then_some(Fault::Hang)
        });
        let mut process = backup(killed.path()).spawn(&scene.cluster.scratch_file("log"));
        wait_until("the request", || proxy.requests().len() >= fatal);
        process.signal(Signal::KILL);
        wait_until("its end", || process.has_exited());

        restore(killed.path()).exits(2).says("incomplete");
    }
}

#[test]
fn truncated_or_later_backup_gets_a_clear_error() {
    let mistake = Mistake::of_tint();
    mistake.make();
    mistake.roll_back();
    let files = files_in(mistake.folder.path());
    let with_edited = |file: &std::path::Path, edit: &dyn Fn(&str) -> String| {
        let text = fs::read_to_string(file).unwrap();
        fs::write(file, edit(&text)).unwrap();
        let outcome = mistake.restore("").exits(2);
        fs::write(file, text).unwrap();
        outcome
    };
    for file in &files {
        with_edited(file, &|text| text[..text.len() / 2].into())
            .says("damaged or incomplete")
            .says(&file.display().to_string());
    }
    let objects = files.iter().find(|it| it.ends_with("objects.json")).unwrap();
    with_edited(objects, &|text| text.replace("blue", "pink")).says("has been changed");
    let index = files.iter().find(|it| it.ends_with("backup.index")).unwrap();
    with_edited(index, &|text| text.replace(r#""formatVersion": 1"#, r#""formatVersion": 2"#))
        .says("Use a later crd-bootstrap");
    with_edited(index, &|text| text.replace(&mistake.scene.name, "../../etc")).says("damaged");

    assert_eq!(mistake.specs()[0], json!({}));
}

#[test]
fn backup_of_a_crd_that_is_not_there_leaves_nothing() {
    let mistake = Mistake::of_tint();
    let backup = mistake
        .scene
        .cluster
        .cli("backup")
        .arg(&mistake.scene.name)
        .flags("absent.example.com --to")
        .arg(mistake.folder.path());

    backup.run().exits(1).says("absent.example.com: it is not in the cluster");

    let absent = mistake.scene.release("backup", "1.0.0", &[&mistake.scene.gadgets("v1*")]);
    absent.arg("--to").arg(mistake.folder.path()).run().exits(1).says("nothing to save");

    assert_eq!(fs::read_dir(mistake.folder.path()).unwrap().count(), 0);
}

#[test]
fn of_a_shared_folder_other_clusters_backups_and_incomplete_ones_are_named_and_skipped() {
    let mistake = Mistake::of_tint();
    let [incomplete, foreign] = ["backup-1", "backup-2"].map(|name| mistake.folder.path().join(name));
    [&incomplete, &foreign].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let index = json!({"formatVersion": 1, "cluster": "other", "bundle": "b", "parts": []});
    fs::write(foreign.join("backup.index"), index.to_string()).unwrap();
    mistake.make();
    mistake.roll_back();

    let outcome = mistake.scene.cluster.cli("restore").arg(mistake.folder.path()).run().exits(0);

    outcome.says("backup-1, which has no backup.index").says("backup-2, which is from another cluster");
    assert_eq!(mistake.specs()[0], json!({"tint": "red"}));
}

#[test]
fn object_too_deep_to_parse_is_saved_and_its_restore_fails() {
    let mistake = Mistake::new("free", json!({"x-kubernetes-preserve-unknown-fields": true}), None).installed();
    let scene = &mistake.scene;
    let deep = format!("{}1{}", "[".repeat(200), "]".repeat(200));
    let file = scene.cluster.scratch_file("deep.json");
    fs::write(&file, scene.widget("v1", "deep", &json!({"free": "DEEP"})).to_string().replace("\"DEEP\"", &deep))
        .unwrap();
    scene.cluster.kubectl(&["create", "-f", file.to_str().unwrap()]);

    mistake.upgrade().flags("--allow unverified").run().exits(0);

    let objects = files_in(mistake.folder.path()).into_iter().find(|it| it.ends_with("objects.json")).unwrap();
    assert!(fs::read_to_string(objects).unwrap().contains(&deep));
    mistake.restore("").exits(1).says("too deep");
}
