//! `--objects`: which files are read, and what is said of them.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const GROUP: &str = "example.com";

/// A repository, and two releases: the second drops `v1beta1` and `.spec.tint`, and bounds `.spec.size`.
struct Repository(TempDir);

fn releases(group: &str) -> [Crd; 2] {
    let ports = json!({"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}}}});
    let old = Crd::new("widgets", group, "v1beta1 v1*").field("tint").field("note").property(None, "ports", &ports);
    let mut bounded = ports;
    bounded["items"]["x-kubernetes-validations"] = json!([{"rule": "self.port > 0"}]);
    let new = Crd::new("widgets", group, "v1beta1- v1*").field("note").property(None, "ports", &bounded);
    [old, new.property(None, "size", &json!({"type": "integer", "maximum": 10}))]
}

fn widget(name: &str, spec: &str) -> String {
    format!("apiVersion: {GROUP}/v1\nkind: Widget\nmetadata:\n  name: {name}\nspec:\n  {spec}\n")
}

impl Repository {
    fn new(files: &[(&str, &str)]) -> Self {
        let (folder, [old, new]) = (tempfile::tempdir().unwrap(), releases(GROUP));
        let crds = [("../old.json", old.0.to_string()), ("../new.json", new.0.to_string())];
        for (name, text) in files.iter().map(|(name, text)| (*name, (*text).to_owned())).chain(crds) {
            let path = folder.path().join("git").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    fn plan(&self, flags: &str) -> Cli {
        let mut cli = Cli::new("plan --against old.json -f new.json --allow data-loss").flags(flags);
        cli.command.current_dir(self.0.path());
        cli
    }
}

/// Each place, after the finding's severity and path.
fn places(outcome: &Outcome) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let of = |it: &Value| {
        let files = it["files"].as_array().cloned().unwrap_or_default().into_iter();
        let head = format!("{} {}", text(&it["severity"]), text(&it["path"]));
        files.map(move |at| format!("{head} {}:{}", text(&at["file"]), at["line"]))
    };
    outcome.findings().iter().filter(|it| it["rule"] == "manifest-rejected").flat_map(of).collect()
}

#[test]
fn each_fault_is_given_with_the_line_of_its_value_and_one_that_is_broken_already_only_warns() {
    let several =
        [widget("fine", "size: 1"), widget("big", "size: 11"), widget("typo", "sise: 1\n  tint: secret")].join("---\n");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": format!("{GROUP}/v1beta1"), "kind": "Widget", "metadata": {"name": "old"}}]});
    let repository = Repository::new(&[
        ("a.yaml", &several),
        ("deep/b.yml", &widget("ports", "ports:\n  - port: 1\n  # none\n  - port: 0\n  tint: secret")),
        ("c.json", &format!("{list:#}")),
        ("other.yaml", "apiVersion: other.io/v1\nkind: Widget\nmetadata: {name: a, name: b}\n---\nkind: [broken\n"),
        ("notes.txt", &widget("big", "size: 11")),
    ]);

    let outcome = repository
        .plan("--objects git --objects git/a.yaml")
        .report()
        .refuses("manifest-rejected")
        .never_says("secret");

    let expected = [
        "error .spec.tint git/deep/b.yml:10",
        "error .spec.ports[*] git/deep/b.yml:9",
        "error .spec.size git/a.yaml:13",
        "error .apiVersion git/c.json:5",
        "warning .spec.sise git/a.yaml:20",
        "warning .spec.tint git/a.yaml:21",
    ];
    assert_eq!(places(&outcome), expected);
    let count = json!({"sound": 1, "rejected": 3, "brokenAlready": 1, "notEvaluated": 0, "skipped": []});
    assert_eq!(outcome.json()["manifests"], count);
    repository
        .plan("--objects git -o markdown")
        .run()
        .exits(3)
        .says("- **manifest-rejected**: git/a.yaml:13: fails the maximum");
    let allowed = ".apiVersion .spec.tint .spec.ports .spec.size".split(' ');
    let flags: String = allowed.map(|path| format!(" --allow manifest-rejected=widgets.{GROUP}:{path}")).collect();
    repository.plan(&format!("--objects git{flags}")).run().exits(0);
}

#[test]
fn templates_and_patches_are_counted_and_never_called_sound() {
    let (fine, big) = (widget("a", "size: 1"), widget("a", "size: 11"));
    let kustomization = format!(
        "resources: [whole.yaml]\npatches:\n- path: patches/big.yaml\n- target: {{kind: Widget}}\n  path: ops.yaml\n- patch: |\n    {}",
        big.replace('\n', "\n    ")
    );
    let repository = Repository::new(&[
        ("chart/Chart.yaml", "name: chart"),
        ("chart/templates/quoted.yaml", &widget("a", "note: \"{{ .Values.note }}\"")),
        ("chart/templates/static.yaml", &fine),
        ("loose.yaml", &format!("{}---\n{fine}", widget("a", "size: {{ size }}"))),
        ("flux.yaml", &widget("a", "size: ${SIZE}")),
        ("alert.yaml", &widget("a", "note: pod {{ $labels.pod }} is down")),
        ("commented.yaml", &format!("# {}", big.replace('\n', "\n# "))),
        ("overlay/kustomization.yaml", &kustomization),
        ("overlay/whole.yaml", &fine),
        ("overlay/patches/big.yaml", &big),
        ("overlay/ops.yaml", "- {op: remove, path: /spec/size}"),
    ]);

    let outcome = repository.plan("--objects git").report().exits(0);

    let skipped = outcome.json()["manifests"]["skipped"].as_array().unwrap().clone();
    let skipped: Vec<String> =
        skipped.iter().map(|it| format!("{}:{} {}", it["file"], it["line"], it["reason"]).replace('"', "")).collect();
    let expected = [
        "git/chart/templates/quoted.yaml:2 template",
        "git/flux.yaml:6 template",
        "git/loose.yaml:2 template",
        "git/overlay/kustomization.yaml:4 patch",
        "git/overlay/kustomization.yaml:6 patch",
        "git/overlay/patches/big.yaml:1 patch",
    ];
    assert_eq!((skipped, &outcome.json()["manifests"]["sound"]), (expected.map(String::from).into(), &json!(4)));
    repository
        .plan("--objects git/overlay/patches/big.yaml")
        .run()
        .exits(0)
        .says("Skipped 1 kustomize patch")
        .never_says("sound");
}

#[test]
fn input_that_cannot_be_checked_is_an_error_that_names_its_place() {
    let broken = format!("{}---\n{}", widget("a", "size: 1"), widget("b", "size: [1"));
    let joined = widget("a", "size: 1") + &widget("b", "size: 1");
    let repository = Repository::new(&[("broken.yaml", &broken), ("joined.yaml", &joined)]);

    repository.plan("--objects git/broken.yaml").run().exits(2).says("git/broken.yaml:1").says("not valid YAML");
    repository.plan("--objects git/joined.yaml").run().exits(2).says("git/joined.yaml:7").says("put ---");
    for kind in ["widget", "Widget.", "'Widget '", "Ｗｉｄｇｅｔ"] {
        let misspelt = Repository::new(&[("a.yaml", &widget("a", "size: 1").replace("Widget", kind))]);
        misspelt.plan("--objects git").run().exits(2).says("git/a.yaml:2: example.com has no kind");
    }
    repository.plan("--objects git/nowhere").run().exits(2).says("git/nowhere: cannot be read");
    repository.plan("--objects -").run().exits(2).says("standard input: has no manifest");
    Cli::new("plan --objects - -f -").run().exits(2).says("only once");
}

#[test]
fn apply_refuses_for_piped_manifests_and_so_do_a_read_only_plan_and_a_file_of_bundles() {
    let scene = Scene::new();
    let ([old, new], piped) = (releases(&scene.group), widget("big", "size: 11").replace(GROUP, &scene.group));
    let run = |command: &str, version, crd| {
        scene.release(command, version, &[crd]).flags("--objects -").stdin(&*piped).report()
    };
    // Nothing applies before the first install, and no change breaks anything.
    run("plan", "2.0.0", &new).exits(0).warns("manifest-rejected");
    assert_eq!(run("apply", "1.0.0", &old).exits(0).json()["manifests"]["sound"], 1);
    assert_eq!(run("apply", "1.0.0", &old).does("unchanged").json()["manifests"]["sound"], 1);

    for command in ["apply", "plan --read-only"] {
        assert_eq!(
            places(&run(command, "2.0.0", &new).refuses("manifest-rejected")),
            ["error .spec.size standard input:6"]
        );
    }
    let bundles = scene.cluster.scratch_file("bundles.yaml");
    fs::write(
        &bundles,
        json!({"bundles": [{"name": scene.bundle, "version": "2.0.0", "from": scene.file(&[&new])}]}).to_string(),
    )
    .unwrap();
    scene
        .cluster
        .cli("apply --objects - --bundles")
        .arg(&bundles)
        .stdin(&*piped)
        .run()
        .exits(3)
        .says("standard input:6");
    assert_eq!(scene.stamped_version(), "1.0.0");
}
