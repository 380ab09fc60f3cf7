//! `git:` and `tags:` in a file of bundles, with the real git.

use std::fs;

use serde_json::{Value, json};

use super::{
    fixtures::*,
    repositories::{on_entry, pinned},
    server::*,
};
use crate::{files::helpers::*, support::*};

pub struct Repository(pub Folder);

impl Repository {
    pub fn of(files: Folder) -> Self {
        let repository = Self(files);
        repository.git("init --initial-branch=main");
        repository
    }

    fn git(&self, words: &str) -> String {
        let words = format!("-c user.name=a -c user.email=a@example.com {words}");
        output_of("git", &words.split(' ').collect::<Vec<_>>(), &self.0)
    }

    /// Commits `crds/all.yaml` with the CRD of `word`, and all else that is there.
    pub fn release(self, tag: &str, word: &str) -> Self {
        let repository = Self(self.0.with("crds/all.yaml", crd(word)));
        for words in ["add --all", "commit --allow-empty --message=a", &format!("tag --force --message=a {tag}")] {
            repository.git(words);
        }
        repository
    }

    fn entry(&self, reference: &str, path: &str) -> Value {
        json!({"version": "1.0.0", "git": {"url": self.0.path(), "ref": reference, "path": path}})
    }
}

fn load(home: &Folder, entry: Value) -> Outcome {
    on_entry("bundle list", home, entry).run()
}

#[test]
fn ref_is_a_tag_a_branch_or_a_commit() {
    let repository = Repository::of(Folder::new()).release("v1.0.0", "a").release("v1.1.0", "b").release("last", "c");
    let (home, commit) = (Folder::new(), repository.git("rev-parse main~1"));

    load(&home, repository.entry("v{version}", "crds/all.yaml")).exits(0).says("widgets.a.");
    load(&home, repository.entry(commit.trim(), "./crds/")).exits(0).says("widgets.b.");
    load(&home, repository.entry("main", ".")).exits(0).says("widgets.c.");
    load(&home, repository.entry("v9", "crds")).exits(2).says("there is no such ref");
    on_entry("bundle list", &home, repository.entry("main", "."))
        .with_env("PATH", home.path())
        .run()
        .says("install it");
}

