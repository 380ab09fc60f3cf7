//! A kustomization that makes the CRDs is built by kubectl.

use super::fixtures::*;
use crate::{files::helpers::*, support::*};

const PATCH: &str = r#"patches:
- target: {kind: CustomResourceDefinition}
  patch: '[{"op": "replace", "path": "/spec/scope", "value": "Cluster"}]'
"#;

fn patched() -> Vec<serde_json::Value> {
    edited("Namespaced", "Cluster").digests()
}

fn built(input: &(impl Input + ?Sized)) -> impl Fn(Cli) -> Cli {
    |cli| input.given_to(cli).with_tools()
}

#[test]
fn kubebuilders_webhook_patch_is_applied() {
    let crds = built(std::path::Path::new(&case("kustomize-webhook-patch/crd"))).exported();
    assert_eq!(webhook_of(&crds[0])[0], "default");
}

#[test]
fn only_the_crds_of_a_build_are_kept_under_the_name_in_bundle_yaml() {
    let secret = format!("secretGenerator: [{{name: a, literals: [a={PASSWORD}]}}]\n");
    let folder = Folder::new()
        .with("--help/kustomization.yaml", format!("resources: [a.yaml]\n{PATCH}{secret}"))
        .with("--help/a.yaml", CLEAN)
        .with("--help/bundle.yaml", "name: own");
    let in_folder = |mut cli: Cli| {
        cli.command.current_dir(folder.path());
        cli.flags("--from=--help").with_tools()
    };
    assert_eq!(in_folder.digests(), patched());
    in_folder.listed().named("own", None).keeps_secrets().never_says("Secret");
}

#[test]
fn an_overlay_gets_its_crds_from_its_base_and_a_folder_of_several_is_refused() {
    let folder = Folder::new()
        .with("base/kustomization.yaml", format!("resources: [a.yaml]\n{PATCH}"))
        .with("base/a.yaml", CLEAN)
        .with("overlay/kustomization.yaml", "resources: [../base]");
    assert_eq!(built(&*folder.join("overlay")).digests(), patched());
    built(&folder).is_refused("base/kustomization.yaml:3: this patch changes a CRD").says("Give it that folder");
}

#[test]
fn an_archive_is_built_from_its_own_files_alone() {
    let archive = |resource: &str| {
        Tar::new().with("kustomization.yaml", format!("resources: [{resource}]\n{PATCH}")).with("a.yaml", CLEAN).plain()
    };
    assert_eq!(built(&*archive("a.yaml")).digests(), patched());
    let server = super::server::Server::of(CLEAN);
    for outside in ["../base", &server.url("http", "/a.yaml")] {
        built(&*archive(outside)).is_refused("kustomization.yaml:1: this is not in the archive");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_build_that_cannot_be_made_says_why() {
    let folder = Folder::new().with("kustomization.yaml", format!("resources: [gone.yaml]\n{PATCH}"));
    built(&folder).is_refused("kustomization.yaml: kubectl kustomize fails: ").says("gone.yaml");
    list(folder.path()).without_tools().run().exits(2).says("kubectl is not in PATH");
}
