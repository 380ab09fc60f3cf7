//! `chart:` in a file of bundles: classic and OCI repositories, and the logins that helm has for them.

use std::fs;

use serde_json::{Value, json};

use super::{fixtures::*, server::*, tools::*};
use crate::{files::helpers::*, support::*};

pub fn package(version: &str, crds: &str) -> Vec<u8> {
    Tar::new().with("demo/Chart.yaml", CHART.replace("1.2.0", version)).with("demo/crds/all.yaml", crds).gzipped()
}

/// Serves the chart `demo` under `/charts`, with each release's version and CRDs. One with no CRDs is only listed.
pub fn repository(releases: &[(&str, String)]) -> Server {
    let packages: Vec<_> = releases.iter().map(|(it, crds)| (format!("demo-{it}.tgz"), package(it, crds))).collect();
    let listed = releases.iter().zip(&packages);
    let listed =
        listed.map(|((it, _), (file, bytes))| json!({"version": it, "urls": [file], "digest": sha256(bytes)[7..]}));
    let index = index(&listed.collect());
    let kept = packages.into_iter().zip(releases).filter(|(_, (_, crds))| !crds.is_empty()).map(|(it, _)| it);
    let files: Vec<_> = kept.chain([("index.yaml".into(), index.into())]).collect();
    Server::start(move |request| match files.iter().find(|(file, _)| request.path == format!("/charts/{file}")) {
        Some((_, bytes)) => reply(200, "", bytes),
        None => reply(404, "", ""),
    })
}

fn index(releases: &Value) -> String {
    json!({"apiVersion": "v1", "entries": {"demo": releases}}).to_string()
}

/// Runs `command` on a file in `home` with this one entry, called `demo`.
pub fn on_entry(command: &str, home: &Folder, mut entry: Value) -> Cli {
    entry["name"] = "demo".into();
    fs::create_dir_all(home.join(".home")).unwrap();
    fs::write(home.join("bundles.yaml"), json!({"bundles": [entry]}).to_string()).unwrap();
    Cli::new(command).arg("--bundles").arg(home.join("bundles.yaml")).with_env("HOME", home.join(".home"))
}

fn chart(repo: &str, version: &str) -> Value {
    json!({"version": version, "chart": {"repo": repo, "name": "demo"}})
}

pub fn pinned(mut entry: Value, digest: &str) -> Value {
    entry["digest"] = digest.into();
    entry
}

fn load(home: &Folder, entry: Value) -> Outcome {
    on_entry("bundle list", home, entry).run()
}

impl Outcome {
    /// In the JSON of `bundle list`, `outdated` or `update`.
    #[track_caller]
    pub fn first(&self, key: &str) -> Value {
        self.json()["bundles"][0][key].clone()
    }
}

#[test]
fn version_is_found_with_or_without_its_v_and_a_miss_names_what_there_is() {
    let (server, home) = (repository(&[("v1.2.0", crd("a")), ("1.3.0", crd("b"))]), Folder::new());
    let repo = server.url("http", "/charts");

    load(&home, chart(&repo, "1.2.0")).exits(0).says("widgets.a.");
    load(&home, chart(&format!("{repo}/"), "v1.3.0")).exits(0).says("widgets.b.");
    load(&home, chart(&repo, "1.4.0")).exits(2).says("no such version; it has 1.3.0 and 1.2.0");
    let misspelt = json!({"version": "1.2.0", "chart": {"repo": repo, "name": "deom"}});
    load(&home, misspelt).exits(2).says("no such chart; it has demo");
    let page = Server::of("<html>");
    load(&home, chart(&page.url("http", ""), "1.2.0")).exits(2).says("its index.yaml is not valid");
}

#[test]
fn package_must_have_the_digest_of_the_pin_or_else_of_the_index() {
    let (bytes, other, home) = (package("1.2.0", &crd("a")), sha256("other"), Folder::new());
    let files = Server::of(bytes.clone());
    let server =
        Server::of(index(&json!([{"version": "1.2.0", "urls": [files.url("http", "/a")], "digest": other[7..]}])));
    let entry = chart(&server.url("http", ""), "1.2.0");

    load(&home, entry.clone()).exits(2).says("the repository's index says").says(&sha256(&bytes));
    load(&home, pinned(entry.clone(), &other)).exits(2).says("was expected");
    load(&home, pinned(entry, &sha256(&bytes))).exits(0);
}

#[test]
fn pinned_chart_needs_the_network_once_and_its_digest_fits_no_other_version() {
    let (server, home) = (repository(&[("1.2.0", crd("a")), ("1.3.0", crd("b"))]), Folder::new());
    let entry = |version| pinned(chart(&server.url("http", "/charts"), version), &sha256(package("1.2.0", &crd("a"))));

    load(&home, entry("1.2.0")).exits(0);
    load(&home, entry("1.2.0")).exits(0).says("widgets.a.");

    assert_eq!(server.requests().len(), 2);
    load(&home, entry("1.3.0")).exits(2).says("was expected");
}

