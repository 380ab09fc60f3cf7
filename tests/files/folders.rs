//! Which files are found, and which are left alone.

use super::helpers::*;
use crate::support::*;

const KUSTOMIZATION: &str = "resources: [bases/widgets.yaml]\npatches: [{path: patches/webhook.yaml}]\n";

fn patch_for(name: &str) -> String {
    let head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition";
    format!("{head}\nmetadata:\n  name: {name}\nspec:\n  conversion:\n    strategy: Webhook\n")
}

#[test]
fn every_extension_in_either_case() {
    for name in ["a.yaml", "a.yml", "A.YAML", "a.Yml"] {
        Folder::new().with(name, CLEAN).is_clean();
    }
    for name in ["a.json", "A.JSON"] {
        Folder::new().with(name, clean_json().to_string()).is_clean();
    }
}

#[test]
fn nested_folders_with_spaces() {
    let folder = Folder::new().with("my crds/bases v2/größe (1).yaml", CLEAN);
    folder.is_clean();
    folder.join("my crds/").is_clean();
}

#[test]
fn a_file_named_outright_may_be_called_anything() {
    Folder::new().with(".crds.txt", CLEAN).join(".crds.txt").is_clean();
}

#[test]
fn readmes_backups_and_hidden_files_are_not_read() {
    let litter = ["README.md", "a.yaml.bak", "a.yaml~", "._a.yaml", ".git/x.yaml"];
    let folder = litter.iter().fold(Folder::new(), |folder, name| folder.with(name, "broken: ["));
    folder.with("a.yaml", CLEAN).with("empty.yaml", "").is_clean().never_says("skipped");
}

#[test]
fn a_kustomization_says_how_to_apply_its_patches() {
    Folder::new()
        .with("a.yaml", CLEAN)
        .with("kustomization.yaml", "resources: [a.yaml]\nlabels: [{pairs: {a: b}}]\n")
        .is_clean()
        .says("kustomization.yaml: its patches are not applied")
        .says("kustomize build DIR | crd-bootstrap apply -f -");
}

#[test]
fn a_kustomization_that_only_lists_its_files_gets_no_note() {
    let plain = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a.yaml]\npatches: []\n";
    Folder::new().with("a.yaml", CLEAN).with("kustomization.yaml", plain).is_clean().never_says("kustomiz");
}

#[test]
fn kubebuilders_config_crd_folder_with_its_patches_commented_out() {
    Folder::new()
        .with("kustomization.yaml", KUSTOMIZATION.replace("patches:", "#patches:"))
        .with("kustomizeconfig.yaml", "nameReference:\n- kind: Service\n")
        .with("bases/widgets.yaml", CLEAN)
        .with("patches/webhook.yaml", patch_for(NAME))
        .is_clean()
        .says(&format!("webhook.yaml: skipped a patch for {NAME}"));
}

#[test]
fn part_of_a_crd_is_a_patch_only_beside_a_kustomization_and_the_whole_crd() {
    let folder = || Folder::new().with("bases/widgets.yaml", CLEAN);
    let message = "part.yaml:5: spec.versions must be a list";
    folder().with("part.yaml", patch_for(NAME)).is_refused(message);
    folder().with("kustomization.yaml", KUSTOMIZATION).with("part.yaml", patch_for("as.b.c")).is_refused(message);
}

#[test]
fn a_config_map_mount_is_read_once_and_at_its_current_revision() {
    let mount = Folder::new()
        .with("..2024_01_01/widgets.yaml", edited("420", "1"))
        .with("..2024_01_02/widgets.yaml", CLEAN)
        .with("..2024_01_02/bundle.yaml", "name: default")
        .with_link("..data", "..2024_01_02")
        .with_link("widgets.yaml", "..data/widgets.yaml")
        .with_link("bundle.yaml", "..data/bundle.yaml");
    mount.is_clean();
    mount.join("..data").is_clean();
}

#[test]
fn link_loops_and_dead_links() {
    Folder::new()
        .with("inner/a.yaml", CLEAN)
        .with_link("inner/up", "..")
        .with_link("again", "inner")
        .with_link("itself", "itself")
        .with_link("result", "gone")
        .is_clean();
}

#[test]
fn a_dead_link_to_a_manifest_is_a_missing_crd() {
    Folder::new().with("a.yaml", CLEAN).with_link("b.yaml", "gone.yaml").is_refused("b.yaml: cannot be read");
}

#[test]
fn the_same_crd_in_two_files_or_given_twice() {
    let folder = Folder::new().with("a.yaml", CLEAN).with("b.json", clean_json().to_string());
    folder.is_clean();
    (|cli: Cli| cli.from(folder.path()).from(folder.join("a.yaml"))).is_clean();
    (|cli: Cli| cli.flags("-f - -f -").stdin(CLEAN)).is_clean();
}

#[test]
fn process_substitution() {
    let script = r#""$0" bundle list -o json -f <(cat a.yaml)"#;
    let arguments = ["-c", script, env!("CARGO_BIN_EXE_crd-bootstrap")];
    assert_eq!(output_of("bash", &arguments, &Folder::new().with("a.yaml", CLEAN)), CLEAN.listed().stdout);
}

#[test]
fn a_duplicate_key_in_a_document_that_is_no_crd_stops_nothing() {
    let other = "apiVersion: v1\nkind: Service\nmetadata:\n  labels: {app: a, app: a}\n";
    Folder::new().with("a.yaml", format!("{other}---\n{CLEAN}")).is_clean();
}

#[test]
fn a_document_that_is_no_crd_need_not_parse() {
    for broken in ["kind: Service\nspec: [\n", "kind: Job\nkind: Job\n", "kind: 'Secret'\ndata: \"open\n"] {
        let stream = format!("{broken}---\n{CLEAN}---\n{broken}");
        assert_eq!(stream.digests(), CLEAN.digests());
        stream.listed().says("skipped, as it is no CRD");
    }
}

#[test]
fn a_broken_document_that_may_be_a_crd_is_never_skipped() {
    let service = "kind: Service\nspec: [\n";
    let misspelt = edited("kind: CustomResourceDefinition", "kind: Definition");
    for broken in [&*format!("{service}{CLEAN}"), &format!("{misspelt}a: [\n"), "kind: List\nitems: [\n", "a: [\n"] {
        format!("{CLEAN}---\n{broken}").listed().exits(2).says("not valid YAML");
    }
    let after_other = format!("{service}---\n{}", edited("  scope: Namespaced", "  scope: a: b"));
    after_other.is_refused("standard input:12: not valid YAML");
}
