//! Reading the file, with no cluster.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

pub const SAMPLE: &str = "\
name: platform
bundles:
  - name: widgets
    version: 1.2.0
    from: crds/widgets.yaml
    allow: [\"data-loss=widgets.example.com:.spec.old\"]
    migrate: true
  - name: gadgets
    from:
      - crds/gadgets.yaml
      - crds/widgets.yaml
    verifyOnly: widgets.*
";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("crds")).unwrap();
        for plural in ["widgets", "gadgets"] {
            let crd = Crd::new(plural, "example.com", "v1*").set("spec/names/shortNames", json!([plural[..2]]));
            fs::write(folder.path().join(format!("crds/{plural}.yaml")), crd.0.to_string()).unwrap();
        }
        Self(folder)
    }

    pub fn run(&self, command: &str, text: impl AsRef<[u8]>) -> Outcome {
        let file = self.0.path().join("bundles.yaml");
        fs::write(&file, text).unwrap();
        Cli::new(command).arg("--bundles").arg(file).run()
    }
}

#[track_caller]
fn edited(old: &str, new: &str) -> String {
    assert!(SAMPLE.contains(old));
    SAMPLE.replacen(old, new, 1)
}

#[test]
fn paths_are_relative_to_the_file_and_each_bundle_keeps_its_name_and_version() {
    let listed = Folder::new().run("bundle list -o json", SAMPLE).exits(0).json();

    let summary =
        |it: &Value| json!([it["bundle"]["name"], it["bundle"]["version"], it["crds"].as_array().unwrap().len()]);
    let summaries: Value = listed["bundles"].as_array().unwrap().iter().map(summary).collect();
    assert_eq!(summaries, json!([["widgets", "1.2.0", 1], ["gadgets", null, 2]]));
}

#[test]
fn file_means_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let printed = |text: &[u8]| folder.run("manifests job --inline", text).exits(0).stdout;
    let utf16: Vec<u8> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = serde_saphyr::from_str::<Value>(SAMPLE).unwrap().to_string();
    let texts = [SAMPLE.replace('\n', "\r\n"), format!("\u{feff}{SAMPLE}"), format!("---\n{SAMPLE}...\n"), json];

    let expected = printed(SAMPLE.as_bytes());
    for text in texts.iter().map(String::as_bytes).chain([&*utf16]) {
        assert_eq!(printed(text), expected, "{}", text.escape_ascii());
    }
}

#[test]
fn mistake_exits_2_with_its_line_before_any_cluster_is_asked() {
    let folder = Folder::new();
    let mistakes = [
        (edited("verifyOnly", "verify-only"), ":12: unknown key \"verify-only\"; the keys here are name, version"),
        (edited("name: platform", "nmae: platform"), ":1: unknown key \"nmae\""),
        (edited("1.2.0", "1.x"), ":4: the bundle version \"1.x\" is not a semantic version"),
        (edited(" 1.2.0", ""), ":4: a key has no value"),
        (edited("migrate: true", "digest:"), ":7: a key has no value"),
        (edited("migrate: true", "digest: sha256:abc"), ":7: expected sha256:"),
        (edited("migrate: true", "migrate: maybe"), ":7: expected true or false"),
        (edited("migrate: true", "version: 1.3.0"), ":7: duplicate"),
        (edited("widgets.*", "*.example.com"), ":12: a value that starts with * must be in quotes"),
        (edited(" widgets.*", ""), ":12: a key has no value"),
        (edited("widgets.*", "gizmos.*"), ":8: the bundle gadgets: the verify-only glob \"gizmos.*\" matches no CRD"),
        (edited("name: gadgets", "name: widgets"), ":8: the bundle widgets is also at"),
        (edited("name: gadgets", "name: Gadgets"), ":8: the bundle name \"Gadgets\" is not valid"),
        (edited("    from: crds/widgets.yaml\n", ""), "from: is missing"),
        (edited("from: crds/widgets.yaml", "from: []"), ":5: from: is empty"),
        (edited("- crds/gadgets.yaml", "- \"-\""), ":10: from: \"-\" names nothing"),
        (edited("crds/gadgets", "crds/gizmos"), ":8: the bundle gadgets: "),
        (edited("data-loss", "data-los"), ":6: "),
        (edited("=widgets.", "=gadgets."), ":6: gadgets.example.com is not in the bundle widgets"),
        (format!("{SAMPLE}---\n{SAMPLE}"), "a second document"),
        (Crd::new("widgets", "example.com", "v1*").0.to_string(), ":1: this is a manifest"),
        (edited("version: ", "version:\u{a0}"), "Line 4 has a no-break space"),
        (edited("    migrate", "\tmigrate"), ":7: not valid YAML"),
        ("bundles: []".into(), "lists no bundle"),
        (String::new(), "it should be `bundles:` and a list"),
    ];
    for (text, message) in mistakes {
        folder.run("apply", &text).exits(2).says("bundles.yaml").says(message);
    }
    folder.run("apply --from crds", SAMPLE).exits(2).says("cannot be used with");
    let url = Cli::new("apply --bundles https://me:hunter2@127.0.0.1:1/bundles.yaml").run();
    url.exits(2).says("must be a local one").never_says("hunter2");
    folder.run("bundle list", SAMPLE).exits(0);
    Cli::new("apply").from(folder.0.path().join("bundles.yaml")).run().exits(2).says("give it to --bundles");
}

