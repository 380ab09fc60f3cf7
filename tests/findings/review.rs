//! Checking a change in a pull request: with no right to write, and with narrow allowances.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// A widget with the fields `metrics` and `quorum`.
fn seeded() -> Scene<'static> {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1*").field("metrics").field("quorum")]).exits(0);
    scene.put("v1beta1", "a", &json!({"metrics": "on", "quorum": "external"}));
    scene
}

#[test]
fn read_only_plan_needs_only_the_printed_role_and_sends_only_gets() {
    let (scene, user) = (seeded(), "reviewer");
    let next = [&scene.gadgets("v1*"), &scene.widgets("v1*").field("quorum")];
    let as_user = |command| scene.release(command, "2.0.0", &next).kubeconfig(&scene.cluster.kubeconfig_as(user));
    as_user("plan --read-only").run().exits(1).says("manifests rbac --read-only");
    let printed = scene.release("manifests rbac --read-only --user reviewer", "2.0.0", &next).run().exits(0).stdout;
    let role: Value = serde_saphyr::from_multiple::<Value>(&printed).unwrap().remove(0);
    let verbs = role["rules"].as_array().unwrap().iter().flat_map(|rule| rule["verbs"].as_array().unwrap());
    assert!(verbs.into_iter().all(|verb| verb == "get" || verb == "list"), "{printed}");
    scene.api.grant(user, &role["rules"]);

    let plan = as_user("plan --read-only --migrate").report().refuses("data-loss");

    assert_eq!(
        (&plan.json()["readOnly"], &plan.finding("data-loss")["objects"]),
        (&json!(true), &json!(["default/a"]))
    );
    as_user("plan --read-only --migrate --allow data-loss")
        .run()
        .exits(0)
        .says("no dry run was made")
        .says("1 object to rewrite");
    as_user("plan").run().exits(1);
    let proxy = scene.proxy();
    scene
        .release("plan --read-only --migrate --allow data-loss", "2.0.0", &next)
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .exits(0);
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
}

#[test]
fn allowance_for_one_field_accepts_no_other() {
    let scene = seeded();
    let allowing =
        |crd: &Crd| scene.release(&format!("apply --allow data-loss={}:.spec.metrics", scene.name), "2.0.0", &[crd]);

    let refusal = allowing(&scene.widgets("v1beta1*")).report().refuses("data-loss");

    assert_eq!(
        refusal.says(&format!("--allow data-loss={}:.spec.quorum", scene.name)).finding("data-loss")["path"],
        ".spec.quorum"
    );
    assert_eq!(scene.stamped_version(), "1.0.0");
    allowing(&scene.widgets("v1*").field("quorum")).flags("--migrate").report().exits(0);
    assert_eq!((scene.versions_in_etcd().as_str(), &scene.stored()[0]["spec"]["quorum"]), ("v1", &json!("external")));
}

