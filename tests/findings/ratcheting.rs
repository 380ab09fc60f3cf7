//! Which objects live on under a stricter schema, and which take no write, against the server.

use serde_json::{Value, json};

use super::{
    object,
    oracle::{Case, Verdict::*, assert_agreement, ours, try_objects},
    with,
};
use crate::support::*;

fn rule(rule: &str) -> Value {
    json!({"x-kubernetes-validations": [{"rule": rule}]})
}

fn tightening(loose: Value, keywords: Value, values: Value) -> Case {
    Case { strict: with(loose.clone(), keywords), loose, values }
}

#[test]
fn failure_is_excused_only_where_the_server_can_pair_the_value_with_the_stored_one() {
    let (int, required) = (json!({"type": "integer"}), json!({"required": ["a"]}));
    let plain = object(json!({"a": int, "k": int}));
    let open = with(plain.clone(), json!({"x-kubernetes-preserve-unknown-fields": true}));
    let list = |items: Value| json!({"type": "array", "maxItems": 8, "items": items});
    let keyed = |items: Value| {
        let items = with(items, json!({"required": ["k"]}));
        with(list(items), json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]}))
    };
    let optional =
        json!({"x-kubernetes-validations": [{"rule": "oldSelf.hasValue() && self.a > 1", "optionalOldSelf": true}]});
    let with_default = object(json!({"a": int, "k": {"type": "integer", "default": 1}}));
    let embedded = json!({"x-kubernetes-embedded-resource": true});
    let cases = [
        tightening(plain.clone(), required.clone(), json!([{"k": 1}])),
        tightening(open.clone(), required.clone(), json!([{"k": 1}, {"free": 1}])),
        tightening(
            object(json!({"a": int, "inner": open})),
            rule("has(self.a)"),
            json!([{"inner": {}}, {"inner": {"free": 1}}]),
        ),
        Case { loose: list(open.clone()), strict: list(with(open.clone(), required)), values: json!([[{"free": 1}]]) },
        Case {
            loose: list(plain.clone()),
            strict: keyed(plain.clone()),
            values: json!([[{"a": 1}], [{"k": 1}, {"k": 1, "a": 2}]]),
        },
        Case {
            loose: keyed(plain.clone()),
            strict: keyed(with(plain.clone(), rule("self.a == oldSelf.a"))),
            values: json!([[{"k": 1}], [{"k": 1, "a": 1}]]),
        },
        tightening(plain.clone(), rule("self.a > oldSelf.a"), json!([{"a": 1}])),
        tightening(plain.clone(), optional, json!([{"a": 1}])),
        Case {
            loose: object(json!({"a": int})),
            strict: with(with_default, rule("self.a > self.k")),
            values: json!([{"a": 1}, {"a": 2}]),
        },
        tightening(list(int), json!({"x-kubernetes-list-type": "set"}), json!([[1, 1]])),
        tightening(
            list(with(plain, json!({"x-kubernetes-map-type": "atomic"}))),
            json!({"x-kubernetes-list-type": "set"}),
            json!([[{"a": 1}]]),
        ),
        tightening(open, embedded, json!([{"a": 1}])),
    ];

    let verdicts = assert_agreement(&cases);

    let unwritable: Vec<usize> = (0..verdicts.len()).filter(|index| verdicts[*index] == Unwritable).collect();
    assert_eq!(unwritable, [2, 4, 6, 8, 10, 11, 15, 16], "{verdicts:?}");
}

#[test]
fn junctors_unread_siblings_and_validation_over_altered_values_agree_with_the_server() {
    let int = json!({"type": "integer"});
    let plain = object(json!({"a": int, "z": int}));
    let open = with(plain.clone(), json!({"x-kubernetes-preserve-unknown-fields": true}));
    let one_of = json!({"oneOf": [{"properties": {"a": {}}, "required": ["a"]}, {"required": ["z"]}]});
    let any_of = json!({"anyOf": [{"properties": {"a": {"minimum": 5}}}]});
    let with_bytes = object(json!({"z": int, "data": {"type": "string", "format": "byte"}}));
    let defaulting = |base: &Value, keywords: Value, values| {
        let loose = with(base.clone(), keywords);
        let mut strict = loose.clone();
        strict["properties"]["a"]["default"] = 1.into();
        Case { loose, strict, values }
    };
    let cases = [
        tightening(open.clone(), one_of, json!([{"free": 1}, {}])),
        tightening(open.clone(), any_of, json!([{"a": 1, "free": 1}, {"a": 1}])),
        tightening(with_bytes, rule("self.z > 0"), json!([{"data": "ab+/"}, {"data": "ab+/", "z": 1}])),
        defaulting(&plain, rule("!has(self.a) || self.z > 0"), json!([{}, {"z": 1}])),
        defaulting(&open, json!({"maxProperties": 1}), json!([{"free": 1}])),
    ];
    let verdicts = assert_agreement(&cases);
    assert_eq!(verdicts, [Unwritable, Invalid, Unwritable, Invalid, Unwritable, Valid, Unwritable, Valid, Unwritable]);
}

#[test]
fn object_that_failed_a_rule_already_is_no_reason_to_refuse_a_default_under_it() {
    let scene = Scene::new();
    let ruled = |default: Value| {
        let fields = object(json!({"a": with(json!({"type": "integer"}), default), "z": {"type": "integer"}}));
        scene.widgets("v1*").property(None, "f", &with(fields, rule("self.z > 0")))
    };
    scene.apply("1.0.0", &[&scene.widgets("v1*").property(None, "f", &object(json!({})))]).exits(0);
    scene.put("v1", "frozen", &json!({"f": {}}));
    let first = scene.release("apply --allow unwritable-objects", "2.0.0", &[&ruled(json!({}))]).run().exits(0);
    first.says("The rule reads a new field");

    scene.apply("3.0.0", &[&ruled(json!({"default": 1}))]).exits(0).never_says("unwritable-objects");
}

