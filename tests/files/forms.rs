//! Encodings and syntax that leave a manifest's meaning as it is.

use serde_json::json;

use super::helpers::*;

const BOM: &str = "\u{feff}";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn indented(text: &str) -> String {
    text.replace('\n', "\n  ")
}

#[test]
fn byte_order_mark() {
    format!("{BOM}{CLEAN}").is_clean();
    format!("{BOM}{}", clean_json()).is_clean();
}

#[test]
fn byte_order_marks_of_concatenated_files() {
    format!("{BOM}{CLEAN}{BOM}---\n{CLEAN}{BOM}# Copyright\n---\n{CLEAN}---\n{BOM}{CLEAN}").is_clean();
    format!("{BOM}{0}\r\n{BOM}{0}\r\n", clean_json()).is_clean();
}

#[test]
fn a_stray_byte_order_mark_does_not_end_a_document() {
    edited("          properties:", &format!("{BOM}          properties:")).is_clean();
}

#[test]
fn crlf_even_inside_a_block_of_text() {
    format!("---\n{CLEAN}...\n").replace('\n', "\r\n").is_clean();
}

#[test]
fn utf16_as_powershell_writes_it() {
    utf16(&format!("{BOM}{}", CLEAN.replace('\n', "\r\n")), u16::to_le_bytes).is_clean();
}

#[test]
fn utf16_is_known_by_its_mark_alone() {
    utf16(&format!("{BOM}{CLEAN}"), u16::to_be_bytes).is_clean();
    utf16(CLEAN, u16::to_be_bytes).is_refused("1: not UTF-8 text (it has a NUL byte); save it as UTF-8");
    utf16(CLEAN, u16::to_le_bytes).is_refused("1: not UTF-8 text (it has a NUL byte); save it as UTF-8");
}

#[test]
fn no_final_newline() {
    CLEAN.trim_end().is_clean();
}

#[test]
fn json_compact_or_indented_with_spaces_or_tabs() {
    let pretty = format!("{:#}", clean_json());
    clean_json().to_string().is_clean();
    pretty.is_clean();
    pretty.replace("  ", "\t").is_clean();
}

#[test]
fn json_with_escaped_slashes_and_surrogate_pairs() {
    let json = clean_json().to_string().replace('🧩', r"\ud83e\udde9").replace('ö', r"\u00f6").replace('/', r"\/");
    json.is_clean();
    format!("---\n{json}").is_clean();
}

#[test]
fn json_values_one_after_another_as_jq_prints_them() {
    let (crd, other) = (clean_json(), json!({"apiVersion": "v1", "kind": "Namespace"}));
    format!("{other:#}\n{crd:#}\n").is_clean().says("skipped 1 Namespace document");
    format!("{other}\n{crd}\n").is_clean();
    format!("{other}{crd}").is_clean();
}

#[test]
fn json_array() {
    json!([clean_json()]).to_string().is_clean();
}

#[test]
fn json_documents_in_a_yaml_stream() {
    format!("{0}\n---\n{0}\n", clean_json()).is_clean();
}

#[test]
fn empty_and_comment_only_documents() {
    format!("---\n---\n# Source: none\n---\n{CLEAN}---\n\n--- # the end\n---\nnull\n").is_clean().never_says("skipped");
}

#[test]
fn document_end_markers_and_a_directive() {
    format!("%YAML 1.1\n---\n{CLEAN}...\n{CLEAN}...\n").is_clean();
}

#[test]
fn anchors_and_merges() {
    CLEAN
        .replace("- name: v1beta1", "- &old\n      name: v1beta1")
        .replacen("openAPIV3Schema:", "openAPIV3Schema: &object", 1)
        .replace("- name: v1\n      served: true", "- name: v1\n      <<: *old")
        .replace("type: object\n          description", "<<: [*object, {type: string}]\n          description")
        .is_clean();
}

#[test]
fn lists_of_any_depth() {
    let list = |item: &str| format!("apiVersion: v1\nkind: List\nitems:\n- {}", indented(item));
    list(CLEAN).is_clean();
    list(&list(CLEAN)).is_clean();
}

#[test]
fn the_same_crd_twice() {
    format!("{CLEAN}---\n{}", clean_json()).is_clean();
}

#[test]
fn other_kinds_are_skipped_with_a_note() {
    format!("kind: Service\n---\n{CLEAN}---\nkind: Service\n")
        .is_clean()
        .says("standard input: skipped 2 Service documents: a bundle holds only CRDs");
}

#[test]
fn a_generators_empty_status_and_timestamp() {
    let status = "status:\n  acceptedNames: {kind: '', plural: ''}\n  conditions: []\n  storedVersions: null\n";
    (edited("  labels:", "  creationTimestamp: null\n  labels:") + status).is_clean();
}

#[test]
fn yaml_1_1_booleans_and_numbers() {
    CLEAN.replace("served: true", "served: yes").replace("storage: false", "storage: Off").is_clean();
    for spelling in ["0644", "0o644", "0x1A4", "4_20", "+420", "420.0", "4.2e2"] {
        edited("420", spelling).is_clean();
    }
}
