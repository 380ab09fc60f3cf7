//! Input that exits 2 before any request, with its file, line and cause.

use super::helpers::*;
use crate::support::*;

/// Beside a good file, which must not be installed either.
#[track_caller]
fn refused(content: impl AsRef<[u8]>, message: &str) -> Outcome {
    let good = CLEAN.replace("files.example.com", "good.example.com");
    Folder::new().with("a.yaml", good).with("bad.yaml", content).is_refused(&format!("/bad.yaml:{message}"))
}

#[test]
fn broken_yaml() {
    refused(edited("  scope: Namespaced", "  scope: a: b"), "9: not valid YAML");
    refused(edited("    kind: Widget", "\tkind: Widget"), "11: not valid YAML");
    refused(edited("core", "*nowhere"), "6: not valid YAML");
    refused(format!("{CLEAN}\0---\n"), "33: not UTF-8 text (it has a NUL byte)");
    refused(edited("tier: core", "<<: core"), "6: not valid YAML: << takes a map");
}

#[test]
fn broken_json_after_a_good_value() {
    refused(format!("{}\n{{\n\"kind\": }}\n", clean_json()), "3: not valid JSON: expected value");
}

#[test]
fn half_a_surrogate_pair() {
    refused("{\n\"kind\": \"\\ud83e\"}", "2: not valid JSON");
}

#[test]
fn a_download_that_was_cut_short() {
    refused(&clean_json().to_string().as_bytes()[..100], "1: not valid YAML");
}

#[test]
fn other_encodings() {
    refused(b"kind: a\ndescription: Gr\xf6\xdfe\n", "2: not UTF-8 text");
    refused(b"\xff\xfea\0b", "1: not UTF-16LE text");
}

#[test]
fn a_duplicate_key() {
    refused(edited("  names:", "  scope: Cluster\n  names:"), r#"10: duplicate key "scope", also on line 9"#);
    refused("{\"kind\": 1,\r\n\r\n \"kind\": 1}", r#"3: duplicate key "kind", also on line 1"#);
    refused("a: &x 1\nb: 2\nb: *x\n", r#"3: duplicate key "b", also on line 2"#);
}

#[test]
fn files_joined_with_no_separator() {
    refused(CLEAN.repeat(2), r#"33: duplicate key "apiVersion""#).says("put --- between two documents");
}

#[test]
fn two_definitions_of_one_crd() {
    let folder = Folder::new().with("a.yaml", CLEAN).with("b.yaml", format!("# New\n{}", edited("420", "421")));
    folder.is_refused(&format!("b.yaml:2: {NAME} is defined differently at {}:1", folder.join("a.yaml").display()));
}

#[test]
fn the_api_that_kubernetes_removed() {
    let message = "1: apiextensions.k8s.io/v1beta1 has not been served since Kubernetes 1.22";
    refused(edited("k8s.io/v1", "k8s.io/v1beta1"), message);
    refused("apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinitionList\nitems: []\n", message);
}

#[test]
fn an_unrendered_helm_template() {
    let advice = "unrendered Helm template";
    refused(format!("{{{{- if .Values.crds }}}}\n{CLEAN}{{{{- end }}}}\n"), "1: not valid YAML").says(advice);
    refused(edited("core", "{{ .Values.tier }}"), "6: not valid YAML").says(advice);
}

#[test]
fn no_break_spaces_from_a_web_page() {
    refused(edited("kind: Custom", "kind:\u{a0}Custom"), "2: not valid YAML").says("Line 2 has a no-break space");
    let pasted = "apiVersion:\u{a0}apiextensions.k8s.io/v1\nkind:\u{a0}CustomResourceDefinition\n";
    refused(pasted, "1: expected kind: CustomResourceDefinition").says("Line 1 has a no-break space");
}

#[test]
fn a_name_that_is_not_plural_dot_group() {
    refused(edited("name: widgets.", "name: widget."), r#"4: the name "widget.files.example.com" must be <plural>"#);
}

#[test]
fn names_that_would_change_a_url() {
    refused(CLEAN.replace("files.example.com", "a.b/../c?d"), "4: the name").says("must be a DNS name");
    refused(edited("v1beta1", "v1/../x"), r#"13: the version name "v1/../x" must be"#);
}

#[test]
fn no_storage_version_or_two() {
    refused(edited("storage: true", "storage: false"), &format!("13: {NAME} has no storage version"));
    refused(edited("storage: false", "storage: true"), &format!("13: {NAME} has 2 storage versions"));
}

#[test]
fn a_version_defined_twice_or_with_a_quoted_flag() {
    refused(edited("v1beta1", "v1"), &format!("13: {NAME} defines version v1 twice"));
    refused(edited("storage: true", "storage: 'true'"), "13: storage of version v1 must be true or false");
}

#[test]
fn slips_that_would_drop_a_crd_or_a_field_in_silence() {
    refused(edited("kind: CustomResourceDefinition", "kind: CustomResourceDefintion"), "2: expected kind:");
    refused(edited("apiVersion: apiextensions.k8s.io/v1\n", ""), "1: a CRD's apiVersion must be");
    refused(edited("  labels:", "  lables:"), r#"5: a CRD has no field "lables""#);
    refused(edited("    tier: core", "  tier: core"), r#"6: a CRD has no field "tier""#);
}

#[test]
fn no_crd_at_all() {
    let empty = Folder::new().with("README.md", "CRDs");
    empty.is_refused(&format!("{}: no CRD found", empty.path().display()));
    "".is_refused("standard input: no CRD found");
    "kind: Service\n".is_refused("standard input: no CRD found").says("skipped 1 Service document");
}

#[test]
fn a_missing_path() {
    Folder::new().join("absent").is_refused("absent: cannot be read: No such file");
}

#[test]
fn escape_sequences_in_files_and_their_names_never_reach_the_terminal() {
    Folder::new().with("a\u{1b}[2J.yaml", "a: [").is_refused(r"a\u{1b}[2J.yaml:").never_says("\u{1b}");
    format!("{CLEAN}---\nkind: \"\\e[2J\"\n").is_clean().says(r"skipped 1 \u{1b}[2J document").never_says("\u{1b}");
    let kind = edited("kind: Widget", r#"kind: "\e[2J""#);
    kind.given_to(Cli::new("bundle list")).run().exits(0).says(r"\u{1b}[2J").never_says("\u{1b}");
}