#[test]
fn field_that_the_preferred_version_lacks_refuses_and_one_that_another_lacks_warns() {
    let scene = Scene::new();
    let tinted = |versions| scene.widgets(versions).property(Some("v1"), "tint", &json!({"type": "string"}));
    scene.apply("1.0.0", &[&tinted("v1*")]).exits(0);
    scene.put("v1", "a", &json!({"tint": "red"}));

    scene.apply("2.0.0", &[&tinted("v1* v2")]).refuses("lossy-version").says("v2 drops .spec.tint");
    let warning = scene.apply("2.0.0", &[&tinted("v1* v2alpha1")]).exits(0).finding("lossy-version");

    assert_eq!(warning["objects"], json!(["default/a"]));
    scene.cluster.kubectl(&["label", &scene.name, "a", "touched=yes"]);
    assert_eq!(scene.stored()[0]["spec"]["tint"], "red");
    scene.apply("3.0.0", &[&scene.widgets("v1* v2").field("tint")]).exits(0);
    scene.apply("4.0.0", &[&tinted("v1* v2")]).refuses("lossy-version");
}

#[test]
fn nothing_at_the_root_is_excused() {
    let loose = object(json!({"spec": object(json!({"a": {"type": "integer"}})), "status": {"type": "object"}}));
    for keywords in [json!({"required": ["status"]}), rule("self.spec.a > 1 && self.metadata.name != ''")] {
        let objects = [json!({"spec": {"a": 1}}), json!({"spec": {"a": 2}, "status": {}})];
        let trials = try_objects(&Scene::new(), &loose, &with(loose.clone(), keywords), &objects);
        let verdicts = trials.into_iter().flatten().map(|it| (ours(&it.findings), it.servers(|_| true)));
        assert_eq!(verdicts.collect::<Vec<_>>(), [(Unwritable, Unwritable), (Valid, Valid)]);
    }
}

#[test]
fn kind_and_junctors_at_the_root_are_not_excused() {
    let (int, text) = (json!({"type": "integer"}), json!({"type": "string"}));
    let root = |kind: Value| object(json!({"kind": kind, "spec": object(json!({"a": int, "z": int}))}));
    let any_of = json!({"anyOf": [{"properties": {"spec": {"required": ["z"]}}}]});
    for strict in [root(json!({"type": "string", "enum": ["Other"]})), with(root(text.clone()), any_of)] {
        let trials = try_objects(&Scene::new(), &root(text.clone()), &strict, &[json!({"spec": {"a": 1}})]);
        let verdicts = trials.into_iter().flatten().map(|it| (ours(&it.findings), it.servers(|_| true)));
        assert_eq!(verdicts.collect::<Vec<_>>(), [(Unwritable, Unwritable)], "{strict}");
    }
}

#[test]
fn every_rule_of_the_version_that_objects_move_to_is_evaluated() {
    let scene = Scene::new();
    let ruled = |versions| {
        let size = with(json!({"type": "integer"}), rule("self > 1"));
        scene.widgets(versions).property(None, "size", &size)
    };
    scene.apply("1.0.0", &[&scene.widgets("v1beta1* v1")]).exits(0);
    scene.put("v1beta1", "small", &json!({"size": 1}));
    scene.apply("2.0.0", &[&ruled("v1beta1* v1")]).exits(0).warns("invalid-objects");

    let finding = scene.apply("3.0.0", &[&ruled("v1beta1 v1*")]).exits(0).finding("invalid-objects");

    assert_eq!((&finding["objects"], &finding["path"]), (&json!(["default/small"]), &json!(".spec.size")));
}

#[test]
fn rules_of_the_next_storage_version_are_evaluated_on_converted_objects() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let bulk = with(json!({"type": "integer"}), rule("self > 1"));
    let release = |versions| {
        scene.widgets(versions).property(Some("v1"), "bulk", &bulk).set("spec/conversion", webhook.conversion())
    };
    scene.apply("1.0.0", &[&release("v1alpha1* v1")]).exits(0);
    scene.put("v1alpha1", "small", &json!({"size": 1}));
    scene.put("v1alpha1", "large", &json!({"size": 2}));

    let plan = scene.release("plan", "2.0.0", &[&release("v1alpha1 v1*")]).report().exits(0);

    assert_eq!(plan.finding("invalid-objects")["objects"], json!(["default/small"]));
}

#[test]
fn rule_in_a_version_that_only_some_clients_use_warns_and_does_not_refuse() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    let frozen = with(json!({"type": "integer"}), rule("self > oldSelf"));

    let outcome = scene.apply("2.0.0", &[&scene.widgets("v1beta1 v1*").property(Some("v1beta1"), "size", &frozen)]);

    outcome.exits(0).warns("invalid-objects").says("Clients of that version could not write them");
}

#[test]
fn rule_that_cannot_be_evaluated_names_the_objects_and_guesses_nothing() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("link")]).exits(0);
    scene.put("v1", "a", &json!({"link": "no link"}));
    scene.put("v1", "b", &json!({}));
    let link = with(json!({"type": "string", "maxLength": 99}), rule(&for_the_server("isURL(self)")));

    let outcome = scene.apply("2.0.0", &[&scene.widgets("v1*").property(None, "link", &link)]).exits(0);

    let finding = outcome.warns("schema-narrowed").says("was not evaluated").finding("schema-narrowed");
    assert_eq!((&finding["notEvaluated"], &finding["objects"]), (&json!(true), &json!(["default/a"])));
}
