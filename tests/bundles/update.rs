//! `bundle update`.

use std::fs;

use super::{listing, outdated::tinted};
use crate::{
    files::helpers::Folder,
    sources::{
        fixtures::{crd, sha256},
        repositories::{package, repository},
    },
    support::*,
};

const SAMPLE: &str = "\
# Für alle.
bundles:
  - name: first
    version: 1.0.0   # keep this
    chart: {repo: REPO, name: demo}

  - {name: local, version: 1.0.0, from: local.yaml}
";

/// The outcome of `words` on `text`, and the file afterwards. The repository has 1.0.0 and 1.1.0.
fn update(words: &str, text: &str, encode: fn(&str) -> Vec<u8>) -> (Outcome, impl Fn(&str) + use<>) {
    let server = repository(&[("1.0.0", crd("a")), ("1.1.0", crd("a"))]);
    let repo = server.url("http", "/charts");
    let folder = Folder::new().with("bundles.yaml", encode(&text.replace("REPO", &repo)));
    let outcome = Cli::new("bundle update").flags(words).arg("--bundles").arg(folder.join("bundles.yaml")).run();
    let after = fs::read(folder.join("bundles.yaml")).unwrap().escape_ascii().to_string();
    (outcome, move |text: &str| assert_eq!(after, encode(&text.replace("REPO", &repo)).escape_ascii().to_string()))
}

fn plain(text: &str) -> Vec<u8> {
    text.into()
}

fn at(version: &str) -> String {
    let digest = sha256(package(version, &crd("a")));
    SAMPLE.replace("1.0.0   # keep this", &format!("{version}   # keep this\n    digest: {digest}"))
}

#[test]
fn version_and_digest_are_written_and_every_other_byte_is_kept() {
    let windows = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    for encode in [plain, windows] {
        let (outcome, is_now) = update("", SAMPLE, encode);
        outcome.exits(0).says("Updated 1 of 2 bundles. No cluster was asked");
        is_now(&at("1.1.0"));
    }
}

#[test]
fn blank_version_is_filled_a_missing_digest_is_added_and_a_named_version_is_taken() {
    let starts =
        [SAMPLE.replacen("1.0.0", "FILL-IN", 1), SAMPLE.replacen("1.0.0", "1.1.0", 1), at("1.0.0"), at("1.1.0")];
    for text in starts {
        let (outcome, is_now) = update("first", &text, plain);
        outcome.exits(0);
        is_now(&at("1.1.0"));
    }
    update("first@1.0.0", &at("1.1.0"), plain).1(&at("1.0.0"));
}

#[test]
fn update_that_cannot_be_made_leaves_the_file_as_it_was() {
    let shared = SAMPLE.replacen("1.0.0", "&v 1.0.0", 1).replace("version: 1.0.0", "version: *v");
    let cases = [
        ("first@9.0.0", SAMPLE, 1, "no such version"),
        ("local@2.0.0", SAMPLE, 2, "is the same at every version"),
        ("first@1.0.0 first@1.1.0", SAMPLE, 2, "named twice"),
        ("other", SAMPLE, 2, "has no bundle \"other\""),
        ("first", &shared, 1, "write version: 1.1.0 and digest: sha256:"),
    ];
    for (words, text, code, message) in cases {
        let (outcome, is_now) = update(words, text, plain);
        outcome.exits(code).says(message);
        is_now(text);
    }
}

#[test]
fn with_a_cluster_only_a_release_that_would_pass_is_written_and_apply_then_takes_it() {
    let (scene, _server, entry) = tinted(&[("1.1.0", "tint"), ("2.0.0", "a")]);
    let file = listing(&[entry]);
    let run = |words: &str| scene.cluster.cli(words).arg("--bundles").arg(&file).run();
    let before = fs::read(&file).unwrap();

    run(&format!("bundle update {}@2.0.0", scene.bundle)).exits(3).says("data-loss");
    run("bundle update --context absent").exits(1).says("--no-cluster");
    assert_eq!(fs::read(&file).unwrap(), before);

    run("bundle update").exits(0).says("2.0.0 is refused");
    run("apply").exits(0);
    assert_eq!(scene.stamped_version(), "1.1.0");

    run("bundle update --no-cluster").exits(0);
    run("plan").exits(3).says("2.0.0");
}
