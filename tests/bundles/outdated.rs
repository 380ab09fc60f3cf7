//! `bundle outdated`, against stored objects.

use serde_json::{Value, json};

use super::{listing, together, with};
use crate::{
    files::helpers::Folder,
    sources::{git::Repository, repositories::repository, server::Server},
    support::*,
};

/// A cluster at 1.0.0 whose widget has a tint, and a repository whose releases have these other fields.
pub fn tinted(releases: &[(&str, &str)]) -> (Scene<'static>, Server, Value) {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("tint")]).exits(0);
    scene.put("v1", "blue", &json!({"tint": "blue"}));
    let crds =
        |field: &str| if field.is_empty() { String::new() } else { scene.widgets("v1*").field(field).0.to_string() };
    let releases: Vec<_> = [("1.0.0", "tint")].iter().chain(releases).map(|(it, field)| (*it, crds(field))).collect();
    let server = repository(&releases);
    let chart = json!({"repo": server.url("http", "/charts"), "name": "demo"});
    let entry = json!({"name": scene.bundle, "version": "1.0.0", "chart": chart});
    (scene, server, entry)
}

#[test]
fn newest_release_that_passes_is_found_above_a_refused_one_by_reads_and_with_few_downloads() {
    let releases =
        [("1.1.0", "tint"), ("1.2.0", "a"), ("1.3.0", "tint"), ("2.0.0", "a"), ("2.1.0", "a"), ("3.0.0-rc.1", "tint")];
    let (scene, server, entry) = tinted(&releases);
    let (proxy, cache) = (scene.proxy(), Folder::new());
    let outdated = || {
        let cli = together("bundle outdated", std::slice::from_ref(&entry));
        cli.kubeconfig(&proxy.kubeconfig).with_env("XDG_CACHE_HOME", cache.path())
    };

    let outcome = outdated().report().exits(0);

    assert_eq!(outcome.first("newer"), json!(["2.1.0", "2.0.0", "1.3.0", "1.2.0", "1.1.0"]));
    assert_eq!([outcome.first("passing"), outcome.first("next")["bundle"]["version"].clone()], ["1.3.0", "2.0.0"]);
    assert_eq!((proxy.count(|it| it.method != "GET"), server.requests().len()), (0, 4));
    outdated().run().exits(0).says("2.0.0 is refused for").says("default/blue").says(".spec.tint@2.0.0");
    outdated().flags("-o markdown").run().exits(0).says("| 1.0.0 | 1.3.0 |").says("- **data-loss**");
    assert_eq!(server.requests().len(), 6);
}

#[test]
fn objects_are_not_read_again_for_each_release_with_the_same_crds() {
    let reads = |versions: &[&str]| {
        let (scene, _server, entry) = tinted(&versions.iter().map(|it| (*it, "a")).collect::<Vec<_>>());
        let proxy = scene.proxy();
        let outcome = together("bundle outdated", &[entry]).kubeconfig(&proxy.kubeconfig).report().exits(0);
        assert_eq!(outcome.first("next")["bundle"]["version"], "2.0.0");
        proxy.count(|it| it.path.contains("/v1/widgets"))
    };
    assert_eq!(reads(&["2.0.0", "2.1.0", "2.2.0", "2.3.0"]), 2 * reads(&["2.0.0"]));
}

#[test]
fn release_at_a_url_is_downloaded_once() {
    let (scene, cache) = (Scene::new(), Folder::new());
    let (server, tags) =
        (Server::of(scene.widgets("v1*").0.to_string()), Repository::of(Folder::new()).release("v2.0.0", "a"));
    let entry = json!({"name": scene.bundle, "version": "1.0.0", "from": server.url("http", "/{version}"), "tags": tags.0.path()});

    for _ in 0..2 {
        let cli = together("bundle outdated", std::slice::from_ref(&entry)).with_env("XDG_CACHE_HOME", cache.path());
        assert_eq!(cli.report().exits(0).first("passing"), "2.0.0");
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn allowance_for_one_release_lets_only_that_one_pass() {
    let (_scene, _server, entry) = tinted(&[("2.0.0", "a"), ("2.1.0", "a"), ("2.2.0", "a")]);

    let outcome = together("bundle outdated", &[with(entry, "allow", json!("data-loss@2.1.0"))]).report().exits(0);

    assert_eq!(outcome.first("passing"), "2.1.0");
}

#[test]
fn failure_of_a_release_or_a_bundle_hides_no_other_and_exits_1() {
    let (_scene, server, entry) = tinted(&[("1.1.0", "tint"), ("1.2.0", "")]);
    let lost =
        json!({"name": "lost", "version": "1.0.0", "chart": {"repo": server.url("http", "/no"), "name": "demo"}});

    let bundles = together("bundle outdated", &[lost, entry]).report().exits(1).json()["bundles"].clone();

    assert!(bundles[0]["errors"][0]["message"].as_str().unwrap().contains("404"), "{bundles}");
    assert_eq!([&bundles[1]["passing"], &bundles[1]["errors"][0]["version"]], ["1.1.0", "1.2.0"]);
}

#[test]
fn without_a_cluster_it_only_lists_and_a_cluster_that_cannot_be_asked_is_no_pass() {
    let (scene, server, entry) = tinted(&[("2.0.0", "a")]);
    let file = listing(&[entry]);
    let outdated = || Cli::new("bundle outdated --bundles").arg(&file);

    outdated().run().exits(0).says("2.0.0").says("No cluster was asked");
    outdated().flags("--context absent").run().exits(1).says("2.0.0").says("--no-cluster");
    assert_eq!(server.requests().len(), 2);
    let denied = outdated().kubeconfig(&scene.cluster.kubeconfig_as("nobody")).report().exits(1);
    assert_eq!([denied.first("newer"), denied.first("passing")], [json!(["2.0.0"]), json!(null)]);
}
