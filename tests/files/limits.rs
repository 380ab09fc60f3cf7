//! Input past a limit is refused, and never expanded first.

use std::{fs::File, path::Path};

use super::helpers::*;

const ALIASES: &str = "the bundle's aliases expand to more than 64 MiB";

fn with_example(yaml: &str) -> String {
    format!("{CLEAN}              example: {yaml}\n")
}

fn nested(depth: usize, value: &str) -> String {
    format!("{}{value}{}", "[".repeat(depth), "]".repeat(depth))
}

/// A small file that stands for `mebibytes` of text.
fn repeated_text(mebibytes: usize) -> String {
    format!("[&text {}{}]", "x".repeat(1 << 16), ", *text".repeat(mebibytes * 16))
}

#[test]
fn a_file_over_256_mib() {
    let folder = Folder::new();
    File::create(folder.join("sparse.yaml")).unwrap().set_len((256 << 20) + 1).unwrap();
    folder.is_refused("sparse.yaml: larger than 256 MiB");
}

#[test]
fn a_stream_with_no_end() {
    Path::new("/dev/zero").is_refused("/dev/zero: larger than 256 MiB");
}

#[test]
fn nesting() {
    assert_eq!(with_example(&nested(90, "1")).digests().len(), 1);
    with_example(&nested(100, "1")).is_refused("standard input:33: nested more than 100 levels deep");
    nested(1_000_000, "1").is_refused("standard input:1: nested more than 100 levels deep");
    "- ".repeat(1_000_000).is_refused("standard input:1: nested more than 100 levels deep");
}

#[test]
fn nesting_by_way_of_aliases() {
    format!("a: &a {}\nb: {}\n", nested(60, "1"), nested(60, "*a")).is_refused("standard input:2: nested more than");
    "a: &a [*a]\n".is_refused("standard input:1: this alias refers to a value that holds it");
}

#[test]
fn aliases_that_multiply() {
    for wrap in [|aliases| format!("[{aliases}]"), |aliases| format!("{{<<: [{aliases}]}}")] {
        let level = |n: usize| format!("a{n}: &a{n} {}\n", wrap(format!("*a{},", n - 1).repeat(10)));
        format!("a0: &a0 {{a: b}}\n{}", (1..30).map(level).collect::<String>()).is_refused(ALIASES);
    }
}

#[test]
fn aliases_of_a_large_scalar() {
    with_example(&repeated_text(65)).is_refused(&format!("standard input:33: {ALIASES}"));
}

#[test]
fn aliases_count_across_files() {
    let folder = Folder::new().with("a.yaml", CLEAN).with("b.yaml", repeated_text(40));
    assert_eq!(folder.digests(), CLEAN.digests());
    folder.with("c.yaml", repeated_text(40)).is_refused(ALIASES);
}

#[test]
fn values_in_one_crd() {
    let mut crd = clean_json();
    crd["spec"]["filler"] = vec![0; 500_000].into();
    crd.to_string().is_refused("standard input:1: more than 500000 values in one CRD");
}

#[test]
fn values_in_one_document() {
    format!("[{}0]", "0,".repeat(4_000_000)).is_refused("standard input:1: more than 4000000 values in one document");
}