#[test]
fn message_names_the_repository_and_the_checkout_is_gone_afterwards() {
    let files = Folder::new().with("broken/a.yaml", crd("a") + "a: [").with("crds/old.tgz", "");
    let (repository, home, temporary) = (Repository::of(files).release("v1", "a"), Folder::new(), Folder::new());
    let name = format!("{}@v1", repository.0.path().display());

    for (path, code, message) in [("broken", 2, "broken/a.yaml:"), ("none", 2, "none: "), ("crds", 0, "crds/old.tgz: ")]
    {
        let cli = on_entry("bundle list", &home, repository.entry("v1", path)).with_env("TMPDIR", temporary.path());
        cli.run().exits(code).says(&format!("{name}:{message}")).never_says(temporary.path().to_str().unwrap());
    }
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn link_is_followed_only_within_the_repository() {
    let outside = Folder::new().with("a.yaml", crd("outside"));
    let files = Folder::new().with("base/b.yaml", crd("b")).with("crds/.keep", "").with("leak/.keep", "");
    let files = files.with_link("crds/b.yaml", "../base/b.yaml").with_link("leak/a.yaml", outside.join("a.yaml"));
    let repository = Repository::of(files.with_link("away", outside.path())).release("v1", "a");
    let home = Folder::new();

    load(&home, repository.entry("v1", "crds")).exits(0).says("widgets.b.").never_says("not read");
    for path in ["leak", "leak/a.yaml", "away", "away/a.yaml"] {
        load(&home, repository.entry("v1", path)).exits(2).says("a link to nothing in the repository");
    }
}

#[test]
fn digest_pins_the_commit_and_then_needs_no_repository() {
    let (repository, home) = (Repository::of(Folder::new()).release("v1", "a"), Folder::new());
    let entry = pinned(repository.entry("v1", "crds"), &sha256(repository.git("cat-file commit v1")));
    load(&home, entry.clone()).exits(0);

    let moved = repository.release("v1", "b");
    load(&Folder::new(), entry.clone()).exits(2).says("was expected");
    drop(moved);

    load(&home, entry).exits(0).says("widgets.a.");
}

#[test]
fn pod_has_no_git_and_must_be_given_the_crds_inline() {
    let (repository, home) = (Repository::of(Folder::new()).release("v1", "a"), Folder::new());
    let job = || on_entry("manifests job --image example.com/a:1", &home, repository.entry("v1", "crds"));

    job().run().exits(2).says("use --inline");
    job().flags("--inline").run().exits(0).says("widgets.a.");
}

#[test]
fn users_filters_and_own_repository_are_left_alone() {
    let files = Folder::new().with(".gitattributes", "*.yaml filter=broken\n");
    let repository = Repository::of(files).release("v1", "a");
    let home = Folder::new().with(".home/.gitconfig", "[filter \"broken\"]\nsmudge = false\nrequired\n");
    let cli = on_entry("bundle list", &home, repository.entry("v1", "crds"));

    cli.with_env("GIT_DIR", home.join("own")).with_env("GIT_OBJECT_DIRECTORY", home.join("own")).run().exits(0);

    assert!(!home.join("own").exists());
}

#[test]
fn server_that_wants_a_password_causes_no_prompt_and_none_is_printed() {
    let server = Server::start(|_| reply(401, "WWW-Authenticate: Basic realm=\"a\"\r\n", ""));
    let entry = |user: &str| json!({"git": {"url": format!("http://{user}@{}/a.git", server.host), "ref": "main"}});
    let home = Folder::new();

    load(&home, entry(PASSWORD)).exits(1).says("terminal prompts disabled").keeps_secrets();
    load(&home, entry(&format!("user:{PASSWORD}"))).exits(1).says("Authentication failed").keeps_secrets();

    let plain = json!({"git": {"url": format!("http://{ELSEWHERE}/a.git"), "ref": "main"}});
    on_entry("bundle list", &home, plain).through(&server).run().exits(2).says("--plain-http");
}

#[test]
fn releases_are_the_tags_that_fit_the_ref_or_those_that_tags_names() {
    let tags = ["v1.0.0", "v1.1.0", "v2", "v2.0.0-rc.1", "chart-3.0.0"];
    let repository = tags.iter().fold(Repository::of(Folder::new()), |it, tag| it.release(tag, "a"));
    let (server, home) = (Server::of(crd("a")), Folder::new());
    let outdated = |entry| on_entry("bundle outdated", &home, entry).report();

    assert_eq!(outdated(repository.entry("v{version}", "crds")).exits(0).first("newer"), json!(["1.1.0"]));
    assert_eq!(outdated(repository.entry("chart-{version}", "crds")).first("newer"), json!(["3.0.0"]));
    assert_eq!(outdated(repository.entry("main", "crds")).exits(0).first("newer"), json!(null));
    outdated(repository.entry("release-{version}", "crds")).exits(1).says("no tag or release is a version");

    let entry =
        json!({"version": "v1.0.0", "from": server.url("http", "/{version}/a.yaml"), "tags": repository.0.path()});
    let written = on_entry("bundle update", &home, entry).report().exits(0).first("written");
    assert_eq!(written, json!({"version": "v1.1.0", "digest": sha256(crd("a"))}));
    assert_eq!(server.requests()[0].path, "/v1.1.0/a.yaml");
}

#[test]
fn update_pins_what_a_tag_is_now_and_not_what_was_cached() {
    let (repository, home) = (Repository::of(Folder::new()).release("v1.1.0", "a"), Folder::new());
    let entry = repository.entry("v{version}", "crds");
    on_entry("bundle update", &home, entry.clone()).run().exits(0);
    let moved = repository.release("v1.1.0", "b");

    let written = on_entry("bundle update", &home, entry).report().exits(0).first("written");

    assert_eq!(written["digest"], sha256(moved.git("cat-file commit v1.1.0")));
}