#[test]
fn allowance_for_one_field_leaves_the_others_watched() {
    let scene = seeded();
    scene.put("v1beta1", "a", &json!({"metrics": "on"}));
    let (proxy, api, late) =
        (scene.proxy(), scene.api.clone(), scene.widget("v1beta1", "late", &json!({"quorum": "x"})));
    proxy.before(Request::is_crd_write, move || api.apply("owner", &late));
    let command = format!("apply --allow data-loss={}:.spec.metrics", scene.name);

    let outcome =
        scene.release(&command, "2.0.0", &[&scene.widgets("v1beta1*")]).kubeconfig(&proxy.kubeconfig).report();

    assert_eq!(outcome.refuses("data-loss").finding("data-loss")["objects"], json!(["default/late"]));
    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn allow_file_takes_comments_and_reports_entries_that_match_nothing() {
    let scene = seeded();
    let (file, name) = (scene.cluster.scratch_file("allow.txt"), &scene.name);
    let run = |command: &str, entries: &str| {
        fs::write(&file, entries).unwrap();
        scene.release(command, "2.0.0", &[&scene.widgets("v1beta1*")]).arg("--allow-file").arg(&file).run()
    };
    let entries = format!(
        "\u{feff}# Agreed in review.\rdata-loss={name}:.spec.metrics@2.0.0  # unused\r\n\r\n--allow 'data-loss={name}:.spec.quorum@v2.0.0'\r\n\
         data-loss={name}:.spec.gone@2.0.0\r\ndata-loss=others.example.com@2.0.0\r\n"
    );

    let unused = run("plan -o json", &entries).exits(0).json()["unusedAllowances"].clone();

    let at = |line: usize, entry: &str| format!("{}:{line}: data-loss={entry}", file.display());
    assert_eq!(unused, json!([at(5, &format!("{name}:.spec.gone@2.0.0")), at(6, "others.example.com@2.0.0")]));
    run("plan", &entries).says(&format!("matched nothing: {}", at(6, "others.example.com@2.0.0")));
    run("manifests job --image example.com/a", &entries)
        .says(&format!("--allow=data-loss={name}:.spec.quorum@2.0.0"))
        .never_says("others");
    run("plan", "\ndata-los\n").exits(2).says("allow.txt:2: no rule is called");
    run("plan", &format!("data-loss={name}:spec.metrics")).exits(2).says("such as .spec.");
    run("run", "downgrade").exits(2).says("does not accept --allow downgrade");
}

#[test]
fn loss_that_a_file_accepts_holds_for_one_release_and_the_refusal_gives_the_line() {
    for version in ["2.0.0", ""] {
        let scene = Scene::new();
        scene.apply(if version.is_empty() { "" } else { "1.0.0" }, &[&scene.widgets("v1*").field("tint")]).exits(0);
        scene.put("v1", "blue", &json!({"tint": "blue"}));
        let (file, field) = (scene.cluster.scratch_file("allow.txt"), format!("{}:.spec.tint", scene.name));
        let run = |command: &str, crd: &Crd, entry: &str| {
            fs::write(&file, entry).unwrap();
            scene.release(command, version, &[crd]).arg("--allow-file").arg(&file).run()
        };
        let (next, old_entry) = (scene.widgets("v1*"), format!("data-loss={field}"));

        let refusal = run("apply -o json", &next, &old_entry).refuses("data-loss").says("must end with @RELEASE");
        run("apply -o json", &next, &format!("{old_entry}@1.1.0")).refuses("data-loss");
        run("manifests job --image a", &next, &old_entry)
            .says("--allow=lossy-version=")
            .never_says("--allow=data-loss");
        let message = refusal.finding("data-loss")["message"].clone();
        let (_, line) = message.as_str().unwrap().rsplit_once(" with the line ").unwrap();
        assert!(line.starts_with(&format!("{old_entry}@{version}")), "{line}");
        if version.is_empty() {
            run("apply -o json", &next.clone().field("other"), line).refuses("data-loss");
        }
        assert_eq!(scene.api.items(&scene.widgets_path("v1"))[0]["spec"]["tint"], "blue");

        run("apply", &next, line).exits(0).never_says("matched nothing");
    }
}

#[test]
fn changed_content_at_an_unchanged_version_fails_a_strict_comparison() {
    let [widgets, gadgets] = ["widgets", "gadgets"].map(|plural| Crd::new(plural, "example.com", "v1*"));
    let release = |version: &str, crds: &[&Crd]| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("bundle.yaml"), format!("name: shop\nversion: {version}\n")).unwrap();
        crds.iter().for_each(|crd| fs::write(folder.path().join(crd.name() + ".json"), crd.0.to_string()).unwrap());
        folder
    };
    let compare = |old: &[&Crd], version, new: &[&Crd]| {
        let (old, new) = (release("1.0.0", old), release(version, new));
        Cli::new("plan --strict --against").arg(old.path()).from(new.path()).report()
    };
    let wider = widgets.clone().field("colour");

    compare(&[&widgets], "1.0.0", &[&widgets]).exits(0);
    compare(&[&widgets], "1.0.1", &[&wider, &gadgets]).exits(0);
    compare(&[&widgets], "1.0.0", &[&wider]).refuses("content-changed").says("Raise the bundle's version");
    compare(&[&widgets], "1.0.0", &[&widgets, &gadgets]).refuses("content-changed");
    compare(&[&widgets, &gadgets], "1.0.0", &[&widgets]).refuses("content-changed");
}
