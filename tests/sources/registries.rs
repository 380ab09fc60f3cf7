//! What the real helm, oras and flux push to a real registry.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::{fixtures::*, tools::*};
use crate::{files::helpers::*, support::*};

const FLUX: &str = "--source=https://example.com/repo --revision=main@sha1:0000 --output=json";

fn project() -> Folder {
    Folder::new()
        .with("chart/Chart.yaml", CHART.replace("1.2.0", "1.2.0+build.7"))
        .with("chart/crds/a.yaml", crd("a"))
        .with("chart/templates/account.yaml", TEMPLATE)
        .with("crds/bundle.yaml", "name: pushed\nversion: 3.0.0\n")
        .with("crds/a.yaml", crd("a"))
        .with("crds/more/b.yaml", crd("b"))
        .with("c.yaml", crd("c"))
        .with("d.yaml.gz", gzip(crd("d")))
        .with("README.md", "broken: [")
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_what_helm_pushes_loads_by_its_version_and_without_its_provenance() {
    let tools = Tools::get();
    let (registry, project) = (Registry::open(tools), project().with("demo-1.2.0+build.7.tgz.prov", "signed: ["));
    tools.run("helm package chart", &project);
    tools.run(&format!("helm push demo-1.2.0+build.7.tgz {} --plain-http", registry.url("charts")), &project);
    let manifest =
        tools.run(&format!("oras manifest fetch --plain-http {}/charts/demo:1.2.0_build.7", registry.host), &project);
    assert!(manifest.contains("provenance"), "{manifest}");
    for release in [":1.2.0+build.7", ":1.2.0_build.7", &format!("@{}", sha256(&manifest))] {
        let url = registry.url(&format!("charts/demo{release}"));
        list(url).report().holds("a").named("demo", Some("1.2.0+build.7"));
    }
    list(registry.url("charts/demo:9.9.9")).run().exits(2).says("404 Not Found; check the name and the version");
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_what_oras_pushes_loads_as_the_files_and_folders_that_it_was() {
    let tools = Tools::get();
    let (registry, project) = (Registry::open(tools), project().with("e", crd("e")).with(".hidden/f.yaml", crd("f")));
    let pushed = |files: &str| {
        tools.run(&format!("oras push --plain-http {}/crds:1 {files}", registry.host), &project);
        list(registry.url("crds:1")).report()
    };
    pushed("c.yaml").holds("c").named("default", None);
    pushed("crds").holds("a b").named("pushed", Some("3.0.0"));
    pushed("crds/a.yaml crds/bundle.yaml").holds("a").named("pushed", Some("3.0.0"));
    pushed("crds c.yaml:application/yaml d.yaml.gz e README.md").holds("a b c d e").says("README.md: skipped");
    pushed("chart/Chart.yaml chart/crds chart/templates").holds("a").named("demo", Some("1.2.0+build.7"));
    pushed("crds crds/a.yaml").exits(2).says("is in two layers");
    pushed("crds .hidden").exits(2).says("holds no file that is not hidden");
    pushed("").exits(2).says("no CRD found");
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_what_flux_pushes_loads_and_once_pinned_needs_no_registry() {
    let tools = Tools::get();
    let (mut registry, project, cache) = (Registry::open(tools), project(), Folder::new());
    let (url, by_digest) = (registry.url("crds:1"), registry.url("crds@"));
    let push = |path: &str| {
        let report = tools.run(&format!("flux push artifact {url} --path={path} {FLUX}"), &project);
        serde_json::from_str::<serde_json::Value>(&report).unwrap()["digest"].as_str().unwrap().to_owned()
    };
    let first = push("c.yaml");
    list(&url).report().holds("c");
    let second = push("crds");
    let cached = |cli: Cli| cli.with_env("XDG_CACHE_HOME", cache.path());
    cached(list(&url)).arg("--digest").arg(&first).run().exits(2).says(&format!("its digest is {second}"));
    list(format!("{by_digest}{first}")).arg("--digest").arg(&second).run().exits(2).says("name two digests");
    for _ in 0..2 {
        cached(list(&url)).arg("--digest").arg(&second).report().holds("a b").named("pushed", Some("3.0.0"));
        cached(list(format!("{by_digest}{first}"))).report().holds("c");
        registry.stop();
    }
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_a_registry_with_a_password_takes_what_each_tool_has_stored() {
    let tools = Tools::get();
    let (registry, project, helm_home) = (Registry::locked(tools), project(), project());
    let (host, ca_file) = (&registry.host, registry.ca_file());
    let ca = format!("--ca-file {}", shown(&ca_file));
    tools.run(&format!("helm registry login {host} -u user -p {PASSWORD} {ca}"), &helm_home);
    tools.run("helm package chart", &helm_home);
    tools.run(&format!("helm push demo-1.2.0+build.7.tgz oci://{host} {ca}"), &helm_home);
    tools.run(&format!("oras login {host} -u user -p {PASSWORD} {ca}"), &project);
    tools.run(&format!("oras push {host}/oras:1 c.yaml {ca}"), &project);
    tools.run(
        &format!("SSL_CERT_FILE={} flux push artifact oci://{host}/flux:1 --path=crds {FLUX}", shown(&ca_file)),
        &project,
    );
    for (name, words) in [("demo:1.2.0+build.7", "a"), ("oras:1", "c"), ("flux:1", "a b")] {
        let pull = || list(registry.url(name)).flags(&ca).flags("-v");
        pull().with_env("HOME", project.join(".home")).report().holds(words).keeps_secrets();
        pull().with_env("HOME", helm_home.join(".home")).report().holds(words).keeps_secrets();
        pull().run().exits(1).says("no credentials are stored for it").says(&format!("docker login {host}"));
    }
    let wrong = docker_config(host, &json!({"username": "other", "password": PASSWORD}));
    let refused = list(registry.url("oras:1")).flags(&ca).with_env("DOCKER_CONFIG", wrong.path()).run();
    refused.exits(1).says("the stored credentials do not allow it").keeps_secrets();
    list(registry.url("oras:1")).flags("--plain-http").run().exits(1).says("is not trusted");
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_a_credential_helper_is_asked_and_never_quoted() {
    let tools = Tools::get();
    let registry = Registry::locked(tools);
    let (host, ca) = (&registry.host, format!("--ca-file {}", shown(&registry.ca_file())));
    let answer = json!({"Username": "user", "Secret": PASSWORD});
    let script = format!("#!/bin/sh\nread -r host\necho '{answer}'\n[ \"$host\" = \"$HOST\" ]\n");
    let folder = project().with("docker-credential-test", script);
    fs::set_permissions(folder.join("docker-credential-test"), fs::Permissions::from_mode(0o755)).unwrap();
    tools.run(&format!("oras push {host}/crds:1 c.yaml -u user -p {PASSWORD} {ca}"), &folder);
    for config in [json!({"credsStore": "test"}), json!({"credHelpers": {host: "test"}})] {
        let config = Folder::new().with("config.json", config.to_string());
        let pull = || list(registry.url("crds:1")).flags(&ca).flags("-v").with_env("DOCKER_CONFIG", config.path());
        pull().with_env("PATH", folder.path()).with_env("HOST", host).report().holds("c").keeps_secrets();
        pull()
            .with_env("PATH", folder.path())
            .run()
            .exits(1)
            .says("docker-credential-test, which failed")
            .keeps_secrets();
        pull().run().exits(1).says("names a credential helper that cannot be run");
    }
}
