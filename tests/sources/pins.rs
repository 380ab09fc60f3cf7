//! `--digest`, and the cache that it allows.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use super::{fixtures::*, server::*};
use crate::{files::helpers::*, support::Cli};

fn files_in(folder: &Folder) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder.path()).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

fn pinned(url: &str, to: &str, cache: &Folder) -> Cli {
    list(url).arg("--digest").arg(sha256(to)).with_env("XDG_CACHE_HOME", cache.path())
}

#[test]
fn a_mismatch_exits_2_with_the_real_digest_and_reaches_no_cluster() {
    let (server, files) = (Server::of(CLEAN), Folder::new().with("a.yaml", CLEAN).with("a.gz", gzip(CLEAN)));
    let sources = [
        (server.url("http", "/a.yaml").into(), sha256(CLEAN)),
        (files.join("a.yaml"), sha256(CLEAN)),
        (files.join("a.gz"), sha256(gzip(CLEAN))),
        ("-".into(), sha256(CLEAN)),
    ];
    for (from, real) in &sources {
        let pinned_to = |digest: String| move |cli: Cli| cli.from(from).arg("--digest").arg(&digest).stdin(CLEAN);
        pinned_to(sha256("other")).is_refused(&format!("its digest is {real}, and {} was expected", sha256("other")));
        pinned_to(real.clone()).listed().holds("files");
        pinned_to(real.replace("sha256:", "").to_uppercase()).listed().holds("files");
    }
}

#[test]
fn a_digest_that_could_pin_nothing_is_refused() {
    let (folder, digest) = (Folder::new().with("a.yaml", CLEAN), format!("--digest {}", sha256(CLEAN)));
    list(folder.path()).flags(&digest).run().exits(2).says("a folder has no digest");
    list(folder.join("a.yaml")).from("-").flags(&digest).run().exits(2).says("give exactly one --from");
    Cli::new("bundle list").flags(&digest).run().exits(2).says("give exactly one --from");
    list("-").flags("--digest sha256:abc").run().exits(2).says("64 hexadecimal digits");
}

#[test]
fn a_pinned_download_is_fetched_once_and_an_unpinned_one_each_time() {
    let (server, cache) = (Server::of(crd("a")), Folder::new());
    let url = server.url("http", "/a.yaml");
    for _ in 0..2 {
        list(&url).with_env("XDG_CACHE_HOME", cache.path()).report().holds("a");
    }
    assert_eq!((server.requests().len(), files_in(&cache).len()), (2, 0));
    for _ in 0..2 {
        pinned(&url, &crd("a"), &cache).report().holds("a");
    }
    assert_eq!(server.requests().len(), 3);
    assert_eq!(files_in(&cache)[0].parent().unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_new_url_beside_an_old_digest_does_not_load_the_old_release() {
    let server = Server::start(|request| reply(200, "", crd(if request.path == "/v1" { "old" } else { "new" })));
    let cache = Folder::new();
    pinned(&server.url("http", "/v1"), &crd("old"), &cache).report().holds("old");
    for path in ["/v2", "/v1?release=2"] {
        pinned(&server.url("http", path), &crd("old"), &cache).run().exits(2).says(&sha256(crd("new")));
    }
    assert_eq!(files_in(&cache).len(), 1);
}

#[test]
fn a_damaged_cache_is_mended_and_one_that_cannot_be_written_is_a_warning() {
    let (server, cache) = (Server::of(crd("a")), Folder::new());
    let url = server.url("http", "/a.yaml");
    pinned(&url, &crd("a"), &cache).report().holds("a");
    fs::write(&files_in(&cache)[0], crd("b")).unwrap();
    pinned(&url, &crd("a"), &cache).report().holds("a");
    assert_eq!(fs::read_to_string(&files_in(&cache)[0]).unwrap(), crd("a"));
    let blocked = Folder::new().with("crd-bootstrap", "a file");
    pinned(&url, &crd("a"), &blocked).report().holds("a").says("warning: the download cannot be cached");
}

#[test]
fn bundle_list_shows_the_digest_of_one_url_or_archive() {
    let server = Server::of(CLEAN);
    let url = server.url("http", "/a.yaml");
    list(&url).run().exits(0).says(&sha256(CLEAN));
    list("-").stdin(gzip(CLEAN)).run().exits(0).says(&sha256(gzip(CLEAN)));
    list(&url).from("-").stdin(gzip(CLEAN)).run().exits(0).never_says("sha256:");
}
