//! What counts as a loss, and how it is put back.

use super::*;
use crate::plan::testing::{object, parse};

fn lost(read: Value, answer: Value) -> String {
    let damage = Damage::between(&object("a", "v1", &read), &object("a", "v1", &answer));
    damage.lost.iter().map(|keys| path(keys)).collect::<Vec<_>>().join(" ")
}

#[test]
fn missing_or_replaced_value_is_a_loss() {
    assert_eq!(lost(json!({"a": {"b": 1, "c": 2}}), json!({"a": {"c": 3}})), ".spec.a.b .spec.a.c");
    assert_eq!(lost(json!({"a": 0, "b": false}), json!({})), ".spec.a .spec.b");
    assert_eq!(lost(json!({"a": [1, 1]}), json!({"a": [1, 2]})), ".spec.a");
    assert_eq!(lost(json!({"a": [{"b": 1, "c": 2}]}), json!({"a": [{"b": 1}]})), ".spec.a");
    assert_eq!(
        lost(json!({"a": "1.0", "b": "1m", "c": 1}), json!({"a": "1", "b": "1s", "c": "1"})),
        ".spec.a .spec.b .spec.c"
    );
    assert_eq!(lost(json!({"a": 9_007_199_254_740_993_i64}), json!({"a": 9_007_199_254_740_992_i64})), ".spec.a");
}

#[test]
fn additions_empty_values_order_and_spelling_are_no_loss() {
    assert_eq!(lost(json!({"a": 1}), json!({"a": 1.0, "b": 2})), "");
    assert_eq!(lost(json!({"a": "", "b": null, "c": {"d": []}, "e": 1}), json!({"e": 1})), "");
    assert_eq!(
        lost(json!({"a": [{"b": 1}, {"b": 1, "c": 2}]}), json!({"a": [7, {"b": 1, "c": 2}, {"b": 1, "d": 3}]})),
        ""
    );
    let respelled = json!({"a": "1h30m0s", "b": "1", "c": "1Gi"});
    assert_eq!(lost(json!({"a": "90m", "b": "1000m", "c": "1024Mi"}), respelled), "");
}

#[test]
fn annotation_may_change_and_not_vanish_and_a_label_may_do_neither() {
    let with = |metadata: Value| parse(&json!({"metadata": metadata}));
    let read = with(json!({"generation": 1, "annotations": {"a": "1", "b/c": "1"}, "labels": {"d": "1"}}));
    let answer = with(json!({"generation": 2, "annotations": {"a": "2"}, "labels": {"d": "2"}}));

    let pointers: Vec<String> = Damage::between(&read, &answer).lost.iter().map(|keys| pointer(keys)).collect();

    assert_eq!(pointers, ["/metadata/annotations/b~1c", "/metadata/labels/d"]);
}

#[test]
fn repair_puts_back_what_was_lost_and_leaves_a_later_edit() {
    let [read, answer, now] = [json!({"a": 1, "b": 2}), json!({}), json!({"b": 9})].map(|it| object("a", "v1", &it));
    let damage = Damage::between(&read, &answer);

    let patch: Value = serde_json::from_slice(&damage.repair(&read, &answer, &now).unwrap()).unwrap();

    assert_eq!(patch.as_array().unwrap()[1..], [json!({"op": "add", "path": "/spec/a", "value": 1})]);
    assert_eq!(damage.repair(&read, &answer, &read), None);
}

#[test]
fn wiped_managed_fields_are_noticed_and_put_back() {
    let (read, answer) = (object("a", "v1", &json!({})), parse(&json!({"metadata": {"name": "a"}, "spec": {}})));
    let damage = Damage::between(&read, &answer);

    let patch: Value = serde_json::from_slice(&damage.repair(&read, &answer, &answer).unwrap()).unwrap();

    assert!(damage.is_wiped);
    assert_eq!(patch[1]["value"], json!(read.managed_fields()));
}

#[test]
fn renamed_value_is_traced_and_a_dropped_one_is_not() {
    let old = object("a", "v1alpha1", &json!({"size": 7, "provider": "vault"}));
    assert!(!has_untraced_value(&old, &object("a", "v1", &json!({"bulk": 7, "store": {"kind": "vault"}}))));
    assert!(has_untraced_value(&old, &object("a", "v1", &json!({"bulk": 7}))));
}
