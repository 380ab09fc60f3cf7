//! `plan` and `status` with `--bundles`.

use std::fs;

use serde_json::json;

use super::{
    apply::{growing, losing},
    listing, together, with,
};
use crate::support::*;

#[test]
fn plan_shows_each_bundles_diff_and_writes_nothing() {
    let ((first, one), (second, other)) = (growing(), growing());
    let (proxy, entries) = (first.proxy(), [one, other]);
    let plan = |flags: &str| together("plan --diff", &entries).flags(flags).kubeconfig(&proxy.kubeconfig);

    let outcome = plan("--read-only").report().exits(0).do_each("create update | create update");

    assert!(outcome.json()["bundles"][1]["crds"][1]["diff"].as_str().unwrap().contains("tint"));
    assert_eq!(proxy.count(|it| it.method != "GET"), 0);
    let markdown = plan("-o markdown").run().exits(0).says(&format!("## {} 2.0.0", second.bundle)).stdout;
    assert!(markdown.starts_with(&format!("**Plan for 2 bundles: would change {} and", first.bundle)), "{markdown}");
    assert_eq!(proxy.count(Request::is_write), 0);
}

#[test]
fn against_compares_each_bundle_with_its_namesake_in_the_earlier_file() {
    let (kept, added) = (Scene::new(), Scene::new());
    let earlier = listing(&[kept.entry("1.0.0", &[&kept.widgets("v1*").field("tint")])]);
    let entries = [added.entry("1.0.0", &[&added.widgets("v1*")]), kept.entry("2.0.0", &[&kept.widgets("v1*")])];

    let outcome = Cli::new("plan --bundles").arg(listing(&entries)).arg("--against").arg(earlier).report();

    outcome.exits(3).do_each("held | refused").says(".spec.tint");
}

#[test]
fn against_shows_a_bundle_that_was_taken_out_of_the_file() {
    let (kept, gone) = (Scene::new(), Scene::new());
    let entries = [&kept, &gone].map(|scene| scene.entry("1.0.0", &[&scene.widgets("v1*")]));
    let plan = |now: &[_]| Cli::new("plan --bundles").arg(listing(now)).arg("--against").arg(listing(&entries));

    plan(&entries[..1]).report().exits(0).do_each("unchanged | orphan").says(&gone.name).says("no longer in the file");
    plan(&entries).arg("--bundle-name").arg(&kept.bundle).report().exits(0).do_each("unchanged");
}

#[test]
fn bundle_name_can_be_repeated_and_advice_keeps_it() {
    let scenes = [Scene::new(), Scene::new(), Scene::new()];
    let entries = scenes.each_ref().map(|scene| scene.entry("1.0.0", &[&scene.widgets("v1*")]));
    let names = format!("--bundle-name={} --bundle-name={}", scenes[0].bundle, scenes[2].bundle);

    together("status", &entries).flags(&names).run().exits(1).says(&names).never_says(&scenes[1].name);
    together("migrate", &entries).flags(&names).run().exits(2).says("this command takes one");
    Cli::new("bundle list").flags(&names).run().exits(2).says("only with --bundles");
}

#[test]
fn allowance_of_a_flag_is_unused_only_if_no_bundle_uses_it() {
    let ((_, healthy), (loser, refused)) = (growing(), losing());
    let allowed = loser.cluster.scratch_file("allowed");
    fs::write(&allowed, "data-loss@2.0.0\nchannel-change\n").unwrap();
    let entries = [with(healthy, "allow", json!("unverified")), refused];

    let reports = together("plan", &entries).arg("--allow-file").arg(allowed).report().exits(0).json();

    let unused = |index: usize| {
        let unused = reports["bundles"][index]["unusedAllowances"].as_array().unwrap().iter();
        unused.map(|it| it.as_str().unwrap().split_once(':').unwrap().1).collect::<Vec<_>>()
    };
    assert_eq!([unused(0), unused(1)], [["2: unverified"], ["2: channel-change"]]);
}

#[test]
fn status_fails_until_every_bundle_is_usable() {
    let (present, absent) = (Scene::new(), Scene::new());
    let entries = [&present, &absent].map(|scene| scene.entry("1.0.0", &[&scene.widgets("v1*")]));
    together("apply", &entries[..1]).run().exits(0);

    together("status", &entries).run().exits(1).says(&format!("not usable: {}", absent.name));

    let (proxy, name) = (present.proxy(), absent.name.clone());
    let mut waiting = together("status --wait --current", &entries)
        .kubeconfig(&proxy.kubeconfig)
        .spawn(&present.cluster.scratch_file("status.log"));
    wait_until("a second look", || proxy.count(|it| it.path.contains(&name)) > 1);
    assert!(!waiting.has_exited());
    together("apply", &entries).run().exits(0);
    wait_until("the end of the wait", || waiting.has_exited());
    assert_eq!(waiting.exit_code(), Some(0), "{}", waiting.log());
}
