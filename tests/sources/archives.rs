//! Gzip and tar load as the files and folders that they hold, whole or not at all.

use std::fs::File;

use tar::EntryType;

use super::fixtures::*;
use crate::{files::helpers::*, support::*};

const TOO_LARGE: &str = "the bundle is larger than 512 MiB, unpacked";

fn two() -> Tar {
    Tar::new().with("a.yaml", crd("a")).with("b.yaml", crd("b"))
}

/// Gzip allows one file to be made of many members, which is quick to build.
fn gzipped_zeros(mebibytes: usize) -> Vec<u8> {
    gzip(vec![0; 1 << 20]).repeat(mebibytes)
}

#[test]
fn a_gzipped_file_is_that_file_whatever_it_is_called() {
    let folder = Folder::new().with("a.json.gz", gzip(clean_json().to_string())).with("b", gzip(CLEAN));
    folder.join("a.json.gz").is_clean();
    folder.join("b").is_clean();
    gzip("a: [").is_refused("standard input:1: not valid YAML");
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    [gzip(crd("a")), gzip("---\n"), gzip(crd("b"))].concat().listed().holds("a b");
}

#[test]
fn what_tar_packs_loads_as_the_folder_does() {
    let deep = format!("in/crds/{}/größe.yaml", "long".repeat(40));
    let folder = Folder::new()
        .with("in/crds/bundle.yaml", "name: packed\nversion: 1.0.0\n")
        .with("in/crds/a.yaml", crd("a"))
        .with(&deep, crd("b"))
        .with("in/crds/._a.yaml", "broken: [")
        .with("in/crds/README.md", "broken: [")
        .with("in/crds/c.txt", crd("c"))
        .with_link("in/crds/c.yaml", "./c.txt");
    folder.join("in/crds").listed().holds("a b c").named("packed", Some("1.0.0"));
    for flags in ["-z in", "-z --format=pax -C in/crds .", "in/crds", "in/crds in/crds/a.yaml"] {
        output_of("sh", &["-c", &format!("tar -cf out {flags}")], &folder);
        folder.join("out").listed().holds("a b c").named("packed", Some("1.0.0"));
    }
}

#[test]
fn a_fault_in_an_archive_is_named_by_entry_and_line() {
    two().with("x/c.yaml", "a: b\na: c\n").gzipped().is_refused("standard input/x/c.yaml:2: duplicate key");
}

#[test]
fn a_tar_cut_between_two_entries_is_not_half_a_bundle() {
    let first_entry = 512 + crd("a").len().next_multiple_of(512);
    let cut = &two().plain()[..first_entry];
    cut.is_refused("damaged or cut short (its end is missing)");
    gzip(cut).is_refused("damaged or cut short (its end is missing)");
}

#[test]
fn a_wrong_checksum_after_the_last_entry_is_noticed() {
    let mut archive = two().gzipped();
    let checksum = archive.len() - 8;
    archive[checksum] ^= 1;
    archive.is_refused("the archive is damaged or cut short");
}

#[test]
fn two_joined_archives_are_not_taken_for_the_first() {
    [two().gzipped(), Tar::new().with("c.yaml", crd("c")).gzipped()].concat().is_refused("more data after its end");
}

#[test]
fn entries_that_would_be_lost_are_refused() {
    two().with("../c.yaml", crd("c")).plain().is_refused(r#"its entry "../c.yaml" lies outside it"#);
    two().with("./a.yaml", crd("c")).plain().is_refused(r#"its entry "./a.yaml" is there twice"#);
    two().with_link(EntryType::Fifo, "c.yaml", "x").plain().is_refused("is no plain file, folder or link");
    for target in ["../more", "/a.yaml", "absent.yaml", "c.yaml"] {
        let archive = two().with_link(EntryType::Symlink, "c.yaml", target);
        archive.plain().is_refused("/c.yaml: this link leads to no file");
    }
}

#[test]
fn links_in_an_archive_count_as_they_do_on_disk() {
    let archive = two()
        .with(".data/c.yaml", crd("c"))
        .with_link(EntryType::Symlink, "deep/more", "../.data")
        .with_link(EntryType::Symlink, "deep/er/up", "..")
        .with_link(EntryType::Symlink, "LICENSE", "../LICENSE");
    archive.plain().listed().holds("a b c").says("LICENSE: skipped: this link leads nowhere");
}

#[test]
fn other_packings_are_named() {
    b"PK\x03\x04".is_refused("is packed with zip, and only gzip and tar are read");
    b"\xfd7zXZ\0".is_refused("is packed with xz");
    gzip(two().gzipped()).is_refused("is packed twice");
}

#[test]
fn an_archive_in_a_folder_is_skipped_with_a_note() {
    let folder = Folder::new().with("c.yaml", crd("c")).with("a.tgz", two().gzipped());
    let listed = folder.with("d.yaml.gz", gzip(crd("d"))).listed().holds("c");
    listed.says("a.tgz: skipped: an archive is read only if it has a -f of its own").says("d.yaml.gz: skipped");
}

#[test]
fn one_file_may_not_unpack_past_its_limit() {
    gzipped_zeros(257).is_refused("standard input: larger than 256 MiB");
    gzip(header(EntryType::Regular, "a.yaml", 1 << 40).as_bytes()).is_refused("/a.yaml: larger than 256 MiB");
}

#[test]
fn the_limit_on_a_bundle_counts_every_archive_and_entry() {
    let padded = [two().gzipped(), gzipped_zeros(260)].concat();
    let folder = Folder::new().with("a.tgz", padded);
    (|cli: Cli| cli.from(folder.join("a.tgz")).from(folder.join("a.tgz"))).is_refused(TOO_LARGE);
    let link = |tar: Tar, number| tar.with_link(EntryType::Link, &format!("{number}.yaml"), "big");
    (0..512).fold(two().with("big", vec![b'\n'; 1 << 20]), link).plain().is_refused(TOO_LARGE);
}

#[test]
fn the_limit_on_a_bundle_holds_for_a_folder_before_any_file_is_parsed() {
    let folder = Folder::new().with("0.yaml", "broken: [");
    for name in ["a.yaml", "b.yaml", "c.yaml"] {
        File::create(folder.join(name)).unwrap().set_len(200 << 20).unwrap();
    }
    folder.is_refused(&format!("c.yaml: {TOO_LARGE}"));
}

#[test]
fn a_path_of_any_length_makes_a_short_message() {
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header(tar::EntryType::Regular, "", 0), "a".repeat(100_000), &b""[..]).unwrap();
    assert!(archive.into_inner().unwrap().is_refused("has a path of over 4096 bytes").stderr.len() < 200);
}
