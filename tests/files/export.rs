//! `bundle export` writes what we and kubectl read back as the same CRDs.

use serde_json::{Map, Value, json};

use super::helpers::*;
use crate::support::*;

/// Text that YAML gives a meaning, or that a terminal acts on.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", "y", "N", "on", "Off", "true", "~", "null", "=", "<<",
    "0644", "0o7", "0x1f", "0X1F", "0b1", "1_000", "1e3", "1.", "+1", ".5", ".inf", ".NaN", "1:30", "2001-01-01",
    "-", "- a", "? a", ": ", "a:", " #", "#", "---", "...", "*a", "&a", "!a", "%a", "@", "`", "|", ">", "[", "{{", ",",
    "'", "\"", "\\", " ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "a\nb",
    "\0", "\u{1b}[2J", "\u{7f}", "\u{85}", "\u{9b}", "\u{a0}", "\u{2028}", "\u{2029}", "\u{feff}", "\u{ffff}", "🧩",
    "a sentence that is long enough for an emitter to think of folding it, when it is followed by more",
];

/// Both forms load with the same digests, and kubectl reads the YAML as the JSON. Returns the YAML.
#[track_caller]
pub fn assert_round_trip(input: &(impl Input + ?Sized)) -> String {
    let export = |flags: &str| input.given_to(Cli::new("bundle export").flags(flags)).run().exits(0).stdout;
    let (yaml, json, digests) = (export(""), export("-o json"), input.digests());
    assert_eq!(yaml.digests(), digests);
    assert_eq!(json.digests(), digests);
    let list: Value = serde_json::from_str(&json).unwrap();
    assert!(list["items"] == json!(read_by_kubectl(&yaml)), "kubectl reads other CRDs");
    yaml
}

#[track_caller]
fn assert_survives(example: &Value) {
    const PLACE: &str = "/spec/versions/0/schema/openAPIV3Schema";
    let mut crd = clean_json();
    crd.pointer_mut(PLACE).unwrap()["example"] = example.clone();
    let yaml = assert_round_trip(&*crd.to_string());
    assert!(yaml.exported()[0].pointer(PLACE).unwrap()["example"] == *example, "the example has changed");
    assert!(!yaml.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')));
}

fn as_keys_and_values(texts: impl Iterator<Item = String>) -> Value {
    texts.map(|text| (text.clone(), json!([text, {"text": text}]))).collect::<Map<_, _>>().into()
}

#[test]
fn the_embedded_bundle() {
    assert_round_trip(&|cli: Cli| cli);
}

#[test]
fn awkward_text_alone_and_in_pairs() {
    let pairs = AWKWARD.iter().flat_map(|one| AWKWARD.iter().map(move |other| format!("{one}{other}")));
    assert_survives(&as_keys_and_values(pairs));
}

#[test]
fn awkward_text_in_seeded_mixtures() {
    let mut random = fastrand::Rng::with_seed(1);
    let mixture = |_| (0..random.usize(3..9)).map(|_| *random.choice(AWKWARD).unwrap()).collect();
    assert_survives(&as_keys_and_values((0..2000).map(mixture)));
}

#[test]
fn keys_longer_than_yaml_looks_ahead() {
    assert_survives(&as_keys_and_values(["x".repeat(1500), "é\n".repeat(700)].into_iter()));
}

#[test]
fn numbers_and_empty_collections() {
    assert_survives(&json!([i64::MAX, i64::MIN, 9_007_199_254_740_993_i64, 0.1, -1.5e-9, 1e300, null, [], {}, [[]]]));
}
