//! What counts as a loss, and how it is put back.

use serde_json::Value;

use super::*;
use crate::testing::{object, parse};

fn lost(read: Value, answer: Value) -> String {
    let is_ordered = |keys: &[String]| keys.last().is_some_and(|key| key != "set");
    let damage = Damage::under(&is_ordered, &object("a", "v1", &read), &object("a", "v1", &answer));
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
fn empty_values_and_order_count() {
    assert_eq!(lost(json!({"a": "", "b": [], "c": {}, "d": ""}), json!({"d": "x"})), ".spec.a .spec.b .spec.c .spec.d");
    assert_eq!(lost(json!({"a": [1, 2], "b": [{}, 1]}), json!({"a": [2, 1], "b": [1]})), ".spec.a .spec.b");
    assert_eq!(lost(json!({"set": [{"a": [1, 2]}]}), json!({"set": [{"a": [2, 1]}]})), ".spec.set");
}

#[test]
fn additions_nulls_the_order_of_a_set_and_spelling_are_no_loss() {
    assert_eq!(lost(json!({"a": 1, "c": {}}), json!({"a": 1.0, "b": 2, "c": {"d": 1}})), "");
    assert_eq!(lost(json!({"b": null, "c": [1, null, 2]}), json!({"c": [0, 1, 7, 2]})), "");
    assert_eq!(
        lost(json!({"set": [{"b": 1}, {"b": 1, "c": 2}]}), json!({"set": [7, {"b": 1, "c": 2}, {"b": 1, "d": 3}]})),
        ""
    );
    let respelled = json!({"a": "1h30m0s", "b": "1", "c": "1Gi"});
    assert_eq!(lost(json!({"a": "90m", "b": "1000m", "c": "1024Mi"}), respelled), "");
}

#[test]
fn annotations_and_labels_count_and_status_and_finalizers_have_no_order() {
    let read = json!({
        "metadata": {"generation": 1, "finalizers": ["a", "b"], "labels": {"d": ""},
            "annotations": {"a": "1", "b/c": "1", "json": r#"{"x": 1, "y": 2}"#}},
        "status": {"list": [1, 2], "empty": {"inside": ""}},
    });
    let answer = json!({
        "metadata": {"generation": 2, "finalizers": ["b", "a"], "labels": {},
            "annotations": {"a": "2", "json": r#"{"y":2,"x":1}"#}},
        "status": {"list": [2, 1]},
    });

    let damage = Damage::under(&|_| true, &parse(&read), &parse(&answer));

    let pointers: Vec<String> = damage.lost.iter().map(|keys| pointer(keys).to_string()).collect();
    assert_eq!(pointers, ["/metadata/annotations/a", "/metadata/annotations/b~1c", "/metadata/labels/d"]);
}

#[test]
fn label_needs_both_signs_of_a_mark_and_an_annotation_either() {
    for (field, expected) in [("annotations", [false, true, true, true]), ("labels", [false, false, false, true])] {
        let with = |value: &str| json!({"metadata": {field: {"a": value}}});
        let (read, answer) = (parse(&with("old")), parse(&with("new")));
        let replacement = Damage::between(&read, &answer).replacements(&read, &answer).remove(0);
        let is_mark = |(unconverted, repeated)| {
            let (unconverted, repeated) = [unconverted, repeated].map(|it| Some((with("old"), with(it)))).into();
            replacement.is_mark(&Echoes { is_converted: true, unconverted, repeated })
        };
        assert_eq!([("old", "new"), ("new", "new"), ("old", "newer"), ("new", "newer")].map(is_mark), expected);
    }
}

#[test]
fn repair_puts_back_what_was_lost_and_leaves_a_later_edit() {
    let [read, answer, now] = [json!({"a": 1, "b": 2}), json!({}), json!({"b": 9})].map(|it| object("a", "v1", &it));
    let damage = Damage::between(&read, &answer);

    let patch: Value = serde_json::from_slice(&damage.repair(&read, &answer, &now).unwrap()).unwrap();

    assert_eq!(patch.as_array().unwrap()[..1], [json!({"op": "add", "path": "/spec/a", "value": 1})]);
    assert_eq!(patch[1], json!({"op": "replace", "path": "/metadata/resourceVersion", "value": "5"}));
    assert_eq!(damage.repair(&read, &answer, &read), None);
}

#[test]
fn wiped_managed_fields_are_noticed_and_put_back() {
    let (read, answer) = (object("a", "v1", &json!({})), parse(&json!({"metadata": {"name": "a"}, "spec": {}})));
    let damage = Damage::between(&read, &answer);

    let patch: Value = serde_json::from_slice(&damage.repair(&read, &answer, &answer).unwrap()).unwrap();

    assert!(damage.is_wiped);
    assert_eq!(patch[0]["value"], json!(read.managed_fields()));
}

#[test]
fn renamed_value_is_traced_and_a_dropped_one_is_not() {
    let old = object("a", "v1alpha1", &json!({"size": 7, "provider": "vault"}));
    assert!(!has_untraced_value(&old, &object("a", "v1", &json!({"bulk": 7, "store": {"kind": "vault"}}))));
    assert!(has_untraced_value(&old, &object("a", "v1", &json!({"bulk": 7}))));
    let old = object("a", "v1alpha1", &json!({"selfSigned": {}, "args": [1, 2]}));
    for (converted, expected) in [
        (json!({"issuer": {}, "flags": [1, 2]}), false),
        (json!({"args": [1, 2]}), true),
        (json!({"selfSigned": {}, "args": [2, 1]}), true),
    ] {
        assert_eq!(has_untraced_value(&old, &object("a", "v1", &converted)), expected, "{converted}");
    }
}
