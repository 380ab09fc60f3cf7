//! A bundle's name and version, and a CRD's digest.

use serde_json::{Value, json};

use super::helpers::*;
use crate::support::*;

fn named(bundle_yaml: &str) -> Folder {
    Folder::new().with("a.yaml", CLEAN).with("bundle.yaml", bundle_yaml)
}

fn id(input: &(impl Input + ?Sized)) -> Value {
    input.listed().exits(0).json()["bundle"].clone()
}

/// Clusters hold stamps made by earlier releases. If this fails, every installed CRD would look changed.
#[test]
fn the_digest_of_a_manifest_never_changes() {
    assert_eq!(CLEAN.digests(), ["sha256:81527d87c750fc9181369e291bffc499610883e3bbb7d771bdc4b0de9f634ef0"]);
}

#[test]
fn the_digest_follows_the_spec_labels_and_annotations() {
    for changed in [edited("420", "421"), edited("core", "edge"), edited("labels:", "annotations:")] {
        assert_ne!(changed.digests(), CLEAN.digests());
    }
}

#[test]
fn flags_come_before_bundle_yaml_and_that_before_the_default() {
    let folder = named("name: widgets\nversion: v1.2.0\n");
    assert_eq!(id(CLEAN), json!({"name": "default", "version": null}));
    assert_eq!(id(&folder), json!({"name": "widgets", "version": "1.2.0"}));
    let flagged = |cli: Cli| cli.from(folder.path()).flags("--bundle-version 2.0.0-rc.1");
    assert_eq!(id(&flagged), json!({"name": "widgets", "version": "2.0.0-rc.1"}));
}

#[test]
fn added_crds_take_the_embedded_name_and_version() {
    let (folder, embedded) = (named("name: widgets\nversion: 9.0.0\n"), |cli: Cli| cli);
    let both = |cli: Cli| cli.from(folder.path()).flags("--with-embedded");
    assert_eq!(id(&both), id(&embedded));
    assert_eq!(both.digests(), [embedded.digests(), CLEAN.digests()].concat());
}

#[test]
fn a_release_file_that_happens_to_be_called_bundle_yaml_is_a_manifest() {
    Folder::new().with("bundle.yaml", format!("{CLEAN}---\nkind: Deployment\n")).is_clean();
}

#[test]
fn a_bundle_yaml_further_down_names_nothing() {
    Folder::new().with("a.yaml", CLEAN).with("vendor/bundle.yaml", "name: other\n").is_clean();
}

#[test]
fn bad_names_and_versions_are_refused() {
    named("name: My_Bundle\n").is_refused(r#"bundle.yaml:1: the bundle name "My_Bundle" is not valid"#);
    named("name: a\nversion: 1.x\n").is_refused(r#"bundle.yaml:2: the bundle version "1.x" is not a semantic"#);
    named("name: a\nverison: 1.0.0\n").is_refused(r#"bundle.yaml:2: unknown key "verison""#);
    (|cli: Cli| cli.flags("--bundle-name ../a")).is_refused(r#"the bundle name "../a" is not valid"#);
    (|cli: Cli| cli.flags("--bundle-version latest")).is_refused(r#"version "latest" is not a semantic version"#);
}

#[test]
fn two_folders_must_agree() {
    let (one, other) = (named("version: 1.0.0\n"), named("version: 2.0.0\n"));
    (|cli: Cli| cli.from(one.path()).from(other.path()))
        .is_refused("bundle.yaml: gives the bundle version 2.0.0, and another bundle.yaml gives 1.0.0");
}

#[test]
fn a_folder_of_bundle_folders_points_to_the_flag_for_them() {
    const ADVICE: &str = "holds the bundles one and two, and -f takes them for one; to keep them apart, list them in a \
                          file for --bundles";
    let folder = |second: &str| {
        let first = Folder::new().with("a/bundle.yaml", "name: one").with("a/a.yaml", CLEAN);
        first.with("b/bundle.yaml", second).with("b/a.yaml", CLEAN)
    };
    folder("name: two").is_clean().says(ADVICE);
    folder("name: two").with("b/a.yaml", edited("420", "1")).is_refused("is defined differently").says(ADVICE);
    folder("name: one").is_clean().never_says("--bundles");
}