#[test]
fn mistake_in_a_source_exits_2_with_its_line_and_no_password() {
    let folder = Folder::new();
    let mistakes = [
        ("chart: {repo: 'https://127.0.0.1:1'}", ":4: a chart's repo: and name: go together"),
        ("chart: {repo: 'me:hunter2@127.0.0.1:1', name: a}", ":4: expected the repository's https://"),
        ("chart: {repo: 'https://127.0.0.1:1', name: b/a}", ":4: expected the chart's name alone"),
        ("chart: {repo: 'https://127.0.0.1:1', name: a}\n  from: crds", ":2: a bundle has one source"),
        ("chart: {release: a}\n  from: crds", ":4: release: and namespace: go together"),
        ("chart: {release: --debug, namespace: a}\n  from: crds", ":4: \"--debug\" is no release"),
        ("from: crds\n  tags: .", ":5: tags: lists the values of {version}"),
        ("from: crds\n  webhookNamespace: A", ":5: use at most 63"),
        ("git: {url: 'ext::hunter2', ref: main}", ":4: expected an https:// or ssh://"),
        ("git: {url: ., ref: --depth=2}", ":4: expected the name of a tag"),
        ("git: {url: ., ref: main, path: ../crds}", ":4: expected a path from the repository's top"),
        ("git: {url: ., ref: main, path: /crds}", ":4: expected a path from the repository's top"),
        ("git: {url: ., ref: v{version}}", "Put a value that has {version} in quotes"),
        ("git: {url: .}", "ref: is missing"),
    ];
    for (source, message) in mistakes {
        let text = format!("bundles:\n- name: a\n  version: 1.0.0\n  {source}\n");
        folder.run("bundle list", text).exits(2).says(message).never_says("hunter2");
    }
    folder.run("bundle list", "bundles:\n- {name: a, from: 'v{version}'}").exits(2).says(":2: version: is missing");
}

#[test]
fn every_blank_is_named_with_its_line_and_key() {
    let text = "bundles:\n- name: a\n  version: FILL-IN  # why\n  chart:\n    name: a\n    repo: FILL-IN\n    values: [FILL-IN]\n";

    let listed = Folder::new().run("bundle list", text).exits(2);

    listed.says(":3: version: is FILL-IN; fill it in").says(":6: repo: is FILL-IN").says(":7: values: is FILL-IN");
    Folder::new().run("bundle update", text).exits(2).says(":6: repo:").never_says(":3: version:");
}

#[test]
fn bundles_that_claim_one_crd_or_one_name_exit_2_with_both_lines() {
    let folder = Folder::new();
    let both = "bundles.yaml:8: the bundles gadgets and widgets (";

    let claiming = folder.run("run", edited("    verifyOnly: widgets.*\n", "")).exits(2);
    claiming.says(both).says("bundles.yaml:3) both claim widgets.example.com; list that under verifyOnly:");
    folder.run("bundle list", edited("verifyOnly", "exclude")).exits(0);

    let clashing = Crd::new("gadgets", "example.com", "v1*").set("spec/names/shortNames", json!(["wi"]));
    fs::write(folder.0.path().join("crds/gadgets.yaml"), clashing.0.to_string()).unwrap();
    folder
        .run("run", SAMPLE)
        .exits(2)
        .says(both)
        .says("\"wi\" in spec.names.shortNames is taken by widgets.example.com");
}

#[test]
fn digest_of_an_entry_pins_its_source_and_list_shows_it() {
    let folder = Folder::new();
    let pinned = |digest: &str| edited("migrate: true", &format!("digest: {digest}"));

    let mismatch = folder.run("bundle list", pinned(&format!("sha256:{}", "0".repeat(64)))).exits(2);

    let words = mismatch.stderr.split(|it: char| !it.is_ascii_alphanumeric() && it != ':');
    let real = words.filter_map(|it| it.get(..71)).find(|it| !it.ends_with("00000000")).unwrap();
    folder.run("bundle list", pinned(real)).exits(0).says(&format!("Source digest: {real}"));
    assert_eq!(folder.run("bundle list -o json", pinned(real)).json()["bundles"][0]["sourceDigest"], real);
}

#[test]
fn export_prints_a_shared_crd_once_and_lint_judges_every_bundle() {
    let folder = Folder::new();
    let exported = folder.run("bundle export", SAMPLE).exits(0).stdout;
    let names: Vec<Value> = serde_saphyr::from_multiple(&exported).unwrap();
    let names: Value = names.iter().map(|crd| crd["metadata"]["name"].clone()).collect();
    assert_eq!(names, json!(["widgets.example.com", "gadgets.example.com"]));
    folder.run("bundle lint", SAMPLE).exits(0);

    let misspelt = Crd::new("gadgets", "example.com", "v1*").property(None, "size", &json!({"type": "integr"}));
    fs::write(folder.0.path().join("crds/gadgets.yaml"), misspelt.0.to_string()).unwrap();
    folder.run("bundle lint", SAMPLE).exits(3).says("gadgets.example.com");
}
