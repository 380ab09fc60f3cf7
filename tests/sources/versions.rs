//! The version that the user gives must be the source's own.

use super::fixtures::*;
use crate::{files::helpers::*, support::*};

const KEY: &str = "example.com/bundle-version";

fn released(word: &str, version: &str) -> String {
    crd(word).replace("\nmetadata:\n", &format!("\nmetadata:\n  annotations: {{{KEY}: {version}}}\n"))
}

fn chart(versions: &str) -> Folder {
    Folder::new().with("Chart.yaml", format!("name: demo\n{versions}")).with("crds/a.yaml", released("a", "v7.0.0"))
}

fn given(version: &str, source: &Folder) -> Cli {
    list(source.path()).arg("--bundle-version").arg(version)
}

#[test]
fn a_version_other_than_the_charts_is_refused_with_a_way_through() {
    let chart = chart("version: 1.2.0\nappVersion: v3.0.0");
    let refusal = "Chart.yaml: the chart's version is 1.2.0, and the bundle's version is given as 1.3.0";
    given("1.3.0", &chart).run().exits(2).says(refusal).says("write 1.3.0+1.2.0");
    given("1.3.0+1.1.0", &chart).run().exits(2).says("write 1.3.0+1.2.0");
    for version in ["1.3.0+1.2.0", "v1.2", "3.0.0"] {
        given(version, &chart).run().exits(0);
    }
}

#[test]
fn a_chart_that_is_not_released_yet_takes_any_version() {
    given("1.3.0", &chart("version: v0.0.0")).run().exits(0);
}

#[test]
fn a_version_other_than_that_of_all_written_crds_is_refused() {
    let one = || Folder::new().with("a.yaml", released("a", "v1.1.0"));
    let refusal = format!("a.yaml:1: the CRDs' {KEY} is 1.1.0, and the bundle's version is given as 1.6.1");
    given("1.6.1", &one()).run().exits(2).says(&refusal);
    given("1.1.0", &one()).run().exits(0);
    given("1.6.1", &one().with("bundle.yaml", "version: 1.6.0")).run().exits(0);
    given("1.6.1", &one().with("b.yaml", released("b", "v1.2.0"))).run().exits(0);
    let mixed = one().with("b.yaml", crd("b"));
    given("1.6.1", &mixed).run().exits(0);
    given("1.6.1", &mixed).flags("--verify-only *.a.example.com").run().exits(0);
    given("1.6.1", &mixed).flags("--verify-only *.b.example.com").run().exits(2).says(&refusal);
}

#[test]
fn a_pod_takes_the_version_of_a_chart_whose_crds_state_another() {
    use base64::Engine;

    let chart = chart("version: 1.2.0");
    let printed = Cli::new("manifests job --inline --image example.com/a:1").from(chart.path()).run().exits(0);
    let objects = read_by_kubectl(&printed.stdout);
    let mut mount = Folder::new();
    for map in objects.iter().filter(|it| it["kind"] == "ConfigMap") {
        for (name, text) in map["data"].as_object().into_iter().flatten() {
            mount = mount.with(name, text.as_str().unwrap());
        }
        for (name, text) in map["binaryData"].as_object().into_iter().flatten() {
            mount = mount.with(name, base64::engine::general_purpose::STANDARD.decode(text.as_str().unwrap()).unwrap());
        }
    }
    let job = objects.iter().find(|it| it["kind"] == "Job").unwrap();
    let arguments = job["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let source =
        arguments.iter().flat_map(|it| it.as_str()).filter(|it| it.contains("/crds/") || it.contains("--bundle"));
    let pod =
        source.fold(Cli::new("bundle list"), |cli, it| cli.arg(it.replace("/crds", mount.path().to_str().unwrap())));
    pod.report().holds("a").named("demo", Some("1.2.0"));
}

#[test]
fn versions_that_helm_takes_are_completed() {
    for (written, read) in [("1.0", "1.0.0"), ("v2", "2.0.0"), ("2024.01.05", "2024.1.5"), ("1.1-rc.1", "1.1.0-rc.1")] {
        let chart = chart(&format!("version: {written}"));
        chart.listed().named("demo", Some(read));
        given(written, &chart).report().named("demo", Some(read));
    }
    for commit_or_junk in ["1234567", "1.2.3.4", "1.", "vv1.0.0"] {
        given(commit_or_junk, &chart("")).run().exits(2).says("is not a semantic version");
    }
}