#[test]
fn helms_password_goes_to_another_host_only_if_helm_would_pass_it() {
    for passes in [false, true] {
        let files = Server::of(package("1.2.0", &crd("a")));
        let server = Server::of(index(&json!([{"version": "1.2.0", "urls": [files.url("http", "/a")]}])));
        let login = |path, password| json!({"url": server.url("http", path), "username": "user", "password": password, "pass_credentials_all": passes});
        let logins = json!({"repositories": [login("/other", "wrong"), login("/charts/", PASSWORD)]});
        let home = Folder::new().with("logins", logins.to_string());

        let cli = on_entry("bundle list -v", &home, chart(&server.url("http", "/charts"), "1.2.0"));
        cli.with_env("HELM_REPOSITORY_CONFIG", home.join("logins")).run().exits(0).keeps_secrets();

        let has_password = |it: &Server| it.requests()[0].header("authorization") == Some(&format!("Basic {BASIC}"));
        assert_eq!([has_password(&server), has_password(&files)], [true, passes]);
    }
}

#[test]
fn registrys_tags_are_read_page_by_page_and_from_no_other_host() {
    let elsewhere = Server::of(r#"{"tags": []}"#);
    let away = elsewhere.url("http", "/");
    let server = Server::start(move |request| match &*request.path {
        path if path.contains("/away/") => reply(200, &format!("Link: <{away}>; rel=\"next\"\r\n"), "{}"),
        "/v2/demo/more" => reply(200, "", r#"{"tags": ["v1.10.0_build.1", "v2"]}"#),
        _ => reply(200, "Link: </v2/demo/more>; rel=\"next\"\r\n", r#"{"tags": ["v1.3.0", "1.4.0", "latest"]}"#),
    });
    let outdated = |name: &str, home| {
        let entry = json!({"version": "1.2.0", "from": server.url("oci", &format!("/{name}:v{{version}}"))});
        on_entry("bundle outdated", home, entry).trusting(&server).report()
    };
    let home = Folder::new();

    assert_eq!(outdated("demo", &home).exits(0).first("newer"), json!(["1.10.0+build.1", "1.3.0"]));
    outdated("away", &home).exits(1).says("leads elsewhere");
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn update_gives_up_on_a_host_that_fails_for_one_release_after_another() {
    let releases = (1..10).map(|minor| json!({"version": format!("1.{minor}.0"), "urls": ["a.tgz"]}));
    let index = index(&releases.collect());
    let server =
        Server::start(move |it| if it.path == "/index.yaml" { reply(200, "", &index) } else { reply(403, "", "") });

    let outcome = on_entry("bundle update", &Folder::new(), chart(&server.url("http", ""), "1.0.0")).run();

    outcome.exits(1).says("demo 1.9.0 failed").says("1.6.0 and older releases were not tried");
}

fn project() -> Folder {
    Folder::new().with("chart/Chart.yaml", CHART).with("chart/crds/a.yaml", crd("a"))
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_repository_that_helm_has_indexed_and_added_is_read_with_its_password_and_authority() {
    let (tools, home) = (Tools::get(), project());
    tools.run("helm package chart --destination site", &home);
    tools.run("helm repo index site", &home);
    let site = home.join("site");
    let server = Server::start(move |request| match request.header("authorization") {
        Some(given) if given.ends_with(BASIC) => reply(200, "", fs::read(site.join(&request.path[1..])).unwrap()),
        _ => reply(401, "", ""),
    });
    let (repo, ca_file) = (server.url("https", ""), server.ca_file());
    on_entry("bundle list", &home, chart(&repo, "1.2.0")).trusting(&server).run().exits(1).says("helm repo add");

    tools.run(
        &format!("helm repo add a {repo} --username user --password {PASSWORD} --ca-file {}", shown(&ca_file)),
        &home,
    );

    load(&home, chart(&repo, "1.2.0")).exits(0).says("widgets.a.").keeps_secrets();
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_chart_in_a_registry_is_updated_and_pinned_and_may_be_named_by_an_index() {
    let (tools, home) = (Tools::get(), project());
    let mut registry = Registry::open(tools);
    let repo = registry.url("charts");
    for version in ["v1.2.0", "v1.3.0", "v2.0.0-rc.1"] {
        tools.run(&format!("helm package chart --version {version}"), &home);
        tools.run(&format!("helm push demo-{version}.tgz {repo} --plain-http"), &home);
    }
    let digest = sha256(fs::read(home.join("demo-v1.2.0.tgz")).unwrap());
    let server =
        Server::of(index(&json!([{"version": "1.2.0", "urls": [format!("{repo}/demo:v1.2.0")], "digest": digest}])));
    load(&home, chart(&server.url("http", ""), "1.2.0")).exits(0).says(&digest);
    load(&home, chart(&repo, "1.2.0")).exits(0).says("widgets.a.");

    let written = on_entry("bundle update", &home, chart(&repo, "1.2.0")).report().exits(0).first("written");

    assert_eq!(written["version"], "v1.3.0");
    registry.stop();
    load(&home, pinned(chart(&repo, "v1.3.0"), written["digest"].as_str().unwrap())).exits(0);
}
